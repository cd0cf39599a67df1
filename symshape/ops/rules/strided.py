"""Sizes and strides set outright."""

from symshape.dims import Int, sym_all, sym_equal
from symshape.ops.mechanisms.checks import require
from symshape.ops.mechanisms.outputs import suggest_memory_format, view
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import (
    MemoryFormat,
    Shape,
    checked_sizes,
    contiguous_format,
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
    return view(self, shape, strides_for(shape, memory_format or contiguous_format))


@rule("resize_as_", mixes_devices=True, tags=Tag.METADATA_ONLY)
def resize_as(self: Tensor, template: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    chosen = suggest_memory_format(template) if memory_format is preserve_format else memory_format
    return resize(self, template.shape, chosen)
