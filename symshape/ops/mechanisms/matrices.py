"""Batches of matrices as LAPACK takes and returns them."""

from typing import Any

from symshape.ops.mechanisms.checks import require_dtype, require_equal, require_min_rank
from symshape.ops.mechanisms.outputs import allocate, fresh
from symshape.ops.mechanisms.scalars import INEXACT
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, find_op
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType, Shape, contiguous_strides

LAPACK_DTYPES = (DType.float32, DType.float64, DType.complex64, DType.complex128)
NO_OTHER: frozenset[Category] = frozenset()


def require_matrices(tensor: Tensor, name: str, if_empty: frozenset[Category] = INEXACT) -> None:
    """Empty matrices never reach LAPACK, so they may also have a dtype of the kinds `if_empty`."""
    require_min_rank(tensor, 2, name)
    if tensor.dtype not in LAPACK_DTYPES and not (tensor.dtype.category in if_empty and tensor.numel() == 0):
        require_dtype(tensor, LAPACK_DTYPES, name)


def require_equal_sides(tensor: Tensor, name: str) -> None:
    require_min_rank(tensor, 2, name)
    require_equal(tensor.shape[-2], tensor.shape[-1], f"the rows and columns of {name}")


def require_square(tensor: Tensor, name: str, if_empty: frozenset[Category] = INEXACT) -> None:
    require_matrices(tensor, name, if_empty)
    require_equal_sides(tensor, name)


def by_columns(like: Tensor, sizes: Shape | None = None, dtype: DType | None = None) -> Tensor:
    """As `fresh`, but each matrix is stored column by column."""
    *batch, rows, columns = like.shape if sizes is None else sizes
    *outer, across, down = contiguous_strides((*batch, columns, rows))
    return allocate((*batch, rows, columns), (*outer, down, across), dtype or like.dtype, like.device)


def status_codes(matrices: Tensor) -> Tensor:
    return fresh(matrices, matrices.shape[:-2], DType.int32)


def register_checked(name: str) -> None:
    """Give `name` the results of `name_ex`, less its status codes."""

    def checked(*bound: Any) -> Any:
        args, kwargs = find_op(name).split_arguments(bound)
        *results, info = getattr(aten, f"{name}_ex").default(*args, **kwargs)
        aten._linalg_check_errors.default(info, name.replace("_", ".", 1), is_matrix=not info.dim())
        return tuple(results) if len(results) > 1 else results[0]

    composite(name)(checked)
