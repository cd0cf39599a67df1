"""Sums, means, extremes and variances."""

import math

from symshape.dims import Int
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import require, require_rank
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import result_type, to_floating
from symshape.ops.mechanisms.reduction import Dims, accumulator_dtype, reduce, require_elements
from symshape.ops.mechanisms.scalars import (
    FLOATING,
    INEXACT,
    REAL,
    REAL_NUMBERS,
    Scalar,
    require_kind,
)
from symshape.ops.mechanisms.variants import with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, can_cast


@rule("sum.dim_IntList", "prod.dim_int", tags=Tag.REDUCTION)
def accumulate(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None) -> Tensor:
    return reduce(self, dim, keepdim, accumulator_dtype(self, dtype))


@rule("sum", "prod", tags=Tag.REDUCTION)
def accumulate_all(self: Tensor, dtype: DType | None) -> Tensor:
    return accumulate(self, None, False, dtype)


@composite("sum_to_size")
def sum_to_size(self: Tensor, size: Shape) -> Tensor:
    require_broadcasts_to(size, self.shape, "size")
    if not size:
        return aten.sum.default(self)
    added = self.dim() - len(size)
    dims = [dim for dim, each in enumerate(self.shape) if dim < added or size[dim - added] != each]
    total = aten.sum.dim_IntList(self, dims, True) if dims else self
    return aten.view.default(total, size) if added else total


@rule("trace", tags=Tag.REDUCTION)
def trace(self: Tensor) -> Tensor:
    require_rank(self, 2, "self")
    return accumulate_all(self, None)


@rule("mean.dim", tags=Tag.REDUCTION)
def mean(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None) -> Tensor:
    require_kind(dtype or self.dtype, INEXACT, "a mean")
    return reduce(self, dim, keepdim, dtype)


@rule("sum.IntList_out", sees_out=True, tags=Tag.REDUCTION)
def sum_into(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, out: Tensor) -> Tensor:
    return reduce(self, dim, keepdim, dtype or out.dtype)


@rule("mean.out", sees_out=True, tags=Tag.REDUCTION)
def mean_into(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, out: Tensor) -> Tensor:
    require_kind(dtype or self.dtype, INEXACT, "a mean")
    return mean(self, dim, keepdim, dtype or out.dtype)


@rule("mean", tags=Tag.REDUCTION)
def mean_of_all(self: Tensor, dtype: DType | None) -> Tensor:
    return mean(self, None, False, dtype)


@rule("mean.dtype_out", sees_out=True, tags=Tag.REDUCTION)
def mean_of_all_into(self: Tensor, dtype: DType | None, out: Tensor) -> Tensor:
    require(can_cast(self.dtype, out.dtype), "{} cannot be cast to {}", self.dtype, out.dtype, code="dtype")
    return mean_into(self, None, False, dtype, out)


@rule("nansum", tags=Tag.REDUCTION)
def nansum(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None) -> Tensor:
    require_kind(self.dtype, REAL)
    return accumulate(self, dim, keepdim, dtype)


@rule("nanmean", tags=Tag.REDUCTION)
def nanmean(self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None) -> Tensor:
    require_kind(self.dtype, FLOATING)
    return mean(self, dim, keepdim, dtype)


@rule("all", "all.dim", "all.dims", "any", "any.dim", "any.dims", tags=Tag.REDUCTION)
def quantify(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    dtype = DType.uint8 if self.dtype is DType.uint8 else DType.bool
    # Unlike other reductions, these take an empty list to name no dim.
    if isinstance(dim, tuple) and not dim:
        return fresh(self, dtype=dtype)
    return reduce(self, dim, keepdim, dtype)


@rule("count_nonzero", "count_nonzero.dim_IntList", tags=Tag.REDUCTION)
def count_nonzero(self: Tensor, dim: Dims) -> Tensor:
    return reduce(self, dim, False, DType.int64)


@rule("max", "min", *with_out("amax", "amin"), tags=Tag.REDUCTION)
def extreme(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    require_kind(self.dtype, REAL)
    require_elements(self, dim)
    return reduce(self, dim, keepdim)


@rule("aminmax", tags=Tag.REDUCTION)
def both_extremes(self: Tensor, dim: Dims, keepdim: bool) -> tuple[Tensor, Tensor]:
    least = extreme(self, dim, keepdim)
    return least, fresh(least)


@rule(*with_out("argmax", "argmin"), tags=Tag.REDUCTION)
def index_of_extreme(self: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    require_kind(self.dtype, REAL_NUMBERS)
    require_elements(self, dim)
    return reduce(self, dim, keepdim, DType.int64)


@rule("max.dim", "min.dim", "max.dim_max", "min.dim_min", tags=Tag.REDUCTION)
def extreme_with_index(self: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    values = extreme(self, dim, keepdim)
    return values, fresh(values, dtype=DType.int64)


@rule("logsumexp", tags=Tag.REDUCTION)
def logsumexp(self: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    if not dim and not keepdim and self.dim():
        require(self.numel() == 0, "dim must name a dim unless keepdim is set, got {}", dim, code="dim-range")
    return reduce(self, dim, keepdim, to_floating(self.dtype))


@rule("var.correction", "std.correction", "var.dim", "std.dim", tags=Tag.REDUCTION)
def spread(self: Tensor, dim: Dims, correction: Scalar, keepdim: bool) -> Tensor:
    require_kind(self.dtype, INEXACT)
    return reduce(self, dim, keepdim, self.dtype.to_real())


@rule("var", "std", tags=Tag.REDUCTION)
def spread_of_all(self: Tensor, unbiased: bool) -> Tensor:
    return spread(self, None, unbiased, False)


@rule("var_mean.correction", "std_mean.correction", "var_mean.dim", "std_mean.dim", tags=Tag.REDUCTION)
def spread_and_mean(self: Tensor, dim: Dims, correction: Scalar, keepdim: bool) -> tuple[Tensor, Tensor]:
    return spread(self, dim, correction, keepdim), reduce(self, dim, keepdim)


@rule("var_mean", "std_mean", tags=Tag.REDUCTION)
def spread_and_mean_of_all(self: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    return spread_and_mean(self, None, unbiased, False)


@rule("histc", tags=Tag.REDUCTION)
def histc(self: Tensor, bins: Int, low: Scalar, high: Scalar) -> Tensor:
    require(bins > 0, "bins must be positive, got {}", bins)
    require_kind(result_type(low, high), REAL, "min and max")
    require(-math.inf < low <= high < math.inf, "min to max must be a finite range, got {} to {}", low, high)
    return fresh(self, (bins,))


@rule("hash_tensor", tags=Tag.REDUCTION)
def hash_tensor(self: Tensor, dim: Dims, keepdim: bool, mode: int) -> Tensor:
    require(mode == 0, "mode must be 0, got {}", mode)
    require_elements(self, dim)
    return reduce(self, dim, keepdim, DType.uint64)


register_aliases(special_logsumexp="logsumexp")
