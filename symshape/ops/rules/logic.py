"""Comparisons, tests of single values, and logical and bitwise operators."""

from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.checks import require, require_same_dtype
from symshape.ops.mechanisms.elementwise import elementwise, promoted
from symshape.ops.mechanisms.outputs import fresh_like, view
from symshape.ops.mechanisms.scalars import INTEGRAL, NUMBERS, REAL, Scalar
from symshape.ops.mechanisms.variants import elementwise_rule, with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


def _overloads(*base_names: str) -> list[str]:
    return [
        f"{name}.{overload}"
        for name in base_names
        for overload in ("Tensor", "Scalar", "Tensor_out", "Scalar_out")
    ]


@elementwise_rule(
    *_overloads("eq", "ne"), *with_out("logical_and", "logical_or", "logical_xor"), tags=Tag.PROMOTES
)
def compare(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, dtype=DType.bool)


@elementwise_rule(*_overloads("lt", "le", "gt", "ge"), tags=Tag.PROMOTES)
def compare_order(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, kinds=REAL, dtype=DType.bool)


@elementwise_rule(*_overloads("bitwise_and", "bitwise_or", "bitwise_xor"), tags=Tag.PROMOTES)
@rule(
    "bitwise_and.Scalar_Tensor", "bitwise_or.Scalar_Tensor", "bitwise_xor.Scalar_Tensor", tags=Tag.ARITHMETIC
)
def bitwise(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, kinds=INTEGRAL)


@elementwise_rule("bitwise_left_shift.Tensor", "bitwise_left_shift.Tensor_Scalar", tags=Tag.PROMOTES)
@elementwise_rule("bitwise_right_shift.Tensor", "bitwise_right_shift.Tensor_Scalar", tags=Tag.PROMOTES)
@rule("__lshift__.Tensor", "__lshift__.Scalar", "__rshift__.Tensor", "__rshift__.Scalar", tags=Tag.ARITHMETIC)
def shift(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return promoted(self, other, kinds=INTEGRAL & NUMBERS)


def _register_operator_spelling(spelling: str, base_name: str) -> None:
    """Traces record Python's `a & b` as `__and__`, with `bitwise_and` inside it."""

    @composite(f"{spelling}.Tensor", f"{spelling}.Scalar", tags=Tag.ARITHMETIC)
    def spelled(self: Tensor, other: Tensor | Scalar) -> Tensor:
        packet = getattr(aten, base_name)
        return (packet.Tensor if isinstance(other, Tensor) else packet.Scalar)(self, other)


for _name in ("and", "or", "xor"):
    _register_operator_spelling(f"__{_name}__", f"bitwise_{_name}")
    _register_operator_spelling(f"__i{_name}__", f"bitwise_{_name}_")


@rule("isnan", tags=Tag.ARITHMETIC)
def isnan(self: Tensor) -> Tensor:
    return elementwise([self], DType.bool)


@rule("signbit", "isposinf", "isneginf", tags=Tag.ARITHMETIC)
def sign_test(self: Tensor) -> Tensor:
    return promoted(self, kinds=REAL, dtype=DType.bool)


@rule("isinf", tags=Tag.ARITHMETIC)
def isinf(self: Tensor) -> Tensor:
    if self.dtype.is_integral:
        return fresh_like(self, DType.bool)
    return compare(promoted(_real_part(self)), 0.0)


@rule("isfinite", tags=Tag.ARITHMETIC)
def isfinite(self: Tensor) -> Tensor:
    if self.dtype.is_integral:
        return fresh_like(self, DType.bool)
    return promoted(isnan(_real_part(self)), isinf(self))


def _real_part(tensor: Tensor) -> Tensor:
    if not tensor.dtype.is_complex:
        return tensor
    return view(
        tensor, tensor.shape, [2 * stride for stride in tensor.stride()], dtype=tensor.dtype.to_real()
    )


@rule("isreal", tags=Tag.ARITHMETIC)
def isreal(self: Tensor) -> Tensor:
    return compare(_real_part(self), 0) if self.dtype.is_complex else fresh_like(self, DType.bool)


@rule("isclose", tags=Tag.ARITHMETIC)
def isclose(self: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    require_same_dtype(self=self, other=other)
    require(rtol >= 0 and atol >= 0, "rtol and atol must not be negative, got {} and {}", rtol, atol)
    return compare(self, other)


register_aliases(greater="gt", greater_equal="ge", less="lt", less_equal="le", not_equal="ne")
