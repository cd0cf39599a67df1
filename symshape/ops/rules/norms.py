"""Norms of vectors and matrices."""

import math
from typing import Any

from symshape.ops.mechanisms.checks import require, require_min_rank, wrap_dim
from symshape.ops.mechanisms.matrices import NO_OTHER, require_matrices
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.reduction import Dims, reduce, require_elements
from symshape.ops.mechanisms.scalars import INEXACT, REAL, Scalar, require_kind
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types


@rule("linalg_vector_norm", "linalg_vector_norm.out", tags=Tag.REDUCTION)
def vector_norm(self: Tensor, order: Scalar, dim: Dims, keepdim: bool, dtype: DType | None) -> Tensor:
    require_kind(self.dtype, INEXACT)
    require(not isinstance(order, complex), "ord must be real, got {}", order)
    if dtype is not None:
        widens = dtype.category is self.dtype.category and promote_types(self.dtype, dtype) is dtype
        require(
            widens, "dtype must be a wider form of self's, got {} for {}", dtype, self.dtype, code="dtype"
        )
    if order < 0 or order == math.inf:
        require_elements(self, dim)
    return reduce(self, dim, keepdim, (dtype or self.dtype).to_real())


@rule("norm.Scalar", "norm.ScalarOpt_dim", tags=Tag.REDUCTION)
def norm(self: Tensor, p: Scalar, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return vector_norm(self, 2 if p is None else p, dim, keepdim, None)


@composite("dist")
def dist(self: Tensor, other: Tensor, p: Scalar) -> Tensor:
    return aten.norm.Scalar(aten.sub.Tensor(self, other), p)


@rule("linalg_matrix_norm", "linalg_matrix_norm.str_ord", tags=Tag.REDUCTION)
def matrix_norm(
    self: Tensor, order: Scalar, dim: tuple[int, ...], keepdim: bool, dtype: DType | None
) -> Tensor:
    require_length(dim, 2, "dim")
    orders = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    require(order in orders, "ord must be one of {}, got {!r}", orders, order)
    result = vector_norm(self, 2, dim, keepdim, dtype)
    if order in (-1, -2, -math.inf):
        require_elements(self, dim if order == -2 else dim[order == -1])
    if order not in ("nuc", 2, -2):
        return result
    require_matrices(self, "self", NO_OTHER)
    if not keepdim:
        return result
    # Singular values are found with the two dims last.
    moved = aten.movedim.intlist(result, dim, (-2, -1))
    return aten.movedim.intlist(fresh(moved), (-2, -1), dim)


@composite("linalg_norm", "linalg_norm.ord_str")
def linalg_norm(
    self: Tensor, order: Scalar, dim: tuple[int, ...] | None, keepdim: bool, dtype: DType | None
) -> Any:
    count = self.dim() if dim is None else len(dim)
    require(
        count in (1, 2) or (dim is None and order is None), "a norm must be over 1 or 2 dims, got {}", count
    )
    if isinstance(order, str) or (order is not None and count == 2):
        return aten.linalg_matrix_norm(self, order, dim or (0, 1), keepdim, dtype=dtype)
    return aten.linalg_vector_norm.default(self, 2 if order is None else order, dim, keepdim, dtype=dtype)


@rule("renorm", "renorm_", casts=True, tags=Tag.REDUCTION)
def renorm(self: Tensor, p: Scalar, dim: int, maxnorm: Scalar) -> Tensor:
    require_kind(result_type(p, maxnorm), REAL, "p and maxnorm")
    require(p > 0 and maxnorm >= 0, "p must be positive and maxnorm not negative, got {} and {}", p, maxnorm)
    require_min_rank(self, 2, "self")
    vector_norm(
        self, p, [each for each in range(self.dim()) if each != wrap_dim(dim, self.dim())], True, None
    )
    return fresh(self)
