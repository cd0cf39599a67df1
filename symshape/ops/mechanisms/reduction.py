"""The result of reducing a tensor over some of its dims. It is always contiguous."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

from symshape.ops.mechanisms.checks import require, wrap_dims
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

Dims: TypeAlias = int | Sequence[int] | None


def reduced_dims(tensor: Tensor, dim: Dims) -> Collection[int]:
    """The dims that a `dim` argument names. `None` and the empty list both name them all."""
    dims = dim if dim is None or isinstance(dim, Sequence) else (dim,)
    return wrap_dims(dims, tensor.dim()) if dims else range(tensor.dim())


def reduce(tensor: Tensor, dim: Dims, keepdim: bool, dtype: DType | None = None) -> Tensor:
    dims = reduced_dims(tensor, dim)
    if keepdim:
        return fresh(tensor, [1 if index in dims else size for index, size in enumerate(tensor.shape)], dtype)
    return fresh(tensor, [size for index, size in enumerate(tensor.shape) if index not in dims], dtype)


def require_elements(tensor: Tensor, dim: Dims) -> None:
    """For a reduction such as `max`, which has no value to give for no elements."""
    dims = reduced_dims(tensor, dim)
    for index, size in enumerate(tensor.shape):
        if index in dims:
            message = "the reduced dim {} must not be empty, got shape {}"
            require(size > 0, message, index, tensor.shape, code="size-mismatch")


def accumulator_dtype(tensor: Tensor, dtype: DType | None) -> DType:
    """Sums and products of integers are `int64` unless a dtype is named."""
    return dtype or (DType.int64 if tensor.dtype.is_integral else tensor.dtype)
