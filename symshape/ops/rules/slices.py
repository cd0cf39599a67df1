"""Views of parts of one dim."""

from collections.abc import Iterable
from typing import Any

from symshape.base import LimitError
from symshape.dims import Int, known, sym_all, sym_max, sym_min, tree_size
from symshape.ops.mechanisms.checks import require, require_min_rank, wrap_dim
from symshape.ops.mechanisms.outputs import view
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import INT64_MAX, Shape

MAX_PIECES = 100_000
_LONG_FORMULA_NODES = 16


def _dim_and_size(self: Tensor, dim: int) -> tuple[int, Int]:
    require_min_rank(self, 1, "self")
    dim = wrap_dim(dim, self.dim())
    return dim, self.shape[dim]


@rule("slice.Tensor", tags=Tag.METADATA_ONLY)
def slice_dim(self: Tensor, dim: int, start: Int | None, end: Int | None, step: Int) -> Tensor:
    dim, size = _dim_and_size(self, dim)
    require(step > 0, "step must be positive, got {}", step)
    first = 0 if start is None else _clamped(start, size)
    length = (_span(0 if start is None else start, end, size) + step - 1) // step
    strides = self.stride()
    offset = self.storage_offset() + first * strides[dim]
    return view(
        self,
        replaced(self.shape, dim, _as_half(length, size)),
        replaced(strides, dim, strides[dim] * step),
        offset,
    )


def _is_open(bound: Int) -> bool:
    return type(bound) is int and abs(bound) >= INT64_MAX


def _clamped(bound: Int, size: Int) -> Int:
    if _is_open(bound):
        return size if bound > 0 else 0
    return sym_max(bound + size, 0) if bound < 0 else sym_min(bound, size)


def _span(start: Int, end: Int | None, size: Int) -> Int:
    """The distance between the clamped bounds. A symbolic size occurs in it as seldom as it can, or else
    each slice of a slice would double the formula."""
    if _is_open(start):
        start = _clamped(start, size)
    if end is None or _is_open(end):
        stop = size if end is None else _clamped(end, size)
    else:
        stop = end + size if end < 0 else sym_min(end, size)
    return sym_max(sym_min(stop - size - start, stop) if start < 0 else stop - start, 0)


def _as_half(length: Int, size: Int) -> Int:
    """`n - n//2` doubles the formula of `n`. A short one stays so, so that its pieces add up to `n`."""
    if isinstance(length, int) or tree_size(length.form) <= _LONG_FORMULA_NODES:
        return length
    lower, upper = size // 2, (size + 1) // 2
    return upper if known(length == size - lower) else lower if known(length == size - upper) else length


@rule("select.int", tags=Tag.METADATA_ONLY)
def select(self: Tensor, dim: int, index: Int) -> Tensor:
    dim, size = _dim_and_size(self, dim)
    message = "index {} must be within dim {} of shape {}"
    require((index >= -size) & (index < size), message, index, dim, self.shape, code="index-range")
    position = index if known(index >= 0) else index + size if known(index < 0) else index % size
    offset = self.storage_offset() + position * self.stride()[dim]
    return view(self, replaced(self.shape, dim), replaced(self.stride(), dim), offset)


@composite("narrow")
def narrow(self: Tensor, dim: int, start: Int, length: Int) -> Tensor:
    _, size = _dim_and_size(self, dim)
    first = start + size if start < 0 else start
    fits = (first >= 0) & (length >= 0) & (first + length <= size)
    require(
        fits, "a length of {} from {} must lie within a size of {}", length, start, size, code="index-range"
    )
    return aten.slice.Tensor(self, dim, first, first + length, 1)


def _piece_count(count: Int) -> int:
    """A list has a plain length, so a symbolic count is pinned by a guard."""
    count = int(count)
    if count > MAX_PIECES:
        raise LimitError(f"a tensor may be split into {MAX_PIECES:,} pieces, got {count:,}")
    return count


def _pieces(self: Tensor, dim: int, lengths: Iterable[Int]) -> list[Tensor]:
    sizes, strides, offset = self.shape, self.stride(), self.storage_offset()
    pieces = []
    for length in lengths:
        pieces.append(view(self, replaced(sizes, dim, _as_half(length, sizes[dim])), strides, offset))
        offset += length * strides[dim]
    return pieces


@rule("split.Tensor", "unsafe_split.Tensor", tags=Tag.METADATA_ONLY)
def split(self: Tensor, split_size: Int, dim: int) -> list[Tensor]:
    dim, size = _dim_and_size(self, dim)
    message = "split_size must be positive, or 0 for a size of 0, got {} for a size of {}"
    require((split_size > 0) | ((split_size == 0) & (size == 0)), message, split_size, size)
    count = 1 if size <= split_size else _piece_count((size - 1) // split_size + 1)
    return _pieces(self, dim, [split_size] * (count - 1) + [size - (count - 1) * split_size])


@rule("split_with_sizes", "unsafe_split_with_sizes", tags=Tag.METADATA_ONLY)
def split_with_sizes(self: Tensor, split_sizes: Shape, dim: int) -> list[Tensor]:
    dim, size = _dim_and_size(self, dim)
    message = "split_sizes must not be negative, got {}"
    require(sym_all(length >= 0 for length in split_sizes), message, split_sizes, code="negative-size")
    message = "split_sizes must add up to {}, got {}"
    require(sum(split_sizes) == size, message, size, split_sizes, code="size-mismatch")
    return _pieces(self, dim, split_sizes)


@composite("split.sizes")
def split_sizes(self: Tensor, split_size: Shape, dim: int) -> list[Tensor]:
    return aten.split_with_sizes.default(self, split_size, dim)


@composite("chunk", "unsafe_chunk")
def chunk(self: Tensor, chunks: int, dim: int) -> list[Tensor]:
    _, size = _dim_and_size(self, dim)
    require(chunks > 0, "chunks must be positive, got {}", chunks)
    length = (size + chunks - 1) // chunks
    # A size of 0 gives that many empty pieces. So does an even split, which thus needs no guard.
    if not known(size > 0) and (known(length * chunks == size) or size == 0):
        return aten.split_with_sizes.default(self, [length] * _piece_count(chunks), dim)
    return aten.split.Tensor(self, length, dim)


@composite("tensor_split.sections")
def tensor_split_evenly(self: Tensor, sections: Int, dim: int) -> list[Tensor]:
    _, size = _dim_and_size(self, dim)
    require(sections > 0, "sections must be positive, got {}", sections)
    count = _piece_count(sections)
    cuts = [index * (size // count) + sym_min(index, size % count) for index in range(1, count)]
    return tensor_split_at(self, tuple(cuts), dim)


@composite("tensor_split.indices")
def tensor_split_at(self: Tensor, indices: Shape, dim: int) -> list[Tensor]:
    dim, size = _dim_and_size(self, dim)
    return [aten.slice.Tensor(self, dim, start, end) for start, end in zip((0, *indices), (*indices, size))]


@rule("unbind.int", tags=Tag.METADATA_ONLY)
def unbind(self: Tensor, dim: int) -> list[Tensor]:
    dim, size = _dim_and_size(self, dim)
    return [select(self, dim, index) for index in range(_piece_count(size))]


def _register_even_split(name: str, axis: int) -> None:
    @composite(f"{name}.int", f"{name}.array")
    def split_evenly(self: Tensor, parts: Int | Shape) -> Any:
        dim = 0 if name == "hsplit" and self.dim() == 1 else axis
        require_min_rank(self, 2 if name == "vsplit" else dim + 1, "self")
        if isinstance(parts, tuple):
            return aten.tensor_split.indices(self, parts, dim)
        require(parts > 0, "sections must be positive, got {}", parts)
        require(
            self.shape[dim] % parts == 0, "sections must divide the size {}, got {}", self.shape[dim], parts
        )
        return aten.tensor_split.sections(self, parts, dim)


for _axis, _name in enumerate(("vsplit", "hsplit", "dsplit")):
    _register_even_split(_name, _axis)
