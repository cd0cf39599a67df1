"""The three Fourier transforms that all others are written in, laid out as with MKL."""

from collections.abc import Sequence

from symshape.devices import CPU
from symshape.dims import Int
from symshape.ops.mechanisms.checks import require, require_min_rank, wrap_dims
from symshape.ops.mechanisms.outputs import allocate, dense_strides, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape


def _checked_dims(self: Tensor, dims: Shape) -> tuple[int, ...]:
    require_min_rank(self, 1, "self")
    require(len(dims) > 0, "dim must not be empty", code="dim-range")
    return wrap_dims(dims, self.dim())


def _slowest_first(self: Tensor, dims: Sequence[int]) -> list[int]:
    strides = self.stride()
    return sorted(dims, key=lambda dim: -strides[dim])


def _batch_dims(rank: int, transformed: Sequence[int]) -> list[int]:
    """The other dims, in the order that breaks ties: the last fill the places of transformed ones."""
    count = rank - len(transformed)
    late = [dim for dim in range(count, rank) if dim not in transformed]
    return [late.pop() if dim in transformed else dim for dim in range(count)]


def _transformed(self: Tensor, shape: Shape, dims: Sequence[int], dtype: DType) -> Tensor:
    """The transformed dims vary fastest, and the others keep the order of their strides."""
    require(self.numel() > 0, "self must not be empty, got shape {}", self.shape)
    if self.device == CPU:
        is_wide = self.dtype.to_real() in (DType.float32, DType.float64)
        require(is_wide, "on the CPU, self must have 32 or 64 bits a part, got {}", self.dtype, code="dtype")
    order = [*_slowest_first(self, _batch_dims(self.dim(), dims)), *dims]
    return allocate(shape, dense_strides(shape, order[::-1]), dtype, self.device)


@rule("_fft_r2c", tags=Tag.CONTRACTS)
def real_to_complex(self: Tensor, dim: Shape, normalization: Int, onesided: bool) -> Tensor:
    require_kind(self.dtype, FLOATING)
    *others, last = _checked_dims(self, dim)
    shape = replaced(self.shape, last, self.shape[last] // 2 + 1) if onesided else self.shape
    return _transformed(self, shape, [*_slowest_first(self, others), last], self.dtype.to_complex())


@rule("_fft_c2c", tags=Tag.CONTRACTS)
def complex_to_complex(self: Tensor, dim: Shape, normalization: Int, forward: bool) -> Tensor:
    require(self.dtype.is_complex, "self must be complex, got {}", self.dtype, code="dtype")
    if not dim:
        return fresh_like(self)
    return _transformed(self, self.shape, _slowest_first(self, _checked_dims(self, dim)), self.dtype)


@rule("_fft_c2r", tags=Tag.CONTRACTS)
def complex_to_real(self: Tensor, dim: Shape, normalization: Int, last_dim_size: Int) -> Tensor:
    *others, last = _checked_dims(self, dim)
    require(self.dtype.is_complex, "self must be complex, got {}", self.dtype, code="dtype")
    require(last_dim_size > 0, "last_dim_size must be positive, got {}", last_dim_size)
    given = self.shape[last]
    message = "last_dim_size={} needs as many points, or {}, got {}"
    half = last_dim_size // 2 + 1
    require(
        (given == half) | (given == last_dim_size), message, last_dim_size, half, given, code="size-mismatch"
    )
    if others:
        self = complex_to_complex(self, tuple(others), normalization, False)
    return _transformed(self, replaced(self.shape, last, last_dim_size), [last], self.dtype.to_real())
