"""From one valid call to a few hundred others, valid and nearly so."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice, permutations, zip_longest
from math import prod
from random import Random
from time import process_time
from timeit import timeit
from typing import Any, NamedTuple

from symshape.ops import leaves
from symshape.testing.custom_ops.axes import Axis, BoundPatterns, PatternAxis, learn_axes, made_small
from symshape.testing.custom_ops.cases import (
    Case,
    Slot,
    TensorArg,
    element_count,
    filled,
    items,
    numbers,
    tensors,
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
from symshape.testing.custom_ops.values import DISTINCT, ONES, ZEROS
from symshape.testing.outcomes import Seen

_SMALL_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17)
_LARGE_SIZES = (24, 31, 32, 33, 48, 63, 64, 65, 96, 100, 127, 128, 129)
_HUGE_SIZES = (192, 255, 256, 257, 512, 513, 1000, 1024, 1025, 2048, 2049, 4096, 4097, 8193)
_FEW_SIZES = (0, 1, 3, 8, 33, 129)
_STEPS = (129, 513, 2049, 8193)
"""No longer jumps, so that a kernel whose work grows fast shows itself slow before it runs out of memory."""
_UNITS = (1, 2, 3, 4, 8, 16, 32, 64, 128)
_MAX_ELEMENTS = 2**20
_SLOW_CALL, _TOO_SLOW_CALL = 0.01, 0.1
"""In CPU seconds."""
_MAX_CONSTANTS = 12
_MAX_VARIANTS, _VARIANTS_PER_ARGUMENT, _CHANGES_PER_VARIANT = 8, 2, 6


class Start(NamedTuple):
    """A valid case to explore from, and the groups of its sizes that can move."""

    case: Case
    axes: list[Axis | PatternAxis]


class Exploration:
    def __init__(
        self, kernels: Kernels, sample: Case, patterns: BoundPatterns, dtypes: Collection[Any] | None
    ) -> None:
        self.kernels, self._patterns = kernels, patterns
        self._max_elements = max(_MAX_ELEMENTS, 4 * element_count(sample))
        self.base = base = kernels.refilled(made_small(sample, self.accepts))
        self._max_elements = max(_MAX_ELEMENTS, 4 * element_count(base))
        self.axes = self._axes_of(base, [*patterns.axes(base)])
        constants = constants_used(lambda: (kernels.run_real(base), kernels.run_fake(base)))
        thresholds = sorted(
            {n for each in constants for n in each if type(n) is int and 8 < n <= _MAX_ELEMENTS}
        )
        self._thresholds = {size for n in thresholds[:_MAX_CONSTANTS] for size in (n, n + 1)}
        near = [size for n in thresholds[:_MAX_CONSTANTS] for size in (n - 1, 2 * n)]
        self.sizes = sorted({*_SMALL_SIZES, *_LARGE_SIZES, *_HUGE_SIZES, *self._thresholds, *near})
        self._valid_sizes: set[tuple[Axis | PatternAxis, int]] = set()
        written = [
            i for i, each in enumerate(kernels.arguments) if each.alias_info and each.alias_info.is_write
        ]
        # Combined changes apply in this order, so that a layout is drawn for the final rank.
        self.changes: list[list[Change]] = [
            [*option_changes(base, kernels.arguments, constants)],
            [*size_changes(base)],
            [*rank_changes(base, [axis.slots for axis in self.axes])],
            [*dtype_changes(base, dtypes)],
            [*value_changes(base)],
            [*layout_changes(base, written)],
        ]
        self.starts = [Start(base, self.axes)]
        """The base, and once `cases` has come so far, the base with other options."""

    def _axes_of(
        self, case: Case, known: list[Axis | PatternAxis], fixed: Collection[Slot] = ()
    ) -> list[Axis | PatternAxis]:
        settled = [fixed, *self._patterns.slots(case).values(), *(axis.slots for axis in known)]
        return [*known, *learn_axes(case, self.accepts, {slot for slots in settled for slot in slots})]

    def allows(self, case: Case) -> bool:
        return element_count(case) <= self._max_elements and self._patterns.match(case) is not None

    def accepts(self, case: Case) -> bool:
        return self.allows(case) and self.kernels.accepts(self.kernels.refilled(case))

    def cases(self, combinations: int, seed: int) -> Iterator[Case]:
        return map(self.kernels.refilled, filter(self.allows, self._candidates(combinations, Random(seed))))

    def _candidates(self, combinations: int, random: Random) -> Iterator[Case]:
        """Each change alone, each axis at each size, some of both under other options, then combinations."""
        base = self.base
        yield from (change(base) for kind in self.changes for change in kind)
        yield from map(self._with_every_axis_at, (0, 1, 2, 3, 17, 65, 129))
        yield from (case for size in (1, 3) for case in self._cubes(size))
        thin = self._with_every_axis_at(1)
        for axis in self.axes:
            yield from self._along(base, axis, self.sizes)
            yield from self._along(thin, axis, sorted({*_STEPS, *self._thresholds}))
        valid = [
            [each for each in kind if each(base) != base and self.accepts(each(base))]
            for kind in self.changes
        ]
        fixed = numbers(base).keys() - {slot for axis in self.axes for slot in axis.slots}
        steps = [size for size in _STEPS if size < max(self._thresholds, default=0)]
        for variant in islice(self._variants(), _MAX_VARIANTS):
            axes = self._axes_of(variant, [axis for axis in self.axes if self._moves(variant, axis)], fixed)
            self.starts.append(Start(variant, axes))
            for axis in axes:
                yield from self._along(
                    variant, axis, sorted({*_FEW_SIZES, *steps, *self._thresholds}), _SLOW_CALL
                )
            yield with_tensors(variant, [*tensors(variant)], TensorArg.reversed)
            for kind in valid[2:]:
                some = random.sample(kind, min(len(kind), _CHANGES_PER_VARIANT))
                yield from (change(variant) for change in some)
        yield from (self._combination(valid, random) for _ in range(combinations))

    def _cubes(self, size: int) -> Iterator[Case]:
        """The base with every free dim at this size, and then with the sizes in its lists too."""
        slots = [slot for axis in self.axes for slot in axis.slots if slot.dim or slot.path[1:]]
        yield with_numbers(self.base, {slot: size for slot in slots if slot.dim})
        yield with_numbers(self.base, dict.fromkeys(slots, size))

    def _variants(self) -> Iterator[Case]:
        """The base with another flag, mode or optional argument, taking the arguments in turn.

        An option that does not suit the base's sizes, such as another `dim`, is tried on equal sizes.
        """
        base, old, by_argument = self.base, dict(items(self.base)), defaultdict(list)
        cubes = [next(self._cubes(size)) for size in sorted(set(numbers(base).values())) if size > 1]
        evened = [*filter(self.accepts, [*map(self._with_every_axis_at, (4, 8)), *cubes])][:3]
        sizes = {slot.path for axis in self.axes for slot in axis.slots if slot.dim is None}
        for change in self.changes[0]:
            new = dict(items(change(base)))
            changed = [path for path in old | new if old.get(path) != new.get(path)]
            is_number = all(path in new and (type(new[path]) is float or path in sizes) for path in changed)
            case = next(filter(self.accepts, map(change, (base, *evened))), None)
            if changed and case and not (is_number and case == change(base)):
                by_argument[changed[0][0]].append(self.kernels.refilled(case))
        in_turn = zip_longest(*(cases[:_VARIANTS_PER_ARGUMENT] for cases in by_argument.values()))
        return filter(None, chain.from_iterable(in_turn))

    def _moves(self, case: Case, axis: Axis | PatternAxis) -> bool:
        """Whether an axis of the base serves this case too."""
        moved = (axis.at(case, size) for size in (3, 5, 16, 64) if (axis, size) in self._valid_sizes)
        return isinstance(axis, PatternAxis) or any(self.accepts(each) for each in moved if each != case)

    def _with_every_axis_at(self, size: int) -> Case:
        case = self.base
        for axis in self.axes:
            if size <= _SMALL_SIZES[-1] or any(slot.dim is not None for slot in axis.slots):
                moved = axis.at(case, size)
                case = moved if self.accepts(moved) else case
        return case

    def _along(
        self,
        start: Case,
        axis: Axis | PatternAxis,
        sizes: Sequence[int],
        most_seconds: float = _TOO_SLOW_CALL,
    ) -> Iterator[Case]:
        """A slow kernel gets only the sizes at a threshold or just past a power of 2."""
        is_data_dependent = self.kernels.fake(start).depends_on_data
        seconds = 0.0
        for size in sizes:
            is_large = size > _SMALL_SIZES[-1]
            is_edge = size in self._thresholds or (size - 1).bit_count() == 1
            if is_large and seconds > _SLOW_CALL and not is_edge:
                continue
            if not self.allows(case := axis.at(start, size)):
                return
            # `timeit` holds off the garbage collector, one of whose pauses would pass for a slow call.
            seconds = timeit(partial(self.kernels.refilled, case), number=1, timer=process_time)
            case = self.kernels.refilled(case)
            outcome = self.kernels.real(case)
            if outcome.error is None:
                self._valid_sizes.add((axis, size))
            yield case
            if is_data_dependent and (size < 4 or size % 2):
                yield from _at_extremes(case, one_by_one=seconds < _SLOW_CALL)
            results = sum(prod(each.sizes) for each in leaves([outcome.result]) if isinstance(each, Seen))
            if is_large and (seconds > most_seconds or results > self._max_elements):
                return

    def _combination(self, kinds: Sequence[Sequence[Change]], random: Random) -> Case:
        case, axes = random.choice(self.starts) if random.random() < 0.5 else self.starts[0]
        large = random.sample(axes, min(len(axes), 2))
        for axis in axes:
            is_large = axis in large and random.random() < 0.3
            size = random.choice(_LARGE_SIZES if is_large else (0, 1, 1, 1, 2, 2, *_SMALL_SIZES))
            if random.random() < 0.5 and (axis, size) in self._valid_sizes:
                case = axis.at(case, size)
        for kind in filter(None, kinds):
            for _ in range(random.choice((0, 0, 0, 1, 1, 2) if kind is kinds[0] else (0, 0, 1))):
                case = random.choice(kind)(case)
        return case

    def is_unlike_the_sample(self, case: Case) -> bool:
        """Whether it has another rank, or broadcasts where the sample's sizes agree."""
        old, new = numbers(self.base), numbers(case)
        return any(len(each.sizes) != each.sample.dim() for each in tensors(case).values()) or any(
            new.get(one) == 1 != new.get(other, 1) and old[one] == old[other] > 1
            for axis in self.axes
            for one, other in permutations(axis.slots, 2)
        )

    def generic(self, start: Start) -> Case:
        """The case without sizes of 0 and 1, which PyTorch never makes symbols of, where it can be."""
        case = start.case
        for axis in start.axes:
            is_small = any(size < 2 for slot, size in numbers(case).items() if slot in axis.slots)
            if is_small and self.accepts(moved := axis.at(case, 3)):
                case = moved
        return self.kernels.refilled(case)

    def at_multiples(self, case: Case, axis: Axis | PatternAxis, factors: Sequence[int]) -> list[Case]:
        """Valid cases with the axis at these multiples of one value, or none if there are none."""
        for unit in _UNITS:
            cases = [axis.at(case, unit * factor) for factor in factors]
            if all(map(self.accepts, cases)):
                return [*map(self.kernels.refilled, cases)]
        return []

    def blank(self, case: Case) -> Case:
        """With zeros for elements, if it stays valid: its text is then short."""
        blank = filled(case, [*tensors(case)], ZEROS)
        return blank if self.accepts(blank) else case


def _at_extremes(case: Case, one_by_one: bool) -> Iterator[Case]:
    """A data-dependent size is at its least or its greatest when all elements are alike, or all differ."""
    every = [*tensors(case)]
    for paths in [every, *([path] for path in every if one_by_one)]:
        yield from (filled(case, paths, each) for each in (ZEROS, ONES, DISTINCT))
