"""In-place and `out=` forms, derived from the rule of the functional operator."""

from collections.abc import Callable
from typing import Any

from symshape.dims import SymBool, known, sym_equal
from symshape.ops.binding import Unreadable
from symshape.ops.mechanisms.checks import require, require_distinct_elements, unmodelled
from symshape.ops.mechanisms.outputs import view
from symshape.ops.schema import Schema
from symshape.ops.tensor import Tensor
from symshape.tensor import can_cast


def adapt(function: Callable[..., Any], schema: Schema, casts: bool, sees_out: bool) -> Callable[..., Any]:
    """The rule for this schema, given the rule of its functional form."""
    if schema.is_backward:
        function = _refusing_undefined(function, schema)
    if schema.returns and (outs := len(schema.outs)):
        return lambda *args: _into_outs(function(*args if sees_out else args[:-outs]), args[-outs:], casts)
    if schema.is_in_place and schema.arguments[0].type == "Tensor":
        return lambda self, *args: write_in_place(self, function(self, *args), casts)
    return function


def _refusing_undefined(function: Callable[..., Any], schema: Schema) -> Callable[..., Any]:
    """Autograd passes an undefined tensor for what the forward call did not make. A rule cannot read one."""

    def run(*args: Any) -> Any:
        pairs = zip(schema.arguments, args)
        return function(
            *[Unreadable(each.name) if arg is None and each.type == "Tensor" else arg for each, arg in pairs]
        )

    return run


def write_in_place(target: Tensor, result: Tensor, casts: bool) -> Tensor:
    """What `target` becomes when it receives `result`. A view of it replaces its sizes and strides."""
    if result.impl.storage is target.impl.storage:
        return result
    same_shape = sym_equal(target.shape, result.shape)
    require(
        same_shape,
        "the result's shape {} must be self's shape {}",
        result.shape,
        target.shape,
        code="size-mismatch",
    )
    _require_writable(target, result, casts)
    return target


def _into_outs(results: Any, outs: tuple[Tensor, ...], casts: bool) -> Any:
    if len(outs) == 1:
        return into_out(results, outs[0], casts)
    return tuple(into_out(result, out, casts) for result, out in zip(results, outs))


def into_out(result: Tensor, out: Tensor, casts: bool, checks_dtype: bool = True) -> Tensor:
    _require_writable(out, result, casts, checks_dtype)
    return view(out, result.shape, result.stride()) if is_resized(out, result) else out


def is_resized(out: Tensor, result: Tensor) -> bool:
    """A size that depends on data may or may not be `out`'s, which matters only if their strides differ."""
    same = sym_equal(out.shape, result.shape)
    if isinstance(same, SymBool) and same.hint is None and same.env.prove(same) is None:
        if known(sym_equal(out.stride(), result.stride())):
            return True
        if out.impl.meta.env is None:
            unmodelled("an out= tensor with other strides, for a result whose size depends on data")
    return not same


def _require_writable(target: Tensor, result: Tensor, casts: bool, checks_dtype: bool = True) -> None:
    fits = can_cast(result.dtype, target.dtype) if casts else result.dtype is target.dtype
    require(
        fits or not checks_dtype,
        "a {} result cannot be written to a {} tensor",
        result.dtype,
        target.dtype,
        code="dtype",
    )
    same_device = target.device == result.device
    require(
        same_device, "a result on {} cannot be written to {}", result.device, target.device, code="device"
    )
    if casts:
        require_distinct_elements(target)
