"""The three Fourier transforms that all others are written in, laid out as with MKL or cuFFT."""

from collections.abc import Sequence

from symshape.dims import Int
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import require, require_min_rank, wrap_dims
from symshape.ops.mechanisms.outputs import allocate, dense_strides, fresh, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

_CUFFT_MAX_DIMS = 3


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
    if not backends.transforms_16_bits(self):
        is_wide = self.dtype.to_real() in (DType.float32, DType.float64)
        require(is_wide, "on the CPU, self must have 32 or 64 bits a part, got {}", self.dtype, code="dtype")
    order = [*_slowest_first(self, _batch_dims(self.dim(), dims)), *dims]
    return allocate(shape, dense_strides(shape, order[::-1]), dtype, self.device)


@rule("_fft_r2c", tags=Tag.CONTRACTS)
def real_to_complex(self: Tensor, dim: Shape, normalization: Int, onesided: bool) -> Tensor:
    require_kind(self.dtype, FLOATING)
    *others, last = _checked_dims(self, dim)
    shape = replaced(self.shape, last, self.shape[last] // 2 + 1) if onesided else self.shape
    dtype = self.dtype.to_complex()
    if not backends.uses_cufft(self):
        return _transformed(self, shape, [*_slowest_first(self, others), last], dtype)
    if _is_one_cufft_call([*others, last]):
        return _transformed(self, shape, [*others, last], dtype)
    halved = _transformed(self, replaced(shape, last, self.shape[last] // 2 + 1), [last], dtype)
    result = complex_to_complex(halved, tuple(others), normalization, True)
    return result if result.shape[last] == shape[last] else fresh(result, shape)


def _is_one_cufft_call(dims: list[int]) -> bool:
    return len(dims) <= _CUFFT_MAX_DIMS and dims[:2] != [0, 1]


@rule("_fft_c2c", tags=Tag.CONTRACTS)
def complex_to_complex(self: Tensor, dim: Shape, normalization: Int, forward: bool) -> Tensor:
    require(self.dtype.is_complex, "self must be complex, got {}", self.dtype, code="dtype")
    if not dim:
        return fresh_like(self)
    left = list(_checked_dims(self, dim))
    at_once = _CUFFT_MAX_DIMS if backends.uses_cufft(self) else len(left)
    while left:
        left = _slowest_first(self, left)
        self, left = _transformed(self, self.shape, left[-at_once:], self.dtype), left[:-at_once]
    return self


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
    shape = replaced(self.shape, last, last_dim_size)
    if backends.uses_cufft(self) and _is_one_cufft_call([*others, last]):
        return _transformed(fresh(self), shape, [*others, last], self.dtype.to_real())
    if others:
        self = complex_to_complex(self, tuple(others), normalization, False)
    return _transformed(self, shape, [last], self.dtype.to_real())
