"""Max and average pooling over sliding windows, and their backwards."""

from typing import Any

from symshape.dims import Int, sym_min
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_dtype,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.outputs import allocate, fresh, suggest_memory_format, view
from symshape.ops.mechanisms.scalars import require_fits
from symshape.ops.mechanisms.windows import (
    per_dim,
    require_length,
    rule_per_rank,
    spatial_format,
    window_count,
    window_span,
)
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, channels_last, channels_last_3d, strides_for

_HALF_THE_KERNEL = "padding must be at most half the kernel size {}, got {}"


def require_poolable(self: Tensor, rank: int, nonempty: int) -> None:
    """The batch dim is optional, and the last `nonempty` dims must hold something."""
    require_rank(self, (rank + 1, rank + 2), "self")
    for size in self.shape[-nonempty:]:
        require(size > 0, "the last {} sizes of self must not be 0, got {}", nonempty, self.shape)


def _pooled_shape(
    rank: int,
    self: Tensor,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool,
) -> Shape:
    require_poolable(self, rank, rank + 1)
    # Only max_pool1d's own kernel keeps these in 64 bits.
    for value in (*kernel_size, *stride, *padding, *dilation) if rank > 1 else ():
        require_fits(value, DType.int32, "a window's size, stride, padding or dilation")
    kernel_size = per_dim(kernel_size, rank, "kernel_size")
    settings = zip(
        self.shape[-rank:],
        kernel_size,
        per_dim(stride or kernel_size, rank, "stride"),
        per_dim(padding, rank, "padding", minimum=0),
        per_dim(dilation, rank, "dilation"),
    )
    return (*self.shape[:-rank], *[_pooled_size(*setting, ceil_mode) for setting in settings])


def _pooled_size(size: Int, kernel: Int, stride: Int, padding: Int, dilation: Int, ceil_mode: bool) -> Int:
    require(2 * padding <= kernel, _HALF_THE_KERNEL, kernel, padding)
    reach = 2 * padding - window_span(kernel, dilation)
    if ceil_mode:
        # A partial window counts, unless it starts in the padding after the input.
        reach = sym_min(reach + stride - 1, padding - 1)
    return window_count(size, reach, stride)


def _like_max_pooled(rank: int, self: Tensor, shape: Shape) -> Tensor:
    if rank == 2 or self.dim() == 5:
        return fresh(self, shape, None, spatial_format(self, rank))
    # An unbatched volume keeps its channels last too, if it has no gaps.
    batch = view(self, (1, *self.shape), (0, *self.stride()))
    if not self.is_contiguous() and batch.is_contiguous(channels_last_3d):
        return allocate(shape, strides_for((1, *shape), channels_last_3d)[1:], self.dtype, self.device)
    message = "an unbatched self must not be laid out as a channels-last batch, got strides {}"
    require(suggest_memory_format(self) is not channels_last, message, self.stride(), code="memory-format")
    return fresh(self, shape)


def input_gradient(grad_output: Tensor, self: Tensor) -> Tensor:
    require_same_dtype(grad_output=grad_output, self=self)
    return fresh(self, memory_format=spatial_format(self, 2))


@rule_per_rank("max_pool{}d_with_indices", ranks=(2, 3), tags=Tag.REDUCTION)
def max_pool_with_indices(rank: int, self: Tensor, *window: Any) -> tuple[Tensor, Tensor]:
    values = _like_max_pooled(rank, self, _pooled_shape(rank, self, *window))
    return values, allocate(values.shape, values.stride(), DType.int64, self.device)


@rule_per_rank("max_pool{}d", ranks=(2, 3), composite=True)
def max_pool(rank: int, self: Tensor, *window: Any) -> Any:
    return getattr(aten, f"max_pool{rank}d_with_indices").default(self, *window)[0]


def _given_volume(
    grad_output: Tensor, self: Tensor, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape
) -> Shape:
    """In 3-d PyTorch takes the number of windows from the gradient, and does not compare the batch sizes."""
    require_poolable(self, 3, 4)
    require_poolable(grad_output, 3, 3)
    kernel_size = per_dim(kernel_size, 3, "kernel_size")
    per_dim(stride or kernel_size, 3, "stride")
    per_dim(dilation, 3, "dilation")
    for kernel, amount in zip(kernel_size, per_dim(padding, 3, "padding", minimum=None)):
        require(2 * amount <= kernel, _HALF_THE_KERNEL, kernel, amount)
    return (*self.shape[:-3], *grad_output.shape[-3:])


@rule_per_rank("max_pool{}d_with_indices_backward", ranks=(2, 3), tags=Tag.REDUCTION)
def max_pool_backward(rank: int, grad_output: Tensor, self: Tensor, *rest: Any) -> Tensor:
    *window, indices = rest
    shape = _pooled_shape(rank, self, *window) if rank == 2 else _given_volume(grad_output, self, *window[:4])
    for name, operand in (("grad_output", grad_output), ("indices", indices)):
        require_rank(operand, self.dim(), name)
        require_shape(operand, (*operand.shape[:-4], *shape[-4:]), name)
    require_dtype(indices, DType.int64, "indices")
    require_same_dtype(grad_output=grad_output, self=self)
    if rank == 3 and self.dim() == 4:
        with trusted():
            for operand in (grad_output, self):
                require_contiguous(_like_max_pooled(rank, operand, self.shape), "an unbatched gradient")
    return _like_max_pooled(rank, self, self.shape)


def _averaged_shape(
    rank: int,
    self: Tensor,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Int | None,
) -> Shape:
    require(divisor_override is None or divisor_override != 0, "divisor_override must not be 0")
    shape = _pooled_shape(rank, self, kernel_size, stride, padding, (1,), ceil_mode)
    if rank == 3:
        for size, kernel in zip(self.shape[-3:], per_dim(kernel_size, 3, "kernel_size")):
            require(size >= kernel, "the kernel size {} must not exceed the input size {}", kernel, size)
    return shape


@rule("avg_pool2d", tags=Tag.REDUCTION)
def avg_pool2d(self: Tensor, *window: Any) -> Tensor:
    return fresh(self, _averaged_shape(2, self, *window), None, spatial_format(self, 2))


@rule("avg_pool3d", tags=Tag.REDUCTION)
def avg_pool3d(self: Tensor, *window: Any) -> Tensor:
    return fresh(self, _averaged_shape(3, self, *window))


@rule("avg_pool2d_backward", tags=Tag.REDUCTION)
def avg_pool2d_backward(grad_output: Tensor, self: Tensor, *window: Any) -> Tensor:
    require_rank(grad_output, self.dim(), "grad_output")
    # PyTorch does not compare the batch sizes.
    require_shape(
        grad_output, (*grad_output.shape[:-3], *_averaged_shape(2, self, *window)[-3:]), "grad_output"
    )
    return input_gradient(grad_output, self)


@rule("avg_pool3d_backward", tags=Tag.REDUCTION)
def avg_pool3d_backward(grad_output: Tensor, self: Tensor, *window: Any) -> Tensor:
    require_rank(grad_output, self.dim(), "grad_output")
    require_shape(
        grad_output, (*grad_output.shape[:-4], *_averaged_shape(3, self, *window)[-4:]), "grad_output"
    )
    require_same_dtype(grad_output=grad_output, self=self)
    return fresh(self)


def as_rows(self: Tensor, **settings: Shape) -> Tensor:
    """A 1-d input as images of one row, for the 2-d operator."""
    require_rank(self, (2, 3), "self")
    for name, values in settings.items():
        require_length(values, 1, name)
    return aten.unsqueeze.default(self, -2)


@composite("avg_pool1d")
def avg_pool1d(self: Tensor, kernel_size: Shape, stride: Shape, padding: Shape, *flags: bool) -> Tensor:
    stride = stride or kernel_size
    rows = as_rows(self, kernel_size=kernel_size, stride=stride, padding=padding)
    pooled = aten.avg_pool2d.default(rows, (1, *kernel_size), (1, *stride), (0, *padding), *flags)
    return aten.squeeze.dim(pooled, -2)


@composite("max_pool1d_with_indices")
def max_pool1d_with_indices(
    self: Tensor, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> tuple[Tensor, ...]:
    stride = stride or kernel_size
    rows = as_rows(self, kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation)
    window = (1, *kernel_size), (1, *stride), (0, *padding), (1, *dilation), ceil_mode
    return tuple(aten.squeeze.dim(each, -2) for each in aten.max_pool2d_with_indices.default(rows, *window))


@rule("max_pool1d", tags=Tag.REDUCTION)
def max_pool1d(self: Tensor, *window: Any) -> Tensor:
    """The CPU has a kernel of its own, for when no gradient is needed."""
    if not backends.has_max_pool1d_kernel(self):
        return max_pool1d_with_indices(self, *window)[0]
    return fresh(self, _pooled_shape(1, self, *window))
