"""Derive the results of a call of which a trace recorded only the arguments, and not all of those.

A lost argument does not matter if the rule gives the same results for each of several stand-ins.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from profiler.replay.rules import derive
from profiler.replay.values import number_operands, python_number, require_recorded, to_argument, to_tensor
from profiler.trace import LOST, TensorValue, Value, tensors_in
from profiler.trace.values import UNKNOWN
from symshape.base import RejectedError, UnsupportedError
from symshape.ops import Argument, OpOverload, Tensor, map_values
from symshape.tensor import DType, Layout, MemoryFormat, SymbolicStatus

_MOST_TRIES = 32
_INTEGERS = (1, 0, 2, -1, 3, -2)
_BY_TYPE: dict[str, Sequence[Any]] = {
    "bool": (False, True),
    "int": _INTEGERS,
    "SymInt": _INTEGERS,
    "float": (0.5, 1.0, 2.0),
    "Scalar": (1, 2, 0.5),
    "ScalarType": tuple(each.code for each in (DType.float32, DType.int64, DType.float16, DType.bfloat16)),
    "Layout": (Layout.strided.code,),
    "Stream": (None,),
    "MemoryFormat": (MemoryFormat.contiguous_format.code, MemoryFormat.channels_last.code),
}
_STRINGS: dict[str, Sequence[str | None]] = {
    "approximate": ("none",),
    "rounding_mode": ("floor", "trunc"),
    "reduce": ("sum", "add"),
    "indexing": ("ij", "xy"),
    "interpolation": ("linear",),
    "UPLO": ("L",),
    **dict.fromkeys(("norm", "side", "driver"), (None,)),
}


class Derivation(NamedTuple):
    arguments: list[Value]
    """With a stand-in for each that was lost."""
    results: list[Value]
    """A tensor has the id and the storage id of the argument that it is or views, and otherwise 0."""


def derive_results(op: OpOverload, recorded: list[Value]) -> Derivation:
    """Raises `RejectedError` if the rule rejects the call, and `UnsupportedError` if it cannot tell."""
    declared = op.schema.arguments
    choices = {index: _stand_ins(declared[index]) for index, value in enumerate(recorded) if value == LOST}
    if not choices:
        return Derivation(recorded, _results(op, recorded))
    combinations = itertools.islice(itertools.product(*choices.values()), _MOST_TRIES)
    fillings = (dict(zip(choices, combination)) for combination in combinations)
    first = next(_accepted(op, recorded, fillings), None)
    if first is None:
        raise _depends_on([declared[index] for index in choices])
    for index, values in choices.items():
        others = ({index: value} for value in values if value is not first.arguments[index])
        results = [map_values(_metadata, each.results) for each in _accepted(op, first.arguments, others)]
        # That one number of many is accepted does not show that it was the one.
        is_untested = not results and declared[index].element_type in ("int", "SymInt", "ScalarType")
        if is_untested or any(each != map_values(_metadata, first.results) for each in results):
            raise _depends_on([declared[index]])
    return first


def _stand_ins(argument: Argument) -> Sequence[Any]:
    if argument.element_type == "str":
        return _STRINGS.get(argument.name, ())
    return () if "[" in argument.type else _BY_TYPE.get(argument.element_type, ())


def _depends_on(lost: list[Argument]) -> UnsupportedError:
    return UnsupportedError("lost-argument", f"the trace lacks {', '.join(each.name for each in lost)}")


def _accepted(
    op: OpOverload, recorded: list[Value], fillings: Iterator[dict[int, Any]]
) -> Iterator[Derivation]:
    for filling in fillings:
        arguments = [filling.get(index, value) for index, value in enumerate(recorded)]
        try:
            yield Derivation(arguments, _results(op, arguments))
        except RejectedError:
            continue


def _metadata(value: Value) -> object:
    return (value.dtype, value.shape, value.strides) if isinstance(value, TensorValue) else value


def _results(op: OpOverload, recorded: list[Value]) -> list[Value]:
    require_recorded([each for each in recorded if not isinstance(each, list) or any(tensors_in(each))])
    given: list[tuple[Tensor, TensorValue]] = []

    def make_tensor(record: TensorValue) -> Tensor:
        given.append((to_tensor(record), record))
        return given[-1][0]

    numbers = [
        index for index in number_operands(op.schema, recorded) if op.schema.arguments[index].name == "other"
    ]
    arguments = [
        python_number(v) if i in numbers else to_argument(v, make_tensor) for i, v in enumerate(recorded)
    ]
    results = derive(op, arguments)
    ids = {id(tensor): record.id for tensor, record in given}
    storage_ids = {tensor.impl.storage: record.storage_id for tensor, record in given}
    has_strides = all(record.strides is not None for _, record in given)

    def as_value(result: Any) -> Value:
        if isinstance(result, list | tuple):
            return list(map(as_value, result))
        if isinstance(result, DType | Layout | MemoryFormat):
            return result.code
        if not isinstance(result, Tensor):
            return result if result is None or (type(result) in (bool, int) and has_strides) else LOST
        record = _record(result, has_strides)
        return replace(record, id=ids.get(id(result), 0), storage_id=storage_ids.get(result.impl.storage, 0))

    return [
        TensorValue(0) if result is None and declared.type == "Tensor" else as_value(result)
        for declared, result in zip(op.schema.returns, results)
    ]


def _record(tensor: Tensor, has_strides: bool) -> TensorValue:
    kind: Any = tensor.dtype.itemsize, str(tensor.device), tensor.dtype.name
    if tensor.layout is not Layout.strided or tensor.symbolic_status() is not SymbolicStatus.DEFINITELY_NOT:
        return TensorValue(0, 0, 0, UNKNOWN, *kind, None, None)  # type: ignore[call-arg]
    impl = tensor.impl
    strides, offset = (impl.strides(), impl.storage_offset()) if has_strides else (None, 0)
    return TensorValue(0, 0, offset, impl.numel(), *kind, impl.sizes(), strides)  # type: ignore[call-arg]
