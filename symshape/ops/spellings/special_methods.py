"""Methods that are more than one call with the same arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from symshape.base import RejectedError, UndecidableError
from symshape.devices import Device
from symshape.dims import Int, expect, guard_if_true
from symshape.ops.namespace import aten
from symshape.ops.spellings.calls import Attribute, Spelling, call
from symshape.ops.subclassing import Overridable
from symshape.tensor import DType, MemoryFormat, contiguous_format

if TYPE_CHECKING:
    from symshape.ops.tensor import Tensor


def contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    if guard_if_true(self.impl.sym_is_contiguous(memory_format)):
        return self
    return aten.contiguous.default(self, memory_format=memory_format)


def to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes a device, a dtype, both, or a tensor that has them."""
    first: Any = args[0] if args else None
    if isinstance(first, Overridable):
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
    device = Device("cuda", device) if isinstance(device, int) else device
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


def converter(dtype: DType) -> Spelling:
    return lambda self, memory_format=None: _to(self, None, dtype, memory_format=memory_format)


def cpu(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    return _to(self, "cpu", memory_format=memory_format)


def cuda(
    self: Tensor,
    device: Device | str | int | None = None,
    non_blocking: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    return _to(self, "cuda" if device is None else device, None, non_blocking, memory_format=memory_format)


def on_device(device_type: str) -> Attribute[bool]:
    return cast("Attribute[bool]", property(lambda self: self.device.type == device_type))


def is_floating_point(self: Tensor) -> bool:
    return self.dtype.is_floating_point


def is_complex(self: Tensor) -> bool:
    return self.dtype.is_complex


def squeeze(self: Tensor, *dims: Any, **kwargs: Any) -> Tensor:
    return call("squeeze", (self, dims) if len(dims) > 1 else (self, *dims), kwargs)


def split(self: Tensor, split_size: Int | Sequence[Int], dim: int = 0) -> tuple[Tensor, ...]:
    op = aten.split_with_sizes.default if isinstance(split_size, Sequence) else aten.split.Tensor
    return tuple(op(self, split_size, dim))


def where(self: Tensor, condition: Tensor, other: Any) -> Tensor:
    return aten.where(condition, self, other)


def norm(
    self: Tensor,
    p: float | str = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    return aten.linalg_vector_norm.default(self, 2 if p == "fro" else p, dim, keepdim, dtype=dtype)


def item(self: Tensor) -> Any:
    """A new `SymInt`, `SymBool` or `SymFloat` that stands for the value."""
    return aten.item.default(self)


def nonzero(self: Tensor, *, as_tuple: bool = False) -> Any:
    return tuple(aten.nonzero_numpy.default(self)) if as_tuple else aten.nonzero.default(self)


def unique(
    self: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    flags = (sorted, return_inverse, return_counts)
    results = (
        aten._unique2.default(self, *flags) if dim is None else aten.unique_dim.default(self, dim, *flags)
    )
    return _requested(results, return_inverse, return_counts)


def unique_consecutive(
    self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    results = aten.unique_consecutive.default(self, return_inverse, return_counts, dim)
    return _requested(results, return_inverse, return_counts)


def _requested(results: tuple[Tensor, ...], *wanted: bool) -> Any:
    extras = [result for result, is_wanted in zip(results[1:], wanted) if is_wanted]
    return (results[0], *extras) if extras else results[0]


def length(self: Tensor) -> int:
    """Python wants a plain integer, so a symbolic size is pinned by a guard. `x.size(0)` needs none."""
    _require_a_dim(self, "has no len()")
    return int(self.shape[0])


def rows(self: Tensor) -> Iterator[Tensor]:
    _require_a_dim(self, "cannot be iterated")
    return iter(aten.unbind.int(self))


class _NotSizedError(RejectedError, TypeError):
    """Also a `TypeError`, which is how Python code asks whether an object has a length."""


def _require_a_dim(self: Tensor, problem: str) -> None:
    if not self.dim():
        raise _NotSizedError("rank", f"a 0-d tensor {problem}")


def unknown_value(self: Tensor, *_: object) -> Any:
    """What `bool(x)`, `int(x)` and `float(x)` do."""
    if not expect(self.numel() == 1):
        message = f"only a tensor of one element has a value, got shape {list(self.shape)}"
        raise RejectedError("size-mismatch", message)
    raise UndecidableError("undecidable", "a tensor's value is unknown; item() gives a symbol for it")
