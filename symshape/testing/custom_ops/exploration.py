"""From one valid call to a few hundred others, valid and nearly so, and back to the plainest that fails."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from math import prod
from random import Random
from typing import Any

from symshape.ops import leaves
from symshape.testing.custom_ops.axes import Axis, BoundPatterns, PatternAxis, learn_axes, made_small
from symshape.testing.custom_ops.cases import (
    Case,
    TensorArg,
    element_count,
    filled,
    items,
    numbers,
    tensors,
    updated,
    with_numbers,
    with_tensors,
)
from symshape.testing.custom_ops.changes import (
    Change,
    dtype_changes,
    layout_changes,
    option_changes,
    rank_changes,
    size_changes,
    value_changes,
)
from symshape.testing.custom_ops.constants import constants_used
from symshape.testing.custom_ops.kernels import Kernels
from symshape.testing.custom_ops.values import DISTINCT, ONES, SAMPLE, ZEROS
from symshape.testing.outcomes import Seen

_SMALL_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17)
_LARGE_SIZES = (24, 31, 32, 33, 48, 63, 64, 65, 96, 100, 127, 128, 129)
_HUGE_SIZES = (192, 255, 256, 257, 512, 513, 1000, 1024, 1025, 2048, 2049, 4096, 4097, 8193)
_UNITS = (1, 2, 3, 4, 8, 16, 32, 64, 128)
_MAX_ELEMENTS = 2**20
_MAX_SECONDS_PER_CALL = 0.2
_MAX_CONSTANTS = 12


class Exploration:
    def __init__(
        self, kernels: Kernels, sample: Case, patterns: BoundPatterns, dtypes: Collection[Any] | None
    ) -> None:
        self._kernels, self._patterns = kernels, patterns
        self._max_elements = max(_MAX_ELEMENTS, 4 * element_count(sample))
        self.base = base = kernels.refilled(made_small(sample, self.accepts))
        self._max_elements = max(_MAX_ELEMENTS, 4 * element_count(base))
        self.axes: list[Axis | PatternAxis] = [*patterns.axes(base)]
        self.axes += learn_axes(
            base, self.accepts, {slot for slots in patterns.slots(base).values() for slot in slots}
        )
        constants = constants_used(lambda: (kernels.run_real(base), kernels.run_fake(base)))
        thresholds = sorted(
            {n for each in constants for n in each if type(n) is int and 8 < n <= _MAX_ELEMENTS}
        )
        near = [size for n in thresholds[:_MAX_CONSTANTS] for size in (n - 1, n, n + 1, 2 * n)]
        self._sizes = sorted({*_SMALL_SIZES, *_LARGE_SIZES, *_HUGE_SIZES, *near})
        self._valid_sizes: set[tuple[int, int]] = set()
        written = [
            i for i, each in enumerate(kernels.arguments) if each.alias_info and each.alias_info.is_write
        ]
        # Combined changes apply in this order, so that a layout is drawn for the final rank.
        self._changes: list[list[Change]] = [
            [*option_changes(base, kernels.arguments, constants)],
            [*size_changes(base)],
            [*rank_changes(base, [axis.slots for axis in self.axes])],
            [*dtype_changes(base, dtypes)],
            [*value_changes(base)],
            [*layout_changes(base, written)],
        ]

    def allows(self, case: Case) -> bool:
        return element_count(case) <= self._max_elements and self._patterns.match(case) is not None

    def accepts(self, case: Case) -> bool:
        return self.allows(case) and self._kernels.accepts(self._kernels.refilled(case))

    def cases(self, combinations: int, seed: int) -> Iterator[Case]:
        """Each change alone, each axis at each size, then random combinations of the valid ones."""
        every = (
            *(change(self.base) for kind in self._changes for change in kind),
            *(self._with_every_axis_at(size) for size in (0, 1, 2, 3, 17, 65, 129)),
        )
        for source in (every, *map(self._along, self.axes), self._combinations(combinations, Random(seed))):
            yield from (self._kernels.refilled(case) for case in source if self.allows(case))

    def _with_every_axis_at(self, size: int) -> Case:
        case = self.base
        for axis in self.axes:
            if size <= _SMALL_SIZES[-1] or any(slot.dim is not None for slot in axis.slots):
                moved = axis.at(case, size)
                case = moved if self.accepts(moved) else case
        return case

    def _along(self, axis: Axis | PatternAxis) -> Iterator[Case]:
        """It stops where the call grows dear, since a result may be far larger than the arguments."""
        is_data_dependent = self._kernels.fake(self.base).depends_on_data
        for size in self._sizes:
            case = axis.at(self.base, size)
            if not self.allows(case):
                return
            start = time.process_time()
            outcome = self._kernels.real(case)
            seconds = time.process_time() - start
            if self.accepts(case):
                self._valid_sizes.add((self.axes.index(axis), size))
            yield case
            if is_data_dependent and (size < 4 or size % 2):
                yield from _at_extremes(case)
            results = sum(prod(each.sizes) for each in leaves([outcome.result]) if isinstance(each, Seen))
            if size > _SMALL_SIZES[-1] and (seconds > _MAX_SECONDS_PER_CALL or results > self._max_elements):
                return

    def _combinations(self, count: int, random: Random) -> Iterator[Case]:
        base = self.base
        kinds = [
            [each for each in kind if each(base) != base and self.accepts(each(base))]
            for kind in self._changes
        ]
        for _ in range(count):
            case, large = base, random.sample(self.axes, min(len(self.axes), 2))
            for index, axis in enumerate(self.axes):
                sizes = (
                    _LARGE_SIZES
                    if axis in large and random.random() < 0.3
                    else (0, 1, 1, 1, 2, 2, *_SMALL_SIZES)
                )
                size = random.choice(sizes)
                if random.random() < 0.5 and (index, size) in self._valid_sizes:
                    case = axis.at(case, size)
            for kind in kinds:
                for _ in range(
                    random.choice((0, 0, 0, 1, 1, 2) if kind is kinds[0] else (0, 0, 1)) * bool(kind)
                ):
                    case = random.choice(kind)(case)
            yield case

    def generic(self) -> Case:
        """The base case without sizes of 0 and 1, which PyTorch never makes symbols of, where it can be."""
        case = self.base
        for axis in self.axes:
            if any(numbers(case)[slot] < 2 for slot in axis.slots) and self.accepts(
                moved := axis.at(case, 3)
            ):
                case = moved
        return self._kernels.refilled(case)

    def at_multiples(self, axis: Axis | PatternAxis, factors: Sequence[int]) -> list[Case]:
        """Valid cases with the axis at these multiples of one value, or none if there are none."""
        for unit in _UNITS:
            cases = [axis.at(self.generic(), unit * factor) for factor in factors]
            if all(map(self.accepts, cases)):
                return [*map(self._kernels.refilled, cases)]
        return []

    def blank(self, case: Case) -> Case:
        """With zeros for elements, if it stays valid: its text is then short."""
        blank = filled(case, [*tensors(case)], ZEROS)
        return blank if self.accepts(blank) else case

    def shrunk(self, case: Case, fails: Callable[[Case], bool], trials: int) -> Case:
        tried = {case}
        while True:
            cost = self.cost(case)
            simpler = [each for each in dict.fromkeys(self._neighbours(case)) if self.cost(each) < cost]
            for candidate in sorted((each for each in simpler if each not in tried), key=self.cost):
                if len(tried) > trials:
                    return case
                tried.add(candidate)
                if self.allows(candidate) and fails(refilled := self._kernels.refilled(candidate)):
                    case = refilled
                    break
            else:
                return case

    def _neighbours(self, case: Case) -> Iterator[Case]:
        sizes = numbers(case)
        equal = [
            Axis(tuple(slot for slot in sizes if sizes[slot] == size)) for size in sorted(set(sizes.values()))
        ]
        for axis in (*self.axes, *equal):
            yield from (axis.at(case, size) for size in self._sizes if size <= max(sizes.values(), default=0))
        yield from (
            with_numbers(case, {slot: new}) for slot, size in sizes.items() for new in (1, 2, size - 1)
        )
        yield from (axis.at(case, sizes[axis.slots[0]] - 1) for axis in equal)
        yield from (change(case) for kind in self._changes for change in kind)
        yield from (change(case) for change in rank_changes(case, [axis.slots for axis in equal]))
        yield from (with_tensors(case, [path], TensorArg.contiguous) for path in tensors(case))
        yield from (
            updated(case, (index,), partial(lambda new, _: new, value))
            for index, value in enumerate(self.base)
        )

    def cost(self, case: Case) -> int:
        """How far a case is from small contiguous tensors of zeros, with the sample's dtypes and options."""
        usual, total = dict(items(self.base)), 0
        for path, item in items(case):
            if isinstance(item, TensorArg):
                plain = item.contiguous()
                total += (
                    1 + sum(3 + (size or 4) for size in item.sizes) + 2 * (item.dtype != item.sample.dtype)
                )
                total += 2 * (
                    (item.order != plain.order) + sum(step != 1 for step in item.steps) + bool(item.offset)
                )
                total += {ZEROS: 0, ONES: 1, DISTINCT: 2, SAMPLE: 3}.get(item.values, 4)
            else:
                total += (item != usual.get(path)) + (abs(item) if type(item) is int else 0)
        return total


def _at_extremes(case: Case) -> Iterator[Case]:
    """A data-dependent size is at its least or its greatest when all elements are alike, or all differ."""
    every = [*tensors(case)]
    for paths in [every, *([path] for path in every if len(every) > 1)]:
        yield from (filled(case, paths, each) for each in (ZEROS, ONES, DISTINCT))
