"""An operator without a rule: its fake kernel gives the result, and a registered formula its cost."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import torch

from symshape import program as ir
from symshape.base import RejectedError, SymshapeError, UnsupportedError
from symshape.devices import Device
from symshape.dims import Int, symbols_of
from symshape.ops import UNDEFINED, Tensor, aten, registered_cost
from symshape.ops.results import map_values
from symshape.pytorch import private
from symshape.pytorch.recording.interception import for_real, needs_numbers
from symshape.pytorch.recording.symbolic_numbers import Formula
from symshape.pytorch.recording.values import Buffer, Call, Contents, Value
from symshape.pytorch.tensors import export_value, import_value

if TYPE_CHECKING:
    from symshape.pytorch.recording.recorder import Recorder


def run(recorder: Recorder, call: Call) -> Any:
    """The result as the model's tensors. Sets `call.estimate`."""
    given = dict(zip(call.inputs, call.tensors))
    devices = [each for each in (*call.args, *call.kwargs.values()) if type(each) is Device]
    device = [*devices, *(value.buffer.device for value in call.inputs), recorder.device][0]
    with for_real():
        try:
            with private.PythonDispatcher():  # as for FakeTensors: the kernels in Python take symbols
                result, stand_ins = _fake_result(recorder, call, is_concrete=False)
        except RuntimeError as error:
            if not needs_numbers(error):
                raise _failure(call, error) from None
            result, stand_ins = _fake_result(recorder, call, is_concrete=True)
        arguments = {id(tensor): value for value, tensor in stand_ins.items()}

        def to_model(item: Any) -> Any:
            if not isinstance(item, torch.Tensor):
                return recorder.operand(item, [], [])
            if id(item) in arguments:
                return arguments[id(item)].tensor
            geometry = recorder.operand([[*item.size()], item.stride(), item.storage_offset()], [], [])
            dtype, layout = import_value(item.dtype), import_value(item.layout)
            return Tensor(*geometry, dtype=dtype, device=device, layout=layout)

        modelled = map_values(to_model, result)
        costs = _costs(recorder, call, stand_ins, result)
    by_tensor = {id(value.tensor): value for value in given}
    estimate = map_values(lambda each: by_tensor.get(id(each)) or _estimate(recorder, each), modelled)
    call.estimate = (estimate, *costs)
    return modelled


def _failure(call: Call, error: Exception) -> Exception:
    if isinstance(error, SymshapeError):
        return error
    reason = str(error).strip().partition("\n")[0]
    if isinstance(error, NotImplementedError) or "no fake impl" in reason:
        problem = "it has no rule and no fake kernel; give it one with torch.library.register_fake"
        return UnsupportedError("no-rule", problem, operator=call.operator.name)
    return RejectedError("fake-kernel", f"its fake kernel failed: {reason}", operator=call.operator.name)


def _fake_result(recorder: Recorder, call: Call, is_concrete: bool) -> tuple[Any, dict[Value, Any]]:
    """A kernel in C++ may insist on concrete sizes, and then fixes the symbols."""

    def size(number: Int) -> Any:
        message = f"{call.operator.name} has no rule, and its fake kernel needs concrete sizes"
        return recorder.sizes.ask(int, number, message) if is_concrete else recorder.tensors.size(number)

    stand_ins = {}
    for value in call.inputs:
        meta = value.tensor.impl.meta
        sizes, strides = [*map(size, meta.sizes)], [*map(size, meta.strides)]
        stand_ins[value] = torch.empty_strided(sizes, strides, dtype=export_value(meta.dtype), device="meta")
    args, kwargs = _torch_arguments(recorder, call, stand_ins)
    operator = call.operator
    kernel = private.custom_operators.find(operator.name).fake_impl.kernel
    if kernel is not None:
        with private.set_fake_context(lambda: _Context(recorder, call)):
            return kernel(*args, **kwargs), stand_ins
    if not operator.schema.returns and not private.has_kernel(operator.name, "Meta"):
        return None, stand_ins
    return operator.run(*args, **kwargs), stand_ins


def _torch_arguments(recorder: Recorder, call: Call, stand_ins: dict[Value, Any]) -> Any:
    def to_torch(item: Any) -> Any:
        if type(item) is tuple:
            return [to_torch(each) for each in item]
        if type(item) is Value:
            return stand_ins[item]
        if type(item) is ir.OpaqueValue:
            return None
        return torch.device("meta") if type(item) is Device else recorder.export(item)

    return to_torch(call.args), {name: to_torch(each) for name, each in call.kwargs.items()}


class _Context:
    """What `torch.library.get_ctx()` gives a fake kernel."""

    def __init__(self, recorder: Recorder, call: Call) -> None:
        self._recorder = recorder
        self._call = call

    def new_dynamic_size(self, *, min: int = 0, max: int | None = None) -> Any:
        recorder, writer = self._recorder, self._recorder.writer
        size = aten.item(Tensor([], dtype=import_value(torch.int64)))
        writer.data_dependent_size(size, f"a size that {self._call.operator.base_name} finds")
        recorder.sizes.note_symbols(self._call)
        symbol = recorder.tensors.size(size)
        (symbol >= min).node.expect_true()
        if max is not None:
            (symbol <= max).node.expect_true()
        return symbol

    create_unbacked_symint = new_dynamic_size


def _estimate(recorder: Recorder, result: Any) -> Any:
    if not isinstance(result, Tensor):
        return result
    kind = ir.type_of(result)
    if not any(symbols_of(size) & recorder.sizes.data.sources.keys() for size in kind.sizes):
        return kind
    # A type cannot name a data-dependent size, so the estimate is a tensor that is made for it.
    value = Value(result, Buffer(Contents(), result.device))
    value.buffer.views[None] = value
    recorder.writer.define(value)
    return value


def _costs(recorder: Recorder, call: Call, stand_ins: dict[Value, Any], result: Any) -> tuple[Any, Any]:
    operator = call.operator
    arguments = [
        call.args[index] if index < len(call.args) else call.kwargs.get(each.name, each.default_value)
        for index, each in enumerate(operator.schema.arguments)
    ]
    flops, nbytes = registered_cost(operator.name, map_values(_as_model, arguments))
    counter = sys.modules.get("torch.utils.flop_counter")
    if flops is None and counter and (formula := counter.flop_registry.get(operator.torch.overloadpacket)):
        args, kwargs = _torch_arguments(recorder, call, stand_ins)
        flops = recorder.operand(torch.sym_int(formula(*args, **kwargs, out_val=result)), [], [])
    return flops, nbytes


def _as_model(operand: Any) -> Any:
    if type(operand) is Formula:
        return operand.number
    return operand.tensor if type(operand) is Value else None if operand is UNDEFINED else operand
