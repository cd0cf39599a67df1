"""One distinct call, with all that can be worked out about it. A trace makes the same calls many times."""

import itertools
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from profiler.kineto.lost_arguments import recovered
from profiler.kineto.results import as_new, dtypes_in, results_of
from profiler.kineto.signatures import Signature, lacks_dtype, layout_of, with_dtype
from profiler.replay.values import python_number
from profiler.trace import DeviceValue, Operands, TensorValue, Value, tensors_in
from profiler.trace.values import UNKNOWN, map_tensors, unknown_tensor
from symshape.ops import Argument, Tag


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
        next_operand: TensorValue | None,
    ) -> None:
        """`next_operand` is the result, if the rule cannot give that but a later call shows it."""
        self.name, self.op = signature.name, signature.op
        self.copies: bool = self.name == "aten::copy_" or any(each.copies for each in inner)
        self.is_estimate = next_operand is not None
        self._placement = placement
        self._ids = itertools.count(1)
        self.arguments = self._arguments(signature, inner, list_dtypes)
        self.casts: bool = any(each.casts for each in inner) or self._is_autocast(inner)
        """Whether autocast changed the dtypes of this call, or of one inside it."""
        self.results = map_tensors(self._as_result, [next_operand] if next_operand else self._results(inner))
        self.inputs, self.outputs = Operands.of(self.arguments), Operands.of(self.results)
        self.is_aten = self.name.startswith("aten::")

    @cached_property
    def dtypes(self) -> dict[Hashable, str]:
        """Of its tensors, by their sizes and strides."""
        tensors = tensors_in(self.arguments + self.results)
        return {layout_of(each): str(each.dtype) for each in tensors if each.dtype != UNKNOWN}

    @cached_property
    def devices(self) -> dict[Hashable, str]:
        """Of its tensors, by their dtype and sizes."""
        return {(each.dtype, each.shape): each.device for each in tensors_in(self.arguments + self.results)}

    def _is_autocast(self, inner: Sequence["DerivedCall"]) -> bool:
        is_repeated = bool(inner) and inner[-1].op is self.op and self.name != "aten::copy_"
        return is_repeated and dtypes_in(inner[-1].arguments) != dtypes_in(self.arguments)

    def _arguments(
        self, signature: Signature, inner: Sequence["DerivedCall"], list_dtypes: Sequence[str]
    ) -> list[Value]:
        dtypes = iter(list_dtypes)
        arguments = signature.arguments
        if list_dtypes:
            arguments = map_tensors(lambda x: with_dtype(x, next(dtypes)) if lacks_dtype(x) else x, arguments)
        if self.op is None:
            return self._placed(arguments, self._placement.source)
        arguments = recovered(self.op.schema, arguments, inner)
        return list(map(self._argument, self.op.schema.arguments, arguments))

    def _argument(self, declared: Argument, value: Value) -> Value:
        source, destination = self._placement
        if declared.element_type == "Device":
            return DeviceValue(destination)
        if declared.element_type != "Tensor":
            return value
        if declared.name == "other" and self.op and Tag.CONVERTS in self.op.tags:
            source = destination
        elif declared.name == "other" and isinstance(value, TensorValue):
            source = source if python_number(replace(value, device="cpu")) is None else "cpu"
        return self._placed([value], destination if declared.is_written else source)[0]

    def _placed(self, values: list[Value], device: str) -> list[Value]:
        def place(tensor: TensorValue) -> TensorValue:
            if not tensor.has_storage:
                return replace(tensor, id=next(self._ids))
            tensor = unknown_tensor() if tensor.dtype == UNKNOWN else tensor
            return replace(tensor, id=next(self._ids), storage_id=next(self._ids), device=device)

        return map_tensors(place, values)

    def _results(self, inner: Sequence["DerivedCall"]) -> list[Value]:
        if self.op is None:
            return [unknown_tensor()] if self.name.startswith("aten::") else []
        results = results_of(self.op, self.arguments, inner)
        # Without the strides or the device, the rule may take a copy for a view.
        may_view = any(each.may_alias and not each.is_written for each in self.op.schema.returns)
        return as_new(results) if may_view and self.copies else results

    def _as_result(self, tensor: TensorValue) -> TensorValue:
        return replace(
            tensor,
            id=tensor.id or next(self._ids),
            storage_id=tensor.storage_id or (next(self._ids) if tensor.has_storage else 0),
            device=self._placement.destination if tensor.device == UNKNOWN else tensor.device,
        )
