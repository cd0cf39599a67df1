"""The ranges of number types, as `torch.finfo` and `torch.iinfo` report them."""

import math

from symshape.api.arguments import as_dtype
from symshape.base import InputError, shorten
from symshape.ops.foreign import foreign_object
from symshape.ops.mechanisms.scalars import integer_range
from symshape.tensor import Category, DType

# The bits of the fraction, the exponent of the smallest normal number, and the largest number.
_FLOATS = {
    DType.float64: (52, -1022, (2 - 2**-52) * 2**1023),
    DType.float32: (23, -126, (2 - 2**-23) * 2**127),
    DType.bfloat16: (7, -126, (2 - 2**-7) * 2**127),
    DType.float16: (10, -14, 65504.0),
    DType.float8_e5m2: (2, -14, 57344.0),
    DType.float8_e5m2fnuz: (3, -15, 57344.0),  # the format has 2 bits, but PyTorch reports the eps of 3
    DType.float8_e4m3fn: (3, -6, 448.0),
    DType.float8_e4m3fnuz: (3, -7, 240.0),
    DType.float8_e8m0fnu: (0, -127, 2.0**127),
}


class finfo:
    """For a complex dtype, that of its parts."""

    def __init__(self, type: DType = DType.float32) -> None:
        dtype = _checked(type).to_real()
        if dtype not in _FLOATS:
            raise InputError(
                "bad-argument", f"finfo has no figures for {dtype}; for an integer dtype use iinfo"
            )
        fraction_bits, least_exponent, self.max = _FLOATS[dtype]
        self.dtype, self.bits = dtype.name, 8 * dtype.itemsize
        self.eps = 2.0**-fraction_bits
        self.tiny = self.smallest_normal = 2.0**least_exponent
        self.min = -self.max if dtype.is_signed else self.tiny
        self.resolution = 10.0 ** -int(fraction_bits * math.log10(2))

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, eps={self.eps:g}, dtype={self.dtype})"


class iinfo:
    def __init__(self, type: DType) -> None:
        dtype = _checked(type)
        if dtype.category is not Category.INTEGER:
            raise InputError("bad-argument", f"iinfo takes an integer dtype, got {dtype}")
        self.dtype, self.bits = dtype.name, 8 * dtype.itemsize
        self.min, self.max = integer_range(dtype)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"


def _checked(value: object) -> DType:
    dtype = as_dtype(value)
    if not isinstance(dtype, DType):
        raise InputError(
            "bad-argument", foreign_object(value) or f"expected a dtype, got {shorten(repr(value))}"
        )
    return dtype
