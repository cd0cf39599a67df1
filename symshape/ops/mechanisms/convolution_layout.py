"""The strides of a convolution's results, which depend on the back end that PyTorch picks."""

from typing import NamedTuple

from symshape.dims import Int
from symshape.ops.mechanisms.outputs import suggest_memory_format
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape, contiguous_format, strides_for


class Convolution(NamedTuple):
    """A call's arguments, with one setting for each spatial dim."""

    input: Tensor
    weight: Tensor
    stride: Shape
    padding: Shape
    dilation: Shape
    transposed: bool
    output_padding: Shape
    groups: Int


def output_strides(call: Convolution, shape: Shape) -> Shape:
    first = suggest_memory_format(call.input)
    return strides_for(shape, suggest_memory_format(call.weight) if first is contiguous_format else first)
