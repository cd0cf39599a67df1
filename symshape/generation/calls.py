"""One call of an operator, and its text as Python."""

import math
from collections.abc import Callable
from typing import Any

import attrs

from symshape.base import RejectedError, UnsupportedError
from symshape.devices import CPU, Device
from symshape.dims import ShapeEnv
from symshape.generation.geometry import COMMON_DTYPES, complexity
from symshape.ops import OpOverload, Tag, Tensor, find_op, leaves, supported_ops, tensors_in
from symshape.ops.results import map_values
from symshape.ops.tensor import new_tensor
from symshape.tensor import DType, Layout, MemoryFormat, Storage


@attrs.frozen(repr=False, eq=False)
class Call:
    """An operator with arguments: `args` by position, and the keyword-only ones in `kwargs`."""

    op: OpOverload
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = attrs.Factory(dict)

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in([self.args, list(self.kwargs.values())])

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments by their names in the schema."""
        return {each.name: value for each, value in zip(self.op.schema.arguments, self.args)} | self.kwargs

    def run(self, function: Callable[..., Any] | None = None) -> Any:
        """Call the function, by default the operator, on copies: an in-place call can be run again."""
        args, kwargs = copied((self.args, self.kwargs))
        with ShapeEnv():
            return (function or self.op)(*args, **kwargs)

    def is_valid(self) -> bool:
        """Whether the model accepts it."""
        try:
            self.run()
        except (RejectedError, UnsupportedError):
            return False
        return True

    def __repr__(self) -> str:
        parts = [*map(source, self.args), *(f"{key}={source(value)}" for key, value in self.kwargs.items())]
        return f"{self.op!r}({', '.join(parts)})"


def copied(value: Any) -> Any:
    """A copy with new plain tensors, on new storages that are shared as the old ones are."""
    storages: dict[Storage, Storage] = {}

    def copy(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        old = item.untyped_storage()
        return new_tensor(item.impl.meta, storages.setdefault(old, Storage(old.extent)))

    return map_values(copy, value)


def cost(call: Call) -> int:
    """What shrinking lowers."""
    return sum(map(_cost, leaves([call.args, list(call.kwargs.values())])))


def _cost(value: Any) -> int:
    if isinstance(value, Tensor):
        return 1 + complexity(value)
    return 1 + abs(value) + (value < 0) if isinstance(value, int) else int(value is not None)


def is_built_in(op: OpOverload) -> bool:
    return op.rule is not None and Tag.CUSTOM not in op.tags


def built_in_operators() -> list[OpOverload]:
    """Those whose calls can be drawn. A storage is no value that a case can hold."""
    ops = filter(is_built_in, supported_ops())
    return [op for op in ops if all(each.type != "Storage" for each in op.schema.arguments)]


def operator_with_rule(op: str | OpOverload) -> OpOverload:
    found = op if isinstance(op, OpOverload) else find_op(str(op).replace("aten.", "aten::", 1))
    if found.rule is None:
        message = "the model has no rule to compare with; add one with register_op"
        raise UnsupportedError("no-rule", message, operator=found.name)
    return found


def source(value: Any) -> str:
    """Python text for a value, given `import symshape as ss`."""
    match value:
        case Tensor():
            return _tensor_source(value)
        case Device():
            return repr(str(value))
        case list() | tuple():
            return f"[{', '.join(map(source, value))}]"
        case dict():
            return "{" + ", ".join(f"{key!r}: {source(item)}" for key, item in value.items()) + "}"
        case DType() | Layout() | MemoryFormat():
            is_exported = value in (*COMMON_DTYPES, *MemoryFormat, Layout.strided)
            return f"ss.{value}" if is_exported else f"ss.{type(value).__name__}.{value}"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
    return repr(value)


def _tensor_source(tensor: Tensor) -> str:
    parts = [source(tensor.shape), source(tensor.stride())]
    if str(offset := tensor.storage_offset()) != "0":
        parts.append(str(offset))
    if tensor.dtype is not DType.float32:
        parts.append(f"dtype={source(tensor.dtype)}")
    if tensor.device != CPU:
        parts.append(f"device={source(tensor.device)}")
    return f"ss.Tensor({', '.join(parts)})"


def declarations(env: ShapeEnv) -> list[str]:
    """Lines of Python that declare the environment's symbols. Ask before a guard narrows their bounds."""
    return [
        f"{name} = env.symbol({name!r}, min={env.bounds(symbol)[0]}, hint={symbol.hint})"
        for name, symbol in env.symbols.items()
    ]


def function_name(function: Any, fallback: str) -> str:
    """How a reproduction refers to the user's function."""
    if isinstance(function, OpOverload):
        return f"ss.ops.{function!r}"
    if getattr(function, "__module__", "").startswith("torch._ops"):
        return f"torch.ops.{function}"
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else fallback
