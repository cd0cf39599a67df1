"""Histograms whose bins are given by their number or by their edges."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from symshape.base import LimitError
from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.windows import require_at_least, require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import MAX_RANK, Shape

Limits: TypeAlias = tuple[float, ...] | None


def _require_points(self: Tensor, count: int) -> None:
    """The last dim holds a point's coordinates."""
    require_min_rank(self, 2, "self")
    require_equal(count, self.shape[-1], "the length of bins and the last size of self")


@rule("_histogramdd_bin_edges", tags=Tag.REDUCTION)
def bin_edges(self: Tensor, bins: Shape, limits: Limits, *_: object) -> list[Tensor]:
    _require_points(self, len(bins))
    require_at_least(bins, -1, "bins")
    if limits is not None:
        require_length(limits, 2 * len(bins), "range")
        is_ordered = all(-math.inf < low <= high < math.inf for low, high in zip(limits[::2], limits[1::2]))
        require(is_ordered, "range must hold finite pairs of a least and a greatest value, got {}", limits)
    return [fresh(self, (count + 1,)) for count in bins]


@rule("_histogramdd_from_bin_tensors", tags=Tag.REDUCTION)
def counts_by_edges(self: Tensor, bins: Sequence[Tensor], weight: Tensor | None, density: bool) -> Tensor:
    _require_points(self, len(bins))
    for edges in bins:
        require_same_dtype(self=self, bins=edges)
        require_rank(edges, 1, "the edges")
        require(edges.shape[0] > 1, "there must be a bin, but the edges have shape {}", edges.shape)
    if weight is not None:
        require_same_dtype(self=self, weight=weight)
        require_shape(weight if weight.dim() else fresh(weight, (1,)), self.shape[:-1], "weight")
    return fresh(self, [edges.shape[0] - 1 for edges in bins])


@rule("_histogramdd_from_bin_cts", tags=Tag.REDUCTION)
def counts_by_number(
    self: Tensor, bins: Shape, limits: Limits, weight: Tensor | None, density: bool
) -> Tensor:
    return counts_by_edges(self, bin_edges(self, bins, limits), weight, density)


@composite("histogramdd")
def histogramdd(self: Tensor, bins: Shape, limits: Limits, weight: Tensor | None, density: bool) -> Any:
    options = {"range": limits, "weight": weight, "density": density}
    edges = aten._histogramdd_bin_edges.default(self, bins, **options)
    return aten._histogramdd_from_bin_cts.default(self, bins, **options), edges


@composite("histogramdd.int_bins")
def histogramdd_with_one_count(self: Tensor, bins: Int, *options: Any) -> Any:
    rank = int(self.size(-1))
    if rank > MAX_RANK:
        raise LimitError(f"a tensor may have {MAX_RANK} dims, but the histogram would have {rank:,}")
    return aten.histogramdd.default(self, [bins] * rank, *options)


@composite("histogramdd.TensorList_bins")
def histogramdd_with_edges(
    self: Tensor, bins: Sequence[Tensor], limits: Limits, weight: Tensor | None, density: bool
) -> Any:
    return aten._histogramdd_from_bin_tensors.default(self, bins, weight=weight, density=density), [*bins]


@rule("histogram.bins_tensor", tags=Tag.REDUCTION)
def histogram_by_edges(
    self: Tensor, bins: Tensor, weight: Tensor | None, density: bool
) -> tuple[Tensor, ...]:
    weights = None if weight is None else fresh(weight, (weight.numel(),))
    return counts_by_edges(fresh(self, (self.numel(), 1)), [bins], weights, density), fresh(bins)


@rule("histogram.bin_ct", tags=Tag.REDUCTION)
def histogram_by_number(self: Tensor, bins: Int, limits: Limits, *options: Any) -> tuple[Tensor, ...]:
    (edges,) = bin_edges(fresh(self, (self.numel(), 1)), (bins,), limits)
    return histogram_by_edges(self, edges, *options)
