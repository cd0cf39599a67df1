"""Several tensors joined into one."""

import math
from collections.abc import Sequence

from symshape.dims import Int, product, sym_equal, sym_max, sym_min
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
    wrap_dim,
)
from symshape.ops.mechanisms.options import create
from symshape.ops.mechanisms.outputs import common_memory_format, fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import require_fill_value
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.mechanisms.windows import rule_per_rank
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import MAX_RANK, DType, Shape


def _require_some(tensors: Sequence[Tensor]) -> None:
    require(len(tensors) > 0, "the list of tensors must not be empty")


@rule("cat", "cat.out", casts=True, tags=Tag.COPY | Tag.PROMOTES)
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_some(tensors)
    for each in tensors:
        require_min_rank(each, 1, "each tensor")
    return fresh(
        tensors[0], _joined_shape(tensors, dim), result_type(*tensors), common_memory_format(tensors)
    )


def _joined_shape(tensors: Sequence[Tensor], dim: int) -> Shape:
    """A tensor of shape [0] is passed over, whatever the others' rank and whatever the dim."""
    first = max((each.shape for each in tensors), key=len)
    if len(first) == 1 and dim not in (0, -1) and all(each.shape[0] == 0 for each in tensors):
        return (0,)
    dim = wrap_dim(dim, len(first))
    lengths = []
    for shape in (each.shape for each in tensors):
        if len(shape) == len(first):
            message = "shapes must be equal except in dim {}, got {} and {}"
            agree = sym_equal(replaced(first, dim), replaced(shape, dim))
            require(agree, message, dim, first, shape, code="size-mismatch")
            lengths.append(shape[dim])
        else:
            message = "all tensors must have one rank, got shapes {} and {}"
            require(sym_equal(shape, (0,)), message, first, shape, code="rank")
    return replaced(first, dim, sum(lengths))


@rule("stack", tags=Tag.COPY | Tag.PROMOTES)
def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_some(tensors)
    shape = tensors[0].shape
    for each in tensors:
        require_shape(each, shape, "each tensor")
    dim = wrap_dim(dim, len(shape) + 1)
    if dim < len(shape):
        return aten.view.default(cat(tensors, dim), (*shape[:dim], len(tensors), *shape[dim:]))
    return cat([aten.unsqueeze.default(each, dim) for each in tensors], dim)


@rule("stack.out", casts=True, tags=Tag.COPY | Tag.PROMOTES)
def stack_into(tensors: Sequence[Tensor], dim: int) -> Tensor:
    result = stack(tensors, dim)
    return result if dim in (-1, result.dim() - 1) else fresh(result)


def _at_least(rank: int, tensor: Tensor) -> Tensor:
    """A vector becomes a row, and a third dim goes last."""
    if not tensor.dim():
        return aten.reshape.default(tensor, (1,) * rank)
    while tensor.dim() < rank:
        tensor = aten.unsqueeze.default(tensor, 0 if tensor.dim() == 1 else -1)
    return tensor


@rule_per_rank("atleast_{}d", "atleast_{}d.Sequence", ranks=(1, 2, 3), composite=True)
def at_least(rank: int, self: Tensor | Sequence[Tensor]) -> Tensor | list[Tensor]:
    return _at_least(rank, self) if isinstance(self, Tensor) else [_at_least(rank, each) for each in self]


@composite("hstack", tags=Tag.PROMOTES)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    _require_some(tensors)
    return aten.cat.default([_at_least(1, each) for each in tensors], int(tensors[0].dim() > 1))


@composite("vstack", tags=Tag.PROMOTES)
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat.default([_at_least(2, each) for each in tensors])


@composite("dstack", tags=Tag.PROMOTES)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat.default([_at_least(3, each) for each in tensors], 2)


@composite("column_stack", tags=Tag.PROMOTES)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.hstack.default(
        [each if each.dim() > 1 else aten.reshape.default(each, (each.numel(), 1)) for each in tensors]
    )


@rule("block_diag", tags=Tag.COPY | Tag.PROMOTES)
def block_diag(tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        return create((1, 0), None, None, None, None)
    for each in tensors:
        require_rank(each, (0, 1, 2), "each tensor")
    blocks = [_at_least(2, each) for each in tensors]
    return fresh(blocks[0], map(sum, zip(*[block.shape for block in blocks])), result_type(*blocks))


@rule("_chunk_cat", tags=Tag.COPY)
def chunk_cat(tensors: Sequence[Tensor], dim: int, num_chunks: Int) -> Tensor:
    """Each tensor is padded and cut into chunks along the dim, and like chunks are joined end to end."""
    _require_some(tensors)
    require(num_chunks > 0, "num_chunks must be positive, got {}", num_chunks)
    first = tensors[0]
    if all(each.dim() == first.dim() for each in tensors):
        dim = wrap_dim(dim, first.dim())
    parts = []
    for each in tensors:
        require(
            0 <= dim < each.dim(), "dim {} is out of range for shape {}", dim, each.shape, code="dim-range"
        )
        require(each.numel() > 0, "no tensor may be empty, got shape {}", each.shape)
        require_shape(each, (*first.shape[:dim], *each.shape[dim:]), "each tensor")
        require_same_dtype(first=first, other=each)
        chunk = (each.shape[dim] + num_chunks - 1) // num_chunks
        shape = (*first.shape[:dim], num_chunks, chunk * product(each.shape[dim + 1 :]))
        keeps_layout = dim in (2, 3) and not each.is_contiguous() and each.shape[dim] % num_chunks == 0
        parts.append(aten.reshape.default(each, shape) if keeps_layout else fresh(each, shape))
    return aten.cat.default(parts, dim + 1)


@composite("cartesian_prod")
def cartesian_prod(tensors: Sequence[Tensor]) -> Tensor:
    for each in tensors:
        require_rank(each, 1, "each tensor")
    if len(tensors) == 1:
        return tensors[0]
    return aten.stack.default([aten.flatten.using_ints(grid) for grid in aten.meshgrid.default(tensors)], 1)


@rule("combinations", tags=Tag.COPY)
def combinations(self: Tensor, r: int, with_replacement: bool) -> Tensor:
    require_rank(self, 1, "self")
    require(r >= 0, "r must not be negative, got {}", r)
    if r > MAX_RANK:
        unmodelled("more elements than a grid has dims")
    step = 1 if with_replacement else -1
    count = product(self.shape[0] + step * index for index in range(r)) // math.factorial(r)
    return fresh(self, (count, r) if r else (0,))


@rule("pad_sequence", tags=Tag.COPY)
def pad_sequence(sequences: Sequence[Tensor], batch_first: bool, padding_value: float, side: str) -> Tensor:
    _require_some(sequences)
    require(side in ("left", "right"), "padding_side must be left or right, got {!r}", side)
    first, count = sequences[0], len(sequences)
    longest: Int = 0
    for each in sequences:
        require_min_rank(each, 1, "each sequence")
        require_broadcasts_to(each.shape, (each.shape[0], *first.shape[1:]), "a sequence")
        longest = sym_max(longest, each.shape[0])
    result = fresh(first, (*((count, longest) if batch_first else (longest, count)), *first.shape[1:]))
    require_fill_value(result, padding_value)
    return result


@composite("flatten_dense_tensors")
def flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    flat = [aten.view.default(aten.contiguous.default(each), (-1,)) for each in tensors]
    return flat[0] if len(flat) == 1 else aten.cat.default(flat)


@composite("unflatten_dense_tensors", mixes_devices=True)
def unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    pieces = []
    start: Int = 0
    for each in tensors:
        count = each.numel()
        if count == 0:
            pieces.append(aten.empty.memory_format(each.shape, dtype=flat.dtype, device=flat.device))
        else:
            pieces.append(aten.view.default(aten.narrow.default(flat, 0, start, count), each.shape))
            start += count
    return pieces


@composite("diff", tags=Tag.PROMOTES)
def diff(self: Tensor, n: Int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    require_min_rank(self, 1, "self")
    require(n >= 0, "n must not be negative, got {}", n)
    parts = [part for part in (prepend, self, append) if part is not None]
    for part in parts if n != 0 or len(parts) > 1 else ():
        dim = wrap_dim(dim, self.dim())
        require_rank(part, self.dim(), "prepend and append")
        require_shape(part, replaced(self.shape, dim, part.shape[dim]), "prepend and append")
    if n == 0:
        return aten.copy_.default(aten.zeros_like.default(self), self)
    result = aten.cat.default(parts, dim) if len(parts) > 1 else self
    subtract = aten.logical_xor.default if result.dtype is DType.bool else aten.sub.Tensor
    for _ in range(sym_min(n, result.shape[dim])):
        length = result.shape[dim] - 1
        result = subtract(
            aten.narrow.default(result, dim, 1, length), aten.narrow.default(result, dim, 0, length)
        )
    return result


register_aliases(concat="cat", concatenate="cat", row_stack="vstack")
