"""Functions of whole matrices: powers, exponentials, ranks, condition numbers and generalised inverses."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from symshape.dims import Int, product
from symshape.ops.mechanisms import flops_of_lapack as lapack
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import require, require_dtype, require_equal, require_min_rank
from symshape.ops.mechanisms.matrices import (
    LAPACK_DTYPES,
    NO_OTHER,
    by_columns,
    require_equal_sides,
    require_matrices,
    require_square,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.reduction import accumulator_dtype
from symshape.ops.mechanisms.scalars import INEXACT, REAL, Scalar, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

Tolerance: TypeAlias = Tensor | float | None


@rule("linalg_matrix_power", "matrix_power", flops=lapack.matrix_power)
def matrix_power(self: Tensor, n: Int) -> Tensor:
    require_equal_sides(self, "self")
    if n < 0:
        require_matrices(self, "self", NO_OTHER)
    return by_columns(self) if n == -1 else fresh(self)


@rule("linalg_matrix_exp", "matrix_exp", tags=Tag.CONTRACTS)
def matrix_exp(self: Tensor) -> Any:
    """The number of products depends on the norm, so it has no FLOP formula."""
    require_equal_sides(self, "self")
    require_kind(self.dtype, INEXACT)
    if self.shape[-1] > 1:
        aten.view.default(self, (product(self.shape[:-2]), *self.shape[-2:]))  # PyTorch does not copy here.
        return fresh(self)
    return fresh_like(self) if self.shape[-1] == 0 else aten.exp.default(self)


def _batch_with(self: Tensor, hermitian: bool, *tolerances: Tolerance) -> Shape:
    """Each matrix may have tolerances of its own. Those of empty matrices are not read."""
    require_min_rank(self, 2, "self")
    tensors = [each for each in tolerances if isinstance(each, Tensor)]
    for each in tensors:
        require_kind(each.dtype, REAL, "a tolerance")
    if self.numel() == 0:
        return self.shape[:-2]
    (require_square if hermitian else require_matrices)(self, "self")
    return broadcast_shapes(self.shape[:-2], *[each.shape for each in tensors])


@rule("linalg_pinv.atol_rtol_tensor", "linalg_pinv.atol_rtol_float", flops=lapack.pseudo_inverse)
def pseudo_inverse(self: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    require_dtype(self, LAPACK_DTYPES, "self")
    return fresh(self, (*_batch_with(self, hermitian, atol, rtol), self.shape[-1], self.shape[-2]))


@composite("linalg_pinv", "linalg_pinv.rcond_tensor", "pinverse")
def pseudo_inverse_by_rcond(self: Tensor, rcond: Tensor | float, hermitian: bool = False) -> Any:
    return aten.linalg_pinv(self, rtol=rcond, hermitian=hermitian)


@rule(
    "linalg_matrix_rank.atol_rtol_tensor", "linalg_matrix_rank.atol_rtol_float", flops=lapack.singular_values
)
def matrix_rank(self: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    if rtol is None:
        require_dtype(self, LAPACK_DTYPES, "self")
    return fresh(self, _batch_with(self, hermitian, atol, rtol), DType.int64)


@composite("linalg_matrix_rank", "linalg_matrix_rank.tol_tensor")
def matrix_rank_by_tolerance(self: Tensor, tol: Tensor | float, hermitian: bool) -> Any:
    rtol = aten.new_zeros.default(tol, ()) if isinstance(tol, Tensor) else 0.0
    return aten.linalg_matrix_rank(self, atol=tol, rtol=rtol, hermitian=hermitian)


@composite("linalg_cond", "linalg_cond.p_str")
def condition_number(self: Tensor, p: Scalar) -> Any:
    require_min_rank(self, 2, "self")
    orders = (None, 2, -2, "fro", "nuc", 1, -1, math.inf, -math.inf)
    require(p in orders, "p must be one of {}, got {!r}", orders, p)
    if isinstance(p, str):
        require_equal_sides(self, "self")
    if self.numel() == 0:
        return aten.new_zeros.default(self, self.shape[:-2], dtype=self.dtype.to_real())
    if p in (None, 2, -2, "nuc"):
        values = aten.linalg_svdvals.default(self)
        if p == "nuc":
            return aten.sum.dim_IntList(values, (-1,))
        return aten.squeeze.dim(
            aten.div.Tensor(*[aten.narrow.default(values, -1, i, 1) for i in (0, -1)]), -1
        )
    inverse = aten.linalg_inv_ex.default(self)[0]
    return aten.mul.Tensor(aten.linalg_matrix_norm(self, p), aten.linalg_matrix_norm(inverse, p))


@composite("linalg_tensorinv")
def tensor_inverse(self: Tensor, ind: int) -> Any:
    require(0 < ind <= self.dim(), "ind must be from 1 to {}, got {}", self.dim(), ind)
    first, last = self.shape[:ind], self.shape[ind:]
    require_equal(product(first), product(last), "the element counts of the dims before and from ind")
    inverse = aten.linalg_inv.default(aten.reshape.default(self, (product(last), product(last))))
    return aten.reshape.default(inverse, (*last, *first))


@composite("linalg_tensorsolve")
def tensor_solve(self: Tensor, other: Tensor, dims: Sequence[int] | None) -> Any:
    if dims is not None:
        self = aten.movedim.intlist(self, dims, [*range(self.dim() - len(dims), self.dim())])
    require_min_rank(self, other.dim(), "self")
    shape, order = self.shape[other.dim() :], other.numel()
    require_equal(product(shape), order, "the numbers of unknowns and of equations")
    matrix = aten.reshape.default(self, (order, order))
    return aten.reshape.default(aten.linalg_solve.default(matrix, aten.flatten.using_ints(other)), shape)


@rule("linalg_vander", tags=Tag.OTHER)
def vandermonde(x: Tensor, count: Int | None) -> Tensor:
    is_refused = x.dtype is DType.bool or not (x.dtype.is_integral or x.dtype in LAPACK_DTYPES)
    require(
        not is_refused, "x must be an integer, or a float of 32 bits or more, got {}", x.dtype, code="dtype"
    )
    shape = x.shape or (1,)
    columns = shape[-1] if count is None else count
    require(columns > 1, "there must be at least two columns, got {}", columns)
    return fresh(x, (*shape, columns), accumulator_dtype(x, None))
