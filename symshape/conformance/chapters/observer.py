"""What an observer may read of a tensor, in each state of the check."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from symshape.conformance.chapters.cases import (
    HINTED,
    PLAIN,
    STORED_STATES,
    make_case,
    requesting,
    under_custom_policies,
)
from symshape.conformance.chapters.check import OVERRIDE_STATES
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("observer")

_READS = {
    "sizes": ("sym_sizes_custom", [4, 3]),
    "strides": ("sym_strides_custom", [3, 1]),
    "offset": ("sym_storage_offset_custom", 0),
}


def _failing(spoil: Callable[[Any], Json]) -> Iterator[Draft]:
    for tensor, (part, (virtual, value)) in product((requesting(PLAIN, "sizes"), HINTED), _READS.items()):
        case = make_case("observe", tensor | {"overrides": {virtual: spoil(value)}})
        yield expecting(case, f"result.{part}", "guarded")


@CHAPTER.rule("plain", "In DEFINITELY_NOT an observer records the stored integers")
def _plain() -> Iterator[Draft]:
    for tensor, overrides in product((PLAIN, {"sizes": [], "strides": [], "offset": 0}), OVERRIDE_STATES):
        yield expecting(make_case("observe", tensor | overrides), "result", "virtuals", "guarded")


@CHAPTER.rule("symbolic", "In the other states it reads the sym_ accessors, and keeps symbols symbolic")
def _symbolic() -> Iterator[Draft]:
    for tensor, overrides in product(under_custom_policies(*STORED_STATES), OVERRIDE_STATES[:-1]):
        if tensor != PLAIN:
            yield expecting(make_case("observe", tensor | overrides), "result", "guarded")


@CHAPTER.rule("no-guard", "A read that would add a guard is recorded as unknown, and adds none")
def _no_guard() -> Iterator[Draft]:
    return _failing(lambda value: {"guard": "t", "return": value})


@CHAPTER.rule("unknown", "A read that fails is recorded as unknown, and the error goes no further")
def _unknown() -> Iterator[Draft]:
    return _failing(lambda value: {"raise": True})
