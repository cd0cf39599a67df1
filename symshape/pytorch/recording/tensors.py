"""PyTorch tensors that hold no data, and the model's tensor behind each."""

import ctypes
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch

from symshape.base import UnsupportedError
from symshape.devices import Device
from symshape.dims import Int, SymInt, form_of
from symshape.ops import Tensor
from symshape.pytorch import private
from symshape.pytorch.recording.interception import for_real
from symshape.pytorch.recording.python_numbers import wrap
from symshape.pytorch.recording.symbolic_numbers import Node, Questions
from symshape.pytorch.recording.values import Buffer, Contents, Value
from symshape.pytorch.tensors import export_value, import_value
from symshape.tensor import Storage, TensorMeta

_META_KERNEL = private.DispatchKeySet(private.DispatchKey.Meta)
_redispatch_as_strided = torch.ops.aten.as_strided.default._handle.redispatch_boxed
_address = private.storage_address
_true_device = private.TensorBase.device.__get__


class _NoData(ctypes.c_char * 16):  # type: ignore[misc]
    """A null pointer for a storage to own. PyTorch drops it just when it would free the memory."""

    on_release: Callable[[int], None]
    address: int

    def __del__(self) -> None:
        self.on_release(self.address)


class _Geometry(NamedTuple):
    key: Hashable
    dtype: Any
    arguments: tuple[Any, ...]
    """Those of `as_strided`."""


class Tensors:
    def __init__(self, questions: Questions, device: Device, host: Device, undo: ExitStack) -> None:
        self.died: list[Buffer] = []
        self._questions = questions
        self._device, self._host = device, host
        self.devices: set[Device] = set()
        """Those that have had a tensor."""
        self._undo = undo
        self._buffers: dict[int, Buffer] = {}
        self._geometries: dict[TensorMeta, _Geometry] = {}
        self._sizes: dict[Hashable, Any] = {}
        self._outside: dict[int, Any] = {}
        """The storages from before the recording, by address."""
        self._protected: dict[int, Any] = {}
        """The tensors from before the recording, by id."""
        self.is_meta_real = False
        """Whether a model runs with meta weights, so that `meta` stands for the recording's device."""

    def size(self, size: Int) -> Any:
        """One `torch.SymInt` for each expression, since C++ takes identical ones as equal unasked."""
        if not isinstance(size, SymInt):
            return size
        if size.form not in self._sizes:
            self._sizes[size.form] = wrap(size, self._questions)
        return self._sizes[size.form]

    def _geometry(self, meta: TensorMeta) -> _Geometry:
        if (found := self._geometries.get(meta)) is None:
            dtype = export_value(meta.dtype)
            key = (dtype, *map(form_of, (*meta.sizes, *meta.strides, meta.offset)))
            sizes, strides = ([*map(self.size, each)] for each in (meta.sizes, meta.strides))
            found = self._geometries[meta] = _Geometry(key, dtype, (sizes, strides, self.size(meta.offset)))
        return found

    def make(self, value: Value, base: Any = None) -> Any:
        """PyTorch's tensor for a value, on the storage of `base` if it can share that."""
        meta = value.tensor.impl.meta
        key, dtype, arguments = self._geometries.get(meta) or self._geometry(meta)
        buffer = value.buffer
        if not buffer.views.setdefault(key, value).stem:
            buffer.views[key] = value
        if base is None or base.dtype is not dtype or buffer.is_outside:
            anchor = _NoData.from_address(0)
            base = torch.frombuffer(anchor, dtype=dtype)
            private.throw_on_data_ptr(base)
            anchor.on_release, anchor.address = self._release, _address(base)
            self._buffers[anchor.address] = buffer
            buffer.handles += 1
            self.devices.add(buffer.device)
        return _redispatch_as_strided(_META_KERNEL, base, *arguments)

    def _release(self, address: int) -> None:
        buffer = self._buffers.pop(address)
        buffer.handles -= 1
        if not buffer.handles:
            self.died.append(buffer)

    def rename(self, tensor: Any, value: Value) -> None:
        """Let `value` stand for the tensor from now on, unless the program has a name for it already."""
        views, key = value.buffer.views, _key(tensor)
        if key not in views or not views[key].stem:
            views[key] = value

    def buffer_of(self, tensor: Any) -> Buffer | None:
        return self._buffers.get(_address(tensor)) if private.has_storage(tensor) else None

    def device_of(self, tensor: Any) -> Device | None:
        """A subclass that wraps tensors is where the first of them is."""
        if (buffer := self.buffer_of(tensor)) is not None:
            return buffer.device
        if private.functorch.is_functorch_wrapped_tensor(tensor):  # as under `vmap` or `grad`
            return self.device_of(private.functorch.get_unwrapped(tensor))
        try:
            parts = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
        except AttributeError:  # no wrapper, or one that is still being made
            return None
        inner = [each for each in parts if isinstance(each, torch.Tensor)]
        return self.device_of(inner[0]) if inner else None

    def buffer_at(self, storage: Any) -> Buffer | None:
        return self._buffers.get(storage._cdata)

    def on_storage(self, storage: Any) -> Value:
        """Any value on that storage."""
        if (buffer := self.buffer_at(storage)) is not None:
            return next(iter((*buffer.owners, *buffer.views.values())))
        with for_real():
            return self.find(torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage))

    def live_buffers(self) -> set[Buffer]:
        return set(self._buffers.values())

    def has_no_data(self, tensor: Any) -> bool:
        return self.buffer_of(tensor) is not None and _address(tensor) not in self._outside

    def is_outside(self, tensor: Any) -> bool:
        buffer = self.buffer_of(tensor)
        return buffer is None or buffer.is_outside or id(tensor) in self._protected

    def forget_history(self) -> None:
        """From here on, the tensors that are alive count as having been there before the recording."""
        self.died.clear()
        for buffer in self._buffers.values():
            buffer.is_outside, buffer.owners, buffer.name = True, [], ""
            for value in buffer.views.values():
                value.stem, value.view_call = "", None

    def find(self, tensor: Any) -> Value:
        buffer = self._buffers.get(_address(tensor)) or self._adopt(tensor)
        if buffer.is_outside and id(tensor) not in self._protected:
            self._protect(tensor)
        key = _key(tensor)
        if (value := buffer.views.get(key)) is None:
            known = next(iter(buffer.views.values()), None) or next(iter(buffer.owners), None)
            value = buffer.views[key] = Value(
                self._model_of(tensor, buffer.device, known.tensor if known else None), buffer
            )
        return value

    def _model_of(self, tensor: Any, device: Device, sibling: Tensor | None) -> Tensor:
        sizes, strides = ([*map(_number, each)] for each in (tensor.size(), tensor.stride()))
        if sibling is None:
            storage = Storage.of_size(private.StorageBase.nbytes(tensor.untyped_storage()))
        else:
            storage = sibling.untyped_storage()
        offset, dtype = _number(tensor.storage_offset()), import_value(tensor.dtype)
        return Tensor(sizes, strides, offset, dtype=dtype, device=device, storage=storage)

    def _adopt(self, tensor: Any) -> Buffer:
        """Take in a tensor from before the recording. Its data is only ever read."""
        if tensor.is_quantized:
            raise UnsupportedError("no-rule", "quantized tensors cannot be recorded")
        storage = tensor.untyped_storage()
        has_data = _true_device(tensor).type == "cpu"
        contents = Contents(storage=storage if has_data else None)
        is_meta = _true_device(tensor).type == "meta"
        self.is_meta_real |= is_meta
        device = self._device if is_meta else self._host if has_data else import_value(_true_device(tensor))
        buffer = self._buffers[_address(tensor)] = Buffer(contents, device, handles=1, is_outside=True)
        self._outside[_address(tensor)] = storage
        return buffer

    def _protect(self, tensor: Any) -> None:
        """Arrange that it gets its own data and gradient back."""
        if self.has_no_data(tensor):
            return
        self._protected[id(tensor)] = tensor
        with for_real():
            if _true_device(tensor).type != "cpu":
                # Autograd and the composites go by the device, so a CPU tensor must stand in.
                stand_in = self.make(self.find(tensor)).requires_grad_(tensor.requires_grad)
                private.swap_tensor_impl(tensor, stand_in)
                self._undo.callback(private.swap_tensor_impl, tensor, stand_in)
            elif tensor.is_leaf:
                self._undo.callback(_restore, tensor, tensor.data, tensor.grad)

    def replace(self, tensor: Any, value: Value) -> None:
        """Make an existing tensor of PyTorch's stand for another value."""
        with for_real():
            tensor.data = self.make(value, tensor if self.buffer_of(tensor) is value.buffer else None)


def _restore(tensor: Any, data: Any, gradient: Any) -> None:
    tensor.data = data
    tensor.grad = gradient


def _number(size: Any) -> Int:
    if type(size) is int:
        return size
    if type(size.node) is not Node:
        raise UnsupportedError("no-rule", f"a tensor has the size {size}, a symbol of PyTorch's own")
    return size.node.value  # type: ignore[no-any-return]


def _form(size: Any) -> Hashable:
    try:
        return size.node.value.form  # type: ignore[no-any-return]
    except AttributeError:
        return form_of(_number(size))


def _key(tensor: Any) -> Hashable:
    numbers = (*tensor.size(), *tensor.stride(), tensor.storage_offset())
    if tensor._has_symbolic_sizes_strides:
        return (tensor.dtype, *[each if type(each) is int else _form(each) for each in numbers])
    return (tensor.dtype, *numbers)
