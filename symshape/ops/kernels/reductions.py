"""Reductions, scans and sorts."""

import math
from typing import Any

from symshape.dims import product, sym_equal
from symshape.ops.kernels.common import (
    call,
    contiguous,
    converted,
    copy,
    empty,
    fill,
    into,
    kernel,
    only_guesses,
    placeholder,
    resized,
    restrided,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.reduction import Dims
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op
from symshape.ops.results import tensors_in
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format


def reduced_dims(self: Tensor, dim: Dims) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(self.dim())
    return sorted(each % self.dim() for each in dims) if self.dim() else []


def with_dims_kept(result: Tensor, self: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """The kernel sees the result with the rank of the input."""
    if keepdim:
        return result
    sizes, strides = list(result.shape), list(result.stride())
    for each in reduced_dims(self, dim):
        sizes.insert(each, 1)
        strides.insert(each, 0)
    return restrided(result, sizes, strides)


def _reduce(result: Tensor, self: Tensor, dim: Dims, keepdim: bool, start: Any) -> None:
    kept = with_dims_kept(result, self, dim, keepdim)
    converted(self, result.dtype)
    fill(kept, start)


@kernel("sum", any_device=True)
def sum_of_all(result: Tensor, self: Tensor, dtype: DType | None) -> Any:
    return aten.sum.dim_IntList(self, (), dtype=dtype)


@kernel("sum.dim_IntList sum.IntList_out")
def sum_along(result: Tensor, self: Tensor, dim: Dims, keepdim: bool, *_: Any) -> None:
    if accumulator(result.dtype) is not result.dtype and len(reduced_dims(self, dim)) > 1:
        only_guesses()  # It sums in float32 if the dims do not merge into one.
    kept = with_dims_kept(result, self, dim, keepdim)
    converted(self, result.dtype)
    if self.numel() == 0:
        aten.zero_.default(result)
    else:
        fill(kept, 0.0)


@kernel("mean", any_device=True)
def mean_of_all(result: Tensor, self: Tensor, dtype: DType | None) -> Any:
    return aten.mean.dim(self, (), dtype=dtype)


@kernel("mean.dim mean.out")
def mean_along(result: Tensor, self: Tensor, dim: Dims, keepdim: bool, *_: Any) -> None:
    count = product(self.shape[each] for each in reduced_dims(self, dim))
    dtype = accumulator(result.dtype)
    total = converted(result, dtype)
    aten.div_.Scalar(into(aten.sum.IntList_out, total, total, self, dim, keepdim, dtype=dtype), count)
    if total is not result:
        copy(result, total)


def _declare_logical(name: str, start: float) -> None:
    @kernel(name, f"{name}.dim", f"{name}.dims")
    def logical(result: Tensor, self: Tensor, dim: Dims = None, keepdim: bool = False) -> None:
        if self.numel() == 0:
            fill(result, int(start))
        elif self.numel() == 1:
            copy(result, aten.to.dtype(aten.view_as.default(self, result), DType.bool))
        elif dim == ():
            copy(result, converted(self, DType.bool))
        else:
            _reduce(result, self, dim, keepdim, start)


_declare_logical("all", 1.0)
_declare_logical("any", 0.0)


@kernel("amax amin")
def extreme_along(result: Tensor, self: Tensor, dim: Dims, keepdim: bool) -> None:
    kept = with_dims_kept(result, self, dim, keepdim)
    if self.dtype is DType.int64:
        unmodelled("int64, whose kernels differ")
    if self.numel() != 0:
        fill(kept, 0.0)


@kernel("max min")
def extreme_of_all(result: Tensor, self: Tensor) -> Tensor:
    out = empty(result)
    contiguous(self)
    return fill(out, 0.0)


@kernel("max.dim min.dim")
def extreme_with_index(result: tuple[Tensor, Tensor], self: Tensor, dim: int, keepdim: bool) -> None:
    if self.dim() == 0:
        unmodelled("a 0-d input")
    elif self.numel() != 0 and not keepdim:
        for change in (aten.unsqueeze_.default, aten.squeeze_.dim):
            for each in result:
                change(each, dim % self.dim())


@kernel("argmax argmin argmax.out argmin.out")
def position_of_extreme(result: Tensor, self: Tensor, dim: int | None, keepdim: bool, *out: Tensor) -> None:
    if out and not sym_equal(out[0].shape, result.shape):
        unmodelled("an out= tensor that must be resized")
    if dim is None:
        self, keepdim = aten.reshape.default(self, (-1,)), False
    elif self.dim() != 0 and self.shape[dim] == 1:
        fill(result, 0)
        return
    with_dims_kept(result, self, dim, keepdim)


@kernel("linalg_vector_norm linalg_vector_norm.out")
def vector_norm(
    result: Tensor, self: Tensor, order: Any, dim: Dims, keepdim: bool, dtype: DType | None, *out: Tensor
) -> None:
    if self.dtype.is_complex:
        unmodelled("a complex input")
    if self.numel() == 0 or all(self.shape[each] == 1 for each in reduced_dims(self, dim)):
        unmodelled("a norm of one element, or of none")
    with_dims_kept(result, self, dim, keepdim)
    converted(self, dtype or self.dtype)


@kernel("prod")
def product_of_all(result: Tensor, self: Tensor, dtype: DType | None) -> Tensor:
    out = empty(result)
    product_along(out, self, None, False, dtype)
    return out


@kernel("prod.dim_int")
def product_along(result: Tensor, self: Tensor, dim: Dims, keepdim: bool, dtype: DType | None) -> None:
    if self.numel() == 0:
        unmodelled("an empty input")
    _reduce(result, self, dim, keepdim, 1)


def _declare_spread(name: str) -> None:
    @kernel(name, f"{name}.dim", any_device=True)
    def with_flag(result: Any, self: Tensor, *rest: Any) -> Any:
        dim, unbiased, keepdim = rest if len(rest) == 3 else (None, rest[0], False)
        return find_op(f"{name}.correction")(self, dim, correction=int(unbiased), keepdim=keepdim)

    @kernel(f"{name}.correction")
    def spread(result: Any, self: Tensor, dim: Dims, correction: Any, keepdim: bool) -> Any:
        if self.numel() == 0 or self.dtype.is_complex:
            unmodelled("an empty or complex input")
        made = [resized(placeholder(each), each) for each in tensors_in([result])]
        for each in made:
            with_dims_kept(each, self, dim, keepdim)
        if len(made) == 1 and result.numel() == 1 and accumulator(self.dtype) is self.dtype:
            call(aten.item.default, aten.mean.default(self), gives=0.0)
            fill(made[0], 0.0)
        return made


for _name in ("var", "std", "var_mean", "std_mean"):
    _declare_spread(_name)


@kernel("norm.Scalar", any_device=True)
def norm_of_all(result: Tensor, self: Tensor, order: Any) -> Any:
    return aten.norm.ScalarOpt_dim(self, order, ())


@kernel("norm.ScalarOpt_dim")
def norm_along(result: Tensor, self: Tensor, order: Any, dim: Dims, keepdim: bool) -> None:
    into(aten.linalg_vector_norm.out, result, result, self, 2 if order is None else order, dim, keepdim)


@kernel("aminmax")
def both_extremes(result: tuple[Tensor, Tensor], self: Tensor, dim: int | None, keepdim: bool) -> None:
    if dim is not None:
        unmodelled("a dim")
    contiguous(self)
    for each in result:
        fill(each, 0)


@kernel("equal")
def equal(result: Any, self: Tensor, other: Tensor) -> None:
    if aten.is_same_size.default(self, other) and self.dtype is not other.dtype:
        unmodelled("operands that differ in dtype")


@kernel("_assert_async _assert_async.msg")
def assertion(result: None, self: Tensor, *message: str) -> None:
    call(aten.item.default, self, gives=True)


@kernel("logsumexp")
def logsumexp(result: Tensor, self: Tensor, dims: Dims, keepdim: bool) -> Tensor:
    return into(aten.logsumexp.out, placeholder(result), result, self, dims, keepdim)


@kernel("logsumexp.out")
def logsumexp_into(result: Tensor, self: Tensor, dims: Dims, keepdim: bool, out: Tensor) -> Any:
    if self.numel() == 0 or not dims or not self.dtype.is_floating_point or out.dtype is not self.dtype:
        unmodelled("an empty, integer or complex input, or a result that is cast")
    largest = aten.amax.default(aten.real.default(self), dims, True)
    shift = largest if keepdim else aten.squeeze.dims(largest, dims)
    aten.masked_fill_.Scalar(shift, aten.eq.Scalar(aten.abs.default(shift), math.inf), 0)
    powers = aten.exp_.default(aten.sub.Tensor(self, largest))
    total = into(aten.sum.IntList_out, out, result, powers, dims, keepdim)
    return aten.add_.Tensor(aten.log_.default(total), shift)


@kernel("_pdist_forward")
def pairwise_distances(result: Tensor, self: Tensor, p: float) -> Any:
    out = aten.resize_.default(empty(self, (0,), memory_format=contiguous_format), result.shape)
    return fill(out, 0) if self.shape[0] > 1 and self.shape[1] == 0 else out


@kernel("_cdist_forward")
def distances(result: Tensor, x1: Tensor, x2: Tensor, p: float, mode: int | None) -> Tensor:
    uses_products = p == 2 and (mode == 1 or (not mode and (x1.shape[-2] > 25 or x2.shape[-2] > 25)))
    if uses_products or x1.numel() == 0 or x2.numel() == 0:
        unmodelled("empty operands, or distances that come from a matrix product")
    batch = result.shape[:-2]
    for each in (x1, x2):
        points = contiguous(aten.expand.default(each, (*batch, *each.shape[-2:])))
        aten.view.default(points, (product(batch), *each.shape[-2:]))
    return empty(result)
