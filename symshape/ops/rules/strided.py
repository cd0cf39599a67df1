"""Sizes, strides and storages set outright."""

from functools import partial

from symshape.dims import Int, sym_all, sym_equal
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_equal,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import require_allocatable, suggest_memory_format, view
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import (
    MemoryFormat,
    Shape,
    Storage,
    checked_sizes,
    contiguous_format,
    contiguous_strides,
    preserve_format,
    strides_for,
)


@rule("as_strided", "as_strided_", pure=False, tags=Tag.METADATA_ONLY)
def as_strided(self: Tensor, size: Shape, stride: Shape, storage_offset: Int | None) -> Tensor:
    result = view(self, checked_sizes(size), stride, storage_offset)
    offset = result.storage_offset()
    message = "strides and offset must not be negative, got {} and {}"
    require(sym_all(each >= 0 for each in (*stride, offset)), message, stride, offset, code="negative-stride")
    available = self.impl.storage.nbytes()
    if available is not None:
        needed = result.impl.meta.required_nbytes()
        message = "sizes {} with strides {} at offset {} need {} bytes, but the storage has {}"
        require(needed <= available, message, size, stride, offset, needed, available, code="storage-size")
    return result


@rule("resize_", tags=Tag.METADATA_ONLY)
def resize(self: Tensor, size: Shape, memory_format: MemoryFormat | None) -> Tensor:
    shape = checked_sizes(size)
    if memory_format is None and sym_equal(shape, self.shape):
        return self
    result = view(self, shape, strides_for(shape, memory_format or contiguous_format))
    require_allocatable(result.impl.meta)
    return result


@rule("resize_as_", mixes_devices=True, tags=Tag.METADATA_ONLY)
def resize_as(self: Tensor, template: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    chosen = suggest_memory_format(template) if memory_format is preserve_format else memory_format
    return resize(self, template.shape, chosen)


_rebinding = partial(rule, pure=False, rebinds=True, tags=Tag.METADATA_ONLY)


@_rebinding("set_.source_Storage_storage_offset")
def set_storage(self: Tensor, source: object, offset: Int, size: Shape, stride: Shape) -> Tensor:
    """The storage grows if it must. Without strides the tensor is contiguous, unless its shape stays."""
    if not isinstance(source, Storage):
        unmodelled("a storage that is not the model's")
    shape = checked_sizes(size)
    if stride:
        require_equal(len(shape), len(stride), "the lengths of size and stride")
    else:
        stride = self.stride() if sym_equal(shape, self.shape) else contiguous_strides(shape)
    message = "strides and offset must not be negative, got {} and {}"
    require(sym_all(each >= 0 for each in (*stride, offset)), message, stride, offset, code="negative-stride")
    meta = self.impl.meta.with_geometry(shape, stride, offset)
    require_allocatable(meta)
    return new_tensor(meta, source)


@_rebinding("set_.source_Storage")
def set_whole_storage(self: Tensor, source: object) -> Tensor:
    nbytes = source.nbytes() if isinstance(source, Storage) else None
    if nbytes is None:
        unmodelled("a storage of unknown size")
    return set_storage(self, source, 0, (nbytes // self.dtype.itemsize,), ())


@_rebinding("set_")
def set_empty(self: Tensor) -> Tensor:
    return set_whole_storage(self, Storage.of_size(0))


@_rebinding("set_.source_Tensor")
def set_like(self: Tensor, source: Tensor) -> Tensor:
    return set_storage(self, source.impl.storage, source.storage_offset(), source.shape, source.stride())


@_rebinding("set_.source_Tensor_storage_offset")
def set_within(self: Tensor, source: Tensor, offset: Int, size: Shape, stride: Shape) -> Tensor:
    require_contiguous(source, "source")
    return set_storage(self, source.impl.storage, source.storage_offset() + offset, size, stride)
