"""One distinct call, with all that can be worked out about it. A trace makes the same calls many times."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from profiler.kineto import evidence
from profiler.kineto.signatures import Signature, with_dtype
from profiler.replay.stand_ins import derive_results
from profiler.replay.values import python_number
from profiler.trace import DeviceValue, Operands, TensorValue, Value, tensors_in
from profiler.trace.values import UNKNOWN, unknown_tensor
from symshape.base import SymshapeError
from symshape.ops import Tag


class Placement(NamedTuple):
    """The two differ for a copy between devices."""

    source: str
    destination: str


class DerivedCall:
    """Its tensors and storages are numbered from 1. Only a result can share a number with an argument."""

    def __init__(
        self,
        signature: Signature,
        placement: Placement,
        inner: Sequence["DerivedCall"],
        list_dtypes: Sequence[str],
    ) -> None:
        self.name, self.op = signature.name, signature.op
        self.copies: bool = self.name == "aten::copy_" or any(each.copies for each in inner)
        self._ids = itertools.count(1)
        self.arguments = self._arguments(signature, placement, inner, list_dtypes)
        self.results = self._numbered(self._results(placement, inner))
        self.id_count = next(self._ids) - 1
        self.inputs, self.outputs = Operands.of(self.arguments), Operands.of(self.results)
        known = [each for each in tensors_in(self.arguments + self.results) if each.dtype != UNKNOWN]
        self.dtypes: dict[Hashable, str] = {layout_of(each): str(each.dtype) for each in known}
        """Of its tensors, by their sizes and strides."""
        self.devices: dict[Hashable, str] = {(each.dtype, each.shape): each.device for each in known}

    def _arguments(
        self,
        signature: Signature,
        placement: Placement,
        inner: Sequence["DerivedCall"],
        list_dtypes: Sequence[str],
    ) -> list[Value]:
        dtypes = iter(list_dtypes)
        arguments = _map_tensors(
            lambda each: with_dtype(each, next(dtypes)) if lacks_dtype(each) else each, signature.arguments
        )
        devices = [placement.source] * len(arguments)
        if self.op is not None:
            arguments = evidence.with_recovered_arguments(self.op.schema, arguments, inner)
            for index, declared in enumerate(self.op.schema.arguments):
                if declared.element_type == "Device":
                    arguments[index] = DeviceValue(placement.destination)
                elif declared.is_written or (index and Tag.CONVERTS in self.op.tags):
                    devices[index] = placement.destination
                elif declared.name in ("other", "src") and _could_be_number(arguments[index], declared.name):
                    devices[index] = "cpu"
        return [self._placed(value, device) for value, device in zip(arguments, devices)]

    def _placed(self, value: Value, device: str) -> Value:
        def place(tensor: TensorValue) -> TensorValue:
            if tensor.dtype == UNKNOWN or (tensor.is_defined and tensor.has_storage and not tensor.itemsize):
                tensor = (
                    replace(tensor, shape=None, strides=None, numel=UNKNOWN)
                    if tensor.dtype == UNKNOWN
                    else tensor
                )
            if not tensor.has_storage:
                return replace(tensor, id=next(self._ids))
            return replace(tensor, id=next(self._ids), storage_id=next(self._ids), device=device)

        return _map_tensors(place, [value])[0]

    def _results(self, placement: Placement, inner: Sequence["DerivedCall"]) -> list[Value]:
        op = self.op
        if op is None:
            results: list[Value] = [unknown_tensor()] if self.name.startswith("aten::") else []
        elif (overriding := evidence.overriding_results(op, self.arguments, inner)) is not None:
            results = overriding
        else:
            try:
                results = derive_results(op, self.arguments).results
            except SymshapeError:
                results = evidence.results_without_rule(op.schema, self.arguments, inner)
            if self.copies and any(each.may_alias and not each.is_written for each in op.schema.returns):
                # Without the strides or the device, the rule may take a copy for a view.
                results = _map_tensors(lambda each: replace(each, id=0, storage_id=0), results)
        return _map_tensors(
            lambda each: replace(each, device=placement.destination) if each.device == UNKNOWN else each,
            results,
        )

    def _numbered(self, results: list[Value]) -> list[Value]:
        def number(tensor: TensorValue) -> TensorValue:
            storage_id = tensor.storage_id or (next(self._ids) if tensor.has_storage else 0)
            return replace(tensor, id=tensor.id or next(self._ids), storage_id=storage_id)

        return _map_tensors(number, results)

    def operands(self, offset: int) -> tuple[Operands, Operands]:
        """The inputs and outputs of one such call, whose ids are greater by `offset`."""
        return _shifted(self.inputs, offset), _shifted(self.outputs, offset)


def layout_of(tensor: TensorValue) -> Hashable:
    return tensor.shape, tensor.strides


def lacks_dtype(tensor: TensorValue) -> bool:
    """The profiler records none for the tensors of a list."""
    return tensor.dtype == UNKNOWN and tensor.shape is not None


def _could_be_number(value: Value, name: str) -> bool:
    return (
        name == "other"
        and isinstance(value, TensorValue)
        and python_number(replace(value, device="cpu")) is not None
    )


def _map_tensors(change: Callable[[TensorValue], TensorValue], values: Sequence[Value]) -> list[Value]:
    return [
        _map_tensors(change, each)
        if isinstance(each, list)
        else change(each)
        if isinstance(each, TensorValue)
        else each
        for each in values
    ]


def _shifted(operands: Operands, offset: int) -> Operands:
    if not operands.values:
        return operands
    return Operands(_shift(operands.values, offset), operands.shapes, operands.types, operands.strides)


def _shift(values: list[Any], offset: int) -> list[Any]:
    """Of the encoded values, only a tensor is a list that ends in a string and starts with a number."""
    shifted = values.copy()
    for index, value in enumerate(values):
        if type(value) is list and value:
            if type(value[-1]) is str and type(value[0]) is int and len(value) == 6:
                shifted[index] = value = value.copy()
                value[0] += offset
                value[1] += value[1] and offset
            elif type(value[-1]) is list:
                shifted[index] = _shift(value, offset)
    return shifted
