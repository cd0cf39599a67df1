"""The connectionist temporal classification loss. Its lengths come as lists, or as tensors."""

import functools
from typing import Any, TypeAlias

from symshape.dims import Int, sym_all, sym_max
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.losses import MEAN, SUM
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import FLOATING, INTEGRAL, NUMBERS, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

Lengths: TypeAlias = Shape | Tensor


def _require_alignable(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths, blank: Int
) -> None:
    require_rank(log_probs, 3, "log_probs")
    require_kind(log_probs.dtype, FLOATING, "log_probs")
    require(log_probs.numel() > 0, "log_probs must not be empty, got shape {}", log_probs.shape)
    steps, batch, classes = log_probs.shape
    require((blank >= 0) & (blank < classes), "blank must be one of the {} classes, got {}", classes, blank)
    require_rank(targets, (1, 2), "targets")
    require_dtype(targets, (DType.int64, DType.int32), "targets")
    if targets.dim() == 2:
        require_equal(targets.shape[0], batch, "the batch sizes of targets and log_probs")
    _require_lengths(input_lengths, batch, steps, "input_lengths")
    _require_lengths(target_lengths, batch, targets.shape[-1], "target_lengths")
    if targets.dim() == 1 and not isinstance(target_lengths, Tensor):
        require_equal(
            targets.shape[0], sum(target_lengths), "the length of targets and the sum of target_lengths"
        )


def _require_lengths(lengths: Lengths, batch: Int, longest: Int, name: str) -> None:
    if isinstance(lengths, Tensor):
        require_kind(lengths.dtype, INTEGRAL & NUMBERS, name)
        require_equal(lengths.numel(), batch, f"the count of {name} and the batch size")
    else:
        require_equal(len(lengths), batch, f"the count of {name} and the batch size")
        fit = sym_all((length >= 0) & (length <= longest) for length in lengths)
        require(fit, "{} must be between 0 and {}, got {}", name, longest, lengths)


@rule("_ctc_loss", tags=Tag.REDUCTION)
def ctc_loss_kernel(
    log_probs: Tensor, targets: Tensor, input_lengths: Shape, target_lengths: Shape, blank: Int, _: bool
) -> tuple[Tensor, Tensor]:
    _require_alignable(log_probs, targets, input_lengths, target_lengths, blank)
    steps, batch, _classes = log_probs.shape
    longest = functools.reduce(sym_max, target_lengths)
    return fresh(log_probs, (batch,)), fresh(log_probs, (batch, steps, 2 * longest + 1))


@rule(
    *("_cudnn_ctc_loss", "_cudnn_ctc_loss.Tensor", "miopen_ctc_loss", "miopen_ctc_loss.Tensor"),
    mixes_devices=True,
    tags=Tag.REDUCTION,
)
def library_ctc_loss(log_probs: Tensor, targets: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    """The losses, and already their gradient."""
    _require_alignable(log_probs, targets, *rest[:3])
    return fresh(log_probs, log_probs.shape[1:2]), fresh(log_probs)


@rule("ctc_loss.IntList", "ctc_loss.Tensor", mixes_devices=True, tags=Tag.REDUCTION)
def ctc_loss(log_probs: Tensor, targets: Tensor, *rest: Any) -> Tensor:
    *lengths_and_blank, reduction, _zero_infinity = rest
    batched = log_probs if log_probs.dim() == 3 else aten.unsqueeze.default(log_probs, 1)
    _require_alignable(batched, fresh(targets, dtype=DType.int64), *lengths_and_blank)
    is_reduced = (reduction == MEAN) | (reduction == SUM)
    return fresh(log_probs, () if is_reduced else log_probs.shape[1:-1])


@rule("_ctc_loss_backward", "_ctc_loss_backward.Tensor", mixes_devices=True, tags=Tag.REDUCTION)
def ctc_loss_backward(grad: Tensor, log_probs: Tensor, targets: Tensor, *rest: Any) -> Tensor:
    input_lengths, target_lengths, losses, log_alpha, blank, _zero_infinity = rest
    _require_alignable(log_probs, targets, input_lengths, target_lengths, blank)
    require_shape(grad, log_probs.shape[1:2], "grad")
    require_shape(losses, grad.shape, "neg_log_likelihood")
    require_rank(log_alpha, 3, "log_alpha")
    require_same_dtype(grad=grad, log_probs=log_probs, neg_log_likelihood=losses, log_alpha=log_alpha)
    return fresh(log_probs)
