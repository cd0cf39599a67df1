"""The calls inside the embedding bags."""

from typing import Any

from symshape.ops.kernels.common import (
    call,
    contiguous,
    copy,
    depends_on_autograd,
    empty,
    fill,
    kernel,
    options,
    placeholder,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import view
from symshape.ops.namespace import aten
from symshape.ops.rules.embedding_bags import BAG_MAX, BAG_MEAN, BAG_SUM
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_format, preserve_format


@kernel("embedding_bag embedding_bag.padding_idx")
def embedding_bag(results: Any, weight: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Any:
    """The weight is taken to require grad, as a module's does."""
    depends_on_autograd()
    padding = (*rest, None)[5]
    padding = -1 if padding is None else padding % weight.shape[0]
    indices, offsets = contiguous(indices), contiguous(offsets)
    return aten._embedding_bag.default(weight, indices, offsets, *rest[:5], padding)[0]


@kernel("_embedding_bag")
def bags(results: Any, *args: Any, counts_bags: bool = True) -> Any:
    weight, indices, offsets, _, mode, _, _, has_last_offset, _ = args
    _require_usual(indices, offsets, weight)
    out, count = empty(results[0]), results[0].shape[0]
    placeholder(offsets)
    if results[1].numel() != 0:
        _bag_of_each_index(
            unseen(offsets, (indices.shape[0] + 1,)),
            aten.narrow.default(offsets, 0, 0, count) if has_last_offset else offsets,
        )
    sizes = empty(offsets)
    if counts_bags or mode != BAG_SUM:
        sizes = view(sizes, (count,), (1,))
        if count != 1:
            starts = aten.slice.Tensor(offsets, 0, 0, count - 1)
            lengths = aten.sub.Tensor(aten.slice.Tensor(offsets, 0, 1, count), starts)
            copy(aten.slice.Tensor(sizes, 0, 0, count - 1), lengths)
        start = aten.select.int(offsets, 0, count - 1)
        end = fill(aten.empty_like.default(start, memory_format=preserve_format), indices.shape[0])
        aten.sub_.Tensor(end, start)
        copy(aten.select.int(sizes, 0, -1), end)
    maxima = empty(sizes)
    if mode == BAG_MEAN:
        least = aten.max.other(sizes, aten.ones_like.default(sizes, memory_format=contiguous_format))
        divisors = aten.unsqueeze.default(aten.to.dtype_layout(least, **options(out)), 1)
        aten.div_.Tensor(out, aten.expand_as.default(divisors, out))
    if mode != BAG_MAX:
        copy(maxima, sizes)
    return out


@kernel("_embedding_bag_forward_only")
def bags_without_backward(results: Any, *args: Any) -> Any:
    return bags(results, *args, counts_bags=False)


@kernel("_embedding_bag_backward")
def bags_backward(result: Tensor, grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Any:
    bag_of_index, sizes, maxima, rows, by_frequency, mode, _, scales, padding = rest
    _require_usual(indices, offsets, grad)
    if bag_of_index.numel() == 0:
        marks = aten.new_zeros.default(offsets, (indices.shape[0] + 1,), **options(offsets))
        bag_of_index = aten.resize_.default(_bag_of_each_index(marks, offsets), indices.shape)
    settings = rows, by_frequency, mode, scales, padding
    dense = aten._embedding_bag_dense_backward.default
    return call(dense, grad, indices, bag_of_index, sizes, maxima, *settings, gives=result)


@kernel("_embedding_bag_dense_backward")
def dense_backward(result: Tensor, grad: Tensor, indices: Tensor, bag_of_index: Tensor, *rest: Any) -> Any:
    _require_usual(indices, bag_of_index, grad)
    if rest[4] == BAG_MAX or rest[5] is not None:
        unmodelled("the gradient of a maximum, or of a weighted sum")
    out = zeros(result)
    aten.index_select.default(bag_of_index, 0, aten.sort.default(indices)[1])
    return out


def _bag_of_each_index(marks: Tensor, offsets: Tensor) -> Tensor:
    """Mark where each bag starts, and add up the marks."""
    aten.index_add_.default(
        marks, 0, offsets, aten.ones_like.default(offsets, memory_format=contiguous_format)
    )
    aten.sub_.Scalar(aten.select.int(marks, 0, 0), 1)
    return aten.cumsum.default(marks, 0, dtype=marks.dtype)


def _require_usual(indices: Tensor, offsets: Tensor, values: Tensor) -> None:
    tensors = indices, offsets, values
    is_plain = all(each.is_contiguous() and each.numel() != 0 for each in tensors)
    if not is_plain or indices.dim() != 1 or indices.dtype is not offsets.dtype or values.dtype.itemsize < 4:
        unmodelled("bags with unusual operands")
