"""Generators of shapes, strides and dtypes, biased towards the edges where shape code goes wrong."""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias, get_args

from symshape.generation.choices import Chooser
from symshape.ops import Tensor
from symshape.tensor import CHANNELS_LAST_ORDER, DType, contiguous_strides, packed_strides

LayoutKind: TypeAlias = Literal["permuted", "channels_last", "sliced", "expanded", "overlapping", "offset"]
LAYOUT_KINDS: tuple[LayoutKind, ...] = get_args(LayoutKind)

COMMON_DTYPES = (
    DType.float32,
    DType.float64,
    DType.float16,
    DType.bfloat16,
    DType.int64,
    DType.int32,
    DType.int16,
    DType.int8,
    DType.uint8,
    DType.bool,
    DType.complex64,
    DType.complex128,
)
CHANNELS_LAST_BY_RANK = {len(order): order for order in CHANNELS_LAST_ORDER.values()}


def draw_size(choose: Chooser, low: int = 0, high: int = 8) -> int:
    if low > 1 or high > 8:
        return choose.integer(low, high) if low > 1 or choose.one_in(3) else draw_size(choose, low)
    return _favoured(choose, choose.sizes, low, high)


def draw_rank(choose: Chooser, low: int = 0, high: int = 5) -> int:
    return choose.integer(low, high) if high > 5 else _favoured(choose, choose.ranks, low, high)


def _favoured(choose: Chooser, favourites: Sequence[int], low: int, high: int) -> int:
    return choose.pick([each for each in favourites if low <= each <= high] or range(low, high + 1))


def draw_sizes(choose: Chooser, count: int, low: int = 0, high: int = 8) -> list[int]:
    return [draw_size(choose, low, high) for _ in range(count)]


def draw_shape(choose: Chooser, min_rank: int = 0, max_rank: int = 5) -> list[int]:
    return draw_sizes(choose, draw_rank(choose, min_rank, max_rank))


def draw_dim(choose: Chooser, rank: int) -> int:
    """A dim that is in range, counted from either end. A 0-d tensor takes 0 and -1."""
    return either_end(choose, choose.integer(0, rank - 1), rank)


def either_end(choose: Chooser, index: int, length: int) -> int:
    return index - max(length, 1) if choose.one_in(3) else index


def draw_dims(choose: Chooser, rank: int, at_least: int = 0) -> list[int]:
    return [either_end(choose, dim, rank) for dim in choose.subset(range(rank or 1), at_least)]


def draw_broadcastable(choose: Chooser, shape: Sequence[int]) -> list[int]:
    """A shape that broadcasts to the given one."""
    if choose.one_in(2):
        return [1 if choose.one_in(3) else size for size in shape[choose.integer(0, len(shape)) :]]
    return list(shape)


def draw_strides(
    choose: Chooser, sizes: Sequence[int], kinds: Collection[LayoutKind] = LAYOUT_KINDS
) -> list[int]:
    order = _draw_order(choose, len(sizes), kinds)
    strides = list(map(int, packed_strides([size or 1 for size in sizes], order)))
    if not sizes or not choose.one_in(2):
        return strides
    dim = choose.integer(0, len(sizes) - 1)
    kind = choose.pick(("sliced", "sliced", "expanded", "unused", "overlapping"))
    if kind == "unused" and "sliced" in kinds:
        return [choose.integer(1, 9) if size < 2 else stride for size, stride in zip(sizes, strides)]
    if kind not in kinds:
        return strides
    if kind == "overlapping":
        return [choose.integer(0, 5) for _ in sizes]
    if kind == "expanded":
        return [0 if each == dim else stride for each, stride in enumerate(strides)]
    # Part of a larger tensor: a narrower one leaves a gap after the dim, and a step spreads the dim too.
    step = choose.integer(1, 2)
    larger = [(size or 1) * step + (step == 1) if i == dim else size or 1 for i, size in enumerate(sizes)]
    return [int(stride) * (step if i == dim else 1) for i, stride in enumerate(packed_strides(larger, order))]


def _draw_order(choose: Chooser, rank: int, kinds: Collection[LayoutKind]) -> Sequence[int]:
    """The dims from the one that varies fastest."""
    row_major = range(rank - 1, -1, -1)
    kind = choose.pick((None, None, "permuted", "channels_last")) if rank > 1 else None
    if kind == "channels_last" and kind in kinds and rank in CHANNELS_LAST_BY_RANK:
        return CHANNELS_LAST_BY_RANK[rank]
    return choose.shuffled(row_major) if kind and "permuted" in kinds else row_major


def draw_tensor(
    choose: Chooser, sizes: Sequence[int], dtype: DType, kinds: Collection[LayoutKind] = LAYOUT_KINDS
) -> Tensor:
    strides = draw_strides(choose, sizes, kinds)
    offset = choose.pick((0, 0, 0, 0, 0, 0, 1, 2, 3, 7)) if "offset" in kinds else 0
    return Tensor(sizes, strides, offset, dtype=dtype)


def complexity(tensor: Tensor) -> int:
    """How far a concrete tensor is from a float32 scalar. Shrinking lowers it."""
    sizes, strides = tuple(map(int, tensor.shape)), tuple(map(int, tensor.stride()))
    plain = contiguous_strides(sizes) == strides
    return (
        sum(3 + (size or 2) for size in sizes)
        + (0 if plain else 3 + sum(strides) // 4)
        + int(tensor.storage_offset())
        + 2 * (tensor.dtype is not DType.float32)
    )
