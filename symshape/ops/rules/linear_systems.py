"""Solutions of linear systems, inverses and determinants."""

import math
from typing import Any

from symshape.dims import Int, sym_equal
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
)
from symshape.ops.mechanisms.matrices import (
    by_columns,
    register_checked,
    require_matrices,
    require_square,
    status_codes,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape


@rule("linalg_inv_ex", tags=Tag.CONTRACTS)
def inverse(a: Tensor, check_errors: bool) -> tuple[Tensor, Tensor]:
    require_square(a, "A")
    return by_columns(a), status_codes(a)


@rule("_linalg_det", tags=Tag.CONTRACTS)
def determinant_kernel(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    require_square(a, "A")
    return fresh(a, a.shape[:-2]), by_columns(a), fresh(a, a.shape[:-1], DType.int32)


@composite("linalg_det")
def determinant(a: Tensor) -> Any:
    return aten._linalg_det.default(a)[0]


@rule("_linalg_slogdet", tags=Tag.CONTRACTS)
def log_determinant_kernel(a: Tensor) -> tuple[Tensor, ...]:
    sign, *factors = determinant_kernel(a)
    return sign, fresh(sign, dtype=a.dtype.to_real()), *factors


@composite("linalg_slogdet")
def sign_and_log_determinant(a: Tensor) -> Any:
    return aten._linalg_slogdet.default(a)[:2]


@composite("logdet")
def log_determinant(self: Tensor) -> Any:
    sign, magnitude = aten.linalg_slogdet.default(self)
    return (
        sign.log() + magnitude
        if sign.dtype.is_complex
        else aten.where.ScalarSelf(sign == -1.0, math.nan, magnitude)
    )


def _solution_shape(a: Tensor, b: Tensor, left: bool) -> Shape:
    """Of X in AX = B, or in XA = B."""
    require_square(a, "A")
    require_min_rank(b, 2, "B")
    require_same_dtype(A=a, B=b)
    require_equal(
        a.shape[-1], b.shape[-2 if left else -1], f"A's order and B's {'rows' if left else 'columns'}"
    )
    return (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])


@rule("_linalg_solve_ex", tags=Tag.CONTRACTS)
def solve_kernel(a: Tensor, b: Tensor, left: bool, check_errors: bool) -> tuple[Tensor, ...]:
    _, *factors = determinant_kernel(a)
    if b.dim() == 1 or sym_equal(b.shape, a.shape[:-1]):
        require(left, "B must be a matrix unless left is set, got shape {}", b.shape)
        shape = _solution_shape(a, fresh(b, (*b.shape, 1)), left)[:-1]
    else:
        shape = _solution_shape(a, b, left)
    return (by_columns if left and len(shape) > 1 else fresh)(b, shape), *factors, status_codes(a)


@composite("linalg_solve_ex")
def solve(a: Tensor, b: Tensor, left: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    solution, *_, info = aten._linalg_solve_ex.default(a, b, left=left, check_errors=check_errors)
    return solution, info


register_checked("linalg_inv")
register_checked("linalg_solve")


@rule("linalg_solve_triangular", tags=Tag.CONTRACTS)
def solve_triangular(self: Tensor, b: Tensor, upper: bool, left: bool, unitriangular: bool) -> Tensor:
    if self.dtype is not b.dtype:
        unmodelled("operands of two dtypes")
    return by_columns(b, _solution_shape(self, b, left))


@rule("linalg_lu_solve", tags=Tag.CONTRACTS)
def lu_solve(factors: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool) -> Tensor:
    shape = _solution_shape(factors, b, left)
    require_dtype(pivots, DType.int32, "pivots")
    require_shape(pivots, factors.shape[:-1], "pivots")
    return (by_columns if left else fresh)(b, shape)


@rule("cholesky_solve", tags=Tag.CONTRACTS)
def cholesky_solve(self: Tensor, factor: Tensor, upper: bool) -> Tensor:
    return by_columns(self, _solution_shape(factor, self, left=True))


@rule("cholesky_inverse", tags=Tag.CONTRACTS)
def cholesky_inverse(self: Tensor, upper: bool) -> Tensor:
    return inverse(self, False)[0]


@rule("linalg_matrix_power", "matrix_power", tags=Tag.CONTRACTS)
def matrix_power(self: Tensor, n: Int) -> Tensor:
    require_min_rank(self, 2, "self")
    require_equal(self.shape[-2], self.shape[-1], "the rows and columns of self")
    result = inverse(self, True)[0] if n < 0 else fresh(self)
    return result if n == -1 else fresh(self)


@rule("linalg_pinv.atol_rtol_tensor", "linalg_pinv.atol_rtol_float", tags=Tag.CONTRACTS)
def pseudo_inverse(
    self: Tensor, atol: Tensor | float | None, rtol: Tensor | float | None, hermitian: bool
) -> Tensor:
    _require_thresholds(self, hermitian, atol, rtol)
    return fresh(self, (*self.shape[:-2], self.shape[-1], self.shape[-2]))


@rule("linalg_matrix_rank.atol_rtol_tensor", "linalg_matrix_rank.atol_rtol_float", tags=Tag.CONTRACTS)
def matrix_rank(
    self: Tensor, atol: Tensor | float | None, rtol: Tensor | float | None, hermitian: bool
) -> Tensor:
    _require_thresholds(self, hermitian, atol, rtol)
    return fresh(self, self.shape[:-2], DType.int64)


def _require_thresholds(self: Tensor, hermitian: bool, *thresholds: Tensor | float | None) -> None:
    if self.numel() == 0:
        unmodelled("empty matrices")
    (require_square if hermitian else require_matrices)(self, "self")
    if any(isinstance(each, Tensor) and (each.dim() or each.dtype.is_complex) for each in thresholds):
        unmodelled("a tolerance that is not one real number")


register_aliases(det="linalg_det", slogdet="linalg_slogdet", inverse="linalg_inv")
