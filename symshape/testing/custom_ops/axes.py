"""Learn which sizes must move together, by moving some and asking the real kernel."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice
from math import gcd
from typing import TypeVar

import attrs

from symshape.testing.custom_ops.cases import Case, Slot, element_count, numbers, with_numbers
from symshape.testing.patterns import Patterns, Shapes

T = TypeVar("T")
Accepts = Callable[[Case], bool]
_MAX_SUBSETS = 128
_SMALL_CASE = 4096


@attrs.frozen
class Axis:
    """Sizes that keep their ratios, as `D` and `D // 2` do, or their differences, as `B` and `B + 1` do."""

    slots: tuple[Slot, ...]
    keeps_ratios: bool = True

    def at(self, case: Case, value: int) -> Case:
        """With the greatest common divisor of the sizes, or else the least of them, set to the value."""
        now = {slot: size for slot, size in numbers(case).items() if slot in self.slots}
        if not now:
            return case
        if self.keeps_ratios and (unit := gcd(*now.values())):
            return with_numbers(case, {slot: size // unit * value for slot, size in now.items()})
        return with_numbers(case, {slot: size - min(now.values()) + value for slot, size in now.items()})


@attrs.frozen
class PatternAxis:
    """A symbol of the user's shape patterns."""

    slots: tuple[Slot, ...]
    symbol: str
    patterns: "BoundPatterns" = attrs.field(eq=False)

    def at(self, case: Case, value: int) -> Case:
        point = self.patterns.match(case)
        shapes = None if point is None else self.patterns.patterns.at(point | {self.symbol: value})
        if shapes is None:
            return case
        slots = self.patterns.slots(case)
        return with_numbers(
            case, {slot: size for name in slots for slot, size in zip(slots[name], shapes[name])}
        )


@attrs.frozen
class BoundPatterns:
    """Shape patterns, applied to the cases of one operator."""

    patterns: Patterns
    names: list[str]

    def slots(self, case: Case) -> dict[str, list[Slot]]:
        every = numbers(case)
        return {
            name: [slot for slot in every if slot.path[0] == index]
            for index, name in enumerate(self.names)
            if name in self.patterns.by_argument and case[index] is not None
        }

    def match(self, case: Case) -> dict[str, int] | None:
        sizes = numbers(case)
        shapes: Shapes = {name: [sizes[slot] for slot in slots] for name, slots in self.slots(case).items()}
        return self.patterns.match(shapes)

    def axes(self, case: Case) -> Iterator[PatternAxis]:
        for symbol in self.patterns.symbols:
            axis = PatternAxis((), symbol, self)
            one, other = numbers(axis.at(case, 16)), numbers(axis.at(case, 64))
            yield attrs.evolve(axis, slots=tuple(slot for slot in one if one[slot] != other[slot]))


def made_small(case: Case, accepts: Accepts) -> Case:
    """Halve the large sizes of a sample from a real model, so that thousands of calls are cheap."""
    while element_count(case) > _SMALL_CASE:
        sizes = numbers(case)
        large = sorted({size for size in sizes.values() if size > 8}, reverse=True)
        groups = [group for count in (1, 2, 3, len(large)) for group in combinations(large, count)]
        halved = (
            with_numbers(case, {slot: size // 2 for slot, size in sizes.items() if size in group})
            for group in groups[:_MAX_SUBSETS]
        )
        smaller = next(
            (each for each in halved if element_count(each) < element_count(case) and accepts(each)), None
        )
        if smaller is None:
            break
        case = smaller
    return case


def learn_axes(case: Case, accepts: Accepts, known: set[Slot]) -> list[Axis]:
    """For each size that is not `known` and can change at all, the fewest others that must change with it."""
    sizes = {slot: size for slot, size in numbers(case).items() if size > 0 or slot.dim is not None}
    axes: list[Axis] = []

    def axis_of(slots: tuple[Slot, ...]) -> Axis | None:
        least, unit = min(sizes[slot] for slot in slots), gcd(*(sizes[slot] for slot in slots))
        # A size of 1 must pass 2, which another operand may happen to have.
        moves = [(True, 2 * unit if least > 1 else 5)] if least else []
        moves += [(False, least + 2)] if unit != max(sizes[slot] for slot in slots) or not least else []
        moves += [(True, unit // 2)] if unit > 2 else []
        axes = ((Axis(slots, keeps_ratios), value) for keeps_ratios, value in moves)
        return next((axis for axis, value in axes if accepts(axis.at(case, value))), None)

    for seed in sizes:
        if seed in known or any(seed in axis.slots for axis in axes):
            continue
        if axis := next(filter(None, map(axis_of, _companions(seed, sizes))), None):
            for slot in axis.slots[1:]:
                axis = axis_of(tuple(each for each in axis.slots if each != slot)) or axis
            # Two groups may have moved as one because the sample's sizes happen to be equal.
            rest = [*axis.slots[1:]]
            parts = ((seed, *subset) for subset in _subsets(rest, range(1, len(rest) - 1)))
            axes.append(next(filter(None, map(axis_of, parts)), axis))
    return axes


def _companions(seed: Slot, sizes: dict[Slot, int]) -> Iterator[tuple[Slot, ...]]:
    """Sets of slots that start with the seed, likeliest first: equal sizes, then all of some other size."""
    others = [slot for slot in sizes if slot != seed]
    equal = [slot for slot in others if sizes[slot] == sizes[seed]]
    yield from ((seed, *subset) for subset in _subsets(equal, range(len(equal))))
    yield (seed, *equal)
    unequal = sorted(set(sizes.values()) - {sizes[seed]})
    for values in _subsets(unequal, (1, 2, 3)):
        yield (seed, *equal, *(slot for slot in others if sizes[slot] in values))
    for count in (1, 2, 3):
        yield from ((seed, *subset) for subset in _subsets(others, [count]))


def _subsets(items: list[T], counts: Iterable[int]) -> Iterator[tuple[T, ...]]:
    return islice((subset for count in counts for subset in combinations(items, count)), _MAX_SUBSETS)
