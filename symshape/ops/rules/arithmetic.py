"""Elementwise arithmetic on two or three operands, each a tensor or a number."""

from typing import Any

from symshape.dims import sym_equal
from symshape.ops.binding import scalar_dtype
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import reject, require, require_dtype, require_same_dtype
from symshape.ops.mechanisms.elementwise import elementwise, promoted
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import (
    FLOATING,
    INEXACT,
    INTEGRAL,
    NUMBERS,
    REAL,
    REAL_NUMBERS,
    Scalar,
    require_fits,
    require_kind,
    with_parameters,
)
from symshape.ops.mechanisms.variants import elementwise_rule, with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType, promote_types


@rule(
    "result_type.Tensor",
    "result_type.Scalar",
    "result_type.Scalar_Tensor",
    mixes_devices=True,
    tags=Tag.METADATA_ONLY,
)
def common_dtype(first: Tensor | Scalar, second: Tensor | Scalar) -> DType:
    return result_type(first, second)


@elementwise_rule("add.Tensor", "add.Scalar", "add.out", tags=Tag.PROMOTES)
def add(self: Tensor | Scalar, other: Tensor | Scalar, alpha: Scalar) -> Tensor:
    result = promoted(self, other)
    if type(alpha) is not int or alpha != 1:
        _require_scale(alpha, result.dtype)
    return result


def _require_scale(alpha: Scalar, dtype: DType) -> None:
    kind = scalar_dtype(alpha).category
    suits = dtype is DType.bool if kind is Category.BOOL else kind <= max(dtype.category, Category.INTEGER)
    require(suits, "alpha must be a number of the result's kind, got {} for {}", alpha, dtype, code="dtype")
    require_fits(alpha, dtype, "alpha")


@elementwise_rule("sub.Tensor", "sub.Scalar", "sub.out", tags=Tag.PROMOTES)
def sub(self: Tensor | Scalar, other: Tensor | Scalar, alpha: Scalar) -> Tensor:
    require_kind(result_type(self), NUMBERS)
    require_kind(result_type(other), NUMBERS, "other")
    result = promoted(self, other)
    if type(alpha) is not int or alpha != 1:
        _require_scale(alpha if isinstance(alpha, bool) else -alpha, result.dtype)
    return result


@rule("rsub.Tensor", "rsub.Scalar", tags=Tag.ARITHMETIC)
def rsub(self: Tensor, other: Tensor | Scalar, alpha: Scalar) -> Tensor:
    return sub(other, self, alpha)


@elementwise_rule("mul.Tensor", "mul.Scalar", "mul.out", tags=Tag.PROMOTES)
def mul(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other)


@elementwise_rule(
    "div.Tensor",
    "div.Scalar",
    "div.out",
    "div.Tensor_mode",
    "div.Scalar_mode",
    "div.out_mode",
    tags=Tag.PROMOTES,
)
def div(self: Tensor, other: Tensor | Scalar, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return promoted(self, other, floating=True)
    if rounding_mode not in ("trunc", "floor"):
        reject("rounding_mode must be None, 'trunc' or 'floor', got {!r}", rounding_mode)
    return whole_division(self, other)


@elementwise_rule("fmod.Tensor", "fmod.Scalar", "fmod.Tensor_out", tags=Tag.PROMOTES)
@elementwise_rule(
    "remainder.Tensor",
    "remainder.Scalar",
    "remainder.Scalar_Tensor",
    "remainder.Tensor_out",
    tags=Tag.PROMOTES,
)
@rule("floor_divide", "floor_divide.Scalar", "floor_divide.out", casts=True, tags=Tag.ARITHMETIC)
@rule("floor_divide_.Tensor", "floor_divide_.Scalar", casts=True, tags=Tag.ARITHMETIC)
def whole_division(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, kinds=REAL_NUMBERS)


_POLYNOMIALS = [f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"]
_POLYNOMIALS += "hermite_polynomial_h", "hermite_polynomial_he"
_POLYNOMIALS += "laguerre_polynomial_l", "legendre_polynomial_p"


@rule(*with_out(*(f"special_{name}" for name in ("zeta", *_POLYNOMIALS))), casts=True, tags=Tag.ARITHMETIC)
@elementwise_rule(*with_out("atan2"), "copysign.Tensor", "copysign.Scalar", "copysign.out", tags=Tag.PROMOTES)
@elementwise_rule(
    "xlogy.Tensor", "xlogy.Scalar_Other", "xlogy.Scalar_Self", "special_xlog1py", tags=Tag.PROMOTES
)
def real_function(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, kinds=FLOATING, floating=True)


@elementwise_rule(*with_out("hypot", "nextafter", "igamma", "igammac"), tags=Tag.PROMOTES)
def function_of_floats(self: Tensor, other: Tensor) -> Tensor:
    return promoted(self, other, kinds=FLOATING)


@rule(*with_out("logaddexp", "logaddexp2"), casts=True, tags=Tag.ARITHMETIC)
def logaddexp(self: Tensor, other: Tensor) -> Tensor:
    return promoted(self, other, kinds=INEXACT)


@elementwise_rule(*with_out("gcd", "lcm"), tags=Tag.PROMOTES)
def function_of_integers(self: Tensor, other: Tensor) -> Tensor:
    return promoted(self, other, kinds=INTEGRAL & NUMBERS)


@elementwise_rule("heaviside", tags=Tag.PROMOTES)
def heaviside(self: Tensor, values: Tensor) -> Tensor:
    require_same_dtype(self=self, values=values)
    return promoted(self, values, kinds=REAL)


@rule("complex", "polar", tags=Tag.ARITHMETIC)
def make_complex(first: Tensor, second: Tensor) -> Tensor:
    require_same_dtype(first=first, second=second)
    dtype = first.dtype.to_complex()
    message = "the parts must be float16, float32 or float64, got {}"
    require(dtype.to_real() is first.dtype, message, first.dtype, code="dtype")
    return elementwise([first, second], dtype)


@rule("pow.Tensor_Tensor", "pow.Tensor_Tensor_out", "pow_.Tensor", casts=True, tags=Tag.ARITHMETIC)
def power(self: Tensor, exponent: Tensor) -> Tensor:
    return promoted(self, exponent, kinds=NUMBERS)


@rule("pow.Tensor_Scalar", "pow.Tensor_Scalar_out", "pow_.Scalar", casts=True, tags=Tag.ARITHMETIC)
def power_by_number(self: Tensor, exponent: Scalar) -> Tensor:
    if self.dtype.is_integral and scalar_dtype(exponent) is DType.int64:
        require(exponent >= 0, "the exponent of an integer must not be negative, got {}", exponent)
    dtype = result_type(self, exponent)
    if dtype not in (DType.float32, DType.complex64):  # Their kernels keep it in 64 bits.
        require_fits(exponent, dtype, "the exponent")
    return elementwise([self], dtype, dtype)


@rule("pow.Scalar", tags=Tag.ARITHMETIC)
def power_of_number(self: Scalar, exponent: Tensor) -> Tensor:
    return fresh(exponent, dtype=result_type(self, exponent))


@elementwise_rule(*with_out("addcmul"), tags=Tag.PROMOTES)
def addcmul(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Scalar) -> Tensor:
    return with_parameters(promoted(self, tensor1, tensor2, kinds=NUMBERS), value)


@elementwise_rule(*with_out("addcdiv"), tags=Tag.PROMOTES)
def addcdiv(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Scalar) -> Tensor:
    if tensor1.dtype.is_integral and tensor2.dtype.is_integral:
        message = "tensor1 and tensor2 must not both be integers, got {} and {}"
        reject(message, tensor1.dtype, tensor2.dtype, code="dtype")
    return with_parameters(promoted(self, tensor1, tensor2), value)


@elementwise_rule("lerp.Scalar", "lerp.Tensor", "lerp.Scalar_out", tags=Tag.PROMOTES)
def lerp(self: Tensor, end: Tensor, weight: Tensor | Scalar) -> Tensor:
    if not isinstance(weight, Tensor):
        require_same_dtype(self=self, end=end)
        return with_parameters(promoted(self, end, kinds=INEXACT), weight)
    require_same_dtype(self=self, end=end, weight=weight if weight.dim() else None)
    return promoted(self, end, weight, kinds=INEXACT)


@rule("promote_types", tags=Tag.METADATA_ONLY)
def promoted_dtype(type1: DType, type2: DType) -> DType:
    return promote_types(type1, type2)


def _widest(base: Tensor | Scalar, exponent: Tensor | Scalar) -> DType:
    return DType.complex128 if result_type(base, exponent).is_complex else DType.float64


@composite("float_power.Tensor_Tensor", "float_power.Tensor_Scalar", tags=Tag.ARITHMETIC)
def float_power(self: Tensor, exponent: Tensor | Scalar) -> Any:
    dtype = _widest(self, exponent)
    widened = aten.to.dtype(exponent, dtype) if isinstance(exponent, Tensor) else exponent
    return aten.pow(aten.to.dtype(self, dtype), widened)


@composite("float_power.Scalar", tags=Tag.ARITHMETIC)
def float_power_of_number(self: Scalar, exponent: Tensor) -> Any:
    return aten.pow.Scalar(self, aten.to.dtype(exponent, _widest(self, exponent)))


@composite("float_power_.Tensor", "float_power_.Scalar", tags=Tag.ARITHMETIC)
def float_power_in_place(self: Tensor, exponent: Tensor | Scalar) -> Any:
    require_dtype(self, _widest(self, exponent), "self")
    return aten.pow_(self, aten.to.dtype(exponent, self.dtype) if isinstance(exponent, Tensor) else exponent)


@rule("ldexp.Tensor", "ldexp_", casts=True, tags=Tag.ARITHMETIC)
def ldexp(self: Tensor, other: Tensor) -> Any:
    """A kernel takes integer exponents. For others, self is multiplied by a power of 2."""
    if self.dtype.is_floating_point and other.dtype.is_integral:
        fits = sym_equal(broadcast_shapes(self.shape, other.shape), self.shape)
        return fresh_like(self) if fits else elementwise([self, other], self.dtype)
    if self.dtype.is_integral or self.dtype is DType.float32:
        return aten.mul.Tensor(self, aten.pow.Scalar(2.0, other))
    return aten.mul.Tensor(self, aten.pow.Tensor_Tensor(fresh(self, ()), other))


register_aliases(subtract="sub", multiply="mul", divide="div", true_divide="div")
register_aliases(arctan2="atan2", special_xlogy="xlogy")
