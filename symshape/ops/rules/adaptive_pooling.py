"""Pooling to a given output size, unpooling, and their backwards."""

from typing import Any

from symshape.dims import sym_equal, sym_max
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.windows import (
    require_at_least,
    require_length,
    rule_per_rank,
    spatial_format,
)
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.rules.pooling import as_rows, input_gradient, require_poolable
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_format, strides_for


def _adapted_shape(rank: int, self: Tensor, output_size: Shape, nonempty: int) -> Shape:
    require_poolable(self, rank, nonempty)
    require_length(output_size, rank, "output_size")
    require_at_least(output_size, 0, "output_size")
    return (*self.shape[:-rank], *output_size)


@rule("_adaptive_avg_pool2d", tags=Tag.REDUCTION)
def adaptive_avg_pool2d_kernel(self: Tensor, output_size: Shape) -> Tensor:
    return fresh(self, _adapted_shape(2, self, output_size, 2), None, spatial_format(self, 2))


@rule("_adaptive_avg_pool3d", tags=Tag.REDUCTION)
def adaptive_avg_pool3d_kernel(self: Tensor, output_size: Shape) -> Tensor:
    return fresh(self, _adapted_shape(3, self, output_size, self.dim() - 1))


@rule("_adaptive_avg_pool2d_backward", tags=Tag.REDUCTION)
def adaptive_avg_pool2d_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    require_poolable(grad_output, 2, grad_output.dim() - 1)
    require_rank(self, grad_output.dim(), "self")
    return input_gradient(grad_output, self)


@rule("_adaptive_avg_pool3d_backward", tags=Tag.REDUCTION)
def adaptive_avg_pool3d_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    require_poolable(grad_output, 3, grad_output.dim() - 1)
    require_rank(self, grad_output.dim(), "self")
    require_same_dtype(grad_output=grad_output, self=self)
    return fresh(self)


@rule_per_rank("adaptive_avg_pool{}d", ranks=(2, 3), composite=True)
def adaptive_avg_pool(rank: int, self: Tensor, output_size: Shape) -> Any:
    if not sym_equal(output_size, (1,) * rank):
        return getattr(aten, f"_adaptive_avg_pool{rank}d").default(self, output_size)
    mean = aten.mean.dim(self, (-1, -2, -3)[:rank], True)
    memory_format = spatial_format(self, rank)
    if memory_format is contiguous_format:
        return mean
    return aten.as_strided_.default(mean, mean.shape, strides_for(mean.shape, memory_format))


@composite("adaptive_avg_pool1d")
def adaptive_avg_pool1d(self: Tensor, output_size: Shape) -> Tensor:
    rows = as_rows(self, output_size=output_size)
    return aten.squeeze.dim(aten.adaptive_avg_pool2d.default(rows, (1, *output_size)), -2)


@rule_per_rank("adaptive_max_pool{}d", ranks=(2, 3), tags=Tag.REDUCTION)
def adaptive_max_pool(rank: int, self: Tensor, output_size: Shape) -> tuple[Tensor, Tensor]:
    shape = _adapted_shape(rank, self, output_size, self.dim() - 1)
    memory_format = spatial_format(self, 2) if rank == 2 else contiguous_format
    return fresh(self, shape, None, memory_format), fresh(self, shape, DType.int64, memory_format)


@composite("adaptive_max_pool1d")
def adaptive_max_pool1d(self: Tensor, output_size: Shape) -> tuple[Tensor, ...]:
    pooled = aten.adaptive_max_pool2d.default(as_rows(self, output_size=output_size), (1, *output_size))
    return tuple(aten.squeeze.dim(each, -2) for each in pooled)


@rule_per_rank("adaptive_max_pool{}d_backward", ranks=(2, 3), tags=Tag.REDUCTION)
def adaptive_max_pool_backward(rank: int, grad_output: Tensor, self: Tensor, indices: Tensor) -> Tensor:
    require_poolable(grad_output, rank, grad_output.dim() - 1)
    require_shape(grad_output, (*self.shape[:-rank], *grad_output.shape[-rank:]), "grad_output")
    require_shape(indices, grad_output.shape, "indices")
    require_dtype(indices, DType.int64, "indices")
    gradient = input_gradient(grad_output, self)
    return gradient if rank == 2 else fresh(self)


@rule_per_rank("max_unpool{}d", ranks=(2, 3), tags=Tag.OTHER)
def max_unpool(rank: int, self: Tensor, indices: Tensor, output_size: Shape, *window: Shape) -> Tensor:
    shape = _adapted_shape(rank, self, output_size, self.dim() - 1)
    require_shape(indices, self.shape, "indices")
    require_dtype(indices, DType.int64, "indices")
    for name, values in zip(("stride", "padding"), window):
        require_length(values, rank, name)
    require_at_least(window[0] if window else (), 1, "stride")
    return fresh(self, shape, None, spatial_format(self, 2) if rank == 2 else contiguous_format)


@rule_per_rank("fractional_max_pool{}d", ranks=(2, 3), tags=Tag.REDUCTION)
def fractional_max_pool(
    rank: int, self: Tensor, kernel_size: Shape, output_size: Shape, random_samples: Tensor
) -> tuple[Tensor, Tensor]:
    shape = _adapted_shape(rank, self, output_size, self.dim() - 1)
    require_length(kernel_size, rank, "kernel_size")
    with trusted():
        require_at_least(kernel_size, 1, "kernel_size")
    for size, kernel, count in zip(self.shape[-rank:], kernel_size, output_size):
        # In 3-d the windows must leave an element over.
        require(
            count + kernel - 1 <= size - (rank == 3), "{} windows of {} do not fit in {}", count, kernel, size
        )
    require_rank(random_samples, 3, "random_samples")
    require_same_dtype(self=self, random_samples=random_samples)
    batch, channels = (1, *self.shape[:-rank])[-2:]
    require_shape(random_samples, (sym_max(random_samples.shape[0], batch), channels, rank), "random_samples")
    return fresh(self, shape), fresh(self, shape, DType.int64)


@rule_per_rank("fractional_max_pool{}d_backward", ranks=(2, 3), tags=Tag.REDUCTION)
def fractional_max_pool_backward(
    rank: int, grad_output: Tensor, self: Tensor, kernel_size: Shape, output_size: Shape, indices: Tensor
) -> Tensor:
    require_shape(grad_output, _adapted_shape(rank, self, output_size, self.dim() - 1), "grad_output")
    adaptive_max_pool_backward(rank, grad_output, self, indices)
    return fresh(self)
