"""What may be true of a result, in the words of docs/spec.md, and the conditions on which that may turn."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from symshape.conformance.statements.observations import Observation
from symshape.conformance.statements.search import Condition, Law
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
    Category,
    DType,
    channels_last,
    channels_last_3d,
    contiguous_format,
    contiguous_strides,
    preserve_format,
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
    """Sets of operands that may be peers, the largest first."""
    names = [each.name for each in op.schema.arguments if each.element_type in types and not each.is_out][:4]
    return [group for size in range(len(names), 0, -1) for group in combinations(names, size)]


def _operands(given: Given, names: Sequence[str]) -> list[Any]:
    values = [given[name] if type(given[name]) is tuple else [given[name]] for name in names]
    return [item for value in values for item in value if item is not None]


def _of(name: str, read: Callable[[Any], Any]) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: read(given[name])


def _of_group(names: Sequence[str], read: Callable[..., Any]) -> Callable[[Given, Tensor], Any]:
    return lambda given, result: read(*_operands(given, names))


def _sizes(op: OpOverload) -> Predictions:
    yield "none: it has no dims", lambda given, result: ()
    for name in _named(op, "Tensor"):
        yield f"those of {name}", _of(name, lambda tensor: tensor.shape)
    for name in _named(op, "int", "SymInt"):
        yield f"the argument {name}", _of(name, tuple)
    for group in reversed(_groups(op, "Tensor")):
        broadcast = _of_group(group, lambda *tensors: broadcast_shapes(*(each.shape for each in tensors)))
        yield f"those of {_listed(group)}, broadcast (ops.broadcast)", broadcast
    yield (
        "those of self, reduced over dim (ops.reduction)",
        lambda given, result: reduce(given.get("self"), given.get("dim"), given.get("keepdim", False)).shape,  # type: ignore[arg-type]
    )


def _strides(op: OpOverload) -> Predictions:
    yield "contiguous", lambda given, result: contiguous_strides(result.shape)
    tensors = _named(op, "Tensor")
    for name in tensors:
        yield f"those of {name}", _of(name, lambda tensor: tensor.stride())
    for name in set(_named(op, "int", "SymInt")) & {"stride"}:
        yield f"the argument {name}", _of(name, tuple)
    for name in _named(op, "MemoryFormat"):
        yield f"new ones of {name}", lambda given, result, name=name: strides_for(result.shape, given[name])  # type: ignore[misc]
    for name in tensors:
        yield f"those of a copy of {name} (ops.memory-format)", _of(name, preserved_strides)
    may_be_elementwise = op.tags & (Tag.POINTWISE | Tag.COPY) or not op.tags
    for group in reversed(_groups(op, "Tensor", "Scalar")) if may_be_elementwise else ():
        yield from _elementwise_strides(group)
    for group in reversed(_groups(op, "Tensor")):
        yield f"in the suggested format of {_listed(group)}", _suggested(group)
    yield "those of a view of self (ops.view)", _viewed
    yield "column-major in the last two dims", _column_major


def _elementwise_strides(names: Sequence[str]) -> Predictions:
    def strides(given: Given, computed_in: DType | None) -> Any:
        operands = [
            each if isinstance(each, Tensor) else wrap_number(each) for each in _operands(given, names)
        ]
        return elementwise(operands, DType.float32, computed_in).stride()

    text = f"in the stride order of {_listed(names)}"
    yield f"{text} (ops.stride-order)", lambda given, result: strides(given, None)
    yield (
        f"{text}, cast to the result's dtype (ops.stride-order)",
        lambda given, result: strides(given, result.dtype),
    )
    yield (
        f"{text}, cast to their promoted dtype (ops.stride-order)",
        lambda given, result: strides(given, result_type(*_operands(given, names))),
    )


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
        yield dtype.name, lambda given, result, dtype=dtype: dtype  # type: ignore[misc]
    tensors = _named(op, "Tensor")
    for name in tensors:
        yield f"that of {name}", _of(name, lambda tensor: tensor.dtype)
    for name in _named(op, "ScalarType"):
        yield f"the argument {name}", _of(name, lambda dtype: dtype)
    for name in tensors:
        yield f"the real form of {name}'s", _of(name, lambda tensor: tensor.dtype.to_real())
        yield f"the complex form of {name}'s", _of(name, lambda tensor: tensor.dtype.to_complex())
    for group in reversed(_groups(op, "Tensor", "Scalar")):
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


def conditions_of(op: OpOverload) -> dict[str, Condition]:
    def on(name: str, test: Callable[[Any], object]) -> Condition:
        return lambda run: test(run.given[name])

    conditions: dict[str, Condition] = {}
    for argument in op.schema.arguments:
        name = argument.name
        if argument.element_type == "MemoryFormat":
            conditions[f"{name} names a layout"] = on(
                name, lambda value: value not in (None, preserve_format)
            )
        if argument.type.endswith("?"):
            conditions[f"{name} is given"] = on(name, lambda value: value is not None)
            conditions[f"{name} is None"] = on(name, lambda value: value is None)
        if argument.type.startswith(("int[", "SymInt[")):
            conditions[f"{name} is []"] = on(name, lambda value: value == ())
        if argument.type == "bool":
            conditions[f"{name} is true"] = on(name, bool)
            conditions[f"{name} is false"] = on(name, lambda value: not value)
        for index in range(int(argument.type[5:-1] or 0) if argument.type.startswith("bool[") else 0):
            conditions[f"{name}[{index}] is true"] = on(name, lambda value, index=index: value[index])  # type: ignore[misc]
    for name in _named(op, "Tensor")[:2]:
        for text, test in _ABOUT_A_TENSOR.items():
            conditions[f"{name} {text}"] = on(name, test)
    for name in [each.name for each in op.schema.arguments if each.is_written][:1]:
        conditions[f"{name} has the result's sizes already"] = lambda run, name=name: (  # type: ignore[misc]
            run.given[name].shape == run.used[name].shape
        )
    return conditions


_ABOUT_A_TENSOR: dict[str, Callable[[Tensor], object]] = {
    "is integer or bool": lambda tensor: tensor.dtype.is_integral,
    "is empty": lambda tensor: tensor.numel() == 0,
    "has no dims": lambda tensor: not tensor.dim(),
    "is contiguous": lambda tensor: tensor.is_contiguous(),
    **{
        f"is {dtype}": lambda tensor, dtype=dtype: tensor.dtype is dtype  # type: ignore[misc]
        for dtype in (DType.bool, DType.uint8)
    },
    "is complex": lambda tensor: tensor.dtype.category is Category.COMPLEX,
    "is float16 or bfloat16": lambda tensor: tensor.dtype in (DType.float16, DType.bfloat16),
}
