"""Losses that ask for a margin between scores or distances."""

from typing import Any

from symshape.dims import Int, product, sym_all, sym_equal
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.losses import NONE, reduced
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import Scalar
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format


@composite("margin_ranking_loss")
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: Int
) -> Tensor:
    return reduced((-target * (input1 - input2) + margin).clamp_min_(0), reduction)


@composite("hinge_embedding_loss")
def hinge_embedding_loss(self: Tensor, target: Tensor, margin: float, reduction: Int) -> Tensor:
    zeros = aten.zeros_like.default(self, memory_format=contiguous_format)
    shortfall = aten.empty_like.default(self).fill_(margin).sub_(self)
    apart = aten.where.self(target != 1, shortfall.clamp_min_(0), zeros)
    return reduced(apart + aten.where.self(target != -1, self, zeros), reduction)


@composite("cosine_embedding_loss")
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: Int
) -> Tensor:
    require_rank(target, (0, 1), "target")
    dim = target.dim()
    require_rank(input1, dim + 1, "input1")
    require_rank(input2, dim + 1, "input2")
    squares1, squares2 = ((each * each).sum(dim) + 1e-12 for each in (input1, input2))
    cosine = (input1 * input2).sum(dim) / (squares1 * squares2).sqrt_()
    zeros = aten.zeros_like.default(cosine, memory_format=contiguous_format)
    apart = aten.where.self(target == -1, (cosine - margin).clamp_min_(0), zeros)
    return reduced(aten.where.self(target == 1, 1 - cosine, zeros) + apart, reduction)


@composite("triplet_margin_loss")
def triplet_margin_loss(anchor: Tensor, positive: Tensor, negative: Tensor, *settings: Any) -> Tensor:
    margin, p, eps, swap, reduction = settings
    require_rank(positive, anchor.dim(), "positive")
    require_rank(negative, anchor.dim(), "negative")
    near, far = (aten.pairwise_distance.default(anchor, each, p, eps) for each in (positive, negative))
    if swap:
        far = aten.min.other(far, aten.pairwise_distance.default(positive, negative, p, eps))
    return reduced((near + margin - far).clamp_min(0), reduction)


def _require_scores(self: Tensor) -> None:
    require_rank(self, (0, 1, 2), "self")
    require(sym_all(size > 0 for size in self.shape[-1:]), "self must have a class, got shape {}", self.shape)


@rule("multi_margin_loss", tags=Tag.REDUCTION)
def multi_margin_loss(
    self: Tensor, target: Tensor, p: Scalar, margin: Scalar, weight: Tensor | None, reduction: Int
) -> Tensor:
    _require_scores(self)
    require(type(p) is not complex and 1 <= p < 3, "p must be 1 or 2, got {}", p)
    require_rank(target, (0, 1), "target")
    require_dtype(target, DType.int64, "target")
    require_equal(target.numel(), product(self.shape[:-1]), "the batch sizes of target and self")
    if weight is not None:
        require_rank(weight, (0, 1), "weight")
        require_equal(weight.numel(), product(self.shape[-1:]), "the counts of weights and classes")
        require_same_dtype(self=self, weight=weight)
    return fresh(self, target.shape if reduction == NONE else ())


@rule("multi_margin_loss_backward", tags=Tag.REDUCTION)
def multi_margin_loss_backward(grad_output: Tensor, self: Tensor, *rest: Any) -> Tensor:
    require_shape(grad_output, multi_margin_loss(self, *rest).shape, "grad_output")
    require_same_dtype(grad_output=grad_output, self=self)
    return fresh(self)


@rule("multilabel_margin_loss_forward", tags=Tag.REDUCTION)
def multilabel_margin_loss_forward(self: Tensor, target: Tensor, reduction: Int) -> tuple[Tensor, Tensor]:
    _require_scores(self)
    require_dtype(target, DType.int64, "target")
    require_rank(target, 2 if self.dim() == 2 else (0, 1), "target")
    message = "target must have self's shape {}, got {}"
    agree = sym_equal(target.shape or (1,), self.shape or (1,))
    require(agree, message, self.shape, target.shape, code="size-mismatch")
    return fresh(self, self.shape[:-1] if reduction == NONE else ()), fresh(self, target.shape)


@composite("multilabel_margin_loss")
def multilabel_margin_loss(*args: Any) -> Any:
    return aten.multilabel_margin_loss_forward.default(*args)[0]


@rule("multilabel_margin_loss_backward", tags=Tag.REDUCTION)
def multilabel_margin_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: Int, is_target: Tensor
) -> Tensor:
    require_shape(
        grad_output, multilabel_margin_loss_forward(self, target, reduction)[0].shape, "grad_output"
    )
    require_shape(is_target, target.shape, "is_target")
    require_same_dtype(grad_output=grad_output, self=self, is_target=is_target)
    return fresh(self)
