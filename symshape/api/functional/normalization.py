"""Normalisation layers, with the checks that PyTorch makes in Python."""

from __future__ import annotations

from symshape.api.arguments import schema_keywords
from symshape.api.table import functional
from symshape.dims import Int, guard_if_true, product
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.checks import require, require_min_rank


def _require_several(count: Int, input: Tensor, what: str) -> None:
    message = "each {} must have more than one value, got shape {}"
    require(count != 1, message, what, input.shape, code="size-mismatch")


@functional
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    require(eps > 0 if training else eps >= 0, "eps must be positive, got {}", eps)
    if training:
        _require_several(product(input.shape[:1] + input.shape[2:]), input, "channel in training")
    return aten.batch_norm.default(
        input, weight, bias, running_mean, running_var, training, momentum, eps, True
    )


@functional
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if use_input_stats:
        _require_several(product(input.shape[2:]), input, "instance")
    statistics = running_mean, running_var
    return aten.instance_norm.default(input, weight, bias, *statistics, use_input_stats, momentum, eps, True)


@functional
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    result = aten.group_norm.default(input, num_groups, weight, bias, eps)
    _require_several(input.numel() // num_groups, input, "group")
    return result


@functional
def normalize(
    input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    lengths = input.norm(p, dim, keepdim=True).clamp_min(eps).expand_as(input)
    return aten.div(input, lengths, **schema_keywords("div", {"out": out}))


@functional
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    require_min_rank(input, 3, "input")
    if guard_if_true(input.numel() == 0):
        return input
    # The mean square over neighbouring channels, as a pooling with the channels for its first spatial dim.
    squares, is_flat = input * input, input.dim() == 3
    squares = squares.unsqueeze(1) if is_flat else squares.view(input.shape[0], 1, *input.shape[1:3], -1)
    others = squares.dim() - 3
    padded = aten.pad.default(squares, [0, 0] * others + [size // 2, (size - 1) // 2])
    pool = aten.avg_pool2d if is_flat else aten.avg_pool3d
    means = pool(padded, [size] + [1] * others, 1).squeeze(1)
    return input / ((means if is_flat else means.view(input.shape)) * alpha + k) ** beta
