"""Between types and tensors: make an input, check an annotation, describe a result."""

from collections.abc import Callable, Mapping
from typing import Any

from symshape.base import InputError, RejectedError, shorten
from symshape.devices import CPU, VirtualDevice
from symshape.dims import Int, Poly, SymBool, SymFloat, SymInt, expect, form_of, instantiate, known, sym_equal
from symshape.ops import Tensor
from symshape.ops.results import tensors_in
from symshape.program.spelling import Speller
from symshape.program.types import OpenType, TensorType, Type
from symshape.tensor import Shape, Storage, contiguous_strides, take_snapshot

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "Any": (object,),
    "Tensor": (Tensor,),
    "int": (int, SymInt),
    "float": (int, SymInt, float, SymFloat),
    "bool": (bool, SymBool),
}


class TensorMaker:
    """Makes the tensors of one run, so that those which name one storage share it."""

    def __init__(self, symbols: Mapping[str, Int]) -> None:
        self._symbols = symbols
        self._storages: dict[str, tuple[Storage, Tensor]] = {}

    def make(self, declared: TensorType) -> Tensor:
        tensor = self._class_for(declared)(
            self._resolve(declared.sizes),
            self._resolve(declared.strides),
            self._resolve(declared.offset),
            dtype=declared.dtype,
            device=declared.device.physical,
            layout=declared.layout,
        )
        if declared.custom_policy:
            tensor.impl.set_custom_sizes_strides(declared.custom_policy)
        if declared.storage is not None:
            self._share(tensor, declared.storage)
        if declared.storage_nbytes is not None:
            extent = Storage.of_size(self._resolve(declared.storage_nbytes)).extent
            assert extent is not None
            tensor.impl.storage.grow_to_hold(extent)
        return tensor

    def _resolve(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._resolve, value))
        return instantiate(value, self._symbols) if isinstance(value, Poly) else value

    def _class_for(self, declared: TensorType) -> type[Tensor]:
        if not declared.python_policy and not declared.overrides:
            return Tensor
        methods = {name: _answering(self._resolve(answer)) for name, answer in declared.overrides.items()}
        return type("Subclass", (Tensor,), methods, policy=declared.python_policy)

    def _share(self, tensor: Tensor, name: str) -> None:
        storage, first = self._storages.setdefault(name, (tensor.impl.storage, tensor))
        if first.device != tensor.device:
            message = f"the storage {shorten(name)!r} cannot be on both {first.device} and {tensor.device}"
            raise InputError("device-conflict", message)
        if first is not tensor:
            storage.grow_to_hold(tensor.impl.meta)
            tensor.impl.storage = storage


def _answering(answer: Any) -> Callable[..., Any]:
    return lambda self, *args: answer


def require_type(value: Any, declared: Type, symbols: Mapping[str, Int], what: str) -> None:
    """Refuse a value that contradicts its annotation. Sizes that may differ are guarded."""
    if not _has_type(value, declared, symbols):
        message = f"{what} is declared {Speller().declared_type(declared)}, but it is {describe(value)}"
        raise RejectedError("type-mismatch", shorten(message, 400))


def _has_type(value: Any, declared: Type, symbols: Mapping[str, Int]) -> bool:
    if isinstance(declared, tuple):
        fits = type(value) is tuple and len(value) == len(declared)
        return fits and all(_has_type(*pair, symbols) for pair in zip(value, declared))
    if declared.device.type is not None and not all(
        is_on(each, declared.device) for each in tensors_in(value)
    ):
        return False
    if isinstance(declared, OpenType):
        return isinstance(value, _PYTHON_TYPES[declared.kind])
    if not isinstance(value, Tensor) or (value.dtype, value.layout) != (declared.dtype, declared.layout):
        return False
    pairs = [(value.shape, declared.overrides.get("override_sizes", declared.sizes))]
    if declared.strides is not None:
        pairs.append((value.stride(), declared.overrides.get("override_strides", declared.strides)))
    if declared.offset != 0:
        pairs.append(((value.storage_offset(),), (declared.offset,)))
    return all(
        expect(sym_equal(actual, [instantiate(each, symbols) for each in wanted])) for actual, wanted in pairs
    )


def is_on(tensor: Tensor, device: VirtualDevice) -> bool:
    """Whether the tensor's device agrees with each known field of a virtual device."""
    actual = tensor.device
    return device.type in (None, actual.type) and (
        actual.index is None or device.index in (None, actual.index)
    )


def reported_geometry(tensor: Tensor) -> tuple[Shape, Shape, Int]:
    """Sizes, strides and offset as the overrides give them, or as stored if those fail. Adds no guard."""
    seen, stored = take_snapshot(tensor.impl), tensor.impl.meta
    if seen.sizes is None or seen.strides is None or seen.offset is None:
        return stored.sizes, stored.strides, stored.offset
    return seen.sizes, seen.strides, seen.offset


def type_of(tensor: Tensor) -> TensorType:
    """What the tensor reports, with strides only if they are not the contiguous ones."""
    meta = tensor.impl.meta
    sizes, strides, offset = reported_geometry(tensor)
    is_plain = known(sym_equal(strides, contiguous_strides(sizes)))
    return TensorType(
        meta.dtype,
        map(form_of, sizes),
        None if is_plain else map(form_of, strides),
        form_of(offset),
        None if meta.device == CPU else meta.device,
        meta.layout,
    )


def describe(value: Any) -> str:
    """A value's metadata, spelled as a type is."""
    if type(value) is tuple:
        return f"({', '.join(map(describe, value))}{',' * (len(value) == 1)})"
    return Speller().literal(type_of(value) if isinstance(value, Tensor) else value)
