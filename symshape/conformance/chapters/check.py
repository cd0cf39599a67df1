"""The three-state check, over every combination of stored state, requests and overrides."""

from collections.abc import Iterable, Iterator
from itertools import product

from symshape.conformance.chapters.cases import (
    ALL_CALLS,
    PLAIN,
    STALE_BIT,
    STORED_STATES,
    WITH_SYMBOLS,
    make_case,
    read,
    under_all_requests,
)
from symshape.conformance.probe import VIRTUALS
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("check")

_ALL_RAISE = {"overrides": {virtual: {"raise": True} for virtual in VIRTUALS}}
OVERRIDE_STATES: list[Json] = [
    {},
    *(
        {"overrides": {"sizes_custom": [size, 3], "sym_sizes_custom": [size, 3]}}
        for size in (7, "t", "u", "j")
    ),
    {"overrides": {"strides_custom": ["t", 1], "sym_strides_custom": ["t", 1]}},
    _ALL_RAISE,
]


def _checked(tensors: Iterable[Json], *paths: str) -> Iterator[Draft]:
    for tensor, overrides in product(tensors, OVERRIDE_STATES):
        yield expecting(make_case("check", tensor | overrides), *paths)


@CHAPTER.rule("definitely", "A stored symbol or nested int gives DEFINITELY, whatever overrides report")
def _definitely() -> Iterator[Draft]:
    return _checked(under_all_requests(*WITH_SYMBOLS), "result.status")


@CHAPTER.rule("definitely-not", "A clear bit under Default gives DEFINITELY_NOT")
def _definitely_not() -> Iterator[Draft]:
    scalar, empty = {"sizes": [], "strides": [], "offset": 0}, PLAIN | {"sizes": [0, 3]}
    return _checked([PLAIN, scalar, empty], "result.status")


@CHAPTER.rule("custom-policy", "A clear bit under a custom policy gives MAYBE")
def _custom_policy() -> Iterator[Draft]:
    return _checked([tensor for tensor in under_all_requests(PLAIN) if tensor != PLAIN], "result.status")


@CHAPTER.rule("stale-bit", "A set bit over plain integers gives MAYBE")
def _stale_bit() -> Iterator[Draft]:
    return _checked(under_all_requests(STALE_BIT), "result.status")


@CHAPTER.rule(
    "predicates", "has_ is the raw bit; does_not_have_ is DEFINITELY_NOT; may_have_ is its negation"
)
def _predicates() -> Iterator[Draft]:
    for tensor in under_all_requests(*STORED_STATES):
        yield expecting(make_case("check", tensor), "result.has", "result.does_not_have", "result.may_have")


@CHAPTER.rule("pure", "The check calls no override and adds no guard")
def _pure() -> Iterator[Draft]:
    for tensor in under_all_requests(*STORED_STATES):
        yield expecting(make_case("check", tensor), "virtuals", "guarded")


@CHAPTER.rule("sound", "In DEFINITELY_NOT every accessor succeeds, calls no override and adds no guard")
def _sound() -> Iterator[Draft]:
    for overrides, call in product(OVERRIDE_STATES[1:], ALL_CALLS):
        yield expecting(read(PLAIN | overrides, *call), "result", "virtuals", "guarded")
