"""Distances between rows."""

from typing import Any

from symshape.dims import Int, product
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor


def _require_points(points: Tensor, name: str, p: float) -> None:
    require_kind(points.dtype, FLOATING, name)
    require(p >= 0, "p must not be negative, got {}", p)


@rule("_cdist_forward", "cdist", tags=Tag.CONTRACTS)
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: Int | None) -> Tensor:
    for name, points in (("x1", x1), ("x2", x2)):
        require_min_rank(points, 2, name)
        _require_points(points, name, p)
    require_equal(x1.shape[-1], x2.shape[-1], "the columns of x1 and x2")
    if compute_mode is not None:
        require(
            (compute_mode >= 0) & (compute_mode <= 2), "compute_mode must be 0, 1 or 2, got {}", compute_mode
        )
    shape = (*broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])
    if x1.dtype is not x2.dtype and x1.numel() * x2.numel() != 0:
        require_same_dtype(x1=x1, x2=x2)
    return fresh(x1, shape)


@composite("_euclidean_dist")
def euclidean_distances(x1: Tensor, x2: Tensor) -> Any:
    """One matrix product, of the points with two more columns: their squared norms, and ones."""
    norms = [aten.sum.dim_IntList(aten.pow.Tensor_Scalar(each, 2), (-1,), True) for each in (x1, x2)]
    ones = [aten.new_ones.default(each, each.shape) for each in norms]
    left = aten.cat.default([aten.mul.Scalar(x1, -2), norms[0], ones[0]], -1)
    right = aten.cat.default([x2, ones[1], norms[1]], -1)
    return aten.sqrt_.default(aten.clamp_min_.default(aten.matmul.default(left, aten.mT.default(right)), 0))


@rule("_pdist_forward", tags=Tag.CONTRACTS)
def pdist_kernel(self: Tensor, p: float) -> Tensor:
    require_rank(self, 2, "self")
    require_contiguous(self, "self")
    rows = self.shape[0]
    return fresh(self, (rows * (rows - 1) // 2,))


@composite("pdist")
def pdist(self: Tensor, p: float) -> Tensor:
    _require_points(self, "self", p)
    return aten._pdist_forward.default(aten.contiguous.default(self), p)


@composite("cosine_similarity")
def cosine_similarity(x1: Tensor, x2: Tensor, dim: Int, eps: float) -> Tensor:
    require(eps >= 0, "eps must not be negative, got {}", eps)
    dtype = result_type(x1, x2)
    require_kind(dtype, FLOATING, "x1 and x2 together")
    shape = broadcast_shapes(x1.shape, x2.shape)
    units = []
    for each in (x1, x2):
        expanded = aten.expand.default(aten.to.dtype(each, dtype) if each.dtype.is_integral else each, shape)
        norm = aten.clone.default(aten.linalg_vector_norm.default(expanded, 2, (dim,), True))
        units.append(aten.div.Tensor(expanded, aten.clamp_min_.default(norm, eps)))
    return aten.sum.dim_IntList(aten.mul.Tensor(*units), (dim,))


@composite("pairwise_distance")
def pairwise_distance(x1: Tensor, x2: Tensor, p: float, eps: float, keepdim: bool) -> Tensor:
    return aten.norm.ScalarOpt_dim(aten.add.Scalar(aten.sub.Tensor(x1, x2), eps), p, (-1,), keepdim)


@rule("_cdist_backward", tags=Tag.CONTRACTS)
def cdist_backward(grad: Tensor, x1: Tensor, x2: Tensor, p: float, distances: Tensor) -> Tensor:
    require_min_rank(x1, 2, "x1")
    require_min_rank(x2, 2, "x2")
    shape = (*broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])
    if product(shape) * x1.shape[-1] == 0:
        return fresh_like(x1)
    with trusted():
        cdist(x1, x2, p, None)
        require_shape(grad, shape, "grad")
        require_shape(distances, shape, "cdist")
        require_same_dtype(grad=grad, x1=x1, x2=x2, cdist=distances)
    return fresh(x1, (*shape[:-1], x1.shape[-1]))


@rule("_pdist_backward", tags=Tag.CONTRACTS)
def pdist_backward(grad: Tensor, self: Tensor, p: float, distances: Tensor) -> Tensor:
    with trusted():
        require_shape(grad, pdist_kernel(self, p).shape, "grad")
        require_contiguous(distances, "pdist")
        require_same_dtype(grad=grad, self=self, pdist=distances)
    return fresh(self)
