"""Elementwise operators of one tensor."""

import math

from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.checks import require, require_distinct_elements
from symshape.ops.mechanisms.elementwise import elementwise, promoted
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import to_floating
from symshape.ops.mechanisms.scalars import FLOATING, INTEGRAL, NUMBERS, REAL, REAL_NUMBERS, require_kind
from symshape.ops.mechanisms.variants import elementwise_rule, with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@elementwise_rule(
    *with_out("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *with_out("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *with_out("sqrt", "rsqrt", "reciprocal", "sigmoid", "sinc"),
)
def analytic_function(self: Tensor) -> Tensor:
    return promoted(self, floating=True)


@elementwise_rule(
    *with_out("erf", "erfc", "erfinv", "lgamma", "digamma", "i0", "logit"),
    *with_out("special_entr", "special_erfcx", "special_log_ndtr", "special_ndtri"),
    *with_out("special_i0e", "special_i1", "special_i1e", "special_airy_ai", "special_spherical_bessel_j0"),
    *with_out(*(f"special_bessel_{kind}" for kind in ("j0", "j1", "y0", "y1"))),
    *with_out(*(f"special_modified_bessel_{kind}" for kind in ("i0", "i1", "k0", "k1"))),
    *with_out("special_scaled_modified_bessel_k0", "special_scaled_modified_bessel_k1"),
)
def real_function(self: Tensor, *_: object) -> Tensor:
    return promoted(self, kinds=FLOATING, floating=True)


@elementwise_rule(*with_out("ceil", "floor", "trunc", "round"), casts_out=False)
def to_whole_number(self: Tensor) -> Tensor:
    return promoted(self, kinds=REAL_NUMBERS)


@elementwise_rule("round.decimals", "round.decimals_out", casts_out=False)
def round_to_decimals(self: Tensor, decimals: int) -> Tensor:
    return promoted(self, kinds=FLOATING if decimals else REAL_NUMBERS)


@elementwise_rule(*with_out("frac"), casts_out=False)
def frac(self: Tensor) -> Tensor:
    return promoted(self, kinds=FLOATING)


@elementwise_rule(*with_out("neg"), casts_out=False)
def neg(self: Tensor) -> Tensor:
    return promoted(self, kinds=NUMBERS)


@elementwise_rule(*with_out("sign"), casts_out=False)
def sign(self: Tensor) -> Tensor:
    return promoted(self, kinds=REAL)


@elementwise_rule(*with_out("sgn"), casts_out=False)
def sgn(self: Tensor) -> Tensor:
    return promoted(self)


@elementwise_rule(*with_out("bitwise_not"), casts_out=False)
def bitwise_not(self: Tensor) -> Tensor:
    return promoted(self, kinds=INTEGRAL)


@elementwise_rule(*with_out("logical_not"))
def logical_not(self: Tensor) -> Tensor:
    return elementwise([self], DType.bool)


@rule("abs", tags=Tag.POINTWISE)
def absolute_value(self: Tensor) -> Tensor:
    if self.dtype.is_complex:
        return fresh_like(self, self.dtype.to_real())
    return promoted(self, kinds=REAL_NUMBERS)


@rule("abs_", casts=True, tags=Tag.POINTWISE)
def absolute_value_in_place(self: Tensor) -> Tensor:
    return promoted(self, kinds=REAL_NUMBERS)


@rule("angle", tags=Tag.POINTWISE)
def angle(self: Tensor) -> Tensor:
    if self.dtype.is_complex:
        return fresh(self, dtype=self.dtype.to_real())
    return promoted(self, floating=True)


@elementwise_rule("deg2rad", "rad2deg")
def convert_angle(self: Tensor) -> Tensor:
    require_kind(self.dtype, REAL)
    return fresh_like(self, to_floating(self.dtype))


@rule("nan_to_num", tags=Tag.POINTWISE)
def nan_to_num(self: Tensor, *_: float | None) -> Tensor:
    return fresh_like(self)


@rule("nan_to_num_", tags=Tag.POINTWISE)
def nan_to_num_in_place(self: Tensor, *_: float | None) -> Tensor:
    if not self.dtype.is_integral:
        require_distinct_elements(self)
    return self


@rule(*with_out("polygamma"), casts=True, tags=Tag.POINTWISE)
def polygamma(n: int, self: Tensor) -> Tensor:
    require(n >= 0, "n must not be negative, got {}", n)
    return promoted(self, kinds=FLOATING, floating=True)


@rule("polygamma_", casts=True, tags=Tag.POINTWISE)
def polygamma_in_place(self: Tensor, n: int) -> Tensor:
    return polygamma(n, self)


@rule("mvlgamma", "mvlgamma_", casts=True, tags=Tag.POINTWISE)
def multivariate_log_gamma(self: Tensor, p: int) -> Tensor:
    require_kind(self.dtype, REAL_NUMBERS)
    require(p >= 1, "p must be at least 1, got {}", p)
    return fresh(self, dtype=to_floating(self.dtype))


@composite("square", tags=Tag.POINTWISE)
def square(self: Tensor) -> Tensor:
    return aten.pow.Tensor_Scalar(self, 2)


@composite("square_", tags=Tag.POINTWISE)
def square_in_place(self: Tensor) -> Tensor:
    return aten.pow_.Scalar(self, 2)


@composite("special_ndtr", tags=Tag.POINTWISE)
def normal_distribution(self: Tensor) -> Tensor:
    return ((self * math.sqrt(0.5)).erf() + 1) * 0.5


@rule("frexp.Tensor", tags=Tag.POINTWISE)
def frexp(self: Tensor) -> tuple[Tensor, Tensor]:
    require_kind(self.dtype, FLOATING)
    return fresh_like(self), fresh_like(self, DType.int32)


@rule("_conj_physical", tags=Tag.POINTWISE)
def conjugate_kernel(self: Tensor) -> Tensor:
    return fresh_like(self)


@composite("conj_physical", tags=Tag.POINTWISE)
def conj_physical(self: Tensor) -> Tensor:
    return aten._conj_physical.default(self) if self.dtype.is_complex else self


@rule("conj_physical_", tags=Tag.POINTWISE)
def conj_physical_in_place(self: Tensor) -> Tensor:
    if self.dtype.is_complex:
        require_distinct_elements(self)
    return self


_SPECIAL = ("digamma", "erf", "erfc", "erfinv", "exp2", "expm1", "i0", "log1p", "logit", "polygamma", "sinc")
register_aliases(**{f"special_{name}": name for name in _SPECIAL})
register_aliases(special_expit="sigmoid", special_gammaln="lgamma", special_psi="digamma")
register_aliases(special_multigammaln="mvlgamma")
register_aliases(**{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")})
register_aliases(absolute="abs", negative="neg", fix="trunc")
