"""Losses of scores for classes, and their backwards."""

from typing import Any

from symshape.dims import Int, product, sym_equal
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
)
from symshape.ops.mechanisms.losses import MEAN, NONE, reduced, require_reduction
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


def _require_class_weights(self: Tensor, weight: Tensor | None, classes: Int) -> None:
    if weight is not None:
        if weight.dim() != 1 and self.dim() > 2 and weight.numel() == classes:
            unmodelled("class weights that are not 1-d, which only some kernels refuse")
        require_shape(weight, (classes,), "weight")
        require_same_dtype(self=self, weight=weight)


@rule("nll_loss_forward", tags=Tag.REDUCTION)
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
    return fresh(self, self.shape[:-1] if reduction == NONE else ()), fresh(self, ())


@rule("nll_loss2d_forward", tags=Tag.REDUCTION)
def nll_loss2d_forward(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, ignore_index: Int
) -> tuple[Tensor, Tensor]:
    require_rank(self, 4, "self")
    require_shape(target, (self.shape[0], *self.shape[2:]), "target")
    require_dtype(target, DType.int64, "target")
    _require_class_weights(self, weight, self.shape[1])
    return fresh(self, target.shape if reduction == NONE else ()), fresh(self, ())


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


@rule("nll_loss_backward", tags=Tag.REDUCTION)
def nll_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, *rest: Any) -> Tensor:
    if self.dim() == target.dim() == 1:
        # Unlike the forward, it wants such a target to be as long as the classes, and reads only its start.
        require_equal(self.shape[0], target.shape[0], "the lengths of self and target")
        target = fresh(target, ())
    return _class_loss_gradient(grad_output, self, nll_loss_forward(self, target, *rest[:-1])[0], rest[-1])


@rule("nll_loss2d_backward", tags=Tag.REDUCTION)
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
    return aten.view.default(loss, target.shape) if reduction == NONE else loss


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
        require_reduction(reduction)
        smooth = reduced(aten.neg.default(aten.sum.dim_IntList(scores, (class_dim,))), reduction)
        kept = aten.mul.Scalar(loss, 1 - label_smoothing)
        return aten.add.Tensor(kept, aten.mul.Scalar(smooth, label_smoothing))
    return loss


def _loss_for_probabilities(
    scores: Tensor, target: Tensor, weight: Tensor | None, reduction: Int, class_dim: int
) -> Tensor:
    require_reduction(reduction)
    message = "a target of self's shape holds probabilities, and must be floating, got {}"
    require(target.dtype.is_floating_point, message, target.dtype, code="dtype")
    terms = aten.mul.Tensor(scores, target)
    if weight is not None:
        require_shape(weight, (scores.shape[class_dim],), "weight")
        along_classes = [size if dim == class_dim else 1 for dim, size in enumerate(scores.shape)]
        terms = aten.mul.Tensor(terms, aten.view.default(weight, along_classes))
    if reduction == NONE:
        return aten.neg.default(aten.sum.dim_IntList(terms, (class_dim,)))
    total = aten.neg.default(aten.sum.default(terms))
    samples = product(size for dim, size in enumerate(scores.shape) if dim != class_dim)
    return aten.div.Scalar(total, samples) if reduction == MEAN else total
