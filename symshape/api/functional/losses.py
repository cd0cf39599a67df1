"""Losses whose Python function checks, broadcasts or weighs its operands."""

from __future__ import annotations

from collections.abc import Callable

from symshape.api.arguments import reduction_code
from symshape.api.table import functional
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import require_shape
from symshape.ops.mechanisms.losses import MEAN, NONE, reduced


def _regression_loss(
    operator: Callable[..., Tensor],
    error: Callable[[Tensor], Tensor],
    input: Tensor,
    target: Tensor,
    reduction: int,
    weight: Tensor | None,
) -> Tensor:
    operands = aten.broadcast_tensors.default([input, target])
    if weight is None:
        return operator(*operands, reduction)
    require_shape(weight, input.shape, "weight")
    losses = error(operands[0] - operands[1]) * weight
    return losses.sum() / weight.sum() if reduction == MEAN else reduced(losses, reduction)


@functional
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return _regression_loss(aten.mse_loss.default, lambda error: error**2, input, target, code, weight)


@functional
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return _regression_loss(aten.l1_loss.default, abs, input, target, code, weight)


@functional
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    operands = aten.broadcast_tensors.default([input, target])
    return (
        aten.l1_loss.default(*operands, code)
        if beta == 0
        else aten.smooth_l1_loss.default(*operands, code, beta)
    )


@functional
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    code, operands = reduction_code(reduction), aten.broadcast_tensors.default([input, target])
    if weight is None:
        return aten.huber_loss.default(*operands, code, delta)
    require_shape(weight, input.shape, "weight")
    return reduced(aten.huber_loss.default(*operands, NONE, delta) * weight, code)


@functional
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    require_shape(target, input.shape, "target")
    if weight is not None:
        weight = weight.expand(broadcast_shapes(target.shape, weight.shape))
    return aten.binary_cross_entropy.default(
        input, target, weight, reduction_code(reduction, size_average, reduce)
    )


@functional
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    require_shape(target, input.shape, "target")
    code = reduction_code(reduction, size_average, reduce)
    return aten.binary_cross_entropy_with_logits.default(input, target, weight, pos_weight, code)


@functional
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    is_per_batch = reduction == "batchmean"
    code = reduction_code("sum" if is_per_batch else reduction, size_average, reduce)
    loss = aten.kl_div.default(input, target, code, log_target=log_target)
    return loss / input.size(0) if is_per_batch and input.dim() else loss


@functional
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    present = target * aten.log_sigmoid.default(input)
    losses = -(present + (1 - target) * aten.log_sigmoid.default(-input))
    per_sample = (losses if weight is None else losses * weight).sum(input.dim() - 1) / input.size(-1)
    return reduced(per_sample, reduction_code(reduction, size_average, reduce))
