"""Tensors that no recorded call made: inputs, views of them, and what was allocated without a node."""

from typing import Any

from msgspec.structs import replace

from profiler.lifting.data_flow import Records, Variable
from profiler.lifting.numbers import Numbers
from profiler.lifting.storages import Storages
from symshape.dims import form_of
from symshape.program import Assign, Call, Label, Names, Parameter, Var


class UnseenTensors:
    def __init__(self, numbers: Numbers, names: Names, storages: Storages) -> None:
        self.parameters: list[Parameter] = []
        self._numbers = numbers
        self._names = names
        self._storages = storages
        self._temporaries: set[Variable] = set()
        self._whole_inputs: set[Variable] = set()

    def new_input(self, records: Records, name: str, place: str) -> Variable:
        declared = self._numbers.tensor_type(records, place)
        self.parameters.append(Parameter(self._names.fresh(name), declared))
        return Variable(self.parameters[-1].name, records, self._numbers.symbolic_tensor(declared))

    def variable_for(self, records: Records, name: str, place: str, body: list[Any]) -> Variable:
        """What is no input of its own is made in `body`, unobserved."""
        if not records[0].has_storage:
            return self.new_input(records, name, place)
        is_temporary = self._storages.is_no_input(records)
        base = self._temporary_under(records) if is_temporary else self._input_under(records, place)
        if base is None and (not is_temporary or any(record.offset for record in records)):
            variable = self.new_input(records, name, place)
            if (nbytes := self._storages.fixed_nbytes(records)) and nbytes == _extent(records):
                self._whole_inputs.add(variable)
            return variable
        declared = self._numbers.tensor_type(records, place)
        tensor = self._numbers.symbolic_tensor(declared)
        geometry = declared.sizes, tuple(map(form_of, tensor.stride()))
        variable = Variable(self._names.fresh(name), records, tensor)
        if base is None:
            self._temporaries.add(variable)
            call = Call(
                "aten::empty_strided", geometry, {"dtype": declared.dtype, "device": records[0].device}
            )
        else:
            self._storages.keep(base)
            call = Call("aten::as_strided", [Var(base.name), *geometry, declared.offset])
        body.append(Label("made without a node", [Assign(variable.name, call)], is_observed=False))
        return variable

    def _temporary_under(self, records: Records) -> Variable | None:
        """One with as many elements, as when FSDP2 or Inductor gives a buffer another shape."""
        base = self._storages.holder(records)
        return base if base in self._temporaries and _counts(base.records) == _counts(records) else None

    def _input_under(self, records: Records, place: str) -> Variable | None:
        """An input for the whole storage, if the tensor is a part of it, as a gradient is of DDP's bucket."""
        first, nbytes = records[0], self._storages.fixed_nbytes(records)
        if nbytes is None or not first.itemsize:
            return None
        if base := self._storages.holder(records):
            return base if base in self._whole_inputs and base.records[0].dtype == first.dtype else None
        if nbytes == _extent(records):
            return None
        count = nbytes // first.itemsize
        flat = tuple(replace(each, shape=(count,), strides=(1,), offset=0, numel=count) for each in records)
        base = self.new_input(flat, "storage", place)
        self._whole_inputs.add(base)
        self._storages.note(base, records)
        return base


def _extent(records: Records) -> int:
    first = records[0]
    last = int(first.numel) - 1
    if first.strides is not None:
        last = sum((int(size) - 1) * int(stride) for size, stride in zip(first.shape or (), first.strides))
    return (int(first.offset) + last + 1) * first.itemsize


def _counts(records: Records) -> list[object]:
    return [(record.dtype, record.numel, record.offset, 0 in (record.strides or ())) for record in records]
