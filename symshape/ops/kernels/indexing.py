"""Reading and writing by index."""

from collections.abc import Iterator, Sequence
from typing import Any

from symshape.dims import Int, sym_equal
from symshape.ops.kernels.common import (
    call,
    contiguous,
    copy,
    depends_on_values,
    expanded,
    fill,
    kernel,
    placeholder,
    resized,
    restrided,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_format, preserve_format

Indices = Sequence[Tensor | None]


@kernel("embedding", any_device=True)
def embedding(result: Tensor, weight: Tensor, indices: Tensor, *_: Any) -> Any:
    if indices.dim() == 1:
        return aten.index_select.default(weight, 0, indices)
    return aten.view.default(
        aten.index_select.default(weight, 0, aten.reshape.default(indices, (-1,))), result.shape
    )


@kernel("embedding_dense_backward")
def embedding_backward(result: Tensor, grad: Tensor, indices: Tensor, *_: Any) -> Tensor:
    out = zeros(result)
    contiguous(indices)
    aten.view.default(contiguous(grad), (indices.numel(), grad.shape[-1]))
    return out


@kernel("index_select")
def index_select(result: Tensor, self: Tensor, dim: int, index: Tensor) -> Tensor:
    out = resized(placeholder(self), result)
    contiguous(index)
    if self.dim() > 1 and self.numel() != 0:
        dim %= self.dim()
        if dim == 1:
            contiguous(self)
        elif index.numel() != 0:
            aten.select.int(self, dim, 0)
            aten.select.int(out, dim, 0)
    return out


def _is_expanded_along_rows(self: Tensor, dim: int, index: Tensor, source: Tensor) -> bool:
    """PyTorch has a kernel for an index that picks whole rows."""
    if not self.dtype.is_floating_point or dim % max(self.dim(), 1) or 0 in (self.dim(), index.dim()):
        return False
    if any(each.numel() == 0 for each in (self, index, source)) or index.numel() < 16 * index.shape[0]:
        return False
    if not sym_equal(source.shape[1:], index.shape[1:]) or not sym_equal(self.shape[1:], index.shape[1:]):
        return False
    is_expanded = index.stride(0) == 1 and all(stride == 0 for stride in index.stride()[1:])
    return bool(is_expanded and self.is_contiguous() and source.is_contiguous())


def _walk_index(result: Tensor, index: Tensor) -> None:
    aten.to.dtype(index, DType.int64)
    if accumulator(result.dtype) is not result.dtype:
        unmodelled("low precision, which may go through float32")


@kernel("gather")
def gather(result: Tensor, self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> None:
    if _is_expanded_along_rows(result, dim, index, self):
        aten.to.dtype(index, DType.int64)
    elif index.numel() != 0:
        _walk_index(result, index)


def _copy_unless_in_place(result: Tensor, self: Tensor) -> None:
    if result.impl.storage is not self.impl.storage:
        copy(result, self)


@kernel("scatter.src scatter_.src scatter.value scatter_.value")
def scatter(result: Tensor, self: Tensor, dim: int, index: Tensor, source: Any) -> None:
    _copy_unless_in_place(result, self)
    if index.numel() != 0:
        _walk_index(result, index)


@kernel("scatter_add scatter_add_")
def scatter_add(result: Tensor, self: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    _copy_unless_in_place(result, self)
    if index.numel() != 0 and not _is_expanded_along_rows(self, dim, index, source):
        _walk_index(result, index)


def _along(index: Tensor, dim: int, shape: Shape) -> Tensor:
    return restrided(index, shape, replaced((0,) * len(shape), dim, index.stride(0) if index.dim() else 1))


@kernel("index_add index_add_")
def index_add(result: Tensor, self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> None:
    _copy_unless_in_place(result, self)
    index = contiguous(index)
    if self.dim() <= 1 or index.numel() == 0 or self.numel() == 0:
        return
    dim %= self.dim()
    if dim in (0, self.dim() - 1) and index.dtype is DType.int64 and alpha == 1:
        aten.scatter_add_.default(result, dim, _along(index, dim, source.shape), source)
    else:
        aten.select.int(result, dim, 0)
        aten.select.int(source, dim, 0)


@kernel("index_copy index_copy_")
def index_copy(result: Tensor, self: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    _copy_unless_in_place(result, self)
    if self.dim() == 0 or source.dim() == 0:
        unmodelled("0-d operands")
    dim %= self.dim()
    _along(index, dim, replaced((1,) * self.dim(), dim, index.numel()))
    restrided(result, replaced(self.shape, dim, index.numel()), replaced(result.stride(), dim, 0))


def _without_masks(indices: Indices) -> Iterator[Tensor | None]:
    """A mask gives way to the positions where it is true, which are taken to be all."""
    for each in indices:
        if each is None or each.dtype not in (DType.bool, DType.uint8):
            yield each
            continue
        depends_on_values()
        made = unseen(each, (each.numel(), each.dim()), DType.int64)
        positions = call(aten.nonzero.default, each, gives=made)
        yield from [aten.select.int(positions, 1, dim) for dim in range(each.dim())]


def _prepare_indices(self: Tensor, indices: Indices) -> None:
    """Broadcast the indices, bring their dims together, and give them and `self` the result's rank."""
    given = {dim: each for dim, each in enumerate(_without_masks(indices)) if each is not None}
    shape = broadcast_shapes(*(each.shape for each in given.values()))
    tensors = [expanded(each, shape) for each in given.values()]
    first = min(given)
    if max(given) - first >= len(given):
        self = aten.permute.default(self, [*given, *(dim for dim in range(self.dim()) if dim not in given)])
        first = 0
    tensors = [aten.to.dtype(each, DType.int64) if each.dtype is DType.int32 else each for each in tensors]
    end = first + len(given)
    strides = self.stride()
    restrided(
        self,
        (*self.shape[:first], *shape, *self.shape[end:]),
        (*strides[:first], *[0] * len(shape), *strides[end:]),
    )
    for each in tensors:
        aten.reshape.default(each, (*[1] * first, *shape, *[1] * (self.dim() - end)))


@kernel("index.Tensor")
def index(result: Tensor, self: Tensor, indices: Indices) -> None:
    _prepare_indices(self, indices)


@kernel("_index_put_impl_")
def index_put_kernel(
    result: Tensor, self: Tensor, indices: Indices, values: Tensor, accumulate: bool, unsafe: bool
) -> None:
    masks = [each for each in indices if each is not None]
    is_fill = len(masks) == 1 and masks[0].dtype is DType.bool and values.numel() == 1 and not accumulate
    if is_fill:
        mask = masks[0]
        first = next(dim for dim, each in enumerate(indices) if each is mask)
        for _ in range(first + mask.dim(), self.dim()):
            mask = aten.unsqueeze.default(mask, -1)
        aten.masked_fill_.Scalar(self, mask, call(aten.item.default, values, gives=0))
    else:
        _prepare_indices(self, indices)


@kernel("index_put", any_device=True)
def index_put(result: Tensor, self: Tensor, *args: Any) -> Any:
    out = aten.clone.default(self, memory_format=preserve_format)
    return call(aten.index_put_.default, out, *args, gives=out)


@kernel("nonzero")
def nonzero(result: Tensor, self: Tensor) -> Tensor:
    depends_on_values()
    out = resized(placeholder(result), result)
    call(aten.as_strided_.default, out, result.shape, result.stride(), gives=out)
    return out


@kernel("one_hot")
def one_hot(result: Tensor, self: Tensor, classes: Int) -> Any:
    if self.numel() == 0:
        unmodelled("an empty input")
    if classes == -1:
        depends_on_values()
    for each in aten.aminmax.default(self):
        call(aten.item.default, each, gives=0)
    return aten.scatter_.value(zeros(result), -1, aten.unsqueeze.default(self, -1), 1)


@kernel("masked_scatter")
def masked_scatter(result: Tensor, self: Tensor, mask: Tensor, source: Tensor) -> Any:
    if not sym_equal(self.shape, mask.shape):
        self, mask = (aten.expand.default(each, result.shape) for each in (self, mask))
    return aten.masked_scatter_.default(
        aten.clone.default(self, memory_format=contiguous_format), mask, source
    )


@kernel("masked_scatter_")
def masked_scatter_in_place(result: Tensor, self: Tensor, mask: Tensor, source: Tensor) -> None:
    expanded(mask, self.shape)
    contiguous(source)


@kernel("scatter_reduce.two scatter_reduce_.two")
def scatter_reduce(
    result: Tensor, self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> None:
    if reduce == "mean" or index.numel() == 0 or _is_expanded_along_rows(self, dim, index, source):
        unmodelled("a mean, or an empty or expanded index")
    for _ in range(2):
        _copy_unless_in_place(result, self)
    if not include_self:
        call(aten.scatter_.value, result, dim, index, 0, gives=result)
    _walk_index(result, index)


@kernel("isin.Tensor_Tensor")
def isin(result: Tensor, elements: Tensor, candidates: Tensor, unique: bool, invert: bool) -> None:
    """A few candidates are tried one by one. Many are sorted."""
    count = elements.numel()
    if not isinstance(count, int) or count == 0 or candidates.numel() >= int(10 * count**0.145):
        unmodelled("a symbolic size, or a search by sorting")
    dtype = result_type(elements, candidates)
    fill(result, invert)
    aten.to.dtype(elements, dtype)
    aten.view.default(aten.to.dtype(candidates, dtype), (-1,))
