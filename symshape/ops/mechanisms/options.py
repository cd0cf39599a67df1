"""The `dtype`, `layout`, `device` and `pin_memory` options that every factory takes."""

from collections.abc import Sequence

from symshape.base import UnsupportedError
from symshape.devices import CPU, Device
from symshape.dims import Int
from symshape.ops.mechanisms.outputs import allocate
from symshape.ops.tensor import Tensor
from symshape.tensor import (
    DType,
    Layout,
    MemoryFormat,
    checked_sizes,
    contiguous_format,
    strided,
    strides_for,
)


def placement(layout: Layout | None, device: Device | None, default: Device = CPU) -> Device:
    """The device of a new tensor, which must be a strided one."""
    if layout is not None and layout is not strided:
        raise UnsupportedError("no-rule", f"its rule makes strided tensors, not {layout} ones")
    return default if device is None else device.resolved()


def create(
    size: Sequence[Int],
    dtype: DType | None,
    layout: Layout | None,
    device: Device | None,
    pin_memory: bool | None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """As `empty`, with the options in the schemas' order."""
    shape = checked_sizes(size)
    strides = strides_for(shape, memory_format or contiguous_format)
    return allocate(shape, strides, dtype or DType.float32, placement(layout, device))
