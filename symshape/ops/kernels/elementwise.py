"""Elementwise operators. On the CPU, `TensorIterator` first converts each operand to the common dtype."""

import math
from typing import Any

from symshape.dims import sym_equal
from symshape.ops.binding import wrap_number
from symshape.ops.kernels import iterator
from symshape.ops.kernels.common import (
    adds_no_calls,
    call,
    converted,
    copy,
    fill,
    into,
    kernel,
    placeholder,
    saves_original,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.promotion import result_type, to_floating
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op
from symshape.ops.results import tensors_in
from symshape.ops.schema import pytorch_schemas
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format, preserve_format

adds_no_calls("masked_fill_.Scalar hardswish_")


def forms(names: str) -> list[str]:
    """Each overload, with its in-place and `out=` forms where PyTorch has them."""
    found = []
    for name in names.split():
        base, dot, overload = name.partition(".")
        known = pytorch_schemas()[f"aten::{base}"]
        found.append(name)
        found += [f"{base}_{dot}{overload}"] * (overload in pytorch_schemas().get(f"aten::{base}_", ()))
        outs = (
            (f"{overload}_out", "out", "grad_input") if overload in ("", "Tensor") else (f"{overload}_out",)
        )
        found += [f"{base}.{out}" for out in outs if out in known][:1]
    return found


def _operands(result: Tensor, args: tuple[Any, ...]) -> tuple[list[Tensor], Tensor | None]:
    """The tensors that are read, and the one that is written, if the caller gave it."""
    tensors = tensors_in(args)
    if len(tensors) > 1 and tensors[-1].impl.storage is result.impl.storage:
        return tensors[:-1], tensors[-1]
    return tensors, tensors[0] if tensors[0].impl.storage is result.impl.storage else None


def _require_real(tensor: Tensor) -> None:
    if tensor.dtype.is_complex:
        unmodelled("complex operands")


@kernel(
    *forms("add.Tensor sub.Tensor mul.Tensor remainder.Tensor fmod.Tensor maximum minimum fmax fmin"),
    *forms("bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor addcmul addcdiv pow.Tensor_Tensor"),
    *forms("neg sign sgn frac bitwise_not gelu silu mish elu leaky_relu softplus"),
    *forms("hardsigmoid hardshrink softshrink threshold lerp.Scalar lerp.Tensor logit_backward"),
    "pow_.Tensor floor_divide_.Tensor",
    *forms("clamp.Tensor clamp_min.Tensor clamp_max.Tensor hypot nextafter gcd lcm logaddexp logaddexp2"),
    *forms("bitwise_left_shift.Tensor bitwise_right_shift.Tensor sigmoid_backward tanh_backward"),
    *forms("threshold_backward gelu_backward silu_backward softplus_backward elu_backward"),
    *forms("leaky_relu_backward hardsigmoid_backward hardshrink_backward softshrink_backward"),
)
def promoting(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterator.iterate(result, operands, result_type(*operands), target)


@kernel(
    *forms("div.Tensor atan2 copysign.Tensor xlogy.Tensor lgamma digamma i0 sinc erf erfc erfinv"),
    *forms("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    *forms("exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid"),
)
def floating(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterator.iterate(result, operands, to_floating(result_type(*operands)), target)


@kernel("div.Tensor_mode div_.Tensor_mode div.out_mode")
def divide(result: Tensor, self: Tensor, other: Tensor, mode: str | None, *out: Tensor) -> None:
    (promoting if mode else floating)(result, self, other, *out)


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


@kernel(*forms(" ".join(f"{name}.Tensor" for name in _COMPARISONS)))
def compare(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterator.iterate(result, operands, result_type(*operands), target, casts=result.dtype is not DType.bool)


@kernel(*forms(" ".join(f"{name}.Scalar" for name in _COMPARISONS)))
def compare_with_number(result: Tensor, self: Tensor, other: Any, *out: Tensor) -> None:
    compare(result, self, wrap_number(other), *out)


@kernel("mul_.Scalar")
def scale_in_place(result: Tensor, self: Tensor, number: Any) -> None:
    into(aten.mul.out, self, result, number, self)


@kernel("rsub.Scalar rsub.Tensor", any_device=True)
def rsub(result: Tensor, self: Tensor, other: Any, alpha: Any) -> Any:
    return aten.sub.Tensor(other, self, alpha=alpha)


@kernel("logical_and.out logical_or.out logical_xor.out")
def logical_into(result: Tensor, self: Tensor, other: Tensor, out: Tensor) -> None:
    if out.dtype is not DType.bool or (self.dtype is not other.dtype and sym_equal(out.shape, result.shape)):
        unmodelled("a result that is cast, or operands that differ in dtype in place")
    compare(result, self, other, out)


def _declare_wrapper(name: str) -> None:
    @kernel(name)
    def wrapper(result: Tensor, *args: Any) -> Tensor:
        _require_real(args[0])
        return into(find_op(f"{name}.out"), placeholder(result), result, *args)

    @kernel(*[f"{name}_"] * (f"aten::{name}_" in pytorch_schemas()))
    def in_place(result: Tensor, self: Tensor, *rest: Any) -> None:
        into(find_op(f"{name}.out"), self, result, self, *rest)


for _name in ("abs", "logical_and", "logical_or", "logical_xor", "logical_not", "complex", "polar"):
    _declare_wrapper(_name)


@kernel(*forms("pow.Tensor_Scalar"), "pow_.Scalar")
def power(result: Tensor, self: Tensor, exponent: Any, *out: Tensor) -> None:
    base = aten.to.dtype(self, aten.result_type.Scalar(self, exponent))
    if out and (out[0].dtype is not base.dtype or not sym_equal(out[0].shape, result.shape)):
        unmodelled("an out= tensor that must be resized or cast")
    if exponent == 0:
        fill(result, 1)
    elif exponent == 1:
        copy(result, self)


@kernel("pow.Scalar")
def power_of_number(result: Tensor, base: Any, exponent: Tensor) -> None:
    aten.result_type.Scalar_Tensor(base, exponent)
    if base == 1 and base is not True:
        fill(result, 1)
    else:
        into(aten.pow.Tensor_Tensor_out, result, result, wrap_number(base), exponent)


@kernel(*forms("clamp"))
def clamp(result: Tensor, self: Tensor, low: Any, high: Any, *out: Tensor) -> None:
    source = aten.to.dtype(self, result.dtype)
    for each in out:
        iterator.resize(each, result, [source])


@kernel(*forms("clamp_min clamp_max"))
def clamp_one_side(result: Tensor, self: Tensor, limit: Any, *out: Tensor) -> None:
    if self.dtype.is_floating_point:
        promoting(result, self, *out)
    else:
        clamp(result, self, limit, limit, *out)


@kernel("hardtanh_backward hardswish_backward hardswish floor_divide logit")
def not_structured(result: Tensor, *args: Any) -> Tensor:
    return iterator.allocate(result, [converted(each, result.dtype) for each in tensors_in(args)])


@kernel("where.self")
def where(result: Tensor, *operands: Tensor) -> Tensor:
    return where_into(result, *operands, placeholder(result))


@kernel("where.self_out")
def where_into(result: Tensor, *operands: Tensor) -> Tensor:
    condition, self, other, out = operands
    choices = [converted(each, result.dtype) for each in (self, other)]
    return iterator.resize(out, result, [converted(condition, DType.bool), *choices])


@kernel("abs.out logical_not.out complex.out polar.out")
def without_conversions(result: Tensor, *args: Tensor) -> None:
    _require_real(args[0])
    iterator.resize(args[-1], result, args[:-1])


@kernel(*forms("ceil floor round trunc"))
def to_whole_number(result: Tensor, self: Tensor, *out: Tensor) -> None:
    promoting(result, self, *out)
    if self.dtype.is_integral:
        copy(result, self)


@kernel("isinf")
def isinf(result: Tensor, self: Tensor) -> Any:
    _require_real(self)
    if self.dtype.is_integral:
        return aten.zeros_like.default(self, dtype=DType.bool, memory_format=preserve_format)
    return aten.eq.Scalar(aten.abs.default(self), math.inf)


@kernel("isfinite")
def isfinite(result: Tensor, self: Tensor) -> Any:
    _require_real(self)
    if self.dtype.is_integral:
        return aten.ones_like.default(self, dtype=DType.bool, memory_format=preserve_format)
    is_bounded = aten.ne.Scalar(aten.abs.default(self), math.inf)
    return aten.mul.Tensor(aten.eq.Tensor(self, self), is_bounded)


@kernel("isneginf isposinf")
def is_one_infinity(result: Tensor, self: Tensor) -> None:
    if self.dtype.is_integral:
        fill(result, False)


@kernel("nan_to_num")
def nan_to_num(result: Tensor, self: Tensor, *values: Any) -> Tensor:
    return into(aten.nan_to_num.out, aten.empty_like.default(self), result, self, *values)


@kernel("nan_to_num.out")
def nan_to_num_into(result: Tensor, self: Tensor, *rest: Any) -> None:
    if self.dtype.is_integral:
        copy(rest[-1], self)


@kernel("masked_fill_.Tensor")
def masked_fill_with_tensor(result: Tensor, self: Tensor, mask: Tensor, value: Tensor) -> None:
    call(aten.item.default, value, gives=0)


@kernel("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(result: Tensor, self: Tensor, mask: Tensor, value: Any) -> Any:
    source = self
    if not sym_equal(self.shape, mask.shape):
        source = aten.expand.default(self, result.shape)
        aten.expand.default(mask, result.shape)
    return aten.masked_fill_(aten.clone.default(source, memory_format=contiguous_format), mask, value)


@kernel("isnan", any_device=True)
def isnan(result: Tensor, self: Tensor) -> Any:
    return aten.ne.Tensor(self, self)


saves_original("mul_.Tensor div_.Tensor pow_.Scalar clamp_ clamp_min_ clamp_max_ abs_ log_ log1p_")
saves_original("silu_ gelu_ mish_ hardswish_ hardsigmoid_ threshold_")
