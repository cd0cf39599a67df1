"""Convolutions, plain and transposed, and their backward."""

from collections.abc import Callable
from typing import Any, TypeAlias

from symshape.base import shorten
from symshape.dims import Bool, Int, known, sym_all, sym_any, sym_equal, sym_not
from symshape.ops.mechanisms import backends, flops
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.convolution_layout import (
    Convolution,
    requested_format,
    result_format,
    uses_library,
)
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.outputs import fresh, fresh_like, view
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.windows import per_dim, require_length, rule_per_rank, window_count, window_span
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape, can_cast, checked_sizes, has_contiguous_strides

Convolve: TypeAlias = Callable[..., Tensor]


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


def _is_skipped(input: Tensor) -> Bool:
    """No kernel runs on an input without samples or channels, so less is required of the call."""
    return (input.shape[0] == 0) | (input.shape[1] == 0)


def _require_computable(call: Convolution, shape: Shape) -> None:
    input, weight = call.input, call.weight
    skipped = _is_skipped(input)
    if input.dim() > 5 and not skipped:
        require_rank(input, (3, 4, 5), "input")
    if input.dtype is not weight.dtype and not skipped:
        require_same_dtype(input=input, weight=weight)
    for size in (*input.shape[2:], *weight.shape[1:]):
        if not known(size > 0):
            message = "input {} and weight {} must not be empty, unless the batch is"
            require(skipped | (size > 0), message, input.shape, weight.shape, code="size-mismatch")
    if call.transposed:
        _require_transposable(call, shape)


def _require_transposable(call: Convolution, shape: Shape) -> None:
    skipped = _is_skipped(call.input)
    message = "output_padding must be less than stride {} or dilation {}, got {}"
    for step, gap, extra in zip(call.stride, call.dilation, call.output_padding):
        require(skipped | (extra < step) | (extra < gap), message, step, gap, extra)
    for size in shape[2:]:
        if not known(size > 0):
            is_allowed = (size > 0) | ((size == 0) & (skipped | uses_library(call)))
            require(
                is_allowed, "padding must leave a result, but its shape is {}", shape, code="size-mismatch"
            )


def _require_bias(call: Convolution, bias: Tensor, channels: Int) -> None:
    require_shape(bias, (channels,), "bias")
    input = call.input
    if bias.dtype is input.dtype:
        return
    if _is_skipped(input):
        dtype = result_type(input, fresh(call.weight, ()))
        is_added = input.shape[1] == 0 or can_cast(bias.dtype, dtype)
        require(is_added, "a {} bias cannot be added to a {} result", bias.dtype, dtype, code="dtype")
        return
    # Most of PyTorch's own kernels cast it.
    is_cast = not call.transposed or (input.dim() < 5 and can_cast(bias.dtype, input.dtype))
    if not is_cast or uses_library(call):
        require_same_dtype(input=input, bias=bias)


def _result(call: Convolution, shape: Shape, joined_on: int) -> Tensor:
    """The output or a gradient."""
    if len(shape) == 3:
        image = _result(call.as_2d(), (*shape[:2], 1, shape[2]), joined_on)
        batch, channel, _, column = image.stride()
        return view(image, shape, (batch, channel, column))
    return fresh(call.input, shape, None, result_format(call, requested_format(call), shape, joined_on))


def _skipped_output(input: Tensor, weight: Tensor, shape: Shape) -> Tensor:
    """PyTorch multiplies the empty input by the weight, and views the product at the output's shape."""
    if input.shape[1] == 0:
        return fresh(input, checked_sizes((shape[0], 0, *shape[2:])), result_type(input, weight))
    require(weight.numel() > 0, "weight must not be empty, got shape {}", weight.shape, code="size-mismatch")
    if len(shape) == 3:
        image = _skipped_output(aten.unsqueeze.default(input, 2), weight, (*shape[:2], 1, shape[2]))
        batch, channel, _, column = image.stride()
        return view(image, shape, (batch, channel, column))
    scalar = fresh(weight, ())
    product = elementwise([input, scalar], dtype := result_type(input, scalar), computed_in=dtype)
    return product if sym_equal(shape, input.shape) else fresh(product, checked_sizes(shape))


def _skipping_matters(input: Tensor, weight: Tensor, shape: Shape) -> bool:
    """False if an empty batch is known to get the layout of any other, which saves a branch."""
    if known(sym_not(_is_skipped(input))):
        return False
    if not known((input.shape[1] != 1) | (shape[1] != 1)):  # a lone channel is sorted past the empty batch
        return True
    is_plain = input.dtype is weight.dtype and known(weight.numel() > 0)
    return not (
        is_plain and all(has_contiguous_strides(each.shape, each.stride()) for each in (input, weight))
    )


@rule("convolution", "_convolution", flops=flops.either_convolution)
def convolution(input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    call = _describe(input, weight, *settings[:6])
    shape = _output_shape(call)
    if bias is not None:
        _require_bias(call, bias, shape[1])
    _require_computable(call, shape)
    if _skipping_matters(input, weight, shape) and _is_skipped(input):
        return _skipped_output(input, weight, shape)
    return _result(call, shape, 1)


@rule("convolution_backward", flops=flops.convolution_backward(transposed=7))
def convolution_backward(
    grad_output: Tensor, input: Tensor, weight: Tensor, bias_sizes: Shape | None, *rest: Any
) -> tuple[Tensor | None, ...]:
    *settings, output_mask = rest
    require_length(output_mask, 3, "output_mask")
    wants_input, wants_weight, wants_bias = output_mask
    call = _describe(input, weight, *settings)
    shape = _output_shape(call)
    _require_computable(call, shape)
    is_unpadded = call.transposed or sym_all(extra == 0 for extra in call.output_padding)
    require(is_unpadded, "output_padding must be 0 unless transposed, got {}", call.output_padding)
    require_rank(grad_output, input.dim(), "grad_output")
    if _is_skipped(input):
        require(bias_sizes is not None or not wants_bias, "an empty input's bias gradient needs bias_sizes")
        return (
            fresh_like(input) if wants_input else None,
            fresh_like(weight) if wants_weight else None,
            fresh(weight, bias_sizes) if wants_bias else None,
        )
    require_shape(grad_output, shape, "grad_output")
    require_same_dtype(grad_output=grad_output, input=input)
    grad_weight = _result(call, weight.shape, 0) if wants_weight else None
    if wants_bias and not wants_weight and not backends.convolves_with_library(input) and uses_library(call):
        # oneDNN computes it along with the bias's, and PyTorch returns it as it is: in 2-d for a 1-d call.
        kernel_call = call.as_2d() if input.dim() == 3 else call
        grad_weight = _result(kernel_call, kernel_call.weight.shape, 0)
    grad_input = _result(call, input.shape, 1) if wants_input else None
    return grad_input, grad_weight, fresh(input, shape[1:2]) if wants_bias else None


def _batched(
    rank: int, convolve: Convolve, input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    """Convolve an input that may lack the batch dim, and may be complex."""
    require_rank(input, (rank + 1, rank + 2), "input")
    if input.dim() == rank + 1:
        batch = aten.unsqueeze.default(input, 0)
        return aten.squeeze.dim(_batched(rank, convolve, batch, weight, bias, *settings), 0)
    if input.dtype.is_complex:
        return _convolve_parts(convolve, input, weight, bias, *settings)
    return convolve(input, weight, bias, *settings)


def _convolve_parts(
    convolve: Convolve, input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    """A complex convolution is three real ones, by Gauss's trick."""
    require_same_dtype(input=input, weight=weight, bias=bias)
    x, w, b = map(_parts, (input, weight, bias))
    real = convolve(x[0], w[0], b[0], *settings)
    imaginary = convolve(x[1], w[1], None, *settings)
    mixed = convolve(x[0] + x[1], w[0] + w[1], None if bias is None else b[0] + b[1], *settings)
    return real - imaginary + (mixed - real - imaginary) * 1j


def _parts(tensor: Tensor | None) -> tuple[Any, Any]:
    if tensor is None:
        return None, None
    pairs = aten.view_as_real.default(tensor)
    return aten.select.int(pairs, -1, 0), aten.select.int(pairs, -1, 1)


@rule_per_rank("conv{}d", ranks=(1, 2, 3), composite=True, flops=flops.convolution)
def conv(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    stride, padding, dilation, groups = rest
    require_same_dtype(input=input, bias=bias)
    settings = (stride, padding, dilation, False, (0,) * rank, groups)
    return _batched(rank, aten.convolution.default, input, weight, bias, *settings)


@rule_per_rank("conv_transpose{}d.input", ranks=(2, 3), composite=True, flops=flops.transposed_convolution)
def conv_transpose(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    stride, padding, output_padding, groups, dilation = rest
    settings = (stride, padding, dilation, True, output_padding, groups)
    return _batched(rank, aten.convolution.default, input, weight, bias, *settings)


composite("conv_transpose1d", flops=flops.transposed_convolution)(lambda *args: conv_transpose(1, *args))


@rule_per_rank("conv{}d.padding", ranks=(1, 2, 3), composite=True, flops=flops.convolution)
def conv_with_named_padding(rank: int, input: Tensor, *rest: Any) -> Tensor:
    return _batched(rank, aten._convolution_mode.default, input, *rest)


@composite("_convolution_mode", flops=flops.convolution)
def convolution_mode(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: str,
    dilation: Shape,
    groups: Int,
) -> Tensor:
    require(padding in ("same", "valid"), "padding must be 'same' or 'valid', got {!r}", shorten(padding))
    before: Shape = (0,)
    if padding == "same":
        input, before = _padded_to_same_size(input, weight, stride, dilation)
    return aten.convolution.default(input, weight, bias, stride, before, dilation, False, (0,), groups)


def _padded_to_same_size(
    input: Tensor, weight: Tensor, stride: Shape, dilation: Shape
) -> tuple[Tensor, Shape]:
    """The padding for both sides, and the input with what one side needs beyond it."""
    require_min_rank(weight, 3, "weight")
    require_rank(input, weight.dim(), "input")
    kernel = weight.shape[2:]
    require(sym_all(step == 1 for step in stride), "padding='same' needs a stride of 1, got {}", stride)
    gaps = per_dim(dilation, len(kernel), "dilation")
    totals = [window_span(size, gap) - 1 for size, gap in zip(kernel, gaps)]
    extras = [total - 2 * (total // 2) for total in totals]
    if sym_any(extra != 0 for extra in extras):
        input = aten.constant_pad_nd.default(
            input, [side for extra in reversed(extras) for side in (0, extra)]
        )
    return input, tuple(total // 2 for total in totals)
