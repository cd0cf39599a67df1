"""Sums, means and maxima over bags of embeddings."""

from typing import Any

from symshape.dims import Bool, Int
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_dtype,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, checked_sizes, promote_types

BAG_SUM, BAG_MEAN, BAG_MAX = range(3)


@rule("_embedding_bag", tags=Tag.BAG)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: Int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: Int,
) -> tuple[Tensor, ...]:
    """The result, and for the backward: each index's bag, each bag's size and each maximum's index."""
    require((mode >= BAG_SUM) & (mode <= BAG_MAX), "mode must be 0, 1 or 2, got {}", mode)
    require_rank(weight, 2, "weight")
    require_rank(indices, (1, 2), "indices")
    require_rank(offsets, 1, "offsets")
    require_kind(weight.dtype, FLOATING, "weight")
    index_dtype = promote_types(indices.dtype, offsets.dtype)
    message = "indices and offsets must promote to int32 or int64, got {}"
    require(index_dtype in (DType.int32, DType.int64), message, index_dtype, code="dtype")
    if per_sample_weights is not None:
        require(mode == BAG_SUM, "per_sample_weights needs mode 0, the sum, got {}", mode)
        require_same_dtype(weight=weight, per_sample_weights=per_sample_weights)
        require_shape(per_sample_weights, (indices.numel(),), "per_sample_weights")
    bags = offsets.shape[0] - include_last_offset
    require(bags >= 0, "include_last_offset needs at least one offset")
    shape = (bags, weight.shape[1])
    skips_bags = mode == BAG_SUM and _sums_directly(weight, per_sample_weights, padding_idx)
    if indices.dim() == 2 and not skips_bags and indices.shape[1] != 1:
        unmodelled("2-d indices, of which some kernels read only a part")
    bag_sizes, no_maxima = (
        ((bags,), (bags,)) if backends.bags_have_cpu_layout(weight) else (offsets.shape, (0,))
    )
    extras = ((0 if skips_bags else indices.shape[0],), bag_sizes, shape if mode == BAG_MAX else no_maxima)
    return fresh(weight, shape), *[fresh(weight, sizes, index_dtype) for sizes in extras]


def _sums_directly(weight: Tensor, per_sample_weights: Tensor | None, padding_idx: Int) -> Bool:
    if not backends.bags_have_cpu_layout(weight) or weight.dtype is DType.float64:
        return False
    has_packed_scales = per_sample_weights is None or per_sample_weights.stride(0) == 1
    return (weight.stride(1) == 1) & (padding_idx < 0) & has_packed_scales


@rule("_embedding_bag_forward_only", tags=Tag.BAG)
def embedding_bag_forward_only(
    weight: Tensor, indices: Tensor, offsets: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    """A sum needs neither the bags' sizes nor the maxima, so the CPU leaves them at the length of offsets."""
    results = embedding_bag(weight, indices, offsets, *rest)
    if backends.bags_have_cpu_layout(weight) and rest[1] == BAG_SUM:
        return *results[:2], *[fresh(each, offsets.shape) for each in results[2:]]
    return results


@composite("embedding_bag", "embedding_bag.padding_idx", tags=Tag.BAG)
def embedding_bag_with_padding(weight: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Any:
    require_rank(weight, 2, "weight")
    settings, padding_idx, rows = rest[:5], (*rest, None)[5], weight.shape[0]
    if padding_idx is not None:
        message = "padding_idx must name one of weight's {} rows, got {}"
        require((padding_idx >= -rows) & (padding_idx < rows), message, rows, padding_idx, code="index-range")
        settings += (padding_idx + rows if padding_idx < 0 else padding_idx,)
    packed = aten.contiguous.default(indices), aten.contiguous.default(offsets)
    kernel = aten._embedding_bag if backends.keeps_for_backward(weight) else aten._embedding_bag_forward_only
    return kernel.default(weight, *packed, *settings)


@rule("_embedding_bag_backward", tags=Tag.OTHER)
def embedding_bag_backward(grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Tensor:
    offset2bag, bag_size, maximum_indices, num_weights, _by_frequency, mode, sparse, scales, _ = rest
    if sparse:
        unmodelled("a sparse gradient")
    _require_bags(grad, indices, offsets, offset2bag)
    require((mode >= BAG_SUM) & (mode <= BAG_MAX), "mode must be 0, 1 or 2, got {}", mode)
    with trusted():
        require(
            (offset2bag.shape[0] == indices.shape[0]) | (offset2bag.shape[0] == 0),
            "offset2bag must be empty or as long as indices",
            code="size-mismatch",
        )
        require_same_dtype(indices=indices, bag_size=bag_size, maximum_indices=maximum_indices)
        if scales is not None:
            require_shape(scales, indices.shape, "per_sample_weights")
        if mode == BAG_MAX:
            sizes = grad.shape[:1] if backends.bags_have_cpu_layout(grad) else offsets.shape
            require_shape(bag_size, sizes, "bag_size")
            require_shape(maximum_indices, grad.shape, "maximum_indices")
    require_same_dtype(grad=grad, per_sample_weights=scales)
    return fresh(grad, checked_sizes((num_weights, grad.shape[1])))


@rule("_embedding_bag_per_sample_weights_backward", tags=Tag.OTHER)
def per_sample_weights_backward(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, offset2bag: Tensor, mode: Int, _: Int
) -> Tensor:
    require(mode == BAG_SUM, "per_sample_weights needs mode 0, the sum, got {}", mode)
    require_contiguous(indices, "indices")
    with trusted():
        _require_bags(grad, indices, fresh(offsets), offset2bag)
        require_same_dtype(indices=indices, offsets=offsets, offset2bag=offset2bag)
    require_rank(weight, 2, "weight")
    require_equal(grad.shape[1], weight.shape[1], "the widths of grad and weight")
    require_same_dtype(grad=grad, weight=weight)
    return fresh(grad, indices.shape)


def _require_bags(grad: Tensor, indices: Tensor, offsets: Tensor, offset2bag: Tensor) -> None:
    require_rank(grad, 2, "grad")
    require_kind(grad.dtype, FLOATING, "grad")
    for name, positions in (("indices", indices), ("offsets", offsets), ("offset2bag", offset2bag)):
        require_rank(positions, 1, name)
        require_dtype(positions, (DType.int32, DType.int64), name)
        require_contiguous(positions, name)
