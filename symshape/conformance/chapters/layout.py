"""The six layout flags. Each rule draws from layouts that leave the later rules' special cases out."""

from collections.abc import Iterator, Sequence
from itertools import product

from symshape.conformance.chapters.cases import (
    FLAG_CALLS,
    HINTED,
    SYMBOL_IN_STRIDES,
    Dice,
    make_case,
    read,
    shapes,
    strides_in_order,
)
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("layout")

_CHANNELS_LAST = {4: ("channels_last", (1, 3, 2, 0)), 5: ("channels_last_3d", (1, 4, 3, 2, 0))}
_FORMAT_FLAGS = ("channels_last", "channels_last_3d", "like_channels_last", "like_channels_last_3d")
# A flag, a layout, and values of n at which the flag is true and false.
_DEPENDING_ON_N: list[tuple[str, Sequence[object], Sequence[object], tuple[int, ...]]] = [
    *((flag, [2, "n"], [3, 1], (3, 4, 2, 0)) for flag in ("contiguous", "dense")),
    *((flag, [2, 3], ["n", 1], (3, 4)) for flag in ("contiguous", "dense")),
    *((flag, ["n", 3], [5, 1], (0, 1, 2)) for flag in ("contiguous", "dense")),
    ("dense", ["n", 2], [1, 3], (3, 2)),
    ("channels_last", [2, "n", 2, 2], [12, 1, 6, 3], (3, 2, 4)),
    ("like_channels_last", [2, "n", 2, 2], [12, 1, 6, 3], (3, 2, 4)),
    ("channels_last_3d", [2, "n", 2, 2, 2], [24, 1, 12, 6, 3], (3, 2, 4)),
    ("like_channels_last_3d", [2, "n", 2, 2, 2], [24, 1, 12, 6, 3], (3, 2, 4)),
]


def _flag(flag: str, sizes: Sequence[object], strides: Sequence[object], **more: Json) -> Draft:
    tensor = {"sizes": list(sizes), "strides": list(strides), "offset": 0}
    return expecting(make_case("layout", tensor, flag=flag) | more, "result")


def _row_major(rank: int) -> list[int]:
    return list(reversed(range(rank)))


def _near(dice: Dice, sizes: list[int], order: Sequence[int]) -> Iterator[list[int]]:
    """Strides packed in the order, and the ways of just missing that."""
    rank, packed = len(sizes), strides_in_order(sizes, order)
    yield packed
    yield strides_in_order(sizes, dice.order(rank))
    yield strides_in_order(sizes, order, dice.sizes((1, 1, 2), rank))
    if rank:
        dim = dice.pick(range(rank))
        yield [*packed[:dim], dice.pick((0, 1, packed[dim] - 1, packed[dim] + 1)), *packed[dim + 1 :]]


def _scrambled(dice: Dice, sizes: list[int], strides: list[int]) -> list[int]:
    """The same layout, with other strides for its dims of size 1."""
    return [dice.pick((0, 1, 2, 7, 100)) if size == 1 else stride for size, stride in zip(sizes, strides)]


@CHAPTER.rule("contiguous", "Contiguous: each stride is the product of the later sizes")
def _contiguous() -> Iterator[Draft]:
    dice = Dice(1)
    for sizes in (*shapes((2, 3, 5), 0, 1, 2, 3), *shapes((2, 3), 4, 5)):
        for strides in _near(dice, sizes, _row_major(len(sizes))):
            yield _flag("contiguous", sizes, strides)


@CHAPTER.rule("channels-last", "Channels-last contiguous: the same walk, channels first and batch last")
def _channels_last() -> Iterator[Draft]:
    dice = Dice(2)
    for sizes in shapes((2, 3), 4, 5):
        flag, order = _CHANNELS_LAST[len(sizes)]
        for strides in (*_near(dice, sizes, order), strides_in_order(sizes, _row_major(len(sizes)))):
            yield _flag(flag, sizes, strides)


@CHAPTER.rule("size-one", "The walks pass over a dim of size 1, whatever its stride")
def _size_one() -> Iterator[Draft]:
    dice = Dice(3)
    for sizes in (*shapes((1, 2, 3), 1, 2, 3), *shapes((1, 3), 4, 5)):
        walks = [("contiguous", _row_major(len(sizes))), *filter(None, [_CHANNELS_LAST.get(len(sizes))])]
        for flag, order in walks if 1 in sizes else ():
            for strides in _near(dice, sizes, order):
                yield _flag(flag, sizes, _scrambled(dice, sizes, strides))


@CHAPTER.rule("empty", "An empty tensor is contiguous and dense, whatever its strides")
def _empty() -> Iterator[Draft]:
    dice = Dice(4)
    yield from (_flag(flag, [0], [stride]) for flag, stride in product(("contiguous", "dense"), range(3)))
    for sizes in (*shapes((0, 2, 3), 1, 2, 3), *shapes((0, 2), 4, 5)):
        for flag in ("contiguous", "dense") * 2 if 0 in sizes else ():
            yield _flag(flag, sizes, dice.sizes((0, 1, 2, 3, 9), len(sizes)))


@CHAPTER.rule("empty-channels-last", "The channels-last walk has no shortcut for an empty tensor")
def _empty_channels_last() -> Iterator[Draft]:
    for sizes in (*shapes((0, 2, 3), 4), *shapes((0, 2), 5)):
        if 0 in sizes:
            flag, order = _CHANNELS_LAST[len(sizes)]
            packed = strides_in_order(sizes, order)
            after_zero = order[min(map(order.index, (d for d in order if not sizes[d]))) + 1 :]
            yield _flag(flag, sizes, packed)
            yield _flag(flag, sizes, [0 if dim in after_zero else packed[dim] for dim in range(len(sizes))])


@CHAPTER.rule("format-rank", "A channels-last flag is false at any rank but its own")
def _format_rank() -> Iterator[Draft]:
    for rank, size, flag in product(range(7), (1, 2), _FORMAT_FLAGS):
        if rank != (5 if flag.endswith("3d") else 4):
            order = [1, *range(rank - 1, 1, -1), 0] if rank > 1 else range(rank)
            yield _flag(flag, [size] * rank, strides_in_order([size] * rank, order))


@CHAPTER.rule("strides-like", "Strides-like: the strides ascend in channels-last order, gaps allowed")
def _strides_like() -> Iterator[Draft]:
    dice = Dice(5)
    for sizes in (*shapes((1, 2, 3), 4), *shapes((1, 2), 5)):
        flag, order = _CHANNELS_LAST[len(sizes)]
        for strides in _near(dice, sizes, order) if max(sizes[1:]) > 1 else ():
            yield _flag(f"like_{flag}", sizes, strides)
            if 1 in sizes:
                yield _flag(f"like_{flag}", sizes, _scrambled(dice, sizes, strides))


@CHAPTER.rule("strides-like-ambiguous", "Strides-like is false where the strides cannot show an order")
def _strides_like_ambiguous() -> Iterator[Draft]:
    for rank, (flag, order) in _CHANNELS_LAST.items():
        for batch, (channel, space, sample) in product((1, 2), product((0, 1, 2), repeat=3)):
            yield _flag(f"like_{flag}", [batch, *[1] * (rank - 1)], [sample, channel, *[space] * (rank - 2)])
        for sizes in shapes((0, 2), rank):
            yield _flag(f"like_{flag}", sizes, strides_in_order(sizes, order))
        yield _flag(f"like_{flag}", [2] * rank, [0] * rank)


@CHAPTER.rule("dense", "Non-overlapping and dense: some order of the dims packs exactly")
def _dense() -> Iterator[Draft]:
    dice = Dice(6)
    for sizes in (*shapes((1, 2, 3), 0, 1, 2, 3), *shapes((1, 2), 4, 5)):
        for strides in _near(dice, sizes, dice.order(len(sizes))):
            yield _flag("dense", sizes, _scrambled(dice, sizes, strides))
    for sizes, strides in product(shapes((2, 3), 2), shapes((0, 1, 2, 3, 4), 2)):
        yield _flag("dense", sizes, strides)


@CHAPTER.rule("symbolic", "A flag over symbols equals the concrete flag at the symbols' values")
def _symbolic() -> Iterator[Draft]:
    dice = Dice(7)
    for rank in (1, 2, 3, 4, 4, 4, 5, 5) * 8:
        sizes, dim = dice.sizes((0, 1, 2, 2, 3, 3), rank), dice.pick(range(rank))
        flag, order = _CHANNELS_LAST.get(rank, ("", _row_major(rank)))
        strides = dice.pick(list(_near(dice, sizes, order)))
        for each in ("contiguous", "dense", *([flag, f"like_{flag}"] if flag else [])):
            symbols = {"n": {"min": 0, "hint": sizes[dim]}}
            yield _flag(each, [*sizes[:dim], "n", *sizes[dim + 1 :]], strides, symbols=symbols)


@CHAPTER.rule("symbolic-no-guard", "The sym_ form of a flag adds no guard")
def _symbolic_no_guard() -> Iterator[Draft]:
    image = {"sizes": [2, "s", 3, 3], "strides": [36, 1, 12, 4], "offset": 0}
    for tensor, call in product((HINTED, SYMBOL_IN_STRIDES, image), FLAG_CALLS):
        if call[0].startswith("sym_"):
            yield expecting(read(tensor, *call), "result", "guarded")


@CHAPTER.rule("symbolic-guard", "A bool flag that depends on a symbol's value adds a guard")
def _symbolic_guard() -> Iterator[Draft]:
    for flag, sizes, strides, hints in _DEPENDING_ON_N:
        for hint in hints:
            tensor = {"sizes": sizes, "strides": strides, "offset": 0}
            case = make_case("layout", tensor, flag=flag) | {"symbols": {"n": {"min": 0, "hint": hint}}}
            yield expecting(case, "result", "guarded")


@CHAPTER.rule("wide", "The flags are exact for sizes and strides of up to 64 bits")
def _wide() -> Iterator[Draft]:
    for rank, large in product((2, 3, 4, 5), (2**31, 2**32, 2**32 + 2, 2**53 + 1)):
        walks = [("contiguous", _row_major(rank)), ("dense", range(rank))]
        if rank in _CHANNELS_LAST:
            flag, order = _CHANNELS_LAST[rank]
            walks += [(flag, order), (f"like_{flag}", order)]
        for flag, fastest_first in walks:
            for place in (0, rank - 2):
                sizes = [large if dim == fastest_first[place] else 2 for dim in range(rank)]
                packed = strides_in_order(sizes, fastest_first)
                # What a product comes to in 32 bits and in a double, and what looks right when cut to 32.
                cut = [stride % 2**32 for stride in packed]
                rounded = [int(float(stride)) for stride in packed]
                for strides in (packed, cut, rounded, [stride + 2**32 for stride in packed]):
                    yield _flag(flag, sizes, strides)
