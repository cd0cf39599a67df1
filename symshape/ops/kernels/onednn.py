"""Convolutions in oneDNN, as it runs them with AVX2.

It copies a contiguous operand into blocks of channels, and its result back. It allocates those copies
itself, so they count toward memory though no trace shows them. Channels-last operands need no copy.
"""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int
from symshape.ops.hooks import note_workspace
from symshape.ops.kernels.common import contiguous, depends_on_processor, empty, kernel, placeholder, unseen
from symshape.ops.mechanisms.convolution_layout import Convolution, requested_format
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import MemoryFormat, Shape, channels_last, contiguous_format, strides_for

_BLOCK = 8


def _in_blocks(tensor: Tensor) -> Tensor:
    return unseen(tensor, replaced(tensor.shape, 1, (tensor.shape[1] + _BLOCK - 1) // _BLOCK * _BLOCK))


def _has_blocks(conv: Convolution) -> bool:
    """Groups that do not fill whole blocks are multiplied as plain matrices, unless each is one channel."""
    outputs, inputs = conv.weight.shape[0] // conv.groups, conv.weight.shape[1]
    return bool(
        (conv.groups == 1)
        | ((inputs == 1) & (outputs == 1))
        | ((inputs % _BLOCK == 0) & (outputs % _BLOCK == 0))
    )


def _copies(conv: Convolution, *tensors: Tensor) -> list[Tensor]:
    """An input of three channels, such as an image, is read as it is."""
    is_image = conv.input.shape[1] == 3
    return [
        _in_blocks(each) for each in tensors if _has_blocks(conv) and not (each is conv.input and is_image)
    ]


def _spreads_channels_last(conv: Convolution) -> bool:
    """Whether it writes channels-last where it spreads values out, as an input's gradient does."""
    if all(step == 1 for step in conv.stride):
        return False
    depends_on_processor()
    return bool(conv.groups == 1) and conv.input.dim() == 4 and all(gap == 1 for gap in conv.dilation)


def _copied_out(result: Tensor, own: Tensor, strides: Shape | None = None) -> Tensor:
    strides = strides or strides_for(result.shape, contiguous_format)
    dense = contiguous(aten.as_strided_.default(empty(result), result.shape, strides))
    note_workspace(own)
    return aten.resize_.default(dense, result.shape, memory_format=contiguous_format)


def _convolve(
    result: Tensor, source: Tensor, conv: Convolution, memory_format: MemoryFormat, spreads: bool
) -> Any:
    out = placeholder(result)
    if memory_format is not contiguous_format:
        return aten.resize_.default(out, result.shape, memory_format=memory_format)
    is_channels_last = spreads and _spreads_channels_last(conv)
    own = _in_blocks(result) if _has_blocks(conv) and not is_channels_last else unseen(result)
    note_workspace(own, unseen(conv.weight), *_copies(conv, source))
    return _copied_out(result, own, strides_for(result.shape, channels_last) if is_channels_last else None)


def forward(result: Tensor, conv: Convolution) -> Any:
    return _convolve(result, conv.input, conv, requested_format(conv), spreads=conv.transposed)


@kernel("mkldnn_convolution")
def plain_forward(
    result: Tensor,
    input: Tensor,
    weight: Tensor,
    bias: Any,
    padding: Shape,
    stride: Shape,
    dilation: Shape,
    groups: Int,
) -> Any:
    if input.dim() == 5:
        depends_on_processor()
    return forward(result, Convolution(input, weight, stride, padding, dilation, False, (), groups))


def _weight_strides(conv: Convolution) -> Shape | None:
    """A depthwise window that is taller than the image is left to a matrix product, with outputs last."""
    if conv.input.dim() != 4 or conv.transposed or conv.groups == 1:
        return None
    outputs, inputs, height, width = conv.weight.shape
    return (1, outputs, width * outputs, outputs) if inputs == 1 and conv.input.shape[2] < height else None


def backward(
    result: Sequence[Tensor | None], grad: Tensor, conv: Convolution, memory_format: MemoryFormat
) -> Any:
    of_input, of_weight, of_bias = result
    if of_input is not None:
        of_input = _convolve(of_input, grad, conv, memory_format, spreads=not conv.transposed)
    if of_weight is None and of_bias is None:
        return of_input, None, None
    own = unseen(conv.weight)
    is_packed = memory_format is not contiguous_format
    note_workspace(own, *(() if is_packed else _copies(conv, grad, conv.input)))
    if of_bias is not None:
        of_bias = _copied_out(of_bias, unseen(of_bias))
    dense = _copied_out(conv.weight, own, _weight_strides(conv) if is_packed else None)
    if is_packed:
        depends_on_processor()  # oneDNN may leave it in a layout that needs one more copy.
        dense = aten.to.dtype_layout(dense, memory_format=memory_format)
    return of_input, None if of_weight is None else dense, of_bias
