"""Copying, converting and overwriting whole tensors."""

from typing import Any

from symshape.devices import Device
from symshape.dims import known, sym_any, sym_equal
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import require, require_distinct_elements, require_rank
from symshape.ops.mechanisms.options import placement
from symshape.ops.mechanisms.outputs import fresh, fresh_like, suggest_memory_format
from symshape.ops.mechanisms.scalars import Scalar, require_fill_value
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, preserve_format


@rule("clone", tags=Tag.COPY)
def clone(self: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    return fresh_like(self, memory_format=memory_format)


@composite("contiguous")
def contiguous(self: Tensor, memory_format: MemoryFormat) -> Tensor:
    if self.is_contiguous(memory_format):
        return self
    message = "a tensor that is not contiguous needs a format to be copied to, got {}"
    require(memory_format is not preserve_format, message, memory_format, code="memory-format")
    return aten.clone.default(self, memory_format=memory_format)


@rule("lift_fresh", tags=Tag.METADATA_ONLY)
def lift_fresh(self: Tensor) -> Tensor:
    return self


@rule("lift_fresh_copy", tags=Tag.COPY)
def lift_fresh_copy(self: Tensor) -> Tensor:
    return fresh(self)


@rule("_to_copy", tags=Tag.COPY | Tag.CONVERTS)
def to_copy(
    self: Tensor,
    dtype: DType | None,
    layout: Layout | None,
    device: Device | None,
    pin_memory: bool | None,
    non_blocking: bool,
    memory_format: MemoryFormat | None,
) -> Tensor:
    require(layout in (None, self.layout), "the layout must stay {}, got {}", self.layout, layout)
    target = placement(layout, device, self.device)
    _require_data(self, target)
    return fresh_like(self, dtype, memory_format, target)


def _require_data(source: Tensor, target: Device) -> None:
    has_data = source.device.type != "meta" or target.type == "meta" or source.numel() == 0
    require(has_data, "a meta tensor has no data to copy to {}", target, code="device")


@composite("to.dtype_layout", tags=Tag.CONVERTS)
def to(
    self: Tensor,
    dtype: DType | None,
    layout: Layout | None,
    device: Device | None,
    pin_memory: bool | None,
    non_blocking: bool,
    copy: bool,
    memory_format: MemoryFormat | None,
) -> Tensor:
    device = device and device.resolved()
    stays = dtype in (None, self.dtype) and layout in (None, self.layout) and device in (None, self.device)
    if stays and not copy and _has_format(self, memory_format):
        return self
    return aten._to_copy.default(
        self,
        dtype=dtype,
        layout=layout,
        device=device,
        pin_memory=pin_memory,
        non_blocking=non_blocking,
        memory_format=memory_format,
    )


def _has_format(tensor: Tensor, memory_format: MemoryFormat | None) -> bool:
    """Gaps do not count, so `to(memory_format=contiguous_format)` may return a strided tensor."""
    return memory_format in (None, preserve_format) or suggest_memory_format(tensor) is memory_format


@composite("to.dtype", tags=Tag.CONVERTS)
def to_dtype(
    self: Tensor, dtype: DType, non_blocking: bool, copy: bool, memory_format: MemoryFormat | None
) -> Tensor:
    return to(self, dtype, None, None, None, non_blocking, copy, memory_format)


@composite("to.device", tags=Tag.CONVERTS)
def to_device(
    self: Tensor,
    device: Device,
    dtype: DType,
    non_blocking: bool,
    copy: bool,
    memory_format: MemoryFormat | None,
) -> Tensor:
    return to(self, dtype, None, device, None, non_blocking, copy, memory_format)


@composite("to.other", mixes_devices=True, tags=Tag.CONVERTS)
def to_other(
    self: Tensor, other: Tensor, non_blocking: bool, copy: bool, memory_format: MemoryFormat | None
) -> Tensor:
    return to(self, other.dtype, other.layout, other.device, None, non_blocking, copy, memory_format)


@composite("type_as", mixes_devices=True, tags=Tag.CONVERTS)
def type_as(self: Tensor, other: Tensor) -> Tensor:
    return aten.to.dtype_layout(self, dtype=other.dtype, layout=other.layout, device=other.device)


@composite("chalf", tags=Tag.CONVERTS)
def to_complex_half(self: Tensor, memory_format: MemoryFormat | None) -> Any:
    return aten.to.dtype(self, DType.complex32, memory_format=memory_format)


def _is_same_data(self: Tensor, src: Tensor) -> bool:
    """PyTorch then copies nothing, and so does not look for overlap."""
    if self.impl.storage is not src.impl.storage or self.dtype is not src.dtype:
        return False
    mine, theirs = ((*each.shape, *each.stride(), each.storage_offset()) for each in (self, src))
    return bool(sym_equal(mine, theirs))


@rule("copy_", mixes_devices=True, tags=Tag.COPY | Tag.IGNORES_SELF)
def copy_in_place(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    require_broadcasts_to(src.shape, self.shape, "src")
    _require_data(src, self.device)
    if not _is_same_data(self, src):
        require_distinct_elements(self)
    return self


@rule("copy", mixes_devices=True, pure=False, tags=Tag.COPY | Tag.IGNORES_SELF)
def copy(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    """The result keeps self's strides and offset, gaps and all, unless self is expanded."""
    repeats = sym_any((size > 1) & (stride == 0) for size, stride in zip(self.shape, self.stride()))
    if repeats & (self.numel() != 0):
        return copy_in_place(fresh_like(self), src, non_blocking)
    nbytes = self.untyped_storage().nbytes()
    offset = self.storage_offset()
    if nbytes is not None and not known(offset == 0) and nbytes == 0:
        offset = 0
    twin = Tensor(self.shape, self.stride(), offset, dtype=self.dtype, device=self.device)
    return copy_in_place(twin, src, non_blocking)


@rule("fill.Scalar", "fill.Tensor", mixes_devices=True, tags=Tag.FACTORY | Tag.IGNORES_SELF)
def fill(self: Tensor, value: Tensor | Scalar) -> Tensor:
    return fill_in_place(fresh_like(self), value)


@rule("fill_.Scalar", "fill_.Tensor", mixes_devices=True, tags=Tag.FACTORY | Tag.IGNORES_SELF)
def fill_in_place(self: Tensor, value: Tensor | Scalar) -> Tensor:
    if isinstance(value, Tensor):
        require_rank(value, 0, "value")
        if value.device == self.device:
            require_distinct_elements(self)
    else:
        require_fill_value(self, value)
    return self


@rule("zero_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def zero_in_place(self: Tensor) -> Tensor:
    return self
