"""Requirements on the numbers that operators take, and on the kind of dtype that they work in."""

import math
from typing import Any, TypeAlias

from symshape.dims import SymBool, SymFloat, SymInt
from symshape.ops.mechanisms.checks import reject, require
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType

Scalar: TypeAlias = Any
"""A schema's `Scalar`: a bool, int, float or complex, or a symbolic one."""

FLOATING = frozenset({Category.FLOATING})
INEXACT = FLOATING | {Category.COMPLEX}
INTEGRAL = frozenset({Category.BOOL, Category.INTEGER})
REAL = INTEGRAL | FLOATING
REAL_NUMBERS = REAL - {Category.BOOL}
NUMBERS = INEXACT | {Category.INTEGER}
ANY = INTEGRAL | INEXACT

_LARGEST_FLOAT = {
    DType.float16: 65504.0,
    DType.bfloat16: (2 - 2**-7) * 2.0**127,
    DType.float32: (2 - 2**-23) * 2.0**127,
}
HALF_PRECISION = (DType.float16, DType.bfloat16)


def require_kind(dtype: DType, kinds: frozenset[Category], name: str = "self") -> None:
    if dtype.category not in kinds:
        allowed = " or ".join(kind.name.lower() for kind in sorted(kinds))
        reject("the dtype of {} must be {}, got {}", name, allowed, dtype, code="dtype")


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integral dtype."""
    count = 2 if dtype is DType.bool else 1 << 8 * dtype.itemsize
    return (-count // 2, count // 2 - 1) if dtype.is_signed else (0, count - 1)


def accumulator(dtype: DType) -> DType:
    """The dtype in which a kernel computes."""
    return DType.float32 if dtype in HALF_PRECISION else dtype


def require_fits(value: Scalar, dtype: DType, name: str) -> None:
    """Refuse a number that overflows the dtype. A symbolic one is a value, and so is assumed to be valid."""
    if value is not None and not isinstance(value, SymInt | SymFloat | SymBool):
        require(_fits(value, dtype), "{} must fit in {}, got {}", name, dtype, value, code="overflow")


def require_fill_value(tensor: Tensor, value: Scalar) -> None:
    """A lone half-precision element takes any real number, and becomes infinite if need be."""
    dtype = tensor.dtype
    if dtype in HALF_PRECISION and type(value) in (int, float) and not _fits(value, dtype):
        message = "the fill value must fit in {}, got {}"
        require(tensor.numel() == 1, message, dtype, value, code="overflow")
    else:
        require_fits(value, dtype, "the fill value")


def with_parameters(result: Tensor, *parameters: Scalar) -> Tensor:
    """The result, if the numbers that a kernel takes fit the dtype that it computes in."""
    for parameter in parameters:
        require_fits(parameter, accumulator(result.dtype), "a scalar argument")
    return result


def _fits(value: Scalar, dtype: DType) -> bool:
    if dtype is DType.bool:
        return True
    if isinstance(value, complex):
        parts_fit = _fits(value.real, dtype.to_real()) and _fits(value.imag, dtype.to_real())
        return parts_fit and (dtype.is_complex or value.imag == 0)
    if not dtype.is_integral:
        return not math.isfinite(value) or abs(value) <= _LARGEST_FLOAT.get(dtype.to_real(), math.inf)
    low, high = integer_range(dtype)
    # A negative integer wraps round into an unsigned type.
    return bool((-high if low == 0 and isinstance(value, int) else low) <= value <= high)
