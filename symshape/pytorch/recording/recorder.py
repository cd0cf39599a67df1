"""One call of the recorded code, from PyTorch's dispatcher to the model and back."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

import torch

from symshape.base import InputError, SymshapeError, UnsupportedError
from symshape.devices import CPU, Device
from symshape.dims import SymInt
from symshape.ops import UNDEFINED, Tensor, aten, leaves
from symshape.program.ir import SAVED_BY
from symshape.pytorch import private
from symshape.pytorch.recording import attention, collectives, composites, opaque, passing, scalars
from symshape.pytorch.recording.autocast import OF_CAST_PARTS, Autocast
from symshape.pytorch.recording.data import IGNORED, written_by
from symshape.pytorch.recording.interception import ABOVE_ONLY, BELOW_ONLY
from symshape.pytorch.recording.origins import Origins
from symshape.pytorch.recording.python_numbers import Size, wrap
from symshape.pytorch.recording.reads import Reads
from symshape.pytorch.recording.results import note_writes, pair
from symshape.pytorch.recording.sizes import Sizes
from symshape.pytorch.recording.statements import Block
from symshape.pytorch.recording.symbolic_numbers import Formula
from symshape.pytorch.recording.tensors import Tensors
from symshape.pytorch.recording.values import Buffer, Call, Contents, Operator, Value
from symshape.pytorch.recording.writer import Writer
from symshape.pytorch.tensors import export_value, import_value
from symshape.tensor import DType, Layout, MemoryFormat

_PLAIN = frozenset({int, float, bool, str, complex, type(None)})
_SYMBOLIC = frozenset({Size, torch.SymInt, torch.SymBool, torch.SymFloat})
_NUMBERS = frozenset({int, float, bool, complex, *_SYMBOLIC})
_ENUMS = (torch.dtype, torch.layout, torch.memory_format)
_requires_grad = attrgetter("requires_grad")
_BELOW = BELOW_ONLY.raw_repr()
_AUTOCAST = private.DispatchKeySet(private.DispatchKey.AutocastCPU).raw_repr()


class Recorder:
    def __init__(
        self,
        sizes: Mapping[str, int],
        device: Device,
        host: Device,
        assumed: Mapping[str, Any],
        undo: ExitStack,
    ) -> None:
        """`host` is where tensors go that name no device."""
        self.device, self.host = device, host
        self.origins = Origins(undo)
        self.writer = Writer()
        self.sizes = Sizes(self.writer, self.origins, sizes)
        self.tensors = Tensors(self.sizes, device, host, undo)
        self.reads = Reads(self.sizes, self.writer, assumed)
        self.autocast = Autocast()
        self.labels: list[Block] = []
        self.literals: dict[int, tuple[Any, Any]] = {}
        """By the id of a real tensor that `torch.tensor` is filling: our tensor for it, and itself."""
        self.implied_device: Device | None = None
        """What C++ means by the CPU, since it sees every tensor there."""
        self.answered: Call | None = None
        """A call on its way down, which need not be imported again, and may have its result already."""
        self._made: list[Buffer] | None = None
        """Inside a top-level call, the buffers made so far."""
        self._operators: dict[str, Operator] = {}
        self._unnamed = 0
        self._enums: dict[Any, Any] = {}

    def operator(self, name: str) -> Operator:
        if name not in self._operators:
            self._operators[name] = Operator(name)
        return self._operators[name]

    def above(self, name: str, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        operator, bits = self._operators.get(name) or self.operator(name), keys.raw_repr()
        if bits & passing.UNUSUAL or not bits & _BELOW or name in passing.SPECIAL:
            return passing.above(self, operator, keys, args, kwargs)
        if self.device != CPU and self.autocast.applies_to(operator, args):
            if operator.base_name in OF_CAST_PARTS:
                return passing.take_apart(self, operator, keys, args, kwargs, is_labelled=False)
            return self.autocast.call(operator, args, kwargs)
        if bits & _AUTOCAST or (operator.is_composite and operator.model is None):
            return passing.take_apart(self, operator, keys, args, kwargs, is_labelled=not bits & _AUTOCAST)
        with private.DisableTorchFunction(), private.ExcludeKeys(ABOVE_ONLY):
            return self._top_level(operator, args, kwargs, is_below_autograd=False)

    def below(self, name: str, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        operator = self._operators.get(name) or self.operator(name)
        if keys.raw_repr() & passing.UNUSUAL or name in passing.SPECIAL:
            return passing.below(self, operator, keys, args, kwargs)
        return self.kernel(operator, args, kwargs)

    def kernel(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.is_composite and operator.model is None:
            return operator.torch._op_dk(private.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if self._made is None:
            with private.DisableTorchFunction(), private.ExcludeKeys(ABOVE_ONLY):
                return self._top_level(operator, args, kwargs, is_below_autograd=True)
        call = self.answered
        if call is not None and call.operator is operator:
            self.answered = None
            return self.execute(call)
        call = self.import_call(operator, args, kwargs)
        try:
            return self.execute(call)
        finally:
            call.tensors = []

    def begin_statement(self) -> None:
        if self.tensors.died:
            self.writer.free(self.tensors.died)
        self.sizes.locate()

    def assume(self, text: str) -> None:
        self.begin_statement()
        self.writer.assume(text)

    def _top_level(
        self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], is_below_autograd: bool
    ) -> Any:
        self.begin_statement()
        writer, outer_device = self.writer, self.implied_device
        call = self.import_call(operator, args, kwargs)
        for value in call.inputs:
            if not value.stem:
                writer.define(value)
        made = self._made = []
        device = call.inputs[0].tensor.impl.meta.device if call.inputs else self.device
        try:
            if is_below_autograd:
                result = self.execute(call)
            elif operator.name == attention.OPERATOR:
                with attention.choosing_as_pytorch_does(call, writer):
                    result = self._above_autograd(call, args, kwargs, device)
            else:
                result = self._above_autograd(call, args, kwargs, device)
        except SymshapeError as error:
            error.where = error.where or self.sizes.env.position
            raise
        finally:
            self._made = self.answered = None
            self.implied_device, call.tensors = outer_device, []
        self.write(call)
        if self.sizes.unnamed:
            self.sizes.name_the_rest(f"a size that {operator.base_name} finds")
        if made and (saved := [buffer for buffer in made if buffer.handles and not buffer.owners]):
            writer.allocate(saved, SAVED_BY + operator.base_name)
        assert writer.origin is not None
        self.origins.note_forward(writer.origin, device)
        return result

    def _above_autograd(
        self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], device: Device
    ) -> Any:
        operator = call.operator
        is_differentiated = (
            operator.needs_autograd and torch.is_grad_enabled() and any(map(_requires_grad, call.tensors))
        )
        if not is_differentiated and not operator.may_return_view:  # it follows a view even without gradients
            result = self.execute(call)
            if operator.written:
                # Autograd's versions, by which it notices that a saved tensor was changed.
                written = written_by(call)
                private.increment_version(
                    [each for each, value in zip(call.tensors, call.inputs) if value in written]
                )
            return result
        self.implied_device = device
        if not operator.takes_numbers:
            args = self.with_numbers_as_tensors(operator, args)
        if operator.is_composite:
            return composites.run(self, call, args, kwargs)
        self.answered = call
        return operator.run(*args, **kwargs)

    def with_numbers_as_tensors(self, operator: Operator, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """A tensor that C++ made of a number reaches Python as the number, which it may not pass back."""
        for index in operator.tensor_positions:
            if index < len(args) and type(args[index]) in _NUMBERS:
                number = self.operand(args[index], [], [])
                dtype = aten.result_type.Scalar_Scalar(*[_for_model(number)] * 2)
                value = Value(Tensor([], dtype=dtype), Buffer(Contents(), CPU, number=number))
                args = (*args[:index], self.tensors.make(value), *args[index + 1 :])
        return args

    def write(self, call: Call) -> None:
        """Write a top-level call that has run, with the guards that it took and the symbols that it made."""
        self.sizes.write_guards()
        results = [call.result] if type(call.result) is Value else [*leaves([call.result])]
        for value in results:
            if type(value) is Value and not value.stem:
                storage, owners = value.tensor.impl.storage, value.buffer.owners
                for other in (*call.inputs, *owners):
                    if other.tensor.impl.storage is storage:
                        break
                else:
                    owners.append(value)
        self.writer.call(call, call.result, call.estimate)
        if call.symbols:
            self.sizes.name_symbols(call, results)

    def import_call(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        inputs: list[Value] = []
        tensors: list[Any] = []
        operands = [each if type(each) in _PLAIN else self.operand(each, inputs, tensors) for each in args]
        for index in operator.tensor_positions:
            if index < len(operands) and operands[index] is None:
                operands[index] = UNDEFINED
        keywords = kwargs and {name: self.operand(each, inputs, tensors) for name, each in kwargs.items()}
        call = Call(operator, tuple(operands), keywords, inputs, tensors)
        if operator.is_factory and not inputs:
            self._state_defaults(call)
        return call

    def _state_defaults(self, call: Call) -> None:
        """The model's defaults are always float32 and the CPU."""
        if self.host != CPU:
            call.kwargs.setdefault("device", self.host)
        is_default = "dtype" not in call.kwargs and torch.get_default_dtype() is not torch.float32
        if is_default and call.operator.model and self.run_model(call).dtype is DType.float32:
            call.kwargs["dtype"] = import_value(torch.get_default_dtype())

    def operand(self, argument: Any, inputs: list[Value], tensors: list[Any]) -> Any:
        kind = type(argument)
        if kind in _PLAIN:
            return argument
        if kind in _SYMBOLIC:
            return argument.node.value
        if issubclass(kind, torch.Tensor):
            value = self.tensors.find(argument)
            if value.buffer.number is not None:
                return value.buffer.number
            if value.buffer.device.type == "meta" and self.tensors.is_meta_real:
                value = self.materialize(argument, value)
            inputs.append(value)
            tensors.append(argument)
            return value
        if kind is list or kind is tuple:
            return tuple(
                [each if type(each) is int else self.operand(each, inputs, tensors) for each in argument]
            )
        if kind in _ENUMS:
            if argument not in self._enums:
                self._enums[argument] = import_value(argument)
            return self._enums[argument]
        if kind is torch.device:
            if argument.type == "cpu":
                return self.implied_device or self.host
            if argument.type == "cuda" and self.device == CPU:
                raise needs_a_gpu()
            return (
                self.device
                if argument.type == "meta" and self.tensors.is_meta_real
                else import_value(argument)
            )
        return collectives.opaque_operand(argument)

    def materialize(self, tensor: Any, value: Value) -> Value:
        """Put a tensor that was made on the meta device where the recording runs."""
        old = value.tensor
        moved = Tensor(old.shape, old.stride(), old.storage_offset(), dtype=old.dtype, device=self.device)
        value = Value(moved, Buffer(value.buffer.contents, moved.device))
        self.tensors.replace(tensor, value)
        self.writer.allocate([value.buffer], "in place of a meta tensor")
        return value

    def is_plain(self, tensor: Any) -> bool:
        return private.has_storage(tensor) and not private.dispatch_keys(tensor).raw_repr() & passing.UNUSUAL

    def values_in(self, tensor: Any) -> list[Value]:
        """The tensor's value, or those of the tensors that a subclass wraps."""
        if hasattr(tensor, "__tensor_flatten__"):
            inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
            return [
                value for each in inner if isinstance(each, torch.Tensor) for value in self.values_in(each)
            ]
        values: list[Value] = []
        if self.is_plain(tensor):
            with private.DisableTorchFunction():
                self.operand(tensor, values, [])
        return values

    def mark(self, tensor: Any, role: str, name: str | None = None) -> str:
        """Say what a tensor's storage is for. Gives the name that it has, which may be an earlier one."""
        for value in self.values_in(tensor):
            self._unnamed += not (name or value.buffer.name)
            self.writer.mark(value, role, name or f"{role}_{self._unnamed}")
            name = value.buffer.name
        return name or role

    def mark_gradient(self, leaf: Any) -> None:
        names = [value.buffer.name for value in self.values_in(leaf)]
        self.mark(leaf.grad, "gradient", f"{names[0]}.grad" if names and names[0] else None)

    def run_model(self, call: Call, *, on_copies: bool = False) -> Any:
        """The model's result. Where it cannot decide on a data-dependent size, that size is computed."""
        assert call.operator.model is not None
        args = [each.tensor if type(each) is Value else _for_model(each) for each in call.args]
        kwargs = call.kwargs and {name: _for_model(each) for name, each in call.kwargs.items()}
        if on_copies:
            args, kwargs = private.tree_map(_copied, (args, kwargs))
        return self.sizes.run(call, call.operator.model, args, kwargs)

    def execute(self, call: Call) -> Any:
        """Answer in place of a kernel. Sets `call.result`, and gives PyTorch's side of it."""
        operator = call.operator
        call.reads = [(value.tensor.impl.meta, value.buffer.contents) for value in call.inputs]
        if call.result is not None:
            result = call.result
        elif operator.model is None:
            result = opaque.run(self, call)
        else:
            try:
                result = self.run_model(call)
            except UnsupportedError as error:
                if error.code != "no-rule" or operator.is_composite:
                    raise
                result = opaque.run(self, call)
        if operator.reads_a_number:
            return self.export(self.reads.answer(call, result))
        made = [] if self._made is None else self._made
        call.result, answer = pair(self.tensors, call, result, made, self.export)
        if operator.written:
            note_writes(self.tensors, call)
        elif operator.stem in scalars.FORMULAS:
            scalars.note_formula(call)
        if operator.ignores_self and call.reads and (not operator.written or _is_whole(call.inputs[0])):
            call.reads[0] = (call.reads[0][0], IGNORED)
        return answer

    def export(self, value: Any) -> Any:
        """PyTorch's form of anything but a tensor."""
        if type(value) is SymInt:
            return self.tensors.size(value)
        if isinstance(value, DType | Layout | MemoryFormat | Device):
            return export_value(value)
        return None if value is UNDEFINED else wrap(value, self.sizes)


def needs_a_gpu() -> InputError:
    return InputError("bad-device", "the code asks for a GPU; record it with --device cuda")


def _for_model(operand: Any) -> Any:
    kind = type(operand)
    if kind is tuple:
        return [each if type(each) is int else _for_model(each) for each in operand]
    return operand.tensor if kind is Value else operand.number if kind is Formula else operand


def _copied(value: Any) -> Any:
    return copy.copy(value) if isinstance(value, Tensor) else value


def _is_whole(value: Value) -> bool:
    return value.tensor.impl.meta is value.tensor.impl.storage.extent
