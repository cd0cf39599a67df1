"""What may be true of a result, in the words of docs/spec.md."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from symshape.conformance.statements.observations import Observation
from symshape.conformance.statements.search import Law
from symshape.dims import known, sym_equal
from symshape.ops import OpOverload, Tag, Tensor, tensors_in
from symshape.ops.binding import wrap_number
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.outputs import common_memory_format, dense_strides, preserved_strides
from symshape.ops.mechanisms.promotion import result_type, to_floating
from symshape.ops.mechanisms.reduction import reduce
from symshape.ops.mechanisms.view_strides import view_strides
from symshape.tensor import (
    DType,
    channels_last,
    channels_last_3d,
    contiguous_format,
    contiguous_strides,
    strides_for,
)

Given: TypeAlias = dict[str, Any]
Predictions: TypeAlias = Iterator[tuple[str, Callable[[Given, Tensor], Any]]]
"""Each is a text, and what it says the value is, given the arguments and the result."""


def _named(op: OpOverload, *types: str) -> list[str]:
    return [each.name for each in op.schema.arguments if each.element_type in types]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _groups(op: OpOverload, *types: str) -> list[tuple[str, ...]]:
    """Sets of operands that may be peers, the smallest first."""
    names = [each.name for each in op.schema.arguments if each.element_type in types and not each.is_out][:4]
    return [group for size in range(1, len(names) + 1) for group in combinations(names, size)]


def _operands(given: Given, names: Sequence[str]) -> list[Any]:
    values = [given[name] if type(given[name]) is tuple else [given[name]] for name in names]
    return [item for value in values for item in value if item is not None]


def _constant(value: Any) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: value


def _of(name: str, read: Callable[[Any], Any]) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: read(given[name])


def _of_group(names: Sequence[str], read: Callable[..., Any]) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: read(*_operands(given, names))


def _sizes(op: OpOverload) -> Predictions:
    yield "none: it has no dims", _constant(())
    for name in _named(op, "Tensor"):
        yield f"those of {name}", _of(name, lambda tensor: tensor.shape)
    for name in _named(op, "int", "SymInt"):
        yield f"the argument {name}", _of(name, tuple)
    for group in _groups(op, "Tensor"):
        broadcast = _of_group(group, lambda *tensors: broadcast_shapes(*(each.shape for each in tensors)))
        yield f"those of {_listed(group)}, broadcast (ops.broadcast)", broadcast
    if "self" in _named(op, "Tensor"):
        yield "those of self, reduced over dim (ops.reduction)", _reduced


def _reduced(given: Given, result: Tensor) -> Any:
    return reduce(given["self"], given.get("dim"), given.get("keepdim", False)).shape


def _strides(op: OpOverload) -> Predictions:
    yield "contiguous", lambda given, result: contiguous_strides(result.shape)
    tensors = _named(op, "Tensor")
    for name in tensors:
        yield f"those of {name}", _of(name, lambda tensor: tensor.stride())
    if "stride" in _named(op, "int", "SymInt"):
        yield "the argument stride", _of("stride", tuple)
    if "memory_format" in _named(op, "MemoryFormat"):
        yield "new ones of memory_format", lambda given, new: strides_for(new.shape, given["memory_format"])
    for name in tensors:
        yield f"those of a copy of {name} (ops.memory-format)", _of(name, preserved_strides)
    may_be_elementwise = op.tags & (Tag.POINTWISE | Tag.COPY) or not op.tags
    for group in _groups(op, "Tensor", "Scalar") if may_be_elementwise else ():
        yield from _elementwise_strides(group)
    for group in _groups(op, "Tensor"):
        yield f"in the suggested format of {_listed(group)}", _suggested(group)
    yield "those of a view of self (ops.view)", _viewed
    yield "column-major in the last two dims", _column_major


def _elementwise_strides(names: Sequence[str]) -> Predictions:
    def strides(given: Given, computed_in: DType | None) -> Any:
        operands = [
            each if isinstance(each, Tensor) else wrap_number(each) for each in _operands(given, names)
        ]
        return elementwise(operands, DType.bool, computed_in).stride()

    def promoted(given: Given, result: Tensor) -> Any:
        return strides(given, result_type(*_operands(given, names)))

    # A cast seldom shows in the strides, so where operands may differ it is the safer account.
    text = f"in the stride order of {_listed(names)}"
    if len(names) > 1:
        yield f"{text}, cast to their promoted dtype (ops.stride-order)", promoted
    else:
        yield f"{text} (ops.stride-order)", lambda given, result: strides(given, None)
    yield (
        f"{text}, cast to the result's dtype (ops.stride-order)",
        lambda given, new: strides(given, new.dtype),
    )
    if len(names) > 1:
        yield f"{text} (ops.stride-order)", lambda given, result: strides(given, None)


def _suggested(names: Sequence[str]) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: strides_for(result.shape, common_memory_format(_operands(given, names)))


def _viewed(given: Given, result: Tensor) -> Any:
    base: Any = given.get("self")
    return view_strides(base.shape, base.stride(), result.shape) if base.numel() == result.numel() else None


def _column_major(given: Given, result: Tensor) -> Any:
    rank = result.dim()
    return dense_strides(result.shape, [rank - 2, rank - 1, *range(rank - 3, -1, -1)]) if rank > 1 else None


def _dtypes(op: OpOverload) -> Predictions:
    for dtype in (DType.bool, DType.int64, DType.int32, DType.uint8, DType.float32, DType.float64):
        yield dtype.name, _constant(dtype)
    tensors = _named(op, "Tensor")
    for name in tensors:
        yield f"that of {name}", _of(name, lambda tensor: tensor.dtype)
    for name in _named(op, "ScalarType"):
        yield f"the argument {name}", _of(name, lambda dtype: dtype)
    for name in tensors:
        yield f"the real form of {name}'s", _of(name, lambda tensor: tensor.dtype.to_real())
        yield f"the complex form of {name}'s", _of(name, lambda tensor: tensor.dtype.to_complex())
    for group in _groups(op, "Tensor", "Scalar"):
        text = f"that of {_listed(group)}, promoted (ops.promotion)"
        yield text, _of_group(group, result_type)
        if len(group) > 1:
            floating = _of_group(group, lambda *operands: to_floating(result_type(*operands)))
            yield f"{text}, with float32 for an integer or bool", floating


def _storage_laws(op: OpOverload) -> dict[str, Law]:
    def shares(name: str, result: Tensor, run: Observation) -> bool:
        return any(each.untyped_storage() is result.untyped_storage() for each in tensors_in(run.used[name]))

    def of(name: str) -> dict[str, Law]:
        return {
            f"it is {name} itself": lambda run, result: run.used[name] is result,
            f"{name}'s, at the same offset": lambda run, result: (
                shares(name, result, run) and result.storage_offset() == run.given[name].storage_offset()
            ),
            f"{name}'s; for the offset, see the formulas": lambda run, result: shares(name, result, run),
        }

    names = _named(op, "Tensor")
    laws: dict[str, Law] = {"new": lambda run, result: not any(shares(name, result, run) for name in names)}
    return laws | {text: law for name in names for text, law in of(name).items()}


def _laws(predictions: Callable[[OpOverload], Predictions], read: Callable[[Tensor], Any]) -> Any:
    def law(predict: Callable[[Given, Tensor], Any]) -> Law:
        def holds(run: Observation, result: Tensor) -> bool:
            predicted, actual = predict(run.given, result), read(result)
            return known(sym_equal(predicted, actual)) if isinstance(actual, tuple) else predicted is actual

        return holds

    return lambda op: {text: law(predict) for text, predict in predictions(op)}


LAWS: dict[str, Callable[[OpOverload], dict[str, Law]]] = {
    "sizes": _laws(_sizes, lambda result: result.shape),
    "strides": _laws(_strides, lambda result: result.stride()),
    "storage": _storage_laws,
    "dtype": _laws(_dtypes, lambda result: result.dtype),
}


def _has_a_format(run: Observation, result: Tensor) -> bool:
    formats = (contiguous_format, channels_last, channels_last_3d)
    return any(known(result.impl.sym_is_contiguous(each)) for each in formats)


LOOSE_LAWS: dict[str, dict[str, Law]] = {
    "strides": {"contiguous or channels-last, as the vectors show": _has_a_format}
}
"""What is left to say where no law gives the exact value."""
