"""Elementwise operators. On the CPU, `TensorIterator` first converts each operand to the common dtype."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import sym_equal
from symshape.ops.binding import wrap_number
from symshape.ops.kernels.common import (
    call,
    converted,
    copy,
    fill,
    into,
    into_placeholder,
    kernel,
    options,
    placeholder,
    resized,
    unseen,
)
from symshape.ops.mechanisms.broadcasting import broadcast_strides
from symshape.ops.mechanisms.promotion import result_type, to_floating
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op
from symshape.ops.results import tensors_in
from symshape.ops.schema import pytorch_schemas
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, channels_last, contiguous_format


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


def iterate(operands: Sequence[Tensor], dtype: DType, target: Tensor | None = None) -> None:
    """A `target` of another dtype gets the result through a temporary."""
    temporary = None
    if target is not None and target.dtype is not dtype:
        temporary = aten.empty_like.default(target, **options(target, dtype), memory_format=contiguous_format)
    for operand in operands:
        converted(operand, dtype)
    if target is not None and temporary is not None:
        copy(target, temporary)


def _operands(result: Tensor, args: tuple[Any, ...]) -> tuple[list[Tensor], Tensor | None]:
    """The tensors that are read, and the one that is written, if the caller gave it."""
    tensors = tensors_in(args)
    if len(tensors) > 1 and tensors[-1].impl.storage is result.impl.storage:
        return tensors[:-1], tensors[-1]
    return tensors, tensors[0] if tensors[0].impl.storage is result.impl.storage else None


@kernel(
    *forms("add.Tensor sub.Tensor mul.Tensor remainder.Tensor fmod.Tensor maximum minimum fmax fmin"),
    *forms("bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor addcmul addcdiv pow.Tensor_Tensor"),
    *forms("clamp.Tensor clamp_min.Tensor clamp_max.Tensor hypot nextafter gcd lcm logaddexp logaddexp2"),
    *forms("bitwise_left_shift.Tensor bitwise_right_shift.Tensor sigmoid_backward tanh_backward"),
    *forms("threshold_backward gelu_backward silu_backward softplus_backward elu_backward"),
    *forms("leaky_relu_backward hardsigmoid_backward hardshrink_backward softshrink_backward"),
)
def promoting(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterate(operands, result_type(*operands), target)


@kernel(
    *forms(
        "div.Tensor atan2 copysign.Tensor xlogy.Tensor sin cos tan asin acos atan sinh cosh tanh asinh acosh"
    ),
    *forms("atanh exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid sinc erf erfc erfinv"),
    *forms("lgamma digamma i0"),
)
def floating(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterate(operands, to_floating(result_type(*operands)), target)


@kernel("div.Tensor_mode div_.Tensor_mode div.out_mode")
def divide(result: Tensor, self: Tensor, other: Tensor, mode: str | None, *out: Tensor) -> None:
    (promoting if mode else floating)(result, self, other, *out)


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


@kernel(
    *forms(" ".join(f"{name}.Tensor" for name in _COMPARISONS)),
    "logical_and.out logical_or.out logical_xor.out",
)
def compare(result: Tensor, *args: Any) -> None:
    operands, target = _operands(result, args)
    iterate(operands, result_type(*operands), None if result.dtype is DType.bool else target)


@kernel(*forms(" ".join(f"{name}.Scalar" for name in _COMPARISONS)))
def compare_with_number(result: Tensor, self: Tensor, other: Any, *out: Tensor) -> None:
    compare(result, self, wrap_number(other), *out)


def _declare_number_form(name: str, target: str) -> None:
    @kernel(name, any_device=True)
    def with_number(result: Tensor, *args: Any) -> Any:
        """The number becomes a 0-d tensor."""
        op = find_op(target)
        positional, keywords = op.split_arguments(args)
        return op(*positional, **keywords)


for _name in (
    "add",
    "sub",
    "mul",
    "div",
    "remainder",
    "fmod",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "copysign",
):
    for _base in (_name, f"{_name}_"):
        _declare_number_form(f"{_base}.Scalar", f"{_base}.Tensor")
for _base in ("div", "div_"):
    _declare_number_form(f"{_base}.Scalar_mode", f"{_base}.Tensor_mode")


@kernel("rsub.Scalar rsub.Tensor", any_device=True)
def rsub(result: Tensor, self: Tensor, other: Any, alpha: Any) -> Any:
    return aten.sub.Tensor(other, self, alpha=alpha)


def _declare_wrapper(name: str) -> None:
    @kernel(name)
    def wrapper(result: Tensor, *args: Any) -> Tensor:
        return into_placeholder(find_op(f"{name}.out"), result, *args)

    @kernel(f"{name}_")
    def in_place(result: Tensor, self: Tensor, *rest: Any) -> None:
        into(find_op(f"{name}.out"), self, result, self, *rest)


for _name in ("abs", "logical_and", "logical_or", "logical_xor", "logical_not"):
    _declare_wrapper(_name)


@kernel(*forms("pow.Tensor_Scalar"), "pow_.Scalar")
def power(result: Tensor, self: Tensor, exponent: Any, *out: Tensor) -> None:
    base = aten.to.dtype(self, aten.result_type.Scalar(self, exponent))
    if exponent == 0:
        fill(result, 1)
    elif exponent == 1:
        copy(result, self)
    del base


@kernel("pow.Scalar")
def power_of_number(result: Tensor, base: Any, exponent: Tensor) -> None:
    aten.result_type.Scalar_Tensor(base, exponent)
    if base == 1:
        fill(result, 1)
    else:
        into(aten.pow.Tensor_Tensor_out, result, result, wrap_number(base), exponent)


@kernel(*forms("clamp"))
def clamp(result: Tensor, self: Tensor, low: Any, high: Any, *out: Tensor) -> None:
    aten.to.dtype(self, result.dtype)


@kernel(*forms("clamp_min clamp_max"))
def clamp_one_side(result: Tensor, self: Tensor, *_: Any) -> None:
    converted(self, result.dtype)


@kernel("relu", any_device=True)
def relu(result: Tensor, self: Tensor) -> Any:
    return aten.clamp_min.default(self, 0)


@kernel("relu_", any_device=True)
def relu_in_place(result: Tensor, self: Tensor) -> None:
    aten.clamp_min_.default(self, 0)


@kernel("hardtanh")
def hardtanh(result: Tensor, self: Tensor, *limits: Any) -> Tensor:
    return into(aten.hardtanh.out, aten.empty_like.default(self), result, self, *limits)


@kernel("hardtanh_")
def hardtanh_in_place(result: Tensor, self: Tensor, *limits: Any) -> None:
    into(aten.hardtanh.out, self, result, self, *limits)


@kernel("hardtanh.out")
def hardtanh_into(result: Tensor, self: Tensor, low: Any, high: Any, out: Tensor) -> None:
    limits = (low, high) if self.dtype.is_floating_point else (int(low), int(high))
    into(aten.clamp.out, out, result, self, *limits)


def allocated_by_iterator(result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """How an operator that is not structured gets its result from `TensorIterator`."""
    keywords = {"dtype": result.dtype, "device": result.device}
    if all(sym_equal(each.shape, result.shape) for each in operands):
        if all(each.is_contiguous() for each in operands):
            return aten.empty.memory_format(result.shape, **keywords, memory_format=contiguous_format)
        for memory_format in (channels_last,):
            if all(each.is_contiguous(memory_format) for each in operands):
                return aten.empty.memory_format(result.shape, **keywords, memory_format=memory_format)
        if all(
            each.impl.is_non_overlapping_and_dense() and sym_equal(each.stride(), result.stride())
            for each in operands
        ):
            return aten.empty_strided.default(result.shape, result.stride(), **keywords)
    if keeps_order(result.shape, operands):
        return aten.empty.memory_format(result.shape, **keywords)
    return aten.empty_strided.default(result.shape, result.stride(), **keywords)


def keeps_order(shape: Any, operands: Sequence[Tensor]) -> bool:
    order = stride_order(shape, [broadcast_strides(each.shape, each.stride(), shape) for each in operands])
    return order == sorted(order, reverse=True)


@kernel("hardtanh_backward hardswish_backward hardswish floor_divide mish_backward _prelu_kernel")
def not_structured(result: Tensor, *args: Any) -> Tensor:
    operands = [converted(each, result.dtype) for each in tensors_in(args)]
    return allocated_by_iterator(result, operands)


@kernel("where.self")
def where(result: Tensor, condition: Tensor, self: Tensor, other: Tensor) -> Tensor:
    out = placeholder(result)
    where_into(result, condition, self, other, out)
    return out


@kernel("where.self_out")
def where_into(result: Tensor, condition: Tensor, self: Tensor, other: Tensor, out: Tensor) -> None:
    operands = [converted(self, result.dtype), converted(other, result.dtype)]
    operands.insert(0, converted(condition, DType.bool))
    resize_by_iterator(out, result, operands)


def resize_by_iterator(out: Tensor, result: Tensor, operands: Sequence[Tensor]) -> None:
    """`TensorIterator` resizes an `out=` tensor without a call, but not its strides."""
    if sym_equal(out.shape, result.shape):
        return
    if all(sym_equal(each.shape, result.shape) for each in operands):
        if any(
            all(each.is_contiguous(form) for each in operands) for form in (contiguous_format, channels_last)
        ):
            return
        is_strided = all(
            each.impl.is_non_overlapping_and_dense() and sym_equal(each.stride(), result.stride())
            for each in operands
        )
    else:
        is_strided = False
    if is_strided or not keeps_order(result.shape, operands):
        before = resized(out, unseen(result))
        call(aten.as_strided_.default, before, result.shape, result.stride(), gives=resized(out, result))


@kernel("abs.out logical_not.out")
def unary_into(result: Tensor, self: Tensor, out: Tensor) -> None:
    resize_by_iterator(out, result, [self])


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


@kernel("max.other", any_device=True)
def max_of_two(result: Tensor, self: Tensor, other: Tensor) -> Any:
    return aten.maximum.default(self, other)


@kernel("min.other", any_device=True)
def min_of_two(result: Tensor, self: Tensor, other: Tensor) -> Any:
    return aten.minimum.default(self, other)


def halves(tensor: Tensor, dim: int) -> list[Tensor]:
    half = tensor.shape[dim] // 2
    return [aten.narrow.default(tensor, dim % tensor.dim(), start, half) for start in (0, half)]


@kernel("glu")
def glu(result: Tensor, self: Tensor, dim: int) -> None:
    halves(self, dim)


@kernel("glu_backward")
def glu_backward(result: Tensor, grad: Tensor, self: Tensor, dim: int) -> Any:
    out = aten.resize_as_.default(placeholder(self), self)
    (_, gate), (first, _) = halves(self, dim), halves(out, dim)
    aten.mul_.Tensor(into(aten.sigmoid.out, first, first, gate), grad)
    return out
