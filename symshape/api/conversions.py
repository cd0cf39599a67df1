"""Methods that change a tensor's dtype, device or memory format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symshape.api.arguments import as_device, as_dtype
from symshape.api.table import HAND_WRITTEN, spelled
from symshape.devices import Device
from symshape.dims import guard_if_true
from symshape.ops import Tensor, aten
from symshape.tensor import DType, MemoryFormat, contiguous_format
from symshape.tensor.dtypes import DTYPE_NAMES

_METHODS = (
    "bool",
    "short",
    "int",
    "long",
    "half",
    "bfloat16",
    "float",
    "double",
    "chalf",
    "cfloat",
    "cdouble",
)
CONVERSIONS = {name: DTYPE_NAMES[name] for name in _METHODS} | {"byte": DType.uint8, "char": DType.int8}
"""The dtype that each method such as `x.half()` converts to."""


@spelled("Tensor.contiguous")
def contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    if type(memory_format) is MemoryFormat and guard_if_true(self.impl.sym_is_contiguous(memory_format)):
        return self
    return aten.contiguous.default(self, memory_format=memory_format)


@spelled("Tensor.to")
def to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes a device, a dtype, both, or a tensor that has them."""
    first: Any = as_dtype(args[0]) if args else None
    if isinstance(first, Tensor):
        return _to(self, first.impl.meta.device, first.impl.meta.dtype, *args[1:], **kwargs)
    return _to(self, None, *args, **kwargs) if isinstance(first, DType) else _to(self, *args, **kwargs)


def _to(
    self: Tensor,
    device: Device | str | int | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    device, dtype = as_device(device), as_dtype(dtype)
    if device is not None and dtype is not None:
        return aten.to.device(self, device, dtype, non_blocking, copy, memory_format)
    if dtype is not None:
        return aten.to.dtype(self, dtype, non_blocking, copy, memory_format)
    if device is None and memory_format is None and not copy:
        return self
    options = {
        "dtype": self.dtype,
        "layout": self.layout,
        "device": self.device if device is None else device,
    }
    return aten.to.dtype_layout(
        self, **options, non_blocking=non_blocking, copy=copy, memory_format=memory_format
    )


@spelled("Tensor.cpu")
def cpu(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    return _to(self, "cpu", memory_format=memory_format)


@spelled("Tensor.cuda")
def cuda(
    self: Tensor,
    device: Device | str | int | None = None,
    non_blocking: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    return _to(self, "cuda" if device is None else device, None, non_blocking, memory_format=memory_format)


@spelled("Tensor.type")
def with_dtype(self: Tensor, dtype: DType, non_blocking: bool = False) -> Tensor:
    return self if dtype is self.dtype else _to(self, self.device, dtype, non_blocking)


def _converter(dtype: DType) -> Callable[..., Tensor]:
    def method(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
        return _to(self, None, dtype, memory_format=memory_format)

    return method


HAND_WRITTEN.update({f"Tensor.{name}": _converter(dtype) for name, dtype in CONVERSIONS.items()})
