"""What a tensor stores, and what it refuses to."""

from collections.abc import Iterator
from itertools import permutations, product

from symshape.conformance.chapters.cases import PLAIN, mutate, read, shapes
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json
from symshape.tensor import INT64_MAX

CHAPTER = Chapter("meta")

_LARGE_SHAPES = [
    [INT64_MAX],
    [INT64_MAX, 1],
    [INT64_MAX, 2],
    [INT64_MAX, INT64_MAX],
    [2**62, 2],
    [2**62 - 1, 2],
    [2**32, 2**31],
    [2**32, 2**31 - 1],
    [2**32, 2**32],  # wraps to 0
    [2**32 + 1, 2**32 + 1],  # wraps to a small positive number
    [2**21, 2**21, 2**21],
    [2**21, 2**21, 2**21 - 1],
    [3037000499, 3037000499],
    [3037000500, 3037000500],
]


@CHAPTER.rule("stored", "Sizes, strides and offset read back as they were stored")
def _stored() -> Iterator[Draft]:
    # Ranks on both sides of 5, where c10 moves the arrays to the heap.
    for rank, offset in product((0, 1, 2, 4, 5, 6, 9), (0, 7, 2**40)):
        sizes, strides = [dim % 4 for dim in range(2, rank + 2)], [dim * 3 % 7 for dim in range(rank)]
        for accessor in ("sizes", "strides", "dim", "storage_offset"):
            yield expecting(read({"sizes": sizes, "strides": strides, "offset": offset}, accessor), "result")


@CHAPTER.rule("rank", "There are as many strides as sizes")
def _rank() -> Iterator[Draft]:
    for mutator in ("set_sizes_and_strides", "sym_set_sizes_and_strides"):
        for sizes, strides in product((0, 1, 2, 3, 6), repeat=2):
            yield expecting(mutate(PLAIN, mutator, [2] * sizes, [1] * strides), "result")


@CHAPTER.rule("negative-size", "A negative size is rejected")
def _negative_size() -> Iterator[Draft]:
    for sizes in shapes((-3, -1, 1, 2), 1, 2):
        yield expecting(mutate(PLAIN, "set_sizes_contiguous", sizes), "result")
        yield expecting(mutate(PLAIN, "set_sizes_and_strides", sizes, [1] * len(sizes)), "result")
    for dim, size in product((0, 1), (-5, -1, 0)):
        yield expecting(mutate(PLAIN, "set_size", dim, size), "result")


@CHAPTER.rule("negative-size-empty", "A negative size is rejected even beside a size of 0")
def _negative_size_empty() -> Iterator[Draft]:
    for sizes in (*permutations((-1, 0)), *permutations((-2, 0, 3))):
        yield expecting(mutate(PLAIN, "set_sizes_and_strides", list(sizes), [1] * len(sizes)), "result")


@CHAPTER.rule("numel", "The element count is the product of the sizes")
def _numel() -> Iterator[Draft]:
    for sizes in shapes((0, 1, 2, 5), 0, 1, 2, 3):
        for accessor in ("numel", "is_empty"):
            yield expecting(
                read({"sizes": sizes, "strides": [0] * len(sizes), "offset": 0}, accessor), "result"
            )


@CHAPTER.rule("overflow", "An element count above 2**63 - 1 is rejected")
def _overflow() -> Iterator[Draft]:
    for shape in [*_LARGE_SHAPES, [2**62, 0, 2**62]]:
        for sizes in (shape, shape[::-1]):
            yield _counting(mutate(PLAIN, "set_sizes_and_strides", sizes, [0] * len(sizes)))
    for size in (INT64_MAX // 3, INT64_MAX // 3 + 1):
        yield _counting(mutate(PLAIN, "set_size", 0, size))


def _counting(case: Json) -> Draft:
    """What a rejection leaves behind is the business of `mutator.atomic`."""
    draft = expecting(case, "state.numel")
    return expecting(case) if "error" in draft.expect else draft


@CHAPTER.rule("stride-overflow", "A computed stride above 2**63 - 1 is rejected")
def _stride_overflow() -> Iterator[Draft]:
    for shape in _LARGE_SHAPES:
        sizes = [0, *shape]  # empty, so that only the first stride can overflow
        yield expecting(mutate(PLAIN, "set_sizes_contiguous", sizes), "result")
        yield expecting(mutate(PLAIN, "set_sizes_and_strides", sizes, [-1] * len(sizes)), "result")


@CHAPTER.rule("contiguous-strides", "New contiguous strides count a size of 0 as 1")
def _contiguous_strides() -> Iterator[Draft]:
    for sizes in (*shapes((0, 1, 2, 5), 0, 1, 2, 3), *shapes((0, 3), 4, 6)):
        yield expecting(mutate(PLAIN, "set_sizes_contiguous", sizes), "state.sizes", "state.strides")


@CHAPTER.rule("format-strides", "New channels-last strides need the format's rank, and count 0 as 0")
def _format_strides() -> Iterator[Draft]:
    def restride(sizes: list[int], memory_format: str) -> Draft:
        tensor = {"sizes": sizes, "strides": [1] * len(sizes), "offset": 0}
        return expecting(mutate(tensor, "empty_tensor_restride", memory_format), "state.strides")

    yield from (restride(sizes, "channels_last") for sizes in shapes((0, 1, 3), 4))
    yield from (restride(sizes, "channels_last_3d") for sizes in shapes((0, 2), 5))
    for rank in range(7):
        for memory_format in ("contiguous_format", "channels_last", "channels_last_3d", "preserve_format"):
            yield restride(list(range(2, rank + 2)), memory_format)
