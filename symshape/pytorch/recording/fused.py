"""Kernels that a recording cannot reach through PyTorch's own composites, with their backward calls."""

from typing import Any

import torch

from symshape.ops.mechanisms.losses import MEAN, SUM
from symshape.pytorch import private


class _FusedRmsNorm(torch.autograd.Function):  # type: ignore[misc]
    """Only a GPU has it. A CPU build of PyTorch takes it apart before autograd sees it."""

    @staticmethod
    def forward(ctx: Any, input: Any, shape: Any, weight: Any, eps: Any) -> Any:
        with private.BelowAutograd():
            output, scale = torch.ops.aten._fused_rms_norm.default(input, shape, weight, eps)
        ctx.shape = shape
        ctx.save_for_backward(input, scale, weight)
        ctx.mark_non_differentiable(scale)
        ctx.set_materialize_grads(False)
        return output, scale

    @staticmethod
    def backward(ctx: Any, gradient: Any, unused: None) -> Any:
        input, scale, weight = ctx.saved_tensors
        of_input, of_weight = torch.ops.aten._fused_rms_norm_backward.default(
            gradient, input, ctx.shape, scale, weight, ctx.needs_input_grad[::2]
        )
        return of_input, None, of_weight, None


class _CtcLoss(torch.autograd.Function):  # type: ignore[misc]
    """PyTorch's reads the lengths from memory. Here the longest target is as long as it can be."""

    @staticmethod
    def forward(ctx: Any, log_probs: Any, targets: Any, *lengths_and_flags: Any) -> Any:
        steps, batch, _ = log_probs.shape
        losses = log_probs.new_empty(batch)
        log_alpha = log_probs.new_empty(batch, steps, 2 * torch.sym_min(targets.shape[-1], steps) + 1)
        ctx.flags = lengths_and_flags[2:]
        ctx.save_for_backward(log_probs, targets, *lengths_and_flags[:2], losses, log_alpha)
        return losses

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return torch.ops.aten._ctc_loss_backward.Tensor(gradient, *ctx.saved_tensors, *ctx.flags), *[None] * 5


def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = MEAN,
    zero_infinity: bool = False,
) -> Any:
    input_lengths, target_lengths = map(torch.as_tensor, (input_lengths, target_lengths))
    is_batched = log_probs.dim() == 3
    batch = log_probs if is_batched else log_probs.unsqueeze(1)
    losses = _CtcLoss.apply(batch, targets.long(), input_lengths, target_lengths, blank, zero_infinity)
    if zero_infinity:
        losses = torch.where(losses.isinf(), 0.0, losses)
    if reduction == MEAN:
        return (losses / target_lengths.to(losses).clamp_min(1)).mean()
    return losses.sum() if reduction == SUM else losses if is_batched else losses.squeeze(0)


FUSED = {"aten::_fused_rms_norm": _FusedRmsNorm.apply}
