"""Methods and attributes that are not one operator call, and that `torch` has no function for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symshape.api.table import HAND_WRITTEN, spelled
from symshape.base import InputError, LimitError
from symshape.dims import Int, SymFloat, SymInt, product
from symshape.ops import Tensor, aten
from symshape.ops.foreign import foreign_object
from symshape.tensor import Layout

MAX_LISTED = 10_000


@spelled("Tensor.split")
def split(self: Tensor, split_size: Int | Sequence[Int], dim: int = 0) -> tuple[Tensor, ...]:
    op = aten.split_with_sizes.default if isinstance(split_size, Sequence) else aten.split.Tensor
    return tuple(op(self, split_size, dim))


@spelled("Tensor.where")
def where(self: Tensor, condition: Tensor, other: Tensor | complex | SymInt | SymFloat) -> Tensor:
    return aten.where(condition, self, other)


@spelled("Tensor.polygamma")
def polygamma(self: Tensor, n: int) -> Tensor:
    return aten.polygamma.default(n, self)


@spelled("Tensor.item")
def item(self: Tensor) -> Any:
    """A new `SymInt`, `SymBool` or `SymFloat` that stands for the value."""
    return aten.item.default(self)


@spelled("Tensor.tolist")
def tolist(self: Tensor) -> Any:
    """Nested lists with a new symbol for each element. Symbolic sizes are pinned by guards."""
    if any(int(product(self.shape[: dim + 1])) > MAX_LISTED for dim in range(self.dim())):
        raise LimitError(f"tolist may give {MAX_LISTED:,} elements, got shape {list(self.shape)}")
    return [tolist(row) for row in self] if self.dim() else self.item()


@spelled("Tensor.new")
def new(self: Tensor, *sizes: Int) -> Tensor:
    """The older spelling of `new_empty`. A list could be a shape or data, so it is refused."""
    if sizes and isinstance(sizes[0], Sequence):
        raise InputError(
            "bad-argument", "new takes sizes one by one; use new_empty(shape) or new_tensor(data)"
        )
    return self.new_empty(sizes or (0,))


@spelled("Tensor.requires_grad_")
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Autograd is not modelled."""
    return self


@spelled("Tensor.get_device", "torch.get_device")
def get_device(input: Tensor) -> int:
    return -1 if input.device.index is None else input.device.index


@spelled("Tensor.ndimension")
def ndimension(self: Tensor) -> int:
    return self.dim()


@spelled("Tensor.nelement", "torch.numel")
def numel(input: Tensor) -> Int:
    return input.numel()


def _data(self: Tensor) -> Tensor:
    """A plain tensor on the same storage. Assigning to it replaces this tensor's metadata and storage."""
    return Tensor.from_impl(self.impl.shallow_copy_and_detach())


def _set_data(self: Tensor, source: Tensor) -> None:
    if not isinstance(source, Tensor):
        given = foreign_object(source) or f"got {type(source).__name__}"
        raise InputError("bad-argument", f"data must be a tensor, {given}")
    self.impl.shallow_copy_from(source.impl)


def _is_on(device_type: str) -> property:
    def getter(self: Tensor) -> bool:
        return self.device.type == device_type

    return property(getter)


def _has_layout(layout: Layout) -> property:
    def getter(self: Tensor) -> bool:
        return self.layout is layout

    return property(getter)


HAND_WRITTEN["Tensor.data"] = property(_data, _set_data)
HAND_WRITTEN["Tensor.is_sparse"] = _has_layout(Layout.sparse_coo)
HAND_WRITTEN["Tensor.is_nested"] = _has_layout(Layout.jagged)
HAND_WRITTEN.update({f"Tensor.is_{kind}": _is_on(kind) for kind in ("cpu", "cuda", "meta")})
