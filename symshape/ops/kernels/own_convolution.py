"""PyTorch's own 2-d convolution, which unfolds the input into a matrix and multiplies."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import product
from symshape.ops.kernels.common import (
    call,
    contiguous,
    copy,
    empty,
    into,
    kernel,
    or_undefined,
    placeholder,
    restrided,
    unseen,
)
from symshape.ops.mechanisms.convolution_layout import Convolution, requested_format
from symshape.ops.mechanisms.outputs import view
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import MemoryFormat, Shape, channels_last, contiguous_format


@kernel("thnn_conv2d")
def own_forward_wrapper(
    result: Tensor, input: Tensor, weight: Tensor, size: Shape, bias: Any, *rest: Any
) -> None:
    call(aten._slow_conv2d_forward.default, input, weight, size, or_undefined(bias), *rest, gives=result)


def _own_format(input: Tensor, weight: Tensor) -> MemoryFormat:
    return requested_format(Convolution(input, weight, (), (), (), False, (), 1))


def _as_matrix(weight: Tensor, memory_format: MemoryFormat) -> None:
    weight = contiguous(weight, memory_format)
    shape = weight.shape[0], product(weight.shape[1:])
    if memory_format is contiguous_format:
        aten.view.default(weight, shape)
    else:
        restrided(weight, shape, (shape[1], 1))


def _columns(
    input: Tensor, out: Tensor, size: Shape, stride: Shape, padding: Shape, memory_format: MemoryFormat
) -> None:
    """The patches of the input as a matrix. A pointwise kernel needs no copy."""
    sizes = [input.shape[1] * product(size), product(out.shape[2:])]
    if memory_format is channels_last:
        sizes.reverse()
    if not (all(each == 1 for each in (*size, *stride)) and all(each == 0 for each in padding)):
        empty(input, (input.shape[0], *sizes))
        return
    shape = (input.shape[0], *sizes)
    if memory_format is channels_last:
        columns = restrided(input, shape, (product(sizes), sizes[1], 1))
    else:
        columns = aten.view.default(input, shape)
    call(aten.detach.default, columns, gives=view(columns, shape, columns.stride()), is_leaf=True)


@kernel("_slow_conv2d_forward")
def own_forward(
    result: Tensor, input: Tensor, weight: Tensor, size: Shape, bias: Any, stride: Shape, padding: Shape
) -> Tensor:
    out, memory_format = placeholder(result), _own_format(input, weight)
    _as_matrix(weight, memory_format)
    _columns(contiguous(input, memory_format), result, size, stride, padding, memory_format)
    aten.resize_.default(out, result.shape, memory_format=memory_format)
    return out if bias is None else copy(out, aten.reshape.default(bias, (-1, 1, 1)))


@kernel("_slow_conv2d_backward.output_mask")
def own_backward(
    result: Sequence[Tensor | None], grad: Tensor, input: Tensor, weight: Tensor, *settings: Any
) -> Any:
    memory_format = _own_format(input, weight)
    of_input, of_weight, of_bias = made = [None if each is None else placeholder(grad) for each in result]
    if of_input is not None:
        _as_matrix(weight, memory_format)
        contiguous(input, memory_format), contiguous(grad, memory_format)
        aten.zero_.default(aten.resize_as_.default(of_input, input, memory_format=memory_format))
    if of_bias is not None:
        into(aten.sum.IntList_out, of_bias, unseen(grad, weight.shape[:1]), grad, (0, 2, 3))
    if of_weight is not None:
        aten.zero_.default(aten.resize_.default(of_weight, weight.shape, memory_format=memory_format))
        _as_matrix(of_weight, memory_format)
        input, grad = contiguous(input, memory_format), contiguous(grad, memory_format)
        size, stride, padding, _ = settings
        _columns(input, grad, size, stride, padding, memory_format)
    return made
