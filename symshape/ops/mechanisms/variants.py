"""Register an elementwise rule for an operator's functional, in-place and `out=` overloads at once."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.registry import Function, rule
from symshape.ops.schema import pytorch_schemas
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor


def elementwise_rule(
    *names: str, tags: Tag = Tag.NONE, casts_out: bool = True
) -> Callable[[Function], Function]:
    """As `rule` with `Tag.POINTWISE`, but naming `add.Tensor` also names `add_.Tensor`, where PyTorch has it.

    casts_out: false if `out=` must have the result's very dtype.
    """

    def register(function: Function) -> Function:
        pointwise = tags | Tag.POINTWISE
        rule(*names, tags=pointwise, casts=casts_out)(function)
        if twins := list(filter(None, map(_in_place_twin, names))):
            rule(*twins, tags=pointwise, casts=True)(_ignoring_strides(function))
        return function

    return register


def _ignoring_strides(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A result written in place takes no strides from its operands, so none need be compared."""

    @wraps(function)
    def on_contiguous_operands(*args: Any) -> Tensor:
        return function(*[fresh(arg) if isinstance(arg, Tensor) and arg.dim() else arg for arg in args])

    return on_contiguous_operands


def with_out(*base_names: str) -> list[str]:
    """The default and the `out` overload of each operator."""
    return [name for base_name in base_names for name in (base_name, f"{base_name}.out")]


def _in_place_twin(name: str) -> str | None:
    base_name, dot, overload = name.partition(".")
    exists = overload in pytorch_schemas().get(f"aten::{base_name}_", ())
    return f"{base_name}_{dot}{overload}" if exists else None
