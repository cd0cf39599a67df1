"""Losses that compare tensors element by element, and their backwards."""

import math

from symshape.dims import Int, sym_equal
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.losses import NONE, reduced, require_reduction
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import FLOATING, INEXACT, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import can_cast


@rule("mse_loss", "smooth_l1_loss", tags=Tag.REDUCTION)
def mse_loss(self: Tensor, target: Tensor, reduction: Int, beta: float = 0.0) -> Tensor:
    require(beta >= 0, "beta must not be negative, got {}", beta)
    dtype = result_type(self, target)
    if reduction == NONE:
        return elementwise([self, target], dtype, computed_in=dtype)
    require_reduction(reduction)
    broadcast_shapes(self.shape, target.shape)
    return fresh(self, (), dtype)


@rule("mse_loss_backward", "smooth_l1_loss_backward", tags=Tag.REDUCTION)
def mse_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, *settings: object) -> Tensor:
    dtype = result_type(self, target, grad_output)
    message = "a {} gradient cannot be cast to self's {}"
    require(can_cast(dtype, self.dtype), message, dtype, self.dtype, code="dtype")
    if sym_equal(broadcast_shapes(self.shape, target.shape, grad_output.shape), self.shape):
        return fresh(self)
    return elementwise([self, target, grad_output], self.dtype, computed_in=dtype)


@composite("l1_loss")
def l1_loss(self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    return reduced(aten.abs.default(aten.sub.Tensor(self, target)), reduction)


@composite("kl_div")
def kl_div(self: Tensor, target: Tensor, reduction: Int, log_target: bool) -> Tensor:
    require_kind(self.dtype, FLOATING)
    require_kind(target.dtype, FLOATING, "target")
    if log_target:
        return reduced(aten.mul.Tensor(aten.exp.default(target), aten.sub.Tensor(target, self)), reduction)
    return reduced(
        aten.sub.Tensor(aten.xlogy.Tensor(target, target), aten.mul.Tensor(target, self)), reduction
    )


@rule("binary_cross_entropy_with_logits", tags=Tag.REDUCTION)
def binary_cross_entropy_with_logits(
    self: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: Int
) -> Tensor:
    if pos_weight is not None:
        aten.mul_.Tensor(fresh(self), aten.mul.Tensor(aten.sub.Scalar(pos_weight, 1), target))
    losses = aten.sub_.Tensor(fresh_like(target), self)
    return reduced(losses if weight is None else aten.mul_.Tensor(losses, weight), reduction)


@rule("binary_cross_entropy", tags=Tag.REDUCTION)
def binary_cross_entropy(self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int) -> Tensor:
    require_same_dtype(self=self, target=target)
    if not sym_equal(self.shape, target.shape):
        broadcast_shapes(aten.squeeze.default(self).shape, aten.squeeze.default(target).shape)
    losses = fresh_like(self)
    return reduced(losses if weight is None else aten.mul_.Tensor(losses, weight), reduction)


@rule("binary_cross_entropy_backward", tags=Tag.REDUCTION)
def binary_cross_entropy_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int
) -> Tensor:
    require_same_dtype(grad_output=grad_output, self=self)
    if grad_output.dim():
        with trusted():
            require_shape(grad_output, self.shape, "grad_output")
    return binary_cross_entropy(self, target, weight, NONE)


@rule("huber_loss", tags=Tag.REDUCTION)
def huber_loss(self: Tensor, target: Tensor, reduction: Int, delta: float) -> Tensor:
    require(delta > 0, "delta must be positive, got {}", delta)
    dtype = result_type(self, target)
    require(
        can_cast(dtype, self.dtype), "a {} loss cannot be cast to self's {}", dtype, self.dtype, code="dtype"
    )
    if sym_equal(broadcast_shapes(self.shape, target.shape), self.shape):
        return reduced(fresh_like(self), reduction)
    return reduced(elementwise([self, target], self.dtype, computed_in=dtype), reduction)


@rule("huber_loss_backward", tags=Tag.REDUCTION)
def huber_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, *settings: object) -> Tensor:
    require_same_dtype(grad_output=grad_output, self=self, target=target)
    return mse_loss_backward(grad_output, self, target)


@rule("soft_margin_loss", tags=Tag.REDUCTION)
def soft_margin_loss(self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    losses = aten.exp_.default(aten.mul_.Tensor(aten.neg.default(self), target))
    return losses if reduction == NONE else fresh(losses, ())


@rule("soft_margin_loss_backward", tags=Tag.REDUCTION)
def soft_margin_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    require_kind(self.dtype, INEXACT)
    odds = aten.exp.default(aten.mul.Tensor(aten.neg.default(target), self))
    return aten.mul_.Tensor(aten.mul.out(target, odds, out=fresh(self, (0,))), grad_output)


@composite("poisson_nll_loss")
def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: Int
) -> Tensor:
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        stirling = target * target.log() - target + (target * math.tau).log() * 0.5
        losses += stirling.masked_fill(target <= 1, 0)
    return reduced(losses, reduction)
