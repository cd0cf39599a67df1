"""Where each accessor goes: to what is stored, or to its virtual. No case here reaches Python."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from symshape.conformance.chapters.cases import (
    ALL_CALLS,
    FLAG_CALLS,
    HINTED,
    PLAIN,
    SIZE_CALLS,
    STALE_BIT,
    STRIDE_CALLS,
    SYMBOL_IN_OFFSET,
    SYMBOL_IN_STRIDES,
    WITH_BIT,
    read,
    requesting,
    under_custom_policies,
)
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("accessor")

_PLAIN_TENSORS: list[Json] = [
    PLAIN,
    {"sizes": [3, 0], "strides": [1, 3], "offset": 0},
    {"sizes": [2, 3, 4, 5], "strides": [60, 1, 15, 3], "offset": 1},
]
_SIZE_AND_STRIDE_CALLS = [*SIZE_CALLS, *STRIDE_CALLS]
_SYMBOLIC_CALLS = [call for call in _SIZE_AND_STRIDE_CALLS if call[0].startswith(("sym_", "dim"))]


def _routes(tensors: Iterable[Json], calls: Iterable[tuple[Any, ...]]) -> Iterator[Draft]:
    for tensor, call in product(tensors, calls):
        yield expecting(read(tensor, *call), "result", "virtuals", "guarded")


def _under(policy: str) -> list[Json]:
    return [requesting(tensor, policy) for tensor in _PLAIN_TENSORS]


@CHAPTER.rule("default", "Under Default, every accessor returns what is stored and calls no virtual")
def _default() -> Iterator[Draft]:
    return _routes(_under("default"), ALL_CALLS)


@CHAPTER.rule("sizes", "Sizes, rank, element count and offset are virtual under CustomSizes only")
def _sizes() -> Iterator[Draft]:
    return _routes(_under("strides") + _under("sizes"), SIZE_CALLS)


@CHAPTER.rule("strides", "Strides are virtual from CustomStrides up")
def _strides() -> Iterator[Draft]:
    return _routes(_under("strides") + _under("sizes"), STRIDE_CALLS)


@CHAPTER.rule("flags", "Layout flags are virtual from CustomStrides up")
def _flags() -> Iterator[Draft]:
    return _routes(_under("strides") + _under("sizes"), FLAG_CALLS)


@CHAPTER.rule("index", "An index is wrapped against dim(), and rejected outside it, in every state")
def _index() -> Iterator[Draft]:
    scalar = {"sizes": [], "strides": [], "offset": 0}
    for tensor in under_custom_policies(PLAIN, scalar, HINTED):
        for accessor, index in product(("size", "sym_size", "stride"), range(-3, 3)):
            if "s" not in tensor["sizes"] or accessor == "sym_size" or index in (-3, 2):
                yield expecting(read(tensor, accessor, index), "result")


@CHAPTER.rule("bit-int", "With the bit set, an int accessor is rejected unless an override answers")
def _bit_int() -> Iterator[Draft]:
    calls = [call for call in _SIZE_AND_STRIDE_CALLS if call not in _SYMBOLIC_CALLS]
    return _routes(under_custom_policies(*WITH_BIT), calls)


@CHAPTER.rule("bit-sym", "With the bit set, dim() and the sym_ accessors return what is stored, unguarded")
def _bit_sym() -> Iterator[Draft]:
    return _routes(under_custom_policies(*WITH_BIT), _SYMBOLIC_CALLS)


@CHAPTER.rule("bit-flags", "With the bit set, layout flags go through their virtuals and are computed")
def _bit_flags() -> Iterator[Draft]:
    tensors = under_custom_policies(STALE_BIT, HINTED, SYMBOL_IN_STRIDES, SYMBOL_IN_OFFSET)
    for tensor, call in product(tensors, FLAG_CALLS):
        yield expecting(read(tensor, *call), "result", "virtuals")
