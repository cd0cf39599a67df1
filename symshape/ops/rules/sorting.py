"""Sorting, picking by rank, and running totals along a dim."""

from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    require,
    require_distinct_elements,
    require_dtype,
    require_rank,
    require_same_dtype,
    wrap_dim,
)
from symshape.ops.mechanisms.outputs import allocate, fresh, fresh_like
from symshape.ops.mechanisms.reduction import accumulator_dtype, reduce, require_elements
from symshape.ops.mechanisms.scalars import REAL, REAL_NUMBERS, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


def _with_indices(values: Tensor) -> tuple[Tensor, Tensor]:
    return values, allocate(values.shape, values.stride(), DType.int64, values.device)


@rule("sort", "sort.values", tags=Tag.REDUCTION)
def sort(self: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    require_kind(self.dtype, REAL)
    wrap_dim(dim, self.dim())
    return _with_indices(fresh_like(self))


@rule("sort.stable", tags=Tag.REDUCTION)
def stable_sort(self: Tensor, stable: bool | None, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return sort(self, dim, descending)


@composite("argsort")
def argsort(self: Tensor, dim: int, descending: bool) -> Tensor:
    return aten.sort.default(self, dim, descending)[1]


@composite("argsort.stable")
def stable_argsort(self: Tensor, stable: bool, dim: int, descending: bool) -> Tensor:
    return aten.sort.stable(self, stable=stable, dim=dim, descending=descending)[1]


@composite("msort")
def msort(self: Tensor) -> Tensor:
    return aten.sort.default(self, 0)[0]


@rule("topk", "topk.values", tags=Tag.REDUCTION)
def topk(self: Tensor, k: Int, dim: int, largest: bool, is_sorted: bool) -> tuple[Tensor, Tensor]:
    require_kind(self.dtype, REAL_NUMBERS)
    dim = _require_rank_within(self, k, dim, lowest=0)
    return _with_indices(fresh(self, [k if index == dim else size for index, size in enumerate(self.shape)]))


@rule("kthvalue", tags=Tag.REDUCTION)
def kthvalue(self: Tensor, k: Int, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    _require_rank_within(self, k, dim, lowest=1)
    return median(self, dim, keepdim)


def _require_rank_within(tensor: Tensor, k: Int, dim: int, lowest: int) -> int:
    """Returns the dim, counted from the front."""
    dim = wrap_dim(dim, tensor.dim())
    size = tensor.shape[dim] if tensor.dim() else 1
    message = "k must be between {} and the size of dim {}, got {} for size {}"
    require((k >= lowest) & (k <= size), message, lowest, dim, k, size, code="index-range")
    return dim


@rule("median.dim", "nanmedian.dim", "mode", tags=Tag.REDUCTION)
def median(self: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    require_elements(self, dim)
    return _with_indices(reduce(self, dim, keepdim))


@rule("median", "nanmedian", tags=Tag.REDUCTION)
def median_of_all(self: Tensor) -> Tensor:
    return fresh(self, ())


@rule("quantile", "quantile.scalar", "nanquantile", "nanquantile.scalar", tags=Tag.REDUCTION)
def quantile(self: Tensor, q: Tensor | float, dim: int | None, keepdim: bool, interpolation: str) -> Tensor:
    modes = ("linear", "lower", "higher", "midpoint", "nearest")
    require(interpolation in modes, "interpolation must be one of {}, got {!r}", modes, interpolation)
    require_dtype(self, (DType.float32, DType.float64), "self")
    require(self.numel() > 0, "self must not be empty, got shape {}", self.shape)
    if not isinstance(q, Tensor):
        require(0 <= q <= 1, "q must be between 0 and 1, got {}", q)
        return reduce(self, dim, keepdim)
    require_rank(q, (0, 1), "q")
    require_same_dtype(self=self, q=q)
    result = fresh(self, (*reduce(self, dim, keepdim).shape, *q.shape))
    return aten.movedim.int(result, -1, 0) if q.dim() else result


@rule("cumsum", "cumprod", tags=Tag.REDUCTION)
def running_total(self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    wrap_dim(dim, self.dim())
    return fresh(self, dtype=accumulator_dtype(self, dtype))


@rule("cumsum.out", "cumprod.out", sees_out=True, tags=Tag.REDUCTION)
def running_total_into(self: Tensor, dim: int, dtype: DType | None, out: Tensor) -> Tensor:
    return running_total(self, dim, dtype or out.dtype)


@rule("cumsum_", "cumprod_", tags=Tag.REDUCTION)
def running_total_in_place(self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    require_distinct_elements(self)
    return running_total(self, dim, dtype or self.dtype)


@rule("logcumsumexp", tags=Tag.REDUCTION)
def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    return running_total(self, dim, self.dtype)


@rule("cummax", "cummin", tags=Tag.REDUCTION)
def running_extreme(self: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    if self.numel() != 0:
        wrap_dim(dim, self.dim())
    return _with_indices(fresh(self))
