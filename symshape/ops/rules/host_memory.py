"""Pinned memory and streams. The model does not keep which tensors are pinned."""

from symshape.devices import CPU, Device
from symshape.dims import Bool
from symshape.ops.mechanisms.checks import require
from symshape.ops.mechanisms.data import read_from
from symshape.ops.mechanisms.outputs import allocate
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor


@rule("is_pinned", pure=False, tags=Tag.METADATA_ONLY)
def is_pinned(self: Tensor, device: Device | None) -> Bool:
    return self.device == CPU and read_from(self, 0, 1) == 1


@composite("pin_memory")
def pin_memory(self: Tensor, device: Device | None) -> Tensor:
    """The tensor is taken not to be pinned yet."""
    return aten._pin_memory.default(self, device)


@rule("_pin_memory", tags=Tag.COPY)
def pinned_copy(self: Tensor, device: Device | None) -> Tensor:
    """It keeps the strides, gaps and all."""
    require(self.device == CPU, "only a CPU tensor can be pinned, got one on {}", self.device, code="device")
    return allocate(self.shape, self.stride(), self.dtype, CPU)


@rule("record_stream", tags=Tag.METADATA_ONLY)
def record_stream(self: Tensor, stream: object) -> None:
    """It delays only the reuse of the tensor's memory."""
