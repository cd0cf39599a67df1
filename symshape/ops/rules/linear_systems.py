"""Solutions of linear systems, inverses and determinants."""

import math
from typing import Any

from symshape.dims import sym_equal
from symshape.ops.mechanisms import flops_of_lapack as lapack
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
    LAPACK_DTYPES,
    NO_OTHER,
    by_columns,
    register_checked,
    require_equal_sides,
    require_matrices,
    require_square,
    status_codes,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import ANY, INEXACT, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType, Shape


@rule("linalg_inv_ex", flops=lapack.inverse)
def inverse(a: Tensor, check_errors: bool) -> tuple[Tensor, Tensor]:
    require_square(a, "A", NO_OTHER)
    return by_columns(a), status_codes(a)


@rule("_linalg_det", flops=lapack.lu)
def determinant_kernel(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    require_square(a, "A")
    return fresh(a, a.shape[:-2]), by_columns(a), fresh(a, a.shape[:-1], DType.int32)


@composite("linalg_det")
def determinant(a: Tensor) -> Any:
    return aten._linalg_det.default(a)[0]


@rule("_linalg_slogdet", flops=lapack.lu)
def log_determinant_kernel(a: Tensor) -> tuple[Tensor, ...]:
    require_matrices(a, "A", NO_OTHER)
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


def _solution_shape(a: Tensor, b: Tensor, left: bool, if_empty: frozenset[Category] = INEXACT) -> Shape:
    """Of X in AX = B, or in XA = B."""
    require_equal_sides(a, "A")
    require_min_rank(b, 2, "B")
    require_same_dtype(A=a, B=b)
    require_matrices(a if a.dtype not in LAPACK_DTYPES and a.numel() == 0 else b, "A and B", if_empty)
    require_equal(
        a.shape[-1], b.shape[-2 if left else -1], f"A's order and B's {'rows' if left else 'columns'}"
    )
    return (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])


@rule("_linalg_solve_ex", flops=lapack.solve)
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


@rule("linalg_solve_triangular", flops=lapack.substitution(0, triangles=1))
def solve_triangular(self: Tensor, b: Tensor, upper: bool, left: bool, unitriangular: bool) -> Tensor:
    if self.dtype is not b.dtype:
        unmodelled("operands of two dtypes")
    return by_columns(b, _solution_shape(self, b, left))


@rule("linalg_lu_solve", flops=lapack.substitution(0, triangles=2))
def lu_solve(factors: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool) -> Tensor:
    shape = _solution_shape(factors, b, left)
    require_dtype(pivots, DType.int32, "pivots")
    require_shape(pivots, factors.shape[:-1], "pivots")
    return (by_columns if left else fresh)(b, shape)


@rule("cholesky_solve", flops=lapack.substitution(1, triangles=2))
def cholesky_solve(self: Tensor, factor: Tensor, upper: bool) -> Tensor:
    return by_columns(self, _solution_shape(factor, self, True, ANY))


@rule("cholesky_inverse", flops=lapack.inverse_from_factor)
def cholesky_inverse(self: Tensor, upper: bool) -> Tensor:
    require_square(self, "self", ANY)
    return by_columns(self)


@composite("lu_solve")
def legacy_lu_solve(self: Tensor, factors: Tensor, pivots: Tensor) -> Any:
    return aten.linalg_lu_solve.default(factors, pivots, self)


@rule("triangular_solve", flops=lapack.substitution(1, triangles=1))
def legacy_solve_triangular(self: Tensor, a: Tensor, *flags: bool) -> tuple[Tensor, Tensor]:
    """It also returns a copy of A for each right-hand side."""
    shape = _solution_shape(a, self, True, ANY)
    return by_columns(self, shape), by_columns(a, (*shape[:-2], *a.shape[-2:]))


@rule("linalg_ldl_solve", flops=lapack.substitution(0, triangles=2))
def ldl_solve(factors: Tensor, pivots: Tensor, b: Tensor, hermitian: bool) -> Tensor:
    require_kind(pivots.dtype, frozenset({Category.INTEGER}), "pivots")
    require_shape(pivots, factors.shape[:-1], "pivots")
    return by_columns(b, _solution_shape(factors, b, left=True))


register_aliases(det="linalg_det", slogdet="linalg_slogdet", inverse="linalg_inv")
