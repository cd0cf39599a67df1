"""The smallest sizes in a box at which none of some conditions holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

import attrs

from symshape.base import UndecidableError
from symshape.dims import (
    Bool,
    Condition,
    ShapeEnv,
    SymBool,
    holds,
    instantiate_condition,
    sym_all,
    sym_any,
    symbols_in,
)

Point: TypeAlias = dict[str, int]
Ranges: TypeAlias = Mapping[str, tuple[int, int]]
_Box: TypeAlias = tuple[tuple[int, int], ...]
_ENUMERATED = 512
# The budget counts steps and not time, so an answer never depends on the machine.
_MAX_STEPS, _STEPS_PER_PROOF = 5_000_000, 200


def all_hold(conditions: Iterable[Condition], point: Point) -> bool:
    try:
        return all(holds(each, point) for each in conditions)
    except ZeroDivisionError:
        return False


def _within(ranges: Ranges) -> ShapeEnv:
    env = ShapeEnv()
    for name, (low, high) in ranges.items():
        env.symbol(name, min=low, max=high)
    return env


def without_implied(conditions: Sequence[Condition], ranges: Ranges) -> list[Condition]:
    """Drop each condition that follows from the ranges and from the others."""
    for _ in ("earlier ones", "later ones"):
        env, kept = _within(ranges), []
        for condition in conditions:
            if not env.prove(question := instantiate_condition(condition, env.symbols)):
                env.check(question)
                kept.append(condition)
        conditions = kept[::-1]
    return list(conditions)


@attrs.define
class Search:
    """Points are ordered by the first size of the ranges, then by the second, and so on."""

    ranges: Ranges
    regions: list[Sequence[Condition]] = attrs.Factory(list)
    """A point is covered if it meets every condition of one region. Regions may only be added."""
    _covered: set[_Box] = attrs.Factory(set)
    _steps: int = 0

    def smallest_uncovered(self) -> Point | None:
        return self._first_in(tuple(self.ranges.values()), self.regions)

    def _first_in(self, box: _Box, regions: Sequence[Sequence[Condition]]) -> Point | None:
        if box in self._covered:
            return None
        is_small = prod(high - low + 1 for low, high in box) <= _ENUMERATED
        found = next(self._uncovered(box if is_small else tuple((low, low) for low, _ in box), regions), None)
        if found is None and not is_small:
            found = self._first_by_halves(box, regions)
        if found is None:
            self._covered.add(box)
        return found

    def _uncovered(self, box: _Box, regions: Sequence[Sequence[Condition]]) -> Iterator[Point]:
        for values in product(*(range(low, high + 1) for low, high in box)):
            self._spend(1)
            point = dict(zip(self.ranges, values))
            if not any(all_hold(region, point) for region in reversed(regions)):
                yield point

    def _first_by_halves(self, box: _Box, regions: Sequence[Sequence[Condition]]) -> Point | None:
        self._spend(_STEPS_PER_PROOF)
        env = _within(dict(zip(self.ranges, box)))
        open_regions = [each for region in regions if (each := _open_part(region, env)) is not None]
        if env.prove(sym_any(sym_all(region.values()) for region in open_regions)):
            return None
        # Along a size that no open condition mentions, the lowest value stands for all.
        mentioned = {name for region in open_regions for each in region for name in symbols_in(each)}
        halves = [
            tuple((low, high if name in mentioned else low) for name, (low, high) in zip(self.ranges, box))
        ]
        if halves == [box]:
            dim, (low, high) = next((dim, each) for dim, each in enumerate(box) if each[0] < each[1])
            middle = (low + high) // 2
            halves = [(*box[:dim], half, *box[dim + 1 :]) for half in ((low, middle), (middle + 1, high))]
        remaining = [[*region] for region in open_regions]
        return next(filter(None, (self._first_in(half, remaining) for half in halves)), None)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise UndecidableError("undecidable", "the prover cannot tell whether other sizes are left")


def _open_part(region: Sequence[Condition], env: ShapeEnv) -> dict[Condition, Bool] | None:
    """The conditions that may go either way, or `None` if one never holds."""
    undecided: dict[Condition, Bool] = {}
    symbols = env.symbols
    for condition in region:
        question = instantiate_condition(condition, symbols)
        verdict = env.prove(question) if isinstance(question, SymBool) else question
        if verdict is False:
            return None
        if verdict is None:
            undecided[condition] = question
    return undecided
