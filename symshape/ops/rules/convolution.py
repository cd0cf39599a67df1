"""Convolutions, plain and transposed, and their backward."""

from typing import Any

from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.convolution_layout import Convolution, output_strides
from symshape.ops.mechanisms.outputs import allocate
from symshape.ops.mechanisms.windows import per_dim, rule_per_rank, window_count, window_span
from symshape.ops.namespace import aten
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape


def _describe(
    input: Tensor,
    weight: Tensor,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: Int,
) -> Convolution:
    require_min_rank(weight, 3, "weight")
    require_rank(input, weight.dim(), "input")
    rank = weight.dim() - 2
    require(groups > 0, "groups must be positive, got {}", groups)
    filters = weight.shape[0]
    message = "weight's first size must be a positive multiple of groups={}, got {}"
    require((filters >= groups) & (filters % groups == 0), message, groups, filters, code="size-mismatch")
    channels = filters if transposed else weight.shape[1] * groups
    require_equal(input.shape[1], channels, "input's channels and the channels that weight takes")
    return Convolution(
        input,
        weight,
        per_dim(stride, rank, "stride"),
        per_dim(padding, rank, "padding", minimum=0),
        per_dim(dilation, rank, "dilation"),
        transposed,
        per_dim(output_padding, rank, "output_padding", minimum=0),
        groups,
    )


def _output_shape(call: Convolution) -> Shape:
    batch, _, *image = call.input.shape
    filters, per_group, *kernel = call.weight.shape
    spans = map(window_span, kernel, call.dilation)
    settings = zip(image, spans, call.stride, call.padding, call.output_padding)
    if call.transposed:
        sizes = [(size - 1) * step + span - 2 * pad + extra for size, span, step, pad, extra in settings]
        return (batch, per_group * call.groups, *sizes)
    return (
        batch,
        filters,
        *[window_count(size, 2 * pad - span, step) for size, span, step, pad, _ in settings],
    )


def _require_computable(call: Convolution, shape: Shape) -> None:
    """What the kernels require. None of them runs for an input without samples or channels."""
    batch, channels, *image = call.input.shape
    skipped = (batch == 0) | (channels == 0)
    require(
        skipped | (call.input.dim() <= 5),
        "input must have 3 to 5 dims, got {}",
        call.input.dim(),
        code="rank",
    )
    for name, sizes in (("input", image), ("weight", call.weight.shape[1:]), ("the result", shape[2:])):
        for size in sizes:
            require(skipped | (size > 0), "the sizes {} of {} must be positive", tuple(sizes), name)
    if call.transposed:
        message = "output_padding must be less than stride {} or dilation {}, got {}"
        for step, gap, extra in zip(call.stride, call.dilation, call.output_padding):
            require(skipped | (extra < step) | (extra < gap), message, step, gap, extra)


@rule("convolution")
def convolution(input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    call = _describe(input, weight, *settings)
    shape = _output_shape(call)
    if bias is not None:
        require_shape(bias, shape[1:2], "bias")
    _require_computable(call, shape)
    require_same_dtype(input=input, weight=weight, bias=bias)
    if input.shape[1] == 0:
        shape = (shape[0], 0, *shape[2:])
    return allocate(shape, output_strides(call, shape), input.dtype, input.device)


def _convolve(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    """`convolution`, for an input that may lack the batch dim."""
    require_rank(input, (rank + 1, rank + 2), "input")
    if input.dim() == rank + 2:
        return aten.convolution.default(input, weight, bias, *settings)
    return aten.squeeze.dim(
        aten.convolution.default(aten.unsqueeze.default(input, 0), weight, bias, *settings), 0
    )


@rule_per_rank("conv{}d", ranks=(1, 2, 3), composite=True)
def conv(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: Int,
) -> Tensor:
    require_same_dtype(input=input, bias=bias)
    return _convolve(rank, input, weight, bias, stride, padding, dilation, False, (0,) * rank, groups)
