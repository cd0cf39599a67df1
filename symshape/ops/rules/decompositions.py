"""Factors, eigenvalues and singular values of matrices."""

from typing import Any

from symshape.dims import sym_min
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms import flops_of_lapack as lapack
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_dtype,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.matrices import (
    by_columns,
    register_checked,
    require_matrices,
    require_square,
    status_codes,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import ANY
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@rule("_linalg_check_errors", tags=Tag.OTHER)
def check_errors(info: Tensor, api_name: str, is_matrix: bool) -> None:
    require_dtype(info, DType.int32, "info")
    require_contiguous(info, "info")


@rule("linalg_cholesky_ex", flops=lapack.symmetric_factor)
def cholesky(self: Tensor, upper: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    require_square(self, "self")
    return by_columns(self), status_codes(self)


@rule("linalg_lu_factor_ex", flops=lapack.lu)
def lu_factor(a: Tensor, pivot: bool = True, check_errors: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    require_matrices(a, "A", ANY)
    require(pivot or not backends.always_pivots(a) or a.numel() == 0, "the CPU always pivots")
    return by_columns(a), fresh(a, (*a.shape[:-2], sym_min(*a.shape[-2:])), DType.int32), status_codes(a)


@rule("linalg_ldl_factor_ex", flops=lapack.symmetric_factor)
def ldl_factor(self: Tensor, hermitian: bool, check_errors: bool) -> tuple[Tensor, Tensor, Tensor]:
    require_square(self, "self")
    return lu_factor(self)


register_checked("linalg_cholesky")
register_checked("linalg_lu_factor")
register_checked("linalg_ldl_factor")


@rule("cholesky", flops=lapack.symmetric_factor)
def legacy_cholesky(self: Tensor, upper: bool) -> Tensor:
    return fresh(self) if self.numel() == 0 else cholesky(self, upper, True)[0]


@composite("_lu_with_info")
def legacy_lu_factor(self: Tensor, pivot: bool, check_errors: bool) -> Any:
    return aten.linalg_lu_factor_ex.default(self, pivot=pivot)


@rule("lu_unpack", tags=Tag.OTHER)
def lu_unpack(data: Tensor, pivots: Tensor, unpack_data: bool, unpack_pivots: bool) -> tuple[Tensor, ...]:
    require_min_rank(data, 2, "LU_data")
    *batch, rows, columns = data.shape
    rank = sym_min(rows, columns)
    if unpack_pivots:
        require_dtype(pivots, DType.int32, "LU_pivots")
        with trusted():
            require_shape(pivots, (*batch, rank), "LU_pivots")
    shapes = [(rows, rows), (rows, rank), (rank, columns)]
    wanted = (unpack_pivots, unpack_data, unpack_data)
    return tuple(fresh(data, (*batch, *shape) if keep else (0,)) for shape, keep in zip(shapes, wanted))


@rule("linalg_lu", flops=lapack.lu)
def lu(a: Tensor, pivot: bool) -> tuple[Tensor, ...]:
    factors, pivots, _ = lu_factor(a, pivot)
    return lu_unpack(factors, pivots, True, pivot)


@rule("geqrf", flops=lapack.reflectors)
def reflectors(self: Tensor) -> tuple[Tensor, Tensor]:
    require_matrices(self, "self", ANY)
    return by_columns(self), fresh(self, (*self.shape[:-2], sym_min(*self.shape[-2:])))


@composite("qr")
def legacy_qr(self: Tensor, some: bool) -> Any:
    return aten.linalg_qr.default(self, "reduced" if some else "complete")


@rule("linalg_qr", flops=lapack.qr)
def qr(a: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    require_matrices(a, "A")
    require(mode in ("reduced", "complete", "r"), "mode must be reduced, complete or r, got {!r}", mode)
    *batch, rows, columns = a.shape
    inner = rows if mode == "complete" else sym_min(rows, columns)
    q = fresh(a, (0,)) if mode == "r" else by_columns(a, (*batch, rows, inner))
    return q, by_columns(a, (*batch, inner, columns))


@rule("linalg_householder_product", flops=lapack.product_of_reflectors)
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    require_matrices(input, "input", ANY)
    require_same_dtype(input=input, tau=tau)
    require_rank(tau, input.dim() - 1, "tau")
    *batch, rows, columns = input.shape
    require_shape(tau, (*batch, tau.shape[-1]), "tau")
    message = "input's rows, its columns and tau's length must not grow, got {}, {} and {}"
    require((rows >= columns) & (columns >= tau.shape[-1]), message, rows, columns, tau.shape[-1])
    return by_columns(input)


@rule("ormqr", flops=lapack.applied_reflectors)
def apply_reflectors(input: Tensor, tau: Tensor, other: Tensor, left: bool, transpose: bool) -> Tensor:
    require_min_rank(input, 2, "input")
    require_matrices(other, "other", ANY)
    require_rank(other, input.dim(), "other")
    require_same_dtype(input=input, tau=tau, other=other)
    *batch, rows, columns = input.shape
    require_shape(tau, (*batch, sym_min(rows, columns)), "tau")
    require_shape(
        other, (*batch, rows, other.shape[-1]) if left else (*batch, other.shape[-2], rows), "other"
    )
    return by_columns(other)


@rule("_linalg_svd", flops=lapack.svd)
def svd_kernel(a: Tensor, full_matrices: bool, compute_uv: bool, driver: str | None) -> tuple[Tensor, ...]:
    require_matrices(a, "A")
    in_cusolver = backends.uses_cusolver(a)
    require(driver is None or in_cusolver, "only cuSOLVER takes a driver, got {!r}", driver)
    *batch, rows, columns = a.shape
    rank = sym_min(rows, columns)
    values = fresh(a, (*batch, rank), a.dtype.to_real())
    if not compute_uv:
        return fresh(a, (0,)), values, fresh(a, (0,))
    u = by_columns(a, (*batch, rows, rows if full_matrices else rank))
    lay_out = fresh if in_cusolver else by_columns
    return u, values, lay_out(a, (*batch, columns if full_matrices else rank, columns))


@composite("linalg_svd")
def svd(a: Tensor, full_matrices: bool, driver: str | None) -> Any:
    return aten._linalg_svd.default(a, full_matrices, True, driver=driver)


@composite("linalg_svdvals")
def svdvals(a: Tensor, driver: str | None) -> Any:
    return aten._linalg_svd.default(a, False, False, driver=driver)[1]


@rule("svd", flops=lapack.legacy_svd)
def legacy_svd(self: Tensor, some: bool, compute_uv: bool) -> tuple[Tensor, ...]:
    """It gives V and not Vh, and square zeros for vectors that are not computed."""
    u, values, vh = svd_kernel(self, compute_uv and not some, compute_uv, None)
    if not compute_uv:
        u, vh = (fresh(self, (*self.shape[:-2], size, size)) for size in self.shape[-2:])
    return u, values, aten.transpose.int(vh, -2, -1)


@rule("_linalg_eigh", flops=lapack.symmetric_eigenvalues)
def eigh_kernel(a: Tensor, triangle: str, compute_v: bool) -> tuple[Tensor, Tensor]:
    require_square(a, "A", ANY)
    require(triangle.upper() in ("L", "U"), "UPLO must be L or U, got {!r}", triangle)
    return fresh(a, a.shape[:-1], a.dtype.to_real()), by_columns(a) if compute_v else fresh(a, (0,))


@composite("linalg_eigh")
def eigh(self: Tensor, triangle: str) -> Any:
    return aten._linalg_eigh.default(self, triangle, True)


@composite("linalg_eigvalsh")
def eigvalsh(self: Tensor, triangle: str) -> Any:
    return aten._linalg_eigh.default(self, triangle, False)[0]


@rule("linalg_eig", flops=lapack.eigenvectors)
def eig(self: Tensor) -> tuple[Tensor, Tensor]:
    lay_out = fresh if backends.uses_cusolver(self) else by_columns
    return eigvals(self), lay_out(self, dtype=self.dtype.to_complex())


@rule("linalg_eigvals", flops=lapack.eigenvalues)
def eigvals(self: Tensor) -> Tensor:
    require_square(self, "self")
    return fresh(self, self.shape[:-1], self.dtype.to_complex())
