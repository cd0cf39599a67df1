"""Pooling, padding and resampling. Most of these kernels want operands without gaps, in one format."""

from typing import Any

from symshape.dims import Int, product, sym_equal
from symshape.ops.kernels.common import (
    contiguous,
    copy,
    depends_on_autograd,
    empty,
    fill,
    kernel,
    options,
    placeholder,
    restrided,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import suggest_memory_format
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.results import tensors_in
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat, Shape, channels_last, channels_last_3d, contiguous_format

_MOST_FOR_VECTORIZED = 128


def _packed_run(inputs: list[Tensor], outputs: Any, memory_format: MemoryFormat) -> None:
    """A result in another format is computed in a copy."""
    if inputs[0].numel() == 0 or tensors_in(outputs)[0].numel() == 0:
        unmodelled("an empty input or result")
    for each in inputs:
        contiguous(each, memory_format)
    for out, packed in [(each, contiguous(each, memory_format)) for each in tensors_in(outputs)]:
        if packed is not out:
            copy(out, packed)


def _packed_backward(inputs: list[Tensor], out: Tensor, memory_format: MemoryFormat) -> None:
    """As `_packed_run`, but the channels-last kernels turn to their result first."""
    if memory_format is contiguous_format or inputs[0].numel() == 0:
        return _packed_run(inputs, out, memory_format)
    packed = contiguous(out, memory_format)
    _packed_run(inputs, packed, memory_format)
    if packed is not out:
        copy(out, packed)
    return None


def _format(tensor: Tensor, spatial: int) -> MemoryFormat:
    if tensor.dim() == spatial + 2:
        return suggest_memory_format(tensor)
    if suggest_memory_format(tensor) is not contiguous_format:
        unmodelled("an unbatched volume that looks channels-last")
    return contiguous_format


def _resized(out: Tensor, like: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    return aten.resize_.default(out, like.shape, memory_format=memory_format)


@kernel("max_pool2d_with_indices avg_pool2d adaptive_max_pool2d")
def pool(result: Any, self: Tensor, *_: Any) -> None:
    _packed_run([self], result, _format(self, 2))


@kernel("max_pool2d_with_indices_backward avg_pool2d_backward")
def pool_backward(result: Tensor, grad: Tensor, self: Tensor, *rest: Any) -> None:
    aten.zero_.default(result)
    _packed_backward([grad, *tensors_in(rest)], result, _format(grad, 2))


@kernel("adaptive_max_pool2d_backward")
def adaptive_max_pool_backward(result: Tensor, grad: Tensor, self: Tensor, indices: Tensor) -> None:
    _packed_backward([grad, indices], aten.zero_.default(result), _format(self, 2))


@kernel("avg_pool3d reflection_pad1d replication_pad1d")
def on_contiguous_input(result: Tensor, self: Tensor, *_: Any) -> None:
    _packed_run([self], result, contiguous_format)


@kernel(
    "reflection_pad1d_backward replication_pad1d_backward",
    "upsample_nearest1d_backward upsample_linear1d_backward",
)
def backward_on_contiguous_gradient(result: Tensor, grad: Tensor, *_: Any) -> None:
    _packed_run([grad], aten.zero_.default(result), contiguous_format)


@kernel("upsample_bicubic2d_backward")
def bicubic_backward(result: Tensor, grad: Tensor, *_: Any) -> None:
    if sym_equal(grad.shape, result.shape) or not result.is_contiguous():
        unmodelled("an image that keeps its size, or is channels-last")
    backward_on_contiguous_gradient(result, grad)


@kernel("avg_pool3d_backward")
def avg_pool3d_backward(result: Tensor, grad: Tensor, *_: Any) -> None:
    contiguous(grad)
    aten.zero_.default(result)


@kernel("max_pool1d")
def max_pool1d(result: Tensor, self: Tensor, *settings: Any) -> Any:
    """A tensor that requires grad takes the way of `max_pool1d_with_indices` instead."""
    depends_on_autograd()
    out = empty(self, (1, *result.shape)[-3:])
    contiguous(self)
    return out if self.dim() == 3 else aten.squeeze_.dim(out, 0)


@kernel("max_pool3d_with_indices")
def max_pool3d(result: tuple[Tensor, Tensor], self: Tensor, *_: Any) -> Any:
    if self.dim() != 5:
        unmodelled("an unbatched input")
    memory_format = _format(self, 3)
    made = [_resized(out, result[0], memory_format) for out in [placeholder(each) for each in result]]
    _packed_run([self], made, memory_format)
    return made


@kernel("max_pool3d_with_indices_backward")
def max_pool3d_backward(result: Tensor, grad: Tensor, self: Tensor, *rest: Any) -> Any:
    if self.dim() != 5:
        unmodelled("an unbatched input")
    out = aten.zero_.default(_resized(placeholder(self), self, _format(self, 3)))
    _packed_backward([grad, rest[-1]], out, _format(grad, 3))
    return out


@kernel("_adaptive_avg_pool2d reflection_pad2d")
def into_resized(result: Tensor, self: Tensor, *_: Any) -> Tensor:
    out = _resized(placeholder(self), result, _format(self, 2) if self.dim() == 4 else None)
    _packed_run([self], out, _format(self, 2))
    return out


@kernel("_adaptive_avg_pool2d_backward")
def adaptive_pool_backward(result: Tensor, grad: Tensor, self: Tensor) -> Any:
    out = aten.zero_.default(_resized(placeholder(self), self, _format(self, 2)))
    _packed_backward([grad], out, _format(grad, 2))
    return out


@kernel("_adaptive_avg_pool3d")
def adaptive_pool3d(result: Tensor, self: Tensor, size: Any) -> Tensor:
    return _resized(placeholder(self), result, None)


@kernel("_adaptive_avg_pool3d_backward")
def adaptive_pool3d_backward(result: Tensor, grad: Tensor, self: Tensor) -> Any:
    out = aten.zeros_like.default(self, memory_format=contiguous_format)
    contiguous(grad)
    return out


@kernel("replication_pad2d replication_pad3d reflection_pad3d")
def pad(result: Tensor, self: Tensor, padding: Any) -> None:
    memory_format = _format(self, len(padding) // 2)
    _packed_run([self], _resized(result, result, memory_format), memory_format)


@kernel("reflection_pad2d_backward replication_pad2d_backward replication_pad3d_backward")
def pad_backward(result: Tensor, grad: Tensor, self: Tensor, padding: Any) -> Any:
    out = aten.zeros_like.default(self, memory_format=_format(self, len(padding) // 2))
    _packed_backward([grad], out, _format(grad, len(padding) // 2))
    return out


@kernel("pixel_shuffle pixel_unshuffle")
def shuffle(result: Tensor, self: Tensor, factor: Int) -> Tensor:
    memory_format = _format(self, 2)
    out = _resized(placeholder(self), result, memory_format)
    _packed_run([self], out, memory_format)
    return out


@kernel("grid_sampler_2d")
def grid_sampler(result: Tensor, input: Tensor, *_: Any) -> Tensor:
    if accumulator(input.dtype) is not input.dtype:
        unmodelled("a low-precision input")
    return empty(result)


@kernel("grid_sampler_2d_backward")
def grid_sampler_backward(result: Any, grad: Tensor, input: Tensor, grid: Tensor, *rest: Any) -> Any:
    if accumulator(input.dtype) is not input.dtype or grad.numel() * input.numel() == 0:
        unmodelled("a low-precision or empty input")
    of_input = aten.zeros_like.default(input, memory_format=contiguous_format) if rest[-1][0] else None
    of_grid = aten.empty_like.default(grid, memory_format=contiguous_format)
    contiguous(grad)
    return of_input, of_grid


def _base_grid(like: Tensor, size: Shape, align_corners: bool) -> Any:
    """For each sample and point: its coordinates, last dim first, and a 1."""
    batch, _, *spatial = size
    grid = empty(like, (batch, *spatial, len(spatial) + 1))
    for index, steps in enumerate(reversed(spatial)):
        column = aten.select.int(grid, -1, index)
        line = aten.linspace.default(-1, 1, steps, **options(like)) if steps > 1 else empty(like, (1,))
        if steps > 1 and not align_corners:
            line = aten.div.Scalar(aten.mul.Scalar(line, steps - 1), steps)
        for _ in range(index):
            aten.unsqueeze_.default(line, -1)
        copy(column, line)
    fill(aten.select.int(grid, -1, len(spatial)), 1)
    return aten.view.default(grid, (batch, product(spatial), len(spatial) + 1))


@kernel("affine_grid_generator")
def affine_grid(result: Tensor, theta: Tensor, size: Shape, align_corners: bool) -> Any:
    points = aten.bmm.default(_base_grid(theta, size, align_corners), aten.transpose.int(theta, 1, 2))
    return aten.view.default(points, result.shape)


@kernel("affine_grid_generator_backward")
def affine_grid_backward(result: Tensor, grad: Tensor, size: Shape, align_corners: bool) -> Any:
    grid = aten.transpose.int(_base_grid(grad, size, align_corners), 1, 2)
    points = aten.reshape.default(grad, (size[0], grid.shape[2], grad.shape[-1]))
    return aten.transpose.int(aten.bmm.default(grid, points), 1, 2)


def _channels_last(tensor: Tensor) -> MemoryFormat:
    return channels_last if tensor.dim() == 4 else channels_last_3d


def _declare_upsampling(names: str, taps: int) -> None:
    @kernel(names)
    def upsample(result: Tensor, self: Tensor, *_: Any) -> None:
        if self.numel() == 0 or not self.dtype.is_floating_point:
            unmodelled("an empty or integer input")
        if self.dim() > 3 and taps < 4:
            has_channels = self.is_contiguous(_channels_last(self)) and self.shape[1] > 3
            if has_channels or (self.dim() == 4 and sum(result.shape[2:]) <= _MOST_FOR_VECTORIZED):
                return _packed_run([self], result, _channels_last(self))
        restrided(self, result.shape, (*self.stride()[:2], *[0] * (self.dim() - 2)))
        # For each spatial dim and each neighbour: where to read, and with what weight.
        for dim in range(2, self.dim()):
            shape = replaced((1,) * self.dim(), dim, result.shape[dim])
            for weights in [aten.ones.default if taps == 1 else aten.empty.memory_format] * taps:
                aten.empty.memory_format(shape, dtype=DType.int64, device=self.device)
                weights(shape, dtype=self.dtype, device=self.device)
        return None


_NEAREST = [
    f"{name}{rank}d" for name in ("upsample_nearest", "_upsample_nearest_exact") for rank in (1, 2, 3)
]
_declare_upsampling(" ".join(_NEAREST), 1)
_declare_upsampling("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", 2)
_declare_upsampling("upsample_bicubic2d", 4)


@kernel(
    *(f"{name}_backward" for name in _NEAREST if not name.endswith("1d")),
    "upsample_bilinear2d_backward upsample_trilinear3d_backward",
)
def upsample_backward(result: Tensor, grad: Tensor, *_: Any) -> None:
    memory_format = _channels_last(grad) if grad.is_contiguous(_channels_last(grad)) else contiguous_format
    _packed_run([grad], aten.zero_.default(result), memory_format)
