"""Kernels that only a GPU has. A CPU build of PyTorch takes them apart before autograd sees them."""

from typing import Any

import torch

from symshape.pytorch import private


class _FusedRmsNorm(torch.autograd.Function):  # type: ignore[misc]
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


FUSED = {"aten::_fused_rms_norm": _FusedRmsNorm.apply}
