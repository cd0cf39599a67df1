"""Replay a call whose sizes are expressions.

A trace records neither the symbols' ranges nor the guards of its run. So the rule is tried without hints,
and then with hints of several kinds, each of which may stand for the run's.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from profiler.replay.comparison import SHAPE_FROM_DATA, Discrepancy, compare_leaves, differs, rejection
from profiler.replay.rules import derive
from profiler.replay.values import number_operands, python_number, require_recorded, to_argument, to_dtype
from profiler.trace import Dim, SymbolicValue, TensorValue, Value, tensors_in
from profiler.trace.values import UNKNOWN, format_dims
from symshape import ops
from symshape.base import InputError, RejectedError, UnsupportedError
from symshape.dims import (
    Int,
    ShapeEnv,
    SymInt,
    hint_of,
    instantiate,
    known,
    parse_expr,
    symbols_of,
    symbols_of_all,
)
from symshape.ops import OpOverload, Tensor, leaves, map_values
from symshape.tensor import Storage


class _Hints(NamedTuple):
    value: Callable[[int], int | None]
    """Of the symbol with that position."""
    are_generic: bool = False
    """Whether two expressions that agree at them are likely to agree throughout some range."""


_HINTS = (
    _Hints(lambda position: None),
    _Hints(lambda position: 2 + position, are_generic=True),
    _Hints(lambda position: 5040 * (11 + 2 * position), are_generic=True),
    _Hints(lambda position: 8),
    _Hints(lambda position: 1),
)


class SymbolicVerdict(NamedTuple):
    discrepancies: list[Discrepancy]
    holds_in_part: bool = False
    """Whether the recorded results are right at some sizes, though not at all."""


def _dims_in(value: Value) -> Iterator[Dim]:
    for leaf in leaves([value]):
        if isinstance(leaf, TensorValue):
            yield from (leaf.offset, *(leaf.shape or ()), *(leaf.strides or ()))
        elif isinstance(leaf, SymbolicValue):
            yield leaf.expression


def has_expressions(values: list[Value]) -> bool:
    """Whether some sizes are expressions, and none is unknown."""
    dims = set(_dims_in(values))
    is_whole = all(each.has_storage and each.shape is not None for each in tensors_in(values))
    are_integers = all(each.kind == "SymInt" for each in leaves(values) if isinstance(each, SymbolicValue))
    return is_whole and are_integers and UNKNOWN not in dims and any(isinstance(dim, str) for dim in dims)


def judge_symbolically(op: OpOverload, recorded: list[Value], results: list[Value]) -> SymbolicVerdict:
    """Raises `UnsupportedError` if the rule can tell at none of the hints."""
    expressions = {dim: parse_expr(dim) for dim in _dims_in([recorded, results]) if isinstance(dim, str)}
    names = sorted(symbols_of_all(expressions.values()))
    numbers = number_operands(op.schema, recorded)
    failures, refusal = [], None
    for hints in _HINTS:
        for as_numbers in dict.fromkeys([tuple(numbers), ()]):
            env = ShapeEnv()
            symbols = {name: env.symbol(name, min=1, hint=hints.value(i)) for i, name in enumerate(names)}
            try:
                sizes = {text: instantiate(expr, symbols) for text, expr in expressions.items()}
                derived = derive(op, _arguments(recorded, sizes, as_numbers))
            except (RejectedError, ZeroDivisionError) as error:
                failures.append(SymbolicVerdict([rejection(getattr(error, "message", str(error)))]))
                continue
            except UnsupportedError as error:
                refusal = error
                continue
            if not all(symbols_of(size.form) <= set(names) for size in _sizes_in(derived)):
                raise UnsupportedError("data-dependent", SHAPE_FROM_DATA)
            found = list(
                compare_leaves(partial(_compare, sizes, lambda a, b: known(a == b)), results, derived)
            )
            if not found:
                return SymbolicVerdict([])
            at_hints = compare_leaves(partial(_compare, sizes, _agree_at_hints), results, derived)
            failures.append(SymbolicVerdict(found, hints.are_generic and not any(at_hints)))
    if not failures:
        raise refusal or AssertionError
    return min(failures, key=lambda each: (not each.holds_in_part, each.discrepancies[0].field == "call"))


def _agree_at_hints(a: Int, b: Int) -> bool:
    return hint_of(a) == hint_of(b)


def _sizes_in(derived: list[Any]) -> Iterator[SymInt]:
    return (size for each in ops.tensors_in(derived) for size in each.shape if isinstance(size, SymInt))


def _arguments(recorded: list[Value], sizes: Mapping[str, Int], numbers: tuple[int, ...]) -> list[Any]:
    storages: dict[int, Storage] = {}

    def convert(value: Value) -> Any:
        if isinstance(value, SymbolicValue):
            return sizes[value.expression]
        if not isinstance(value, TensorValue) or not value.is_defined:
            require_recorded(value)
            return to_argument(value)
        shape, strides, (offset,) = (
            _values(each, sizes) for each in (value.shape, value.strides, (value.offset,))
        )
        storage = storages.setdefault(value.storage_id, Storage())
        try:
            return Tensor(
                shape, strides or None, offset, dtype=to_dtype(value), device=value.device, storage=storage
            )
        except InputError as error:
            raise UnsupportedError("other-tensor", f"a tensor cannot be modelled: {error.message}") from None

    return [
        python_number(each) if i in numbers else map_values(convert, each) for i, each in enumerate(recorded)
    ]


def _values(dims: tuple[Dim, ...] | None, sizes: Mapping[str, Int]) -> tuple[Int, ...]:
    return tuple(sizes[dim] if isinstance(dim, str) else dim for dim in dims or ())


def _compare(
    sizes: Mapping[str, Int], agree: Callable[[Int, Int], bool], place: str, recorded: Value, derived: Any
) -> Iterator[Discrepancy]:
    if (isinstance(recorded, TensorValue) and recorded.is_defined) != isinstance(derived, Tensor):
        yield Discrepancy("type", f"{place} is a tensor in the trace or by the rule, but not in both")
    elif isinstance(recorded, TensorValue) and recorded.is_defined:
        for field, dims, ours in (
            ("sizes", recorded.shape, derived.shape),
            ("strides", recorded.strides, derived.stride()),
            ("offset", (recorded.offset,), (derived.storage_offset(),)),
        ):
            theirs = _values(dims, sizes)
            if dims is not None and (len(theirs) != len(ours) or not all(map(agree, theirs, ours))):
                yield differs(place, field, format_dims(dims), format_dims(tuple(map(str, ours))))
        if recorded.dtype != derived.dtype.name:
            yield differs(place, "dtype", recorded.dtype, derived.dtype)
    elif isinstance(recorded, SymbolicValue) or type(recorded) is int:
        (number,) = _values(
            (recorded.expression if isinstance(recorded, SymbolicValue) else recorded,), sizes
        )
        # A number that comes from the data, such as `item`'s, is a symbol that the trace does not have.
        is_size = type(derived) is int or (isinstance(derived, SymInt) and derived.hint is not None)
        if is_size and not agree(number, derived):
            yield differs(place, "value", number, derived)
