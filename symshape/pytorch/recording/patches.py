"""What tensors and modules do without the dispatcher, and so must be replaced during a recording."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import torch
import torch.utils.data

from symshape.devices import CPU
from symshape.dims.symfloat import format_symbolic
from symshape.ops import leaves
from symshape.pytorch import private
from symshape.pytorch.recording.backward import Pass
from symshape.pytorch.recording.data import ON_HINTS
from symshape.pytorch.recording.interception import for_real, is_intercepting
from symshape.pytorch.recording.python_numbers import initialize_size
from symshape.pytorch.recording.reads import ReadFloat
from symshape.pytorch.recording.recorder import Recorder
from symshape.pytorch.recording.roles import Roles
from symshape.pytorch.tensors import export_value
from symshape.tensor import Storage

_MOST_SYMBOLS_IN_A_LIST = 1024
Method = Callable[..., Any]


class Patches:
    """Each method takes the function that it replaces, and then that function's arguments."""

    def __init__(self, recorder: Recorder, roles: Roles, undo: ExitStack) -> None:
        self._recorder = recorder
        self._tensors = recorder.tensors
        self._roles = roles
        self._undo = undo

    def replace(self, owner: Any, name: str, replacement: Any) -> None:
        """Other threads, and our own real computations, get the original."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs) if is_intercepting() else original(*args, **kwargs)

        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        self._undo.enter_context(
            mock.patch.object(owner, name, staticmethod(patched) if is_static else patched)
        )

    def replace_property(self, name: str, of_device: Callable[[Any], Any]) -> None:
        original, device_of = getattr(private.TensorBase, name).__get__, self._tensors.device_of

        def get(tensor: Any) -> Any:
            device = device_of(tensor)
            return original(tensor) if device is None or device == CPU else of_device(device)

        self._undo.enter_context(mock.patch.object(torch.Tensor, name, property(get)))

    def apply(self) -> None:
        private.device_constructors()  # it remembers `torch.tensor`, and must not remember ours
        tensor, storage, module = torch.Tensor, torch.UntypedStorage, torch.nn.Module
        for owner, name, replacement in [
            (tensor, "item", self._item),
            (tensor, "__index__", self._integer),
            (tensor, "__int__", self._integer),
            (tensor, "tolist", self._tolist),
            (tensor, "numpy", self._numpy),
            (tensor, "__repr__", self._repr),
            (tensor, "__deepcopy__", self._deepcopy),
            (tensor, "_make_subclass", self._make_subclass),
            (tensor, "_make_wrapper_subclass", _wrapper_on_cpu),
            (tensor, "as_subclass", self._as_subclass),
            (tensor, "data_ptr", self._data_ptr),
            (storage, "data_ptr", self._storage_data_ptr),
            (storage, "nbytes", self._nbytes),
            (storage, "size", self._nbytes),
            (storage, "resize_", self._resize),
            (torch, "tensor", self._literal),
            (torch, "as_tensor", self._literal),
            (tensor, "contiguous", self._contiguous),
            (torch.SymFloat, "__format__", self._format),
            (module, "_call_impl", self._call_module),
            (module, "_apply", self._convert_module),
            (torch.autograd, "_engine_run_backward", self._backward),
        ]:
            self.replace(owner, name, replacement)
        self._undo.enter_context(mock.patch.object(torch.SymInt, "__init__", initialize_size))
        self.replace_property("device", export_value)
        self.replace_property("is_cpu", lambda device: False)
        self.replace_property("is_meta", lambda device: device.type == "meta")
        self.replace_property("is_cuda", lambda device: device.type == "cuda")

    def _is_ours(self, tensor: Any) -> bool:
        return self._tensors.buffer_of(tensor) is not None

    def _item(self, original: Method, tensor: Any) -> Any:
        with self._recorder.reads.deferring() as on_branch:
            number = original(tensor)
        return ReadFloat.of(number, on_branch[-1]) if on_branch else number

    def _integer(self, original: Method, tensor: Any) -> int:
        reads = self._recorder.reads
        reads.needs_an_int = True
        try:
            return int(original(tensor))
        finally:
            reads.needs_an_int = False

    def _tolist(self, original: Method, tensor: Any) -> Any:
        if not self._is_ours(tensor):
            return original(tensor)
        value, reads = self._tensors.find(tensor.resolve_conj().resolve_neg()), self._recorder.reads
        count = value.tensor.numel()
        may_be_sizes = (
            value.tensor.dtype.is_integral and tensor.dtype is not torch.bool and type(count) is int
        )
        if tensor.dim() and not (
            may_be_sizes and count <= _MOST_SYMBOLS_IN_A_LIST and not reads.is_certain(value)
        ):
            real = reads.whole(value)
            with for_real():
                return original(real)
        block = self._recorder.writer.open("tolist", is_observed=False)
        try:
            return _items(tensor)
        finally:
            self._recorder.writer.close(block)

    def _numpy(self, original: Method, tensor: Any, *, force: bool = False) -> Any:
        if not self._is_ours(tensor) or (tensor.requires_grad and not force):
            return original(tensor, force=force)
        real = self._recorder.reads.whole(self._tensors.find(tensor))
        with for_real():
            return original(real.clone())

    def _repr(self, original: Method, tensor: Any, **options: Any) -> str:
        if not self._is_ours(tensor):
            with for_real():
                return str(original(tensor, **options))
        return f"tensor(..., size={[*tensor.shape]}, dtype={tensor.dtype})"

    def _deepcopy(self, original: Method, tensor: Any, memo: dict[int, Any]) -> Any:
        if not tensor.is_leaf or type(tensor) is not torch.Tensor:
            return original(tensor, memo)
        return tensor.detach().clone().requires_grad_(tensor.requires_grad)

    def _make_subclass(self, original: Method, kind: type, data: Any, *args: Any, **kwargs: Any) -> Any:
        """PyTorch cannot give a class to a tensor that Python has seen, as it has each of ours."""
        if self._recorder.is_plain(data):
            with private.DisableTorchFunction():
                data = data.detach()
        with for_real():
            return original(kind, data, *args, **kwargs)

    def _as_subclass(self, original: Method, tensor: Any, kind: type) -> Any:
        with private.DisableTorchFunction():
            alias = torch.ops.aten.alias.default(tensor)
        alias.__class__ = kind
        return alias

    def _contiguous(self, original: Method, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        """PyTorch would first ask if the call is needed, and guard on the answer. The program asks anew."""
        if not args and not kwargs and type(tensor) is torch.Tensor and self._tensors.has_no_data(tensor):
            flag = self._tensors.find(tensor).tensor.impl.sym_is_contiguous()
            if getattr(flag, "hint", None) is False:
                return torch.ops.aten.contiguous.default(tensor)
        return original(tensor, *args, **kwargs)

    def _data_ptr(self, original: Method, tensor: Any) -> int:
        """Code compares addresses to find tied weights. It must not write a file from one."""
        buffer = self._tensors.buffer_of(tensor)
        if buffer is None or sys._getframe(2).f_globals.get("__name__", "").startswith("safetensors"):
            return int(original(tensor))
        offset = tensor.storage_offset()
        at_hints = offset if type(offset) is int else offset.node.hint or 0
        return _address_of(buffer) + int(at_hints * tensor.itemsize)

    def _storage_data_ptr(self, original: Method, storage: Any) -> int:
        buffer = self._tensors.buffer_at(storage)
        return int(original(storage)) if buffer is None else _address_of(buffer)

    def _nbytes(self, original: Method, storage: Any) -> Any:
        if (buffer := self._tensors.buffer_at(storage)) is None:
            return original(storage)
        return self._recorder.export(next(iter(buffer.views.values())).tensor.untyped_storage().nbytes())

    def _resize(self, original: Method, storage: Any, nbytes: Any) -> Any:
        recorder, buffer = self._recorder, self._tensors.on_storage(storage).buffer
        recorder.begin_statement()
        size, views = recorder.operand(nbytes, [], []), [*buffer.owners, *buffer.views.values()]
        recorder.writer.note("resize_storage", views[0], size)
        for view in views:
            view.tensor.untyped_storage().extent = Storage.of_size(size).extent
        return storage

    def _literal(self, original: Method, data: Any, *args: Any, **kwargs: Any) -> Any:
        """`torch.tensor([B, S])` need not fix the symbols, since only its values depend on them."""
        if not any(isinstance(each, torch.SymInt) and each.node.has_hint() for each in leaves([data])):
            return original(data, *args, **kwargs)
        at_hints = private.tree_map(
            lambda each: getattr(getattr(each, "node", None), "hint", None) or each, data
        )
        tensor = original(at_hints, *args, **kwargs)
        contents = self._tensors.find(tensor).buffer.contents
        contents.basis = ON_HINTS
        if isinstance(data, torch.SymInt) and tensor.dtype is torch.int64:
            contents.formula = data.node.value
        return tensor

    def _format(self, original: Method, number: Any, spec: str) -> str:
        return format_symbolic(number, spec)

    def _call_module(self, original: Method, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._roles.enter(module)
        running = self._recorder.origins.modules
        try:
            return original(module, *args, **kwargs)
        finally:
            running.pop()

    def _convert_module(self, original: Method, module: Any, *args: Any, **kwargs: Any) -> Any:
        self._roles.protect(module)
        return original(module, *args, **kwargs)

    def _backward(self, original: Method, *args: Any, **kwargs: Any) -> Any:
        return Pass(self._recorder).run(original, *args, **kwargs)


def _wrapper_on_cpu(original: Method, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's side of every tensor is there, and autograd aborts on a device that it was built without."""
    return original(*args, **kwargs | {"device": "cpu"}) if "device" in kwargs else original(*args, **kwargs)


def _items(tensor: Any) -> Any:
    return [_items(row) for row in tensor.unbind()] if tensor.dim() else tensor.item()


def _address_of(buffer: object) -> int:
    """Unlike any other buffer's, and aligned as an allocator's is."""
    return id(buffer) << 12
