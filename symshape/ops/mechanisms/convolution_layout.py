"""The layout of a convolution's results, which depends on the back end that PyTorch picks.

Where both operands are contiguous, every back end gives a contiguous result, and none is chosen.
"""

from typing import NamedTuple

from symshape.dims import Bool, Int, known, product, sym_all, sym_any
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.outputs import fresh, suggest_memory_format, view
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.tensor import Tensor
from symshape.tensor import (
    DType,
    MemoryFormat,
    Shape,
    channels_last,
    contiguous_format,
    has_contiguous_strides,
)

_ONEDNN_MIN_BATCH = 16
_ONEDNN_MIN_ELEMENTS = 20480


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

    def as_2d(self) -> "Convolution":
        """A 1-d call as PyTorch runs it: on a contiguous copy of the input, as images of one row."""
        return Convolution(
            _one_row(_packed(self.input, contiguous_format)),
            _one_row(self.weight),
            (1, *self.stride),
            (0, *self.padding),
            (1, *self.dilation),
            self.transposed,
            (0, *self.output_padding),
            self.groups,
        )


def _one_row(tensor: Tensor) -> Tensor:
    sizes, strides = tensor.shape, tensor.stride()
    return view(tensor, (*sizes[:2], 1, sizes[2]), (*strides[:2], sizes[2] * strides[2], strides[2]))


def _packed(tensor: Tensor, memory_format: MemoryFormat) -> Tensor:
    return tensor if tensor.is_contiguous(memory_format) else fresh(tensor, memory_format=memory_format)


def requested_format(call: Convolution) -> MemoryFormat:
    """Either operand may ask for channels-last."""
    memory_format = suggest_memory_format(call.input)
    return suggest_memory_format(call.weight) if memory_format is contiguous_format else memory_format


def result_format(call: Convolution, requested: MemoryFormat, shape: Shape, joined_on: int) -> MemoryFormat:
    """The format of one result.

    Its groups lie along `joined_on`, which is 0 for the weight's gradient and otherwise 1.
    """
    if requested is contiguous_format and not _groups_may_show_format(call):
        return requested
    if backends.convolves_with_library(call.input):
        return requested if backends.library_keeps_channels_last(call.input) else contiguous_format
    # The kernel looks again at the repacked operands, in which dims of size 1 may hide the format.
    input, weight = _packed(call.input, requested), _packed(call.weight, requested)
    packed = call._replace(input=input, weight=weight)
    if requested is contiguous_format or not (_shows(input, requested) or _shows(weight, requested)):
        is_revealed = _groups_may_show_format(packed) and _own_kernel_keeps_format(packed, shape, joined_on)
        return channels_last if is_revealed and not uses_library(call) else contiguous_format
    if requested is channels_last and _own_kernel_keeps_format(packed, shape, joined_on):
        return requested
    return requested if uses_library(call) else contiguous_format


def _groups_may_show_format(call: Convolution) -> Bool:
    """In one pixel with unusual strides, a group can look channels-last although the whole does not."""
    image = call.input
    if known(call.groups == 1) or image.dim() != 4 or has_contiguous_strides(image.shape, image.stride()):
        return False
    return sym_all(image.shape[dim] == 1 for dim in (0, 2, 3))


def _shows(tensor: Tensor, memory_format: MemoryFormat = channels_last) -> bool:
    return suggest_memory_format(tensor) is memory_format


def _own_kernel_keeps_format(call: Convolution, shape: Shape, joined_on: int) -> Bool:
    """PyTorch's own 2-d kernels convolve each group alone, and the results are concatenated."""
    input, weight = _one_group(call.input, 1, call.groups), _one_group(call.weight, 0, call.groups)
    follows_weight = joined_on == 0 and (call.transposed or sym_all(gap == 1 for gap in call.dilation))
    if not (_shows(weight) if follows_weight else _shows(input) or _shows(weight)):
        return False
    return call.groups == 1 or product(shape[1:]) > (call.groups if joined_on == 1 else 1)


def _one_group(tensor: Tensor, dim: int, groups: Int) -> Tensor:
    if groups == 1:
        return tensor
    part = view(tensor, replaced(tensor.shape, dim, tensor.shape[dim] // groups), tensor.stride())
    return _packed(part, suggest_memory_format(tensor))


def uses_library(call: Convolution) -> Bool:
    """Whether cuDNN or oneDNN runs the call, and not PyTorch's own kernels.

    The CPU is taken to use one thread, and to have oneDNN kernels for bfloat16 but not for float16.
    """
    input = call.input
    if backends.convolves_with_library(input):
        return True
    if input.dim() == 3:
        return uses_library(call.as_2d())
    if input.dtype not in (DType.float32, DType.bfloat16):
        return False
    if call.transposed and sym_any(extra >= step for extra, step in zip(call.output_padding, call.stride)):
        return False
    if input.dtype is DType.bfloat16:
        return True
    batch, (height, width) = input.shape[0], call.weight.shape[-2:]
    more_than_pointwise = sym_any(each != 1 for each in (*call.stride, *call.dilation, height, width))
    is_large = product(input.shape[:4]) > _ONEDNN_MIN_ELEMENTS
    pays_off = (call.groups > 1) | ((height > 3) & (width > 3)) | (batch > 1) | is_large
    return (more_than_pointwise | (batch >= _ONEDNN_MIN_BATCH)) & pays_off
