"""Losses and their backwards."""

from typing import Any

from symshape.dims import Int, product, sym_equal
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, can_cast

_NONE, _MEAN, _SUM = range(3)


@rule("mse_loss", "smooth_l1_loss")
def mse_loss(self: Tensor, target: Tensor, reduction: Int, beta: float = 0.0) -> Tensor:
    require(beta >= 0, "beta must not be negative, got {}", beta)
    dtype = result_type(self, target)
    if reduction == _NONE:
        return elementwise([self, target], dtype, computed_in=dtype)
    _require_reduction(reduction)
    broadcast_shapes(self.shape, target.shape)
    return fresh(self, (), dtype)


@rule("mse_loss_backward", "smooth_l1_loss_backward")
def mse_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, *settings: object) -> Tensor:
    dtype = result_type(self, target, grad_output)
    message = "a {} gradient cannot be cast to self's {}"
    require(can_cast(dtype, self.dtype), message, dtype, self.dtype, code="dtype")
    if sym_equal(broadcast_shapes(self.shape, target.shape, grad_output.shape), self.shape):
        return fresh(self)
    return elementwise([self, target, grad_output], self.dtype, computed_in=dtype)


@composite("l1_loss")
def l1_loss(self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    return _reduced(aten.abs.default(aten.sub.Tensor(self, target)), reduction)


@composite("kl_div")
def kl_div(self: Tensor, target: Tensor, reduction: Int, log_target: bool) -> Tensor:
    require_kind(self.dtype, FLOATING)
    require_kind(target.dtype, FLOATING, "target")
    if log_target:
        return _reduced(aten.mul.Tensor(aten.exp.default(target), aten.sub.Tensor(target, self)), reduction)
    return _reduced(
        aten.sub.Tensor(aten.xlogy.Tensor(target, target), aten.mul.Tensor(target, self)), reduction
    )


@rule("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    self: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: Int
) -> Tensor:
    if pos_weight is not None:
        aten.mul_.Tensor(fresh(self), aten.mul.Tensor(pos_weight, target))
    losses = aten.sub_.Tensor(fresh_like(target), self)
    return _reduced(losses if weight is None else aten.mul_.Tensor(losses, weight), reduction)


@rule("binary_cross_entropy")
def binary_cross_entropy(self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int) -> Tensor:
    require_same_dtype(self=self, target=target)
    if not sym_equal(self.shape, target.shape):
        broadcast_shapes(aten.squeeze.default(self).shape, aten.squeeze.default(target).shape)
    losses = fresh_like(self)
    return _reduced(losses if weight is None else aten.mul_.Tensor(losses, weight), reduction)


def _require_class_weights(self: Tensor, weight: Tensor | None, classes: Int) -> None:
    if weight is not None:
        require_shape(weight, (classes,), "weight")
        require_same_dtype(self=self, weight=weight)


@rule("nll_loss_forward")
def nll_loss_forward(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, ignore_index: Int
) -> tuple[Tensor, Tensor]:
    require_rank(self, (1, 2), "self")
    require_rank(target, (0, 1) if self.dim() == 1 else 1, "target")
    require_dtype(target, (DType.int64, DType.uint8), "target")
    if target.dim():
        require_equal(
            self.shape[0] if self.dim() == 2 else 1, target.shape[0], "the batch sizes of self and target"
        )
    _require_class_weights(self, weight, self.shape[-1])
    return fresh(self, self.shape[:-1] if reduction == _NONE else ()), fresh(self, ())


@rule("nll_loss2d_forward")
def nll_loss2d_forward(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, ignore_index: Int
) -> tuple[Tensor, Tensor]:
    require_rank(self, 4, "self")
    require_shape(target, (self.shape[0], *self.shape[2:]), "target")
    require_dtype(target, DType.int64, "target")
    _require_class_weights(self, weight, self.shape[1])
    return fresh(self, target.shape if reduction == _NONE else ()), fresh(self, ())


def _class_loss_gradient(grad_output: Tensor, self: Tensor, loss: Tensor, total_weight: Tensor) -> Tensor:
    require_equal(total_weight.numel(), 1, "total_weight's element count and 1")
    if loss.dim():
        require_shape(grad_output, loss.shape, "grad_output")
    else:
        require_rank(grad_output, (0, 1), "grad_output")
        require_equal(grad_output.numel(), 1, "the element counts of grad_output and the loss")
    require_same_dtype(self=self, grad_output=grad_output, total_weight=None if loss.dim() else total_weight)
    if self.dim() < 4:
        return fresh(self)
    gradient = fresh_like(self)
    message = "the strides of self must be in row-major order, got {}"
    require(gradient.impl.sym_is_contiguous(), message, self.stride(), code="memory-format")
    return gradient


@rule("nll_loss_backward")
def nll_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, *rest: Any) -> Tensor:
    if self.dim() == target.dim() == 1:
        # Unlike the forward, it wants such a target to be as long as the classes, and reads only its start.
        require_equal(self.shape[0], target.shape[0], "the lengths of self and target")
        target = fresh(target, ())
    return _class_loss_gradient(grad_output, self, nll_loss_forward(self, target, *rest[:-1])[0], rest[-1])


@rule("nll_loss2d_backward")
def nll_loss2d_backward(grad_output: Tensor, self: Tensor, *rest: Any) -> Tensor:
    return _class_loss_gradient(grad_output, self, nll_loss2d_forward(self, *rest[:-1])[0], rest[-1])


@composite("nll_loss")
def nll_loss(*args: Any) -> Any:
    return aten.nll_loss_forward.default(*args)[0]


@composite("nll_loss2d")
def nll_loss2d(*args: Any) -> Any:
    return aten.nll_loss2d_forward.default(*args)[0]


@composite("nll_loss_nd")
def nll_loss_nd(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, ignore_index: Int
) -> Any:
    require_min_rank(self, 1, "self")
    settings = (weight, reduction, ignore_index)
    if self.dim() <= 2:
        return aten.nll_loss.default(self, target, *settings)
    if self.dim() == 4:
        return aten.nll_loss2d.default(self, target, *settings)
    batch, classes, *image = self.shape
    require_shape(target, (batch, *image), "target")
    row = (1, product(image))
    images = aten.view.default(aten.contiguous.default(self), (batch, classes, *row))
    labels = aten.view.default(aten.contiguous.default(target), (batch, *row))
    loss = aten.nll_loss2d.default(images, labels, *settings)
    return aten.view.default(loss, target.shape) if reduction == _NONE else loss


@composite("cross_entropy_loss")
def cross_entropy_loss(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: Int,
    ignore_index: Int,
    label_smoothing: float,
) -> Any:
    require(not label_smoothing > 1, "label_smoothing must be at most 1, got {}", label_smoothing)
    class_dim = 0 if self.dim() == 1 else 1
    scores = aten.log_softmax.int(self, class_dim, self.dtype)
    if sym_equal(self.shape, target.shape):
        require(ignore_index < 0, "ignore_index must be negative for probabilities, got {}", ignore_index)
        return _loss_for_probabilities(scores, target, weight, reduction, class_dim)
    loss = aten.nll_loss_nd.default(scores, target, weight, reduction, ignore_index)
    if label_smoothing > 0:
        _require_reduction(reduction)
        smooth = _reduced(aten.neg.default(aten.sum.dim_IntList(scores, (class_dim,))), reduction)
        kept = aten.mul.Scalar(loss, 1 - label_smoothing)
        return aten.add.Tensor(kept, aten.mul.Scalar(smooth, label_smoothing))
    return loss


def _require_reduction(reduction: Int) -> None:
    require((reduction >= _NONE) & (reduction <= _SUM), "reduction must be 0, 1 or 2, got {}", reduction)


def _reduced(losses: Tensor, reduction: Int) -> Tensor:
    if reduction == _MEAN:
        return aten.mean.default(losses)
    return aten.sum.default(losses) if reduction == _SUM else losses


def _loss_for_probabilities(
    scores: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, class_dim: int
) -> Tensor:
    _require_reduction(reduction)
    message = "a target of self's shape holds probabilities, and must be floating, got {}"
    require(target.dtype.is_floating_point, message, target.dtype, code="dtype")
    terms = aten.mul.Tensor(scores, target)
    if weight is not None:
        require_shape(weight, (scores.shape[class_dim],), "weight")
        along_classes = [size if dim == class_dim else 1 for dim, size in enumerate(scores.shape)]
        terms = aten.mul.Tensor(terms, aten.view.default(weight, along_classes))
    if reduction == _NONE:
        return aten.neg.default(aten.sum.dim_IntList(terms, (class_dim,)))
    total = aten.neg.default(aten.sum.default(terms))
    samples = product(size for dim, size in enumerate(scores.shape) if dim != class_dim)
    return aten.div.Scalar(total, samples) if reduction == _MEAN else total
