"""Losses and their gradients."""

from typing import Any

from symshape.ops.kernels import iterator
from symshape.ops.kernels.common import (
    call,
    contiguous,
    converted,
    copy,
    each_contiguous,
    into,
    kernel,
    placeholder,
    resized,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.losses import MEAN, NONE, reduced
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_format, preserve_format


@kernel("nll_loss_forward")
def nll_loss(
    result: Any, self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: Any
) -> None:
    if target.numel() == 0:
        unmodelled("an empty target")
    each_contiguous(weight)
    if reduction != NONE or self.dim() == 1:
        each_contiguous(self, target)


@kernel("nll_loss_backward")
def nll_loss_backward(
    result: Tensor, grad: Tensor, self: Tensor, target: Tensor, weight: Tensor | None, *_: Any
) -> None:
    aten.zero_.default(result)
    if target.dim() == 0:
        aten.unsqueeze.default(target, 0)
    each_contiguous(weight)


@kernel("nll_loss2d_forward")
def nll_loss2d(
    result: Any, self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: Any
) -> Any:
    if target.numel() == 0:
        unmodelled("an empty target")
    out, total = placeholder(self), placeholder(self)
    aten.resize_.default(total, ())
    each_contiguous(weight)
    if reduction != NONE:
        each_contiguous(self, target)
    return resized(out, result[0]), total


@kernel("nll_loss2d_backward")
def nll_loss2d_backward(
    result: Tensor, grad: Tensor, self: Tensor, target: Tensor, weight: Any, reduction: int, *_: Any
) -> Any:
    out = aten.zero_.default(aten.resize_as_.default(aten.zeros_like.default(self), self))
    each_contiguous(weight, None if reduction == NONE else target)
    return out


@kernel("mse_loss smooth_l1_loss")
def pairwise_loss(result: Tensor, self: Tensor, target: Tensor, reduction: int, *_: Any) -> None:
    """The result is first made as large as the inputs, and then shrunk."""
    losses = promoted(self, target)
    operands = [converted(each, result.dtype) for each in (self, target)]
    if reduction != NONE:
        call(aten.resize_.default, resized(result, losses), (), gives=result)
        operands = [converted(each, result.dtype) for each in (self, target)]
        losses = iterator.allocate(losses, operands)
        into(aten.mean.out if reduction == MEAN else aten.sum.IntList_out, result, result, losses, ())


@kernel("huber_loss")
def huber_loss(result: Tensor, self: Tensor, target: Tensor, reduction: int, delta: float) -> Any:
    losses = promoted(self, target)
    if self.dtype is not target.dtype or losses.shape != self.shape:
        unmodelled("a target that widens the input")
    return reduced(aten.empty_like.default(self), reduction)


def _declare_backward(name: str, into_overload: str) -> None:
    @kernel(name)
    def backward(result: Tensor, grad: Tensor, self: Tensor, *rest: Any) -> Tensor:
        out = aten.zeros_like.default(self, memory_format=contiguous_format)
        return into(find_op(f"{name}.{into_overload}"), out, result, grad, self, *rest)

    @kernel(f"{name}.{into_overload}")
    def backward_into(result: Tensor, grad: Tensor, self: Tensor, target: Tensor, *rest: Any) -> None:
        if len({grad.dtype, self.dtype, target.dtype}) > 1 or rest[-1].shape != result.shape:
            unmodelled("operands that differ in dtype or widen the input")


_declare_backward("mse_loss_backward", "grad_input")
_declare_backward("smooth_l1_loss_backward", "grad_input")
_declare_backward("huber_loss_backward", "out")


@kernel("binary_cross_entropy_with_logits", any_device=True)
def logistic_loss(
    result: Tensor, self: Tensor, target: Tensor, weight: Any, positive_weight: Any, reduction: int
) -> Any:
    logarithms = aten.log_sigmoid.default(self)
    if positive_weight is not None:
        scale = aten.add_.Scalar(aten.mul.Tensor(aten.sub.Scalar(positive_weight, 1), target), 1)
        aten.mul_.Tensor(logarithms, scale)
    ones = aten.fill_.Scalar(aten.empty_like.default(target, memory_format=preserve_format), 1)
    losses = aten.sub_.Tensor(aten.mul_.Tensor(aten.sub_.Tensor(ones, target), self), logarithms)
    return reduced(losses if weight is None else aten.mul_.Tensor(losses, weight), reduction)


@kernel("log_sigmoid_forward")
def log_sigmoid(result: Any, self: Tensor) -> Any:
    made = [aten.empty_like.default(self, memory_format=contiguous_format) for _ in result]
    contiguous(self)
    return made


@kernel("binary_cross_entropy")
def binary_cross_entropy(result: Tensor, self: Tensor, target: Tensor, weight: Any, reduction: int) -> Any:
    out = aten.empty_like.default(self)
    for each in (out, self, target):
        aten.squeeze.default(each)
    if weight is not None:
        aten.mul_.Tensor(out, weight)
    if reduction != NONE:
        total = reduced(out, reduction)
        copy(aten.resize_as_.default(out, total), total)
    return out


@kernel("binary_cross_entropy_backward")
def binary_cross_entropy_backward(
    result: Tensor, grad: Tensor, self: Tensor, target: Tensor, weight: Any, reduction: int
) -> Any:
    out = aten.empty_like.default(self)
    for each in (out, grad, self, target):
        aten.squeeze.default(each)
    if weight is not None:
        aten.mul_.Tensor(out, weight)
    return aten.div_.Scalar(out, self.numel()) if reduction == MEAN else out
