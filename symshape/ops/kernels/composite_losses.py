"""Losses and distances that PyTorch writes with other operators, but not with those of their rules."""

import math
from typing import Any

from symshape.dims import Int, product, sym_equal
from symshape.ops.kernels.common import (
    call,
    contiguous,
    converted,
    depends_on_values,
    empty,
    fill,
    kernel,
    passing_on_saving,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.losses import MEAN, NONE, reduced
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format, preserve_format


@kernel("nll_loss_nd", left_to_rule=lambda self, *_: self.dim() in (1, 2, 4))
def nll_loss_as_images(result: Tensor, self: Tensor, target: Tensor, weight: Any, *settings: Any) -> Any:
    if self.numel() == 0:
        unmodelled("an empty input")
    self, labels = contiguous(self), contiguous(target)
    images = aten.view.default(self, (*self.shape[:2], 1, -1))
    loss = aten.nll_loss2d.default(
        images, aten.view.default(labels, (self.shape[0], 1, -1)), weight, *settings
    )
    return aten.view.default(loss, target.shape) if settings[0] == NONE else loss


@kernel(
    "cross_entropy_loss",
    left_to_rule=lambda self, target, *rest: not rest[-1] and not target.dtype.is_floating_point,
)
def cross_entropy(
    result: Tensor, self: Tensor, target: Tensor, weight: Any, reduction: int, ignored: Int, smoothing: float
) -> Any:
    if self.numel() == 0:
        unmodelled("an empty input")
    dim = int(self.dim() > 1)
    scores, classes = aten.log_softmax.int(self, dim, self.dtype), self.shape[dim]
    along_classes = [classes if each == dim else 1 for each in range(self.dim())]
    if sym_equal(self.shape, target.shape):
        if smoothing > 0:
            target = aten.add.Scalar(aten.mul.Scalar(target, 1 - smoothing), smoothing / classes)
        if weight is not None and dim:
            weight = aten.view.default(weight, along_classes)
        terms = aten.mul.Tensor(scores, target)
        terms = terms if weight is None else aten.mul.Tensor(terms, weight)
        loss = aten.neg.default(aten.sum(terms, (dim,)) if reduction == NONE else aten.sum.default(terms))
        return aten.div.Scalar(loss, self.numel() // classes) if reduction == MEAN else loss
    loss = aten.nll_loss_nd.default(scores, target, weight, reduction, ignored)
    if smoothing <= 0:
        return loss
    if weight is not None:
        scores = aten.mul.Tensor(scores, aten.view.default(weight, along_classes))
    smooth = aten.neg.default(aten.sum.dim_IntList(scores, (dim,)))
    is_ignored = aten.eq.Scalar(target, ignored)
    aten.masked_fill_.Scalar(smooth, is_ignored, 0.0)
    if reduction == MEAN:
        total = _total_weight(target, aten.bitwise_not.default(is_ignored), weight)
        smooth = aten.div.Tensor(aten.sum.default(smooth), total)
    else:
        smooth = reduced(smooth, reduction)
    smooth = aten.mul.Scalar(smooth, smoothing / classes)
    return aten.add.Tensor(aten.mul.Scalar(loss, 1 - smoothing), smooth)


def _total_weight(target: Tensor, is_kept: Tensor, weight: Tensor | None) -> Any:
    if weight is None:
        return aten.sum.default(is_kept)
    depends_on_values()  # The guess is that no target is ignored.
    kept = call(aten.masked_select.default, target, is_kept, gives=unseen(target, (target.numel(),)))
    return aten.sum.default(aten.gather.default(weight, 0, aten.flatten.using_ints(kept)))


@kernel("kl_div")
def kl_div(result: Tensor, self: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    if log_target:
        gap = aten.sub.Tensor(target, self)
        return reduced(aten.mul.Tensor(aten.exp.default(target), gap), reduction)
    crossed = aten.mul.Tensor(target, self)
    return reduced(aten.sub.Tensor(aten.xlogy.Tensor(target, target), crossed), reduction)


@kernel("margin_ranking_loss")
def ranking(result: Tensor, x1: Tensor, x2: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    lead = aten.sub.Tensor(x1, x2)
    losses = aten.add.Scalar(aten.mul.Tensor(aten.neg.default(target), lead), margin)
    with passing_on_saving("margin_ranking_loss", "clamp_min_"):
        return reduced(aten.clamp_min_.default(losses, 0), reduction)


@kernel("triplet_margin_loss")
def triplet(result: Tensor, anchor: Tensor, positive: Tensor, negative: Tensor, *settings: Any) -> Tensor:
    margin, p, eps, swap, reduction = settings
    near, far = (aten.pairwise_distance.default(anchor, each, p, eps) for each in (positive, negative))
    if swap:
        far = aten.min.other(far, aten.pairwise_distance.default(positive, negative, p, eps))
    return reduced(aten.clamp_min.default(aten.sub.Tensor(aten.add.Scalar(near, margin), far), 0), reduction)


@kernel("cosine_embedding_loss")
def cosine_loss(result: Tensor, x1: Tensor, x2: Tensor, target: Tensor, margin: float, reduction: int) -> Any:
    def dot(left: Tensor, right: Tensor) -> Any:
        return aten.sum.dim_IntList(aten.mul.Tensor(left, right), (target.dim(),))

    cross, squares = dot(x1, x2), [aten.add.Scalar(dot(each, each), 1e-12) for each in (x1, x2)]
    cosine = aten.div.Tensor(cross, aten.sqrt_.default(aten.mul.Tensor(*squares)))
    none = aten.zeros_like.default(cosine, memory_format=contiguous_format)
    alike = aten.sub_.Tensor(fill(aten.empty_like.default(cosine, memory_format=preserve_format), 1), cosine)
    with passing_on_saving("cosine_embedding_loss", "clamp_min_"):
        apart = aten.clamp_min_.default(aten.sub.Scalar(cosine, margin), 0)
    parts = [
        aten.where.self(aten.eq.Scalar(target, sign), each, none) for sign, each in ((1, alike), (-1, apart))
    ]
    return reduced(aten.add.Tensor(*parts), reduction)


@kernel("cosine_similarity")
def cosine_similarity(result: Tensor, x1: Tensor, x2: Tensor, dim: int, eps: float) -> Any:
    dtype, shape = aten.result_type.Tensor(x1, x2), broadcast_shapes(x1.shape, x2.shape)
    points = [converted(each, dtype) if each.dtype.is_integral else each for each in (x1, x2)]
    if not sym_equal(x1.shape, x2.shape):
        points = [aten.expand.default(each, shape) for each in reversed(points)][::-1]
    norms = [aten.clone.default(aten.linalg_vector_norm.default(each, 2, (dim,), True)) for each in points]
    least = aten.scalar_tensor.default(eps, dtype=accumulator(dtype), device=result.device)
    for each in norms:
        aten.clamp_min_.Tensor(each, least)
    second, first = map(aten.div.Tensor, points[::-1], norms[::-1])
    return aten.sum.dim_IntList(aten.mul.Tensor(first, second), (dim,))


@kernel("cdist")
def cdist(result: Tensor, x1: Tensor, x2: Tensor, p: float, mode: int | None) -> Any:
    if x1.numel() * x2.numel() == 0:
        unmodelled("empty operands")
    if p != 2 or mode == 2 or (not mode and x1.shape[-2] <= 25 and x2.shape[-2] <= 25):
        return aten._cdist_forward.default(x1, x2, p, mode)
    batch, folded = result.shape[:-2], []
    for each in (x1, x2):
        points = contiguous(aten.expand.default(each, (*batch, *each.shape[-2:])))
        folded.append(aten.view.default(points, (product(batch), *each.shape[-2:])))
    operands = (x1, x2) if product(batch) == 1 else folded
    return aten.view.default(aten._euclidean_dist.default(*operands), result.shape)


@kernel("ctc_loss.IntList ctc_loss.Tensor")
def ctc_loss(result: Tensor, log_probs: Tensor, targets: Tensor, *settings: Any) -> Any:
    *lengths, blank, reduction, zero_infinity = settings
    if log_probs.dim() != 3:
        unmodelled("an unbatched input")
    steps, batch, _ = log_probs.shape
    if isinstance(lengths[0], Tensor):
        depends_on_values()  # The guess is that the targets have one length.
        for each in lengths:
            contiguous(aten.to.device(each, result.device, DType.int64))
        lengths = [[steps] * batch, [targets.numel() // batch] * batch]
    targets = aten.to.device(targets, result.device, DType.int64)
    losses = aten._ctc_loss.default(log_probs, targets, *lengths, blank, zero_infinity)[0]
    if zero_infinity:
        none = zeros(losses, ())
        losses = aten.where.self(aten.eq.Scalar(losses, math.inf), none, losses)
    if reduction == MEAN:
        losses = aten.div.Tensor(losses, aten.clamp_min.default(empty(losses), 1))
    return reduced(losses, reduction)


@kernel("_ctc_loss")
def ctc_forward(result: tuple[Tensor, Tensor], log_probs: Tensor, *_: Any) -> Any:
    log_alpha, losses = empty(result[1]), empty(result[0])
    aten.permute.default(log_probs, (1, 0, 2))
    fill(aten.narrow.default(log_alpha, 1, 0, 1), -math.inf)
    return losses, log_alpha


@kernel("_ctc_loss_backward")
def ctc_backward(result: Tensor, grad: Tensor, log_probs: Tensor, *rest: Any) -> Any:
    """It makes more calls for a sample that is shorter than the input, or whose loss is infinite."""
    depends_on_values()
    out = aten.full_like.default(log_probs, -math.inf, memory_format=contiguous_format)
    aten.empty_like.default(rest[4], memory_format=contiguous_format)
    for each in (log_probs, out):
        aten.permute.default(each, (1, 0, 2))
    return out
