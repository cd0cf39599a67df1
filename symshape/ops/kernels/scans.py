"""Scans, softmax, sorts and histograms."""

from typing import Any

from symshape.dims import Int
from symshape.ops.kernels.common import (
    contiguous,
    copy,
    depends_on_values,
    empty,
    fill,
    into,
    kernel,
    options,
    placeholder,
    resized,
    restrided,
    unseen,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format


@kernel("cumsum cumprod cumsum_")
def scan(result: Tensor, self: Tensor, dim: int, dtype: DType | None) -> None:
    if self.dim() == 0:
        unmodelled("a 0-d input")
    elif self.numel() == 0:
        aten.zero_.default(result)
    else:
        aten.to.dtype(self, result.dtype)


@kernel("_softmax _softmax.out _log_softmax _softmax_backward_data _log_softmax_backward_data")
def softmax(result: Tensor, first: Tensor, second: Any, *_: Any) -> None:
    if first.numel() != 0:
        operands = [contiguous(each) for each in (first, second) if isinstance(each, Tensor)]
        for each in operands if first.dim() == 0 else ():
            aten.view.default(each, (1,))


@kernel("_safe_softmax")
def safe_softmax(result: Tensor, self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    out = aten.softmax.int(self, dim, dtype)
    is_masked = aten.all.dim(aten.isneginf.default(self), dim, True)
    zero = aten.scalar_tensor.default(0.0, dtype=out.dtype, device=out.device)
    return into(aten.where.self_out, out, out, is_masked, zero, out)


@kernel("sort", any_device=True)
def sort(result: Any, self: Tensor, dim: int, descending: bool) -> Any:
    return aten.sort.stable(self, stable=False, dim=dim, descending=descending)


@kernel("sort.stable")
def stable_sort(result: tuple[Tensor, Tensor], self: Tensor, stable: Any, dim: int, descending: bool) -> None:
    values, indices = result
    copy(values, self)
    if self.dim() == 0:
        aten.zero_.default(indices)
        return
    dim %= self.dim()
    positions = aten.arange.start(0, self.shape[dim], **options(indices))
    sizes = [self.shape[dim] if each == dim else 1 for each in range(self.dim())]
    copy(indices, restrided(positions, sizes, [int(each == dim) for each in range(self.dim())]))


@kernel("topk")
def topk(result: tuple[Tensor, Tensor], self: Tensor, *_: Any) -> None:
    if self.dim() == 0:
        copy(result[0], self)
        aten.zero_.default(result[1])


@kernel("histc")
def histc(result: Tensor, self: Tensor, bins: Int, low: Any, high: Any) -> Tensor:
    if low == high:
        depends_on_values()
    counts = empty(self, (0,), memory_format=contiguous_format)
    edges = resized(placeholder(self), unseen(self, (bins + 1,)))
    counts = resized(counts, result)
    column = aten.reshape.default(self, (self.numel(), 1))
    into(aten.linspace.out, edges, edges, float(low), float(high), bins + 1)
    fill(counts, 0)
    aten.reshape.default(column, column.shape)
    into(aten.sum.IntList_out, counts, counts, aten.zeros.default((1, bins), dtype=self.dtype), (0,))
    return counts
