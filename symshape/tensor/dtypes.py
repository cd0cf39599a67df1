"""Element types, and PyTorch's promotion between two of them."""

import enum
from functools import cache

from symshape.base import RejectedError


class Category(enum.IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOATING = 2
    COMPLEX = 3


class DType(enum.Enum):
    """Each member holds c10's `ScalarType` number, the item size, the category and the C++ name."""

    uint8 = 0, 1, Category.INTEGER, "unsigned char"
    int8 = 1, 1, Category.INTEGER, "signed char"
    int16 = 2, 2, Category.INTEGER, "short int"
    int32 = 3, 4, Category.INTEGER, "int"
    int64 = 4, 8, Category.INTEGER, "long int"
    float16 = 5, 2, Category.FLOATING, "c10::Half"
    float32 = 6, 4, Category.FLOATING, "float"
    float64 = 7, 8, Category.FLOATING, "double"
    complex32 = 8, 4, Category.COMPLEX, "c10::complex<c10::Half>"
    complex64 = 9, 8, Category.COMPLEX, "c10::complex<float>"
    complex128 = 10, 16, Category.COMPLEX, "c10::complex<double>"
    bool = 11, 1, Category.BOOL, "bool"
    bfloat16 = 15, 2, Category.FLOATING, "c10::BFloat16"
    float8_e5m2 = 23, 1, Category.FLOATING, "c10::Float8_e5m2"
    float8_e4m3fn = 24, 1, Category.FLOATING, "c10::Float8_e4m3fn"
    float8_e5m2fnuz = 25, 1, Category.FLOATING, "c10::Float8_e5m2fnuz"
    float8_e4m3fnuz = 26, 1, Category.FLOATING, "c10::Float8_e4m3fnuz"
    uint16 = 27, 2, Category.INTEGER, "short unsigned int"
    uint32 = 28, 4, Category.INTEGER, "unsigned int"
    uint64 = 29, 8, Category.INTEGER, "long unsigned int"
    float8_e8m0fnu = 44, 1, Category.FLOATING, "c10::Float8_e8m0fnu"
    float4_e2m1fn_x2 = 45, 1, Category.FLOATING, "c10::Float4_e2m1fn_x2"

    __hash__ = object.__hash__  # Enum's own hash is Python code, and dtypes are in every cache key

    def __init__(self, code: int, itemsize: int, category: Category, cpp_name: str) -> None:
        self.code = code
        self.itemsize = itemsize
        self.category = category
        self.cpp_name = cpp_name
        self.is_floating_point = category is Category.FLOATING
        self.is_complex = category is Category.COMPLEX
        self.is_integral = category <= Category.INTEGER
        """True for `bool` too."""
        self.is_signed = not self.name.startswith(("uint", "bool", "float8_e8m0"))

    def to_real(self) -> "DType":
        return _REAL_PARTS.get(self, self)

    def to_complex(self) -> "DType":
        """The narrowest complex type that holds this one."""
        return self if self.is_complex else _COMPLEX_FORMS.get(self, DType.complex64)

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


DTYPE_NAMES = {
    **DType.__members__,
    "short": DType.int16,
    "int": DType.int32,
    "long": DType.int64,
    "half": DType.float16,
    "float": DType.float32,
    "double": DType.float64,
    "chalf": DType.complex32,
    "cfloat": DType.complex64,
    "cdouble": DType.complex128,
}
"""Each dtype by every name that `torch` gives it."""

_REAL_PARTS = {
    DType.complex32: DType.float16,
    DType.complex64: DType.float32,
    DType.complex128: DType.float64,
}
_COMPLEX_FORMS = {real: whole for whole, real in _REAL_PARTS.items()}
_WIDE_UNSIGNED = (DType.uint16, DType.uint32, DType.uint64)


@cache
def promote_types(a: DType, b: DType) -> DType:
    if a is b:
        return a
    low, high = sorted((a, b), key=lambda dtype: (dtype.category, dtype.itemsize))
    if high is DType.float4_e2m1fn_x2 and low in _WIDE_UNSIGNED:
        return high
    has_float8 = any(dtype.is_floating_point and dtype.itemsize == 1 for dtype in (a, b))
    if has_float8 or ((a in _WIDE_UNSIGNED or b in _WIDE_UNSIGNED) and not high.is_floating_point):
        raise RejectedError("dtype", f"{a} and {b} have no common dtype")
    if high.is_complex and low.is_floating_point:
        return promote_types(high.to_real(), low).to_complex()
    if (low.category, low.itemsize) == (high.category, high.itemsize):
        return DType.float32 if high.is_floating_point else DType.int16
    return high


def can_cast(source: DType, target: DType) -> bool:
    """Whether a result may be written into a tensor of the target type."""
    return source.category <= target.category


MASK_DTYPES = (DType.bool, DType.uint8)
"""An index of one of these selects by truth, not by position."""
