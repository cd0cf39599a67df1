"""The steps of a batch norm whose statistics are shared between GPUs."""

from typing import Any

from symshape.ops.mechanisms.checks import require_min_rank, require_rank, require_shape
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.statistics import Gradients
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types


def _require_channels(input: Tensor, **statistics: Tensor | None) -> None:
    require_min_rank(input, 2, "input")
    require_kind(input.dtype, FLOATING, "input")
    for name, each in statistics.items():
        if each is not None:
            require_shape(each, input.shape[1:2], name)


@rule("batch_norm_stats", tags=Tag.REDUCTION)
def local_statistics(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    _require_channels(input)
    mean = fresh(input, input.shape[1:2], promote_types(input.dtype, DType.float32))
    return mean, fresh(mean)


@rule("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts", tags=Tag.REDUCTION)
def gathered_statistics(input: Tensor, mean: Tensor, invstd: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    """`mean` and `invstd` have a row from each GPU."""
    require_rank(mean, 2, "mean")
    require_shape(invstd, mean.shape, "invstd")
    result = fresh(mean, mean.shape[1:], promote_types(mean.dtype, DType.float32))
    return result, fresh(result)


@rule("batch_norm_elemt", tags=Tag.OTHER)
def normalized(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Tensor:
    _require_channels(input, weight=weight, bias=bias, mean=mean, invstd=invstd)
    return fresh_like(input)


@rule("batch_norm_backward_reduce", tags=Tag.REDUCTION)
def gradient_sums(
    grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *wanted: bool
) -> Gradients:
    """Two sums for the input's gradient, and the gradients of the weight and the bias."""
    _require_channels(input, mean=mean, invstd=invstd, weight=weight)
    require_shape(grad_out, input.shape, "grad_out")
    likes = zip((mean, mean, weight, weight), (wanted[0], *wanted))
    return tuple(fresh(like) if is_wanted and like is not None else None for like, is_wanted in likes)


@rule("batch_norm_backward_elemt", tags=Tag.OTHER)
def input_gradient(grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, *rest: Any) -> Tensor:
    weight, sum_dy, sum_dy_xmu, _count = rest
    _require_channels(input, mean=mean, invstd=invstd, weight=weight, sum_dy=sum_dy, sum_dy_xmu=sum_dy_xmu)
    require_shape(grad_out, input.shape, "grad_out")
    are_channels_last = all(each.stride(1) == 1 for each in (grad_out, input))
    return fresh_like(input) if are_channels_last else fresh(input)
