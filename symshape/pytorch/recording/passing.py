"""Calls that are not simply the model's: labels, literals, autocast, modes and tensor subclasses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import torch

from symshape.base import UnsupportedError
from symshape.devices import CPU, Device
from symshape.ops import Tensor, aten, leaves, overload_names
from symshape.pytorch import private
from symshape.pytorch.recording import attention, collectives, composites
from symshape.pytorch.recording.autocast import OF_CAST_PARTS
from symshape.pytorch.recording.interception import ABOVE_ONLY, BELOW, BELOW_ONLY, for_real
from symshape.pytorch.recording.values import Buffer, Call, Contents, Operator, Value
from symshape.pytorch.tensors import import_value

if TYPE_CHECKING:
    from symshape.pytorch.recording.recorder import Recorder


def _bits(*names: str) -> int:
    return sum(private.DispatchKeySet(private.parse_dispatch_key(name)).raw_repr() for name in names)


_PYTHON = _bits("Python")
_NOT_STRIDED = _bits("Sparse", "SparseCsr", "NestedTensor", "MkldnnCPU")
UNUSUAL = _PYTHON | _NOT_STRIDED | _bits("FuncTorchDynamicLayerFrontMode")

_ENTER, _EXIT = "profiler::_record_function_enter_new", "profiler::_record_function_exit._RecordFunction"
_RETURN_WORK = collectives.operators_with_work()
# PyTorch's own kernels for these are Python that only makes other calls.
_IN_PYTHON = frozenset(
    {
        *(f"fsdp::{name}" for name in ("all_gather_copy_in", "split_with_sizes_copy", "chunk_cat", "copy_")),
        "_c10d_functional::_wrap_tensor_autograd",
    }
)
_SET = frozenset(overload_names("aten::set_"))
SPECIAL = frozenset({_ENTER, _EXIT, "aten::lift_fresh", *_SET, *_RETURN_WORK, *_IN_PYTHON})

Args = tuple[Any, ...]
Keywords = dict[str, Any]


def above(recorder: Recorder, operator: Operator, keys: Any, args: Args, kwargs: Keywords) -> Any:
    if keys.raw_repr() & _NOT_STRIDED:
        problem = "sparse, nested and oneDNN tensors cannot be recorded"
        raise UnsupportedError("no-rule", problem, recorder.origins.current().position, operator.name)
    if _is_fake(args):
        with private.ExcludeKeys(ABOVE_ONLY | BELOW_ONLY):
            return operator.run(*args, **kwargs)
    if operator.name in (_ENTER, _EXIT):
        recorder.begin_statement()
        if operator.name == _ENTER:
            recorder.labels.append(recorder.writer.open(args[0]))
        elif recorder.labels:
            recorder.writer.close(recorder.labels.pop())
        with for_real():
            return operator.run(*args, **kwargs)
    if operator.name == "aten::lift_fresh":
        return _lift(recorder, operator, args[0], is_written=True)
    if not keys.has(BELOW):
        return _build_literal(recorder, operator, args, kwargs)
    if operator.name in _SET and not keys.raw_repr() & _PYTHON:
        return _set(recorder, *args)
    if recorder.device != CPU and recorder.autocast.applies_to(operator, args):
        if operator.base_name in OF_CAST_PARTS:
            return take_apart(recorder, operator, keys, args, kwargs, is_labelled=False)
        return recorder.autocast.call(operator, args, kwargs)
    if recorder.device != CPU and operator.base_name == "aten::to" and _names_a_device(args, kwargs):
        return _move(recorder, operator, args, kwargs)
    if composites.chooses_a_kernel(operator) and _is_wrapper_on_a_gpu(recorder, args[0]):
        return _with_the_gpus_kernel(recorder, operator, args, kwargs)
    # What reaches the model from a subclass, a mode or a functorch transform counts as top-level.
    with (
        _implying_device_of(recorder, () if _names_a_device(args, kwargs) else args),
        private.DisableTorchFunction(),
        private.ExcludeKeys(ABOVE_ONLY),
    ):
        return operator.run(*args, **kwargs)


def _set(recorder: Recorder, tensor: Any, source: Any = None, *geometry: Any) -> Any:
    """`set_` makes no statement. The program gets the tensor as another view of the storage."""
    recorder.begin_statement()
    if source is None:
        source = tensor.new_empty(0)
    with private.DisableTorchFunction():
        is_tensor = isinstance(source, torch.Tensor)
        sibling = recorder.tensors.find(source) if is_tensor else recorder.tensors.on_storage(source)
        model = Tensor([0], dtype=import_value(tensor.dtype), device=sibling.buffer.device)
        given = sibling.tensor if is_tensor else sibling.tensor.untyped_storage()
        aten.set_(model, given, *recorder.operand(geometry, [], []))
        recorder.tensors.replace(tensor, Value(model, sibling.buffer))
    return tensor


def _is_wrapper_on_a_gpu(recorder: Recorder, tensor: Any) -> bool:
    return hasattr(tensor, "__tensor_flatten__") and recorder.tensors.device_of(tensor) not in (None, CPU)


def _with_the_gpus_kernel(recorder: Recorder, operator: Operator, args: Args, kwargs: Keywords) -> Any:
    """The model chooses the parts of a composite, by the sizes that the subclass shows."""
    call = Call(operator, (), {}, [], [])

    def operand(argument: Any) -> Any:
        if type(argument) in (list, tuple):
            return tuple(map(operand, argument))
        if not isinstance(argument, torch.Tensor):
            return recorder.operand(argument, [], [])
        device = recorder.tensors.device_of(argument) or recorder.host
        call.inputs.append(stand_in(recorder, argument.shape, argument.stride(), argument.dtype, device))
        call.tensors.append(argument)
        return call.inputs[-1]

    recorder.begin_statement()
    with private.DisableTorchFunction(), _implying_device_of(recorder, ()):
        call.args, call.kwargs = operand(args), {name: operand(each) for name, each in kwargs.items()}
        is_attention = operator.name == attention.OPERATOR
        with attention.choosing_as_pytorch_does(call, recorder.writer) if is_attention else nullcontext():
            return composites.run_parts(recorder, call)[1]


def stand_in(recorder: Recorder, shape: Any, strides: Any, dtype: Any, device: Device) -> Value:
    """For asking the model about a tensor that the program does not have."""
    geometry = recorder.operand([[*shape], strides], [], [])
    return Value(Tensor(*geometry, dtype=import_value(dtype), device=device), Buffer(Contents(), device))


def _names_a_device(args: Args, kwargs: Keywords) -> bool:
    return any(type(each) is torch.device for each in (*args, *kwargs.values()))


def _move(recorder: Recorder, operator: Operator, args: Args, kwargs: Keywords) -> Any:
    """PyTorch's own `to` would take the tensor to be on the CPU."""
    given = dict(zip((each.name for each in operator.schema.arguments), args)) | kwargs
    tensor, device = given["self"], recorder.operand(given["device"], [], []).resolved()
    options = {name: given[name] for name in ("dtype", "memory_format") if given.get(name) is not None}
    if device == (recorder.tensors.device_of(tensor) or recorder.host):
        return torch.ops.aten.to.dtype(
            tensor, copy=given.get("copy", False), **{"dtype": tensor.dtype} | options
        )
    return torch.ops.aten._to_copy.default(tensor, device=given["device"], **options)


@contextmanager
def _implying_device_of(recorder: Recorder, args: Args) -> Iterator[None]:
    """Within the block, what C++ puts on the CPU goes where the first tensor is."""
    outer, given = recorder.implied_device, [each for each in leaves(args) if isinstance(each, torch.Tensor)]
    if given and (device := recorder.tensors.device_of(given[0])):
        recorder.implied_device = device
    try:
        yield
    finally:
        recorder.implied_device = outer


def below(recorder: Recorder, operator: Operator, keys: Any, args: Args, kwargs: Keywords) -> Any:
    if operator.name == "aten::lift_fresh" and not _is_fake(args):
        return _lift(recorder, operator, args[0], is_written=False)
    if operator.name in _SET and not keys.raw_repr() & _PYTHON:
        return _set(recorder, *args)
    if operator.name in _RETURN_WORK and not keys.raw_repr() & _PYTHON:
        return collectives.with_work(recorder.kernel(operator, args, kwargs), args[0])
    if operator.name in _IN_PYTHON and not keys.raw_repr() & _PYTHON:
        key = "CPU" if private.has_kernel(operator.name, "CPU") else "CompositeExplicitAutograd"
        return operator.torch._op_dk(private.parse_dispatch_key(key), *args, **kwargs)
    if operator.name in (_ENTER, _EXIT) or _is_fake(args):
        with private.ExcludeKeys(ABOVE_ONLY | BELOW_ONLY):
            return operator.run(*args, **kwargs)
    if not keys.raw_repr() & _PYTHON:
        return recorder.kernel(operator, args, kwargs)
    # PyTorch turns our keys off while a subclass or a mode runs, so a mode beneath theirs takes over.
    modes = [private.pop_mode(None) for _ in range(private.count_modes())]
    with ExitStack() as stack:
        stack.callback(lambda: [private.push_mode(mode) for mode in reversed(modes)])
        for mode in (_Beneath(recorder), *reversed(modes)):
            private.push_mode(mode)
            stack.callback(private.pop_mode, None)
        stack.enter_context(private.ExcludeKeys(BELOW_ONLY))
        return operator.run(*args, **kwargs)


class _Beneath(private.TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Any = None) -> Any:
        if _is_fake(args) or func.name() in (_ENTER, _EXIT):
            return func(*args, **kwargs or {})
        if types:
            return NotImplemented
        excluded = private.excluded_keys() - BELOW_ONLY
        with private.ForceKeys(private.included_keys(), excluded):
            return below(self._recorder, self._recorder.operator(func.name()), BELOW_ONLY, args, kwargs or {})


def _is_fake(args: Args) -> bool:
    """Code such as DTensor's asks FakeTensors for shapes, which is no part of the run."""
    return private.get_mode(private.ModeKey.FAKE) is not None or any(
        isinstance(each, private.FakeTensor) for each in leaves(args)
    )


def take_apart(
    recorder: Recorder, operator: Operator, keys: Any, args: Args, kwargs: Keywords, *, is_labelled: bool
) -> Any:
    """Record the calls that PyTorch makes for this one: autocast's, or those of an unknown composite."""
    recorder.begin_statement()
    label = recorder.writer.open(operator.base_name) if is_labelled and operator.needs_autograd else None
    try:
        with _implying_device_of(recorder, args):
            args = recorder.with_numbers_as_tensors(operator, args)
            return operator.torch._handle.redispatch_boxed(keys - ABOVE_ONLY, *args, **kwargs)
    finally:
        if label is not None:
            recorder.writer.close(label)


def _build_literal(recorder: Recorder, operator: Operator, args: Args, kwargs: Keywords) -> Any:
    """`torch.tensor` needs real memory to fill. The program gets its calls all the same."""
    recorder.begin_statement()
    source = recorder.literals.get(id(args[0]))
    is_modelled = operator.name == "aten::empty.memory_format" or (
        source and operator.base_name == "aten::to"
    )
    with for_real():
        on_cpu = ["cpu" if type(each) is torch.device else each for each in args]
        real = operator.run(*on_cpu, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if is_modelled:
            call = recorder.import_call(operator, (source[0] if source else args[0], *args[1:]), kwargs)
            twin = recorder.execute(call)
            call.tensors = []
            recorder.write(call)
            if not source and getattr(kwargs.get("device"), "type", None) == "meta":
                return twin  # PyTorch neither fills nor lifts it
            recorder.literals = {id(real): (twin, real)}
    return real


def _lift(recorder: Recorder, operator: Operator, real: Any, *, is_written: bool) -> Any:
    """Swap a tensor that was made from Python's or NumPy's data for one of the recording."""
    if recorder.tensors.has_no_data(real):
        return real
    twin, _ = recorder.literals.pop(id(real), (None, None))
    with for_real():
        if twin is None:
            model = Tensor(
                tuple(real.shape), real.stride(), dtype=import_value(real.dtype), device=recorder.host
            )
            twin = recorder.tensors.make(Value(model, Buffer(Contents(), recorder.host)))
            real = (
                torch.empty_strided(real.shape, real.stride(), dtype=real.dtype).copy_(real)
                if real.storage_offset()
                else real
            )
        value = recorder.tensors.find(twin)
        value.buffer.contents = Contents(storage=real.untyped_storage())
        if is_written:
            recorder.begin_statement()
            call = recorder.import_call(operator, (twin,), {})
            call.tensors = []
            recorder.writer.call(call, None)
    return twin
