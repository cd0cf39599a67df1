"""How the results that a rule gave differ from those that a trace recorded."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from profiler.trace import OpaqueValue, TensorValue, Value, format_value
from profiler.trace.values import format_dims
from symshape.base import UnsupportedError, shorten
from symshape.dims import SymBool, SymFloat, SymInt
from symshape.ops import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, SymbolicStatus

SHAPE_FROM_DATA = "the shape of its result depends on the data"
_SYMBOLIC_KINDS = {SymInt: int, SymBool: bool, SymFloat: float}


class Discrepancy(NamedTuple):
    field: str
    """What differs, such as `strides`; or `call`, if the rule rejects the call."""
    text: str


def rejection(reason: str) -> Discrepancy:
    return Discrepancy("call", f"the rule rejects the call: {shorten(reason, 300)}")


def compare_results(recorded: list[Value], derived: list[Any], has_strides: bool) -> list[Discrepancy]:
    found = compare_leaves(_compare, recorded, derived)
    # An offset, or an answer such as `is_contiguous`, cannot be derived without the inputs' strides.
    return [each for each in found if has_strides or each.field not in ("strides", "offset", "value")]


def compare_leaves(
    compare: Callable[[str, Value, Any], Iterator[Discrepancy]],
    recorded: Value,
    derived: Any,
    place: str = "outputs",
) -> Iterator[Discrepancy]:
    if isinstance(recorded, list | tuple) and isinstance(derived, list | tuple):
        if len(recorded) != len(derived):
            yield differs(place, "length", len(recorded), len(derived))
        for index, (theirs, ours) in enumerate(zip(recorded, derived)):
            yield from compare_leaves(compare, theirs, ours, f"{place}[{index}]")
    else:
        yield from compare(place, recorded, derived)


def _compare(place: str, recorded: Value, derived: Any) -> Iterator[Discrepancy]:
    if isinstance(recorded, TensorValue) and recorded.is_defined and isinstance(derived, Tensor):
        return _compare_tensors(place, recorded, derived)
    return _compare_scalars(place, recorded, derived)


def _compare_tensors(place: str, recorded: TensorValue, derived: Tensor) -> Iterator[Discrepancy]:
    if derived.symbolic_status() is not SymbolicStatus.DEFINITELY_NOT:
        raise UnsupportedError("data-dependent", SHAPE_FROM_DATA)
    impl = derived.impl
    if recorded.shape != impl.sizes():
        yield differs(place, "sizes", format_dims(recorded.shape), format_dims(impl.sizes()))
    elif recorded.numel != impl.numel():
        yield differs(place, "numel", recorded.numel, impl.numel())
    if recorded.strides is not None and recorded.strides != impl.strides():
        yield differs(place, "strides", format_dims(recorded.strides), format_dims(impl.strides()))
    if recorded.offset != impl.storage_offset():
        yield differs(place, "offset", recorded.offset, impl.storage_offset())
    if recorded.dtype != derived.dtype.name:
        yield differs(place, "dtype", recorded.dtype, derived.dtype)


def _compare_scalars(place: str, recorded: Value, derived: Any) -> Iterator[Discrepancy]:
    """Of a number that comes from the data, such as `item`'s, only the type can be derived."""
    seen = None if isinstance(recorded, TensorValue) and not recorded.is_defined else recorded
    expected = derived.code if isinstance(derived, DType | Layout | MemoryFormat) else derived
    if isinstance(recorded, OpaqueValue) and getattr(derived, "kind", None) == recorded.kind:
        return  # A program's stand-in for an object, such as the handle of a collective.
    if type(seen) is not _SYMBOLIC_KINDS.get(type(expected), type(expected)):
        yield differs(place, "type", shorten(format_value(recorded)), shorten(repr(derived)))
    elif isinstance(expected, int) and seen != expected:
        yield differs(place, "value", seen, expected)


def differs(place: str, field: str, recorded: object, derived: object) -> Discrepancy:
    return Discrepancy(field, f"{place} has {field} {recorded}, but the rule gives {derived}")
