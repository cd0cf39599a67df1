"""A composite that autograd must see the parts of. The program holds it whole.

PyTorch takes it apart itself where it can. The model does where PyTorch's code needs concrete sizes, or
goes by a device, which it believes to be the CPU.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import torch

from symshape.base import SymshapeError, UnsupportedError
from symshape.devices import CPU, Device
from symshape.dims import SymBool, SymFloat, known
from symshape.ops import Observer, OpOverload, Tensor, leaves, observing, tensors_in
from symshape.ops.mechanisms import backends
from symshape.pytorch.recording.fused import FUSED, ctc_loss
from symshape.pytorch.recording.values import Buffer, Call, Contents, Operator, Value

if TYPE_CHECKING:
    from symshape.pytorch.recording.recorder import Recorder

# The parts of these make data-dependent symbols, which must be made only once.
_MAKE_SYMBOLS = frozenset({"aten::repeat_interleave.self_Tensor"})
_RESHAPES = frozenset({"aten::reshape", "aten::reshape_as", "aten::flatten"})
_CHOOSE_A_KERNEL = frozenset(
    {
        *(
            "dropout",
            "batch_norm",
            "instance_norm",
            "rms_norm",
            "scaled_dot_product_attention",
            "embedding_bag",
        ),
        *("lstm", "gru", "rnn_tanh", "rnn_relu", "softmax", "log_softmax"),
    }
)
_MOVE = frozenset({"aten::to", "aten::type_as"})


@attrs.define
class _Part:
    op: OpOverload
    args: tuple[Any, ...]
    result: Any = None
    parts: list[_Part] = attrs.Factory(list)


class _Parts(Observer):
    def __init__(self) -> None:
        self.calls: list[_Part] = []
        self._open: list[_Part] = []

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> None:
        part = _Part(op, args)
        (self._open[-1].parts if self._open else self.calls).append(part)
        self._open.append(part)

    def exit_call(self, token: None, result: Any, error: BaseException | None) -> None:
        self._open.pop().result = result


def run(recorder: Recorder, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    operator = call.operator
    if operator.name == "aten::contiguous" and _may_be_contiguous(call):
        return _copy_if_needed(recorder, call, args[0])
    if operator.is_taken_apart_by_the_model or operator.name in _MAKE_SYMBOLS or _goes_by_device(call):
        return _by_the_models_parts(recorder, call)
    modelled = recorder.run_model(call, on_copies=bool(operator.written))
    if call.symbols:
        if any(not tensor.dtype.is_integral for tensor in tensors_in(modelled)):
            problem = "its result depends on data, and cannot be differentiated in a recording"
            raise UnsupportedError("no-rule", problem, operator=operator.name)
        call.result = modelled
        return recorder.execute(call)
    try:
        if operator.base_name in _RESHAPES and _is_new_view(modelled, call.inputs[0].tensor):
            result = _reshaped(recorder, call, modelled)
        elif operator.base_name == "aten::ctc_loss":
            recorder.writer.assume("the longest target of ctc_loss is as long as its tensors allow")
            result = ctc_loss(*args, **kwargs)
        else:
            result = operator.run(*args, **kwargs)
    except RuntimeError as error:
        if isinstance(error, SymshapeError) or operator.written:
            raise
        # The model has accepted the call, so PyTorch can only be missing concrete sizes or data.
        try:
            result = _by_the_models_parts(recorder, call)
        except UnsupportedError:
            raise error from None
        operator.is_taken_apart_by_the_model = True
        return result
    call.result = _pair(recorder, call, modelled, result)
    return result


def _may_be_contiguous(call: Call) -> bool:
    """Whether it is at other sizes, as a transposed tensor is where a dim has a size of 1."""
    flag = len(call.args) == 1 and not call.kwargs and call.inputs[0].tensor.impl.sym_is_contiguous()
    return type(flag) is SymBool and flag.hint is False


def _copy_if_needed(recorder: Recorder, call: Call, tensor: Any) -> Any:
    result = recorder.operator("aten::clone").run(tensor, memory_format=torch.contiguous_format)
    call.result, call.if_needed = recorder.tensors.find(result), True
    return result


def _is_new_view(result: Tensor, given: Tensor) -> bool:
    return result is not given and result.impl.storage is given.impl.storage


def _reshaped(recorder: Recorder, call: Call, modelled: Tensor) -> Any:
    """As PyTorch would, without the guards that it takes on sizes of 1 to find the strides."""
    (given,), (tensor,) = call.inputs[:1], call.tensors[:1]
    sizes, strides = ([*map(recorder.export, each)] for each in (modelled.shape, modelled.stride()))
    if known(given.tensor.impl.sym_is_contiguous()):
        return recorder.operator("aten::view").run(tensor, sizes)
    return recorder.operator("aten::_reshape_alias").run(tensor, sizes, strides)


def _goes_by_device(call: Call) -> bool:
    devices = [value.buffer.device for value in call.inputs]
    if call.operator.base_name in _MOVE:
        devices += [each for each in (*call.args, *call.kwargs.values()) if type(each) is Device]
    elif call.operator.stem not in _CHOOSE_A_KERNEL:
        return False
    return any(device != CPU for device in devices)


def _pair(recorder: Recorder, call: Call, modelled: Any, result: Any) -> Any:
    """The model's result, tied to the storages of PyTorch's."""
    if isinstance(modelled, tuple | list):
        return [_pair(recorder, call, *pair) for pair in zip(modelled, result)]
    if not isinstance(modelled, Tensor) or result is None:
        return None
    for given, tensor in zip(call.inputs, call.tensors):
        if tensor is result and (given.tensor is modelled or call.operator.written):
            return given
    buffer = recorder.tensors.buffer_of(result) or recorder.tensors.find(result).buffer
    is_given = any(given.tensor is modelled for given in call.inputs)
    value = Value(copy.copy(modelled) if is_given else modelled, buffer)
    recorder.tensors.rename(result, value)
    return value


def chooses_a_kernel(operator: Operator) -> bool:
    return operator.is_composite and operator.stem in _CHOOSE_A_KERNEL


def _by_the_models_parts(recorder: Recorder, call: Call) -> Any:
    reads = [(value.tensor.impl.meta, value.buffer.contents) for value in call.inputs]
    modelled, result = run_parts(recorder, call)
    call.result = _pair(recorder, call, modelled, result)
    _let_the_whole_compute(call, reads)
    return result


def run_parts(recorder: Recorder, call: Call) -> tuple[Any, Any]:
    """Make the model's inner calls on `call.tensors`. Gives the model's result, and PyTorch's."""
    observer = _Parts()
    with observing(observer), backends.expecting_backward(_needs_grad(call)):
        modelled = recorder.run_model(call)
    theirs = {id(value.tensor): tensor for value, tensor in zip(call.inputs, call.tensors)}

    def export(value: Any) -> Any:
        if type(value) in (tuple, list):
            return [export(each) for each in value]
        if not isinstance(value, Tensor):
            return 1.0 if type(value) is SymFloat else recorder.export(value)
        if value.impl.meta.is_wrapped_number:
            return 1.0 if value.dtype.is_floating_point else 1
        if id(value) not in theirs:
            theirs[id(value)] = recorder.tensors.make(Value(value, Buffer(Contents(), value.device)))
        return theirs[id(value)]

    recorder.implied_device = None
    for part in _kernels(recorder, observer.calls[-1].parts):
        operator = recorder.operator(part.op.name)
        args, kwargs = part.op.split_arguments(export(part.args))
        if call.symbols:
            recorder.answered = recorder.import_call(operator, args, kwargs)
            recorder.answered.result = part.result
        answered = recorder.answered
        run_part = FUSED.get(operator.name, operator.run)
        result = run_part(*recorder.with_numbers_as_tensors(operator, args), **kwargs)
        if answered is not None:
            answered.tensors = []
        theirs |= {id(ours): tensor for ours, tensor in zip(leaves([part.result]), leaves([result]))}
    result = tuple(export(modelled)) if isinstance(modelled, tuple) else export(modelled)
    _require_gradient(call, result)
    theirs.clear()
    return modelled, result


def _kernels(recorder: Recorder, parts: list[_Part]) -> Iterator[_Part]:
    for part in parts:
        if part.op.name in FUSED and backends.has_fused_rms_norm(part.args[0]):
            yield part
        elif part.op.rule and part.op.rule.is_composite and recorder.operator(part.op.name).is_composite:
            yield from _kernels(recorder, part.parts)
        else:
            yield part


def _needs_grad(call: Call) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in call.tensors)


def _require_gradient(call: Call, result: Any) -> None:
    tensors = [each for each in leaves([result]) if isinstance(each, torch.Tensor)]
    results = [each for each in tensors if each.is_floating_point() or each.is_complex()]
    if _needs_grad(call) and results and not any(tensor.requires_grad for tensor in results):
        problem = "the model does not know its parts, which autograd needs"
        raise UnsupportedError("no-rule", problem, operator=call.operator.name)


def _let_the_whole_compute(call: Call, reads: list[Any]) -> None:
    """The parts do not carry the values of their numbers, so only the whole call can compute real data."""
    given = {value.buffer for value in call.inputs}
    call.reads = reads
    for value in leaves([call.result]):
        if type(value) is Value and value.buffer in given:
            call.writes.append(None)
        elif type(value) is Value:
            value.buffer.contents = Contents(call)
            call.writes.append((value.tensor.impl.meta, value.buffer.contents))
