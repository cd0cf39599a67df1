"""The `_foreach_*` operators of optimisers. Each applies one ordinary operator along lists of tensors."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeAlias

from symshape.ops.hooks import unwatched
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import require, require_equal, require_rank, require_shape
from symshape.ops.mechanisms.scalars import Scalar
from symshape.ops.namespace import OpPacket, aten
from symshape.ops.registry import composite
from symshape.ops.schema import pytorch_schemas
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat

Step: TypeAlias = Callable[..., Tensor]
"""Calls an operator, its first argument, on one row of the lists."""

_PLAIN = (
    *("abs", "acos", "asin", "atan", "ceil", "cos", "cosh", "erf", "erfc", "exp", "expm1", "floor", "frac"),
    *("lgamma", "log", "log10", "log1p", "log2", "neg", "reciprocal", "round", "rsqrt", "sigmoid", "sign"),
    *("sin", "sinh", "sqrt", "tan", "tanh", "trunc", "clamp_min", "clamp_max", "lerp", "pow", "max"),
)


def _plain(packet: OpPacket, *row: Any) -> Tensor:
    return packet(*row)


def _arithmetic(packet: OpPacket, self: Tensor, other: Tensor | Scalar, *alpha: Scalar) -> Tensor:
    if not isinstance(other, Tensor):
        return packet.Scalar(self, other)
    return packet.Tensor(self, other, alpha=alpha[0]) if alpha else packet.Tensor(self, other)


def _scaled(
    packet: OpPacket, self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor | Scalar
) -> Tensor:
    """A tensor of values holds nothing that metadata depends on."""
    return packet.default(self, tensor1, tensor2, value=1 if isinstance(value, Tensor) else value)


def _along_lists(step: Step, *args: Any) -> list[Tensor]:
    """An argument that is no list goes to every step."""
    count, *other_counts = [len(arg) for arg in args if isinstance(arg, tuple)]
    require(count > 0, "the lists must not be empty")
    for other_count in other_counts:
        require_equal(count, other_count, "the lengths of the lists")
    columns = [arg if isinstance(arg, tuple) else (arg,) * count for arg in args]
    lists = [arg for arg in args if isinstance(arg, tuple) and isinstance(arg[0], Tensor)]
    with unwatched() if backends.has_multi_tensor_kernel(list(zip(*lists))) else nullcontext():
        return [step(*row) for row in zip(*columns)]


def _require_lone_tensor(step: Step, args: tuple[Any, ...]) -> None:
    """A tensor beside the lists is one number for all rows, or in `addcmul` and `addcdiv` one for each."""
    for arg in args:
        if isinstance(arg, Tensor) and step is _scaled:
            require_shape(arg, (len(args[0]),), "scalars")
            require(arg.is_contiguous(), "scalars must be contiguous, got strides {}", arg.stride())
        elif isinstance(arg, Tensor):
            require_rank(arg, 0, "other")


def _register(name: str, step: Step, applied: str, in_place: bool = False, also: Tag = Tag.NONE) -> None:
    overloads = pytorch_schemas().get(f"aten::_foreach_{name}", ())
    names = [f"_foreach_{name}.{each or 'default'}" for each in overloads if not each.endswith("out")]

    @composite(*names, mixes_devices=True, tags=Tag.PROMOTES | also)
    def foreach(*args: Any) -> list[Tensor] | None:
        _require_lone_tensor(step, args)
        results = _along_lists(partial(step, getattr(aten, applied)), *args)
        return None if in_place else results


for _name, _step, _applied in [
    *[(name, _plain, name) for name in _PLAIN],
    *[(name, _arithmetic, name) for name in ("add", "sub", "mul", "div")],
    *[(name, _scaled, name) for name in ("addcmul", "addcdiv")],
    ("maximum", _plain, "clamp_min"),
    ("minimum", _plain, "clamp_max"),
]:
    _register(_name, _step, _applied)
    _register(f"{_name}_", _step, f"{_applied}_", in_place=True)
_register("zero_", _plain, "zero_", in_place=True, also=Tag.IGNORES_SELF)
_register("copy_", _plain, "copy_", in_place=True, also=Tag.IGNORES_SELF)


@composite("_foreach_norm.Scalar", mixes_devices=True)
def foreach_norm(self: tuple[Tensor, ...], order: Scalar, dtype: DType | None) -> list[Tensor]:
    return _along_lists(partial(aten.linalg_vector_norm.default, dtype=dtype), self, order)


@composite("_foreach_clone", mixes_devices=True)
def foreach_clone(self: tuple[Tensor, ...], memory_format: MemoryFormat | None) -> list[Tensor]:
    return _along_lists(partial(aten.clone.default, memory_format=memory_format), self)
