"""Convolutions, which go to oneDNN or to PyTorch's own kernels, depending on their sizes."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int
from symshape.ops.kernels import onednn
from symshape.ops.kernels.common import (
    adds_no_calls,
    call,
    contiguous,
    depends_on_processor,
    kernel,
    or_undefined,
    turns,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.convolution_layout import Convolution, requested_format, uses_library
from symshape.ops.mechanisms.outputs import fresh, suggest_memory_format
from symshape.ops.mechanisms.scalars import HALF_PRECISION
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.mechanisms.windows import per_dim
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import MemoryFormat, contiguous_format

Gradients = Sequence[Tensor | None]

adds_no_calls("_nnpack_available")


def _described(input: Tensor, weight: Tensor, *settings: Any) -> Convolution:
    if input.numel() == 0:
        unmodelled("an empty input")
    if input.dtype in HALF_PRECISION or input.dim() == 5:
        depends_on_processor()
    stride, padding, dilation, transposed, output_padding, groups = settings[:6]
    rank = input.dim() - 2
    stride, padding, dilation, output_padding = (
        per_dim(each, rank, "a setting", None) for each in (stride, padding, dilation, output_padding)
    )
    return Convolution(input, weight, stride, padding, dilation, transposed, output_padding, groups)


def _as_images(conv: Convolution, input: Tensor) -> Convolution:
    """A 1-d call runs on images of one row."""
    return conv.as_2d()._replace(
        input=aten.unsqueeze.default(input, 2), weight=aten.unsqueeze.default(conv.weight, 2)
    )


def _one_row(tensor: Tensor | None) -> Any:
    return None if tensor is None else fresh(tensor, (*tensor.shape[:2], 1, tensor.shape[2]))


def _packed(conv: Convolution, memory_format: MemoryFormat) -> Convolution:
    return conv._replace(
        input=contiguous(conv.input, memory_format), weight=contiguous(conv.weight, memory_format)
    )


def _require_own_kernel(conv: Convolution) -> MemoryFormat:
    if conv.transposed or conv.input.dim() != 4 or any(gap != 1 for gap in conv.dilation):
        unmodelled("PyTorch's own transposed, dilated and 3-d kernels")
    call(aten._nnpack_available.default, gives=True)
    return requested_format(conv)


def _group(tensor: Any, dim: int, index: int, groups: Int) -> Any:
    if tensor is None or groups == 1:
        return tensor
    size = tensor.shape[dim] // groups
    return contiguous(aten.narrow.default(tensor, dim, index * size, size), suggest_memory_format(tensor))


def _share(tensor: Tensor, dim: int, groups: Int, memory_format: MemoryFormat) -> Tensor:
    shape = replaced(tensor.shape, dim, tensor.shape[dim] // groups)
    return fresh(tensor, shape, memory_format=memory_format if tensor.dim() == 4 else contiguous_format)


@kernel("convolution", any_device=True)
def convolution(result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Any:
    return aten._convolution.default(input, weight, or_undefined(bias), *settings, False, False, True, True)


@kernel("_convolution")
def forward(result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Any:
    conv = _described(input, weight, *settings)
    if input.dim() == 3:
        return aten.squeeze.dim(_forward(_one_row(result), _as_images(conv, contiguous(input)), bias), 2)
    return _forward(result, conv, bias)


def _forward(result: Tensor, conv: Convolution, bias: Tensor | None) -> Any:
    if uses_library(conv):
        memory_format = requested_format(conv)
        conv, bias = _packed(conv, memory_format), None if bias is None else contiguous(bias)
        out = fresh(result, memory_format=memory_format)
        if conv.transposed:
            return onednn.forward(out, conv)
        settings = conv.padding, conv.stride, conv.dilation, conv.groups
        return call(
            aten.mkldnn_convolution.default, conv.input, conv.weight, or_undefined(bias), *settings, gives=out
        )
    memory_format = _require_own_kernel(conv)
    conv, parts = _packed(conv, memory_format), []
    for index in turns(conv.groups):
        input, weight, part_bias = (
            _group(each, dim, index, conv.groups)
            for each, dim in ((conv.input, 1), (conv.weight, 0), (bias, 0))
        )
        share = _share(result, 1, conv.groups, memory_format)
        arguments = input, weight, weight.shape[2:], or_undefined(part_bias), conv.stride, conv.padding
        parts.append(call(aten.thnn_conv2d.default, *arguments, gives=share))
    return parts[0] if len(parts) == 1 else aten.cat.default(parts, 1)


@kernel("convolution_backward")
def backward(
    result: Gradients, grad: Tensor, input: Tensor, weight: Tensor, bias_sizes: Any, *settings: Any
) -> Any:
    conv = _described(input, weight, *settings)
    if [each is not None for each in result] != list(settings[-1]):
        unmodelled("a gradient that was not asked for")
    if input.dim() != 3:
        return _backward(result, grad, conv)
    input, grad = contiguous(input), aten.unsqueeze.default(grad, 2)
    made = _backward([*map(_one_row, result[:2]), result[2]], grad, _as_images(conv, input))
    return [each if each is None or each.dim() == 1 else aten.squeeze.dim(each, 2) for each in made]


def _backward(result: Gradients, grad: Tensor, conv: Convolution) -> Any:
    if uses_library(conv):
        memory_format = requested_format(conv)
        _packed(conv, memory_format), contiguous(grad, memory_format)
        return onednn.backward(result, grad, conv, memory_format)
    memory_format = _require_own_kernel(conv)
    conv, dims, parts = _packed(conv, memory_format), (1, 0, 0), []
    for index in turns(conv.groups):
        operands = [
            _group(each, dim, index, conv.groups)
            for each, dim in ((grad, 1), (conv.input, 1), (conv.weight, 0))
        ]
        shares = tuple(
            None if each is None else _share(each, dim, conv.groups, memory_format)
            for each, dim in zip(result, dims)
        )
        settings = conv.weight.shape[2:], conv.stride, conv.padding, [each is not None for each in result]
        parts.append(call(aten._slow_conv2d_backward.output_mask, *operands, *settings, gives=shares))
    if len(parts) == 1:
        return list(parts[0])
    return [None if each[0] is None else aten.cat.default(each, dim) for each, dim in zip(zip(*parts), dims)]
