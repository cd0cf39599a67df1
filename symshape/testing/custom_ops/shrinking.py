"""From a failing call back to the plainest one that still fails."""

from collections.abc import Callable, Iterator
from functools import partial

from symshape.testing.custom_ops.axes import Axis
from symshape.testing.custom_ops.cases import (
    Case,
    TensorArg,
    items,
    numbers,
    tensors,
    with_numbers,
    with_tensors,
)
from symshape.testing.custom_ops.changes import rank_changes
from symshape.testing.custom_ops.exploration import Exploration
from symshape.testing.custom_ops.values import DISTINCT, ONES, SAMPLE, ZEROS

_UNUSUAL = 300
"""The cost of an empty dim or of another rank, so that a report shows one only if the fault needs it."""


def shrunk(exploration: Exploration, case: Case, fails: Callable[[Case], bool], trials: int) -> Case:
    tried, cost = {case}, partial(_cost, exploration.base)
    while True:
        limit = cost(case)
        simpler = [each for each in dict.fromkeys(_neighbours(exploration, case)) if cost(each) < limit]
        for candidate in sorted((each for each in simpler if each not in tried), key=cost):
            if len(tried) > trials:
                return case
            tried.add(candidate)
            if exploration.allows(candidate) and fails(refilled := exploration.kernels.refilled(candidate)):
                case = refilled
                break
        else:
            return case


def _neighbours(exploration: Exploration, case: Case) -> Iterator[Case]:
    sizes = numbers(case)
    distinct = sorted(set(sizes.values()))
    equal = [Axis(tuple(slot for slot in sizes if sizes[slot] == size)) for size in distinct]
    for axis in dict.fromkeys((*(axis for start in exploration.starts for axis in start.axes), *equal)):
        yield from (axis.at(case, size) for size in exploration.sizes if size <= max(distinct, default=0))
    yield from (with_numbers(case, {slot: new}) for slot, size in sizes.items() for new in (1, 2, size - 1))
    yield from (axis.at(case, sizes[axis.slots[0]] - 1) for axis in equal)
    yield from (change(case) for kind in exploration.changes for change in kind)
    yield from (change(case) for change in rank_changes(case, [axis.slots for axis in equal]))
    yield from (with_tensors(case, [path], TensorArg.contiguous) for path in tensors(case))
    yield from ((*case[:index], value, *case[index + 1 :]) for index, value in enumerate(exploration.base))


def _cost(base: Case, case: Case) -> int:
    """How far a case is from small contiguous tensors of zeros, with the sample's dtypes and options."""
    usual, total = dict(items(base)), 0
    for path, item in items(case):
        if isinstance(item, TensorArg):
            total += 1 + sum(size or _UNUSUAL for size in item.sizes)
            total += _UNUSUAL * abs(len(item.sizes) - item.sample.dim())
            total += 2 * (item.dtype != item.sample.dtype) + 2 * (item.order != item.contiguous().order)
            total += 2 * sum(step != 1 for step in item.steps) + 2 * bool(item.offset)
            total += {ZEROS: 0, ONES: 1, DISTINCT: 2, SAMPLE: 3}.get(item.values, 4)
        else:
            total += (item != usual.get(path)) + (abs(item) if type(item) is int else 0)
    return total
