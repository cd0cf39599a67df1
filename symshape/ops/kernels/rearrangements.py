"""Joining, padding, repeating and rolling, and the gradients of views."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int, sym_equal, sym_max
from symshape.ops.dispatcher import OpOverload
from symshape.ops.kernels import iterator
from symshape.ops.kernels.common import (
    contiguous,
    copy,
    depends_on_values,
    empty,
    fill,
    kernel,
    restrided,
    turns,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import common_memory_format, suggest_memory_format
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_format, contiguous_strides, preserve_format


@kernel("cat cat.out")
def cat(result: Tensor, tensors: Sequence[Tensor], dim: int, *out: Tensor) -> None:
    if result.numel() == 0:
        return
    dim %= result.dim()
    memory_format = common_memory_format(tensors)
    parts = [each for each in tensors if not sym_equal(each.shape, (0,))]
    is_one_dtype = all(each.dtype is result.dtype for each in tensors)
    is_packed = len(parts) == len(tensors) and all(
        each.is_contiguous(memory_format) for each in (*parts, *out)
    )
    if (
        is_one_dtype
        and is_packed
        and (result.dtype.is_floating_point or (dim == 0 and memory_format is contiguous_format))
    ):
        return
    first = parts[0]
    are_alike = all(
        sym_equal((*each.shape, *each.stride()), (*first.shape, *first.stride())) for each in parts
    )
    start: Int = 0
    for part in parts[:1] if is_one_dtype and are_alike and result.is_contiguous(memory_format) else parts:
        place = aten.narrow.default(result, dim, start, part.shape[dim])
        if part.dtype is not result.dtype:
            iterator.iterate(place, [part], part.dtype, place)
        start += part.shape[dim]


@kernel("stack", any_device=True)
def stack(result: Tensor, tensors: Sequence[Tensor], dim: int) -> Any:
    wrapped = dim % result.dim()
    if wrapped < tensors[0].dim():
        return aten.view.default(aten.cat.default(tensors, wrapped), result.shape)
    return aten.cat.default([aten.unsqueeze.default(each, dim) for each in tensors], dim)


@kernel("constant_pad_nd", any_device=True)
def constant_pad(result: Tensor, self: Tensor, pad: Shape, value: Any) -> Any:
    sides = [(self.dim() - 1 - i, pad[2 * i], pad[2 * i + 1]) for i in reversed(range(len(pad) // 2))]

    def trimmed(tensor: Tensor, sign: int) -> Tensor:
        for dim, before, after in sides:
            if sign * before > 0:
                tensor = aten.narrow.default(tensor, dim, sign * before, tensor.shape[dim] - sign * before)
            if sign * after > 0:
                tensor = aten.narrow.default(tensor, dim, 0, tensor.shape[dim] - sign * after)
        return tensor

    source = trimmed(self, -1)
    if all(each <= 0 for each in pad):
        return aten.clone.default(source)
    out = fill(empty(result, memory_format=suggest_memory_format(self)), value)
    copy(trimmed(out, 1), source)
    return out


@kernel("repeat", any_device=True)
def repeat(result: Tensor, self: Tensor, repeats: Shape) -> Any:
    rank = len(repeats)
    source = aten.expand.default(self, (*[1] * (rank - self.dim()), *self.shape))
    tiles = out = empty(result)
    if any(count == 0 for count in repeats):
        return out
    for dim, size in enumerate(source.shape):
        tiles = aten.unfold.default(tiles, dim, size, sym_max(size, 1))
    copy(tiles, aten.expand_as.default(source, tiles))
    outer = aten.arange.default(rank, dtype=DType.int64)
    inner = aten.add.Scalar(outer, rank)
    aten.flatten.using_ints(aten.cat.default([aten.unsqueeze.default(each, 1) for each in (outer, inner)], 1))
    order = [dim + offset for dim in range(rank) for offset in (0, rank)]
    return aten.reshape.default(aten.permute.default(tiles, order), result.shape)


@kernel("roll")
def roll(result: Tensor, self: Tensor, shifts: Shape, dims: Sequence[int]) -> Any:
    if not dims:
        flat = aten.view.default(contiguous(self), (self.numel(),))
        return aten.view.default(aten.roll.default(flat, shifts, (0,)), self.shape)
    if len(dims) > 1:
        return aten.roll.default(aten.roll.default(self, shifts[:1], dims[:1]), shifts[1:], dims[1:])
    if self.numel() == 0:
        return aten.clone.default(self, memory_format=preserve_format)
    dim, size = dims[0], self.shape[dims[0]]
    start = -shifts[0] % size
    parts = [aten.narrow.default(self, dim, start, size - start), aten.narrow.default(self, dim, 0, start)]
    return aten.cat.default(parts, dim)


@kernel("flip")
def flip(result: Tensor, self: Tensor, dims: Sequence[int]) -> Any:
    out = aten.empty_like.default(self, memory_format=preserve_format)
    flipped = {
        dim % self.dim() for dim in dims if self.dim() and self.shape[dim] > 1 and self.stride(dim) != 0
    }
    if self.numel() <= 1 or not flipped:
        return copy(out, self)
    restrided(self, self.shape, [0 if dim in flipped else stride for dim, stride in enumerate(self.stride())])
    return out


def _zeros_around(view: OpOverload, result: Tensor, source: Tensor, *where: Any) -> Tensor:
    out = zeros(result)
    copy(view(out, *where), source)
    return out


def _declare_backward(name: str, view: OpOverload) -> None:
    @kernel(name, any_device=True)
    def backward(result: Tensor, grad: Tensor, sizes: Shape, *where: Any) -> Tensor:
        return _zeros_around(view, result, grad, *where)


_declare_backward("select_backward", aten.select.int)
_declare_backward("slice_backward", aten.slice.Tensor)
_declare_backward("diagonal_backward", aten.diagonal.default)


@kernel("im2col col2im")
def sliding_blocks(result: Tensor, self: Tensor, *settings: Any) -> Any:
    out = aten.empty_like.default(self, memory_format=contiguous_format)
    source, shape = contiguous(self), result.shape
    is_batched = max(self.dim(), result.dim()) == 4
    if not is_batched:
        source, shape = aten.view.default(source, (1, *self.shape)), (1, *shape)
    aten.resize_.default(out, shape)
    for index in turns(shape[0]):
        aten.select.int(source, 0, index)
        aten.select.int(out, 0, index)
    return out if is_batched else aten.resize_.default(out, result.shape)


@kernel("tril triu tril_ triu_")
def triangle(result: Tensor, self: Tensor, diagonal: Int) -> None:
    if self.numel() == 0 or not sym_equal(self.stride(), contiguous_strides(self.shape)):
        unmodelled("any but contiguous matrices")


def _clone_with_storage(self: Tensor) -> Any:
    """The whole storage is copied, which is taken to hold no more than the tensor."""
    if self.numel() == 0 or self.storage_offset() != 0 or not self.impl.is_non_overlapping_and_dense():
        unmodelled("a tensor that does not fill its storage")
    depends_on_values()
    return restrided(
        aten.clone.default(restrided(self, (self.numel(),), (1,), 0)), self.shape, self.stride(), 0
    )


@kernel("copy")
def copied(result: Tensor, self: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    return copy(_clone_with_storage(self), source)


@kernel("select_scatter slice_scatter")
def scatter_into_view(result: Tensor, self: Tensor, source: Tensor, *where: Any) -> Any:
    out = _clone_with_storage(self)
    copy((aten.select.int if len(where) == 2 else aten.slice.Tensor)(out, *where), source)
    return out


@kernel("diag_embed", any_device=True)
def diag_embed(result: Tensor, self: Tensor, *where: Any) -> Tensor:
    return _zeros_around(aten.diagonal.default, result, self, *where)


@kernel("unfold_backward")
def unfold_backward(result: Tensor, grad: Tensor, sizes: Shape, dim: int, size: Int, step: Int) -> Tensor:
    if step < size:
        unmodelled("windows that overlap")
    return _zeros_around(aten.unfold.default, result, grad, dim, size, step)


@kernel("unsafe_chunk", any_device=True)
def unsafe_chunk(result: list[Tensor], self: Tensor, chunks: int, dim: int) -> Any:
    if self.shape[dim] == 0:
        return aten.unsafe_split_with_sizes.default(self, [0] * chunks, dim)
    return aten.unsafe_split.Tensor(self, result[0].shape[dim], dim)
