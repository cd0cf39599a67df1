"""How the two requests and the bit give the effective policy."""

from collections.abc import Iterator
from itertools import product

from symshape.conformance.chapters.cases import (
    PLAIN,
    POLICIES,
    STORED_STATES,
    WITH_BIT,
    mutate,
    read,
    requesting,
    under_all_requests,
)
from symshape.conformance.rules import Chapter, Draft, expecting

CHAPTER = Chapter("policy")


@CHAPTER.rule("order", "A policy matches its own level and every lower one")
def _order() -> Iterator[Draft]:
    for custom, level in product(POLICIES, repeat=2):
        yield expecting(read(requesting(PLAIN, custom), "matches_policy", level), "result")


@CHAPTER.rule("requests", "With the bit clear, the effective policy is the larger request")
def _requests() -> Iterator[Draft]:
    for custom, python in product(POLICIES, repeat=2):
        effective = max(POLICIES.index(custom), POLICIES.index(python))
        # Levels below the effective one are the business of `policy.order`.
        for level in POLICIES[effective:]:
            yield expecting(read(requesting(PLAIN, custom, python), "matches_policy", level), "result")


@CHAPTER.rule("bit", "With the bit set, the effective policy is CustomSizes")
def _bit() -> Iterator[Draft]:
    for tensor in under_all_requests(*WITH_BIT):
        yield expecting(read(tensor, "matches_policy", "sizes"), "result")


@CHAPTER.rule("refresh", "Changing a request, up or down, takes effect at once and changes nothing else")
def _refresh() -> Iterator[Draft]:
    mutators = ("set_custom_sizes_strides", "set_python_custom_sizes_strides")
    for tensor, mutator, level in product(under_all_requests(*STORED_STATES[:3]), mutators, POLICIES):
        yield expecting(mutate(tensor, mutator, level), "state.policy", "state.bit", "state.sizes")
