"""Layouts and memory formats, numbered as in c10, and the strides that a format lays out."""

import enum
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

from symshape.base import RejectedError
from symshape.dims import Int, sym_max

Shape: TypeAlias = tuple[Int, ...]


class _Named(enum.Enum):
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__

    @property
    def code(self) -> int:
        return int(self.value)


class Layout(_Named):
    strided = 0
    sparse_coo = 1
    sparse_csr = 2
    mkldnn = 3
    sparse_csc = 4
    sparse_bsr = 5
    sparse_bsc = 6
    jagged = 7


class MemoryFormat(_Named):
    contiguous_format = 0
    preserve_format = 1
    channels_last = 2
    channels_last_3d = 3


strided = Layout.strided
contiguous_format = MemoryFormat.contiguous_format
preserve_format = MemoryFormat.preserve_format
channels_last = MemoryFormat.channels_last
channels_last_3d = MemoryFormat.channels_last_3d

# The dims of each channels-last format, from the one that varies fastest.
CHANNELS_LAST_ORDER = {channels_last: (1, 3, 2, 0), channels_last_3d: (1, 4, 3, 2, 0)}


def contiguous_strides(sizes: Sequence[Int]) -> Shape:
    """Row-major strides, in which a size of 0 counts as 1."""
    try:
        return _plain_strides(sizes)
    except TypeError:  # a list or a symbol is no key
        return _row_major(sizes)


@lru_cache(1024)
def _plain_strides(sizes: Shape) -> Shape:
    step, strides = 1, [1]
    for size in sizes[:0:-1]:
        step *= operator.index(size) or 1
        strides.append(step)
    return tuple(strides[::-1]) if sizes else ()


def _row_major(sizes: Sequence[Int]) -> Shape:
    strides: list[Int] = [1] * len(sizes)
    step: Int = 1
    for dim in range(len(sizes) - 1, 0, -1):
        size = sizes[dim]
        step = strides[dim - 1] = step * (size or 1 if type(size) is int else sym_max(size, 1))
    return tuple(strides)


def packed_strides(sizes: Sequence[Int], order: Sequence[int]) -> Shape:
    """Strides without gaps, for dims listed from the fastest. A size of 0 zeroes the slower strides."""
    strides: list[Int] = [1] * len(sizes)
    for inner, outer in zip(order, order[1:]):
        strides[outer] = strides[inner] * sizes[inner]
    return tuple(strides)


def strides_for(sizes: Sequence[Int], memory_format: MemoryFormat) -> Shape:
    if memory_format is contiguous_format:
        return contiguous_strides(sizes)
    order = CHANNELS_LAST_ORDER.get(memory_format)
    if order is None:
        raise RejectedError("memory-format", f"{memory_format} names no layout of its own")
    if len(sizes) != len(order):
        raise RejectedError("memory-format", f"{memory_format} needs {len(order)} dims, got {len(sizes)}")
    return packed_strides(sizes, order)
