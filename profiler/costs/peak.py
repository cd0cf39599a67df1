"""What is in memory at the peak."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import accumulate

import attrs

from profiler.costs.categories import CATEGORIES, Category, Purpose
from profiler.costs.maxima import total, value_at
from profiler.costs.memory import Lifetime, Timeline
from profiler.costs.modules import enclosing_modules
from symshape.dims import Expr, Int, form_of, symbols_of_all


@attrs.frozen(eq=False)
class LiveTensor:
    """One storage, described by the tensor that was made with it."""

    name: str
    dtype: str
    shape: tuple[Int, ...] | None
    bytes: Int
    category: Category
    module: str
    operator: str
    source: str
    """The top-level call that made it, and where that is. Both are empty for an input."""


@attrs.frozen(eq=False)
class Peak:
    """One moment on one device. Its figures are formulas, but the moment is the peak only at `sizes`."""

    sizes: dict[str, int]
    bytes: Int
    operator: str
    module: str
    source: str
    """Of the top-level call that is running. They are empty if the peak is before the first call."""
    categories: dict[Category, Int]
    modules: dict[str, dict[Category, Int]]
    """Each includes the modules inside it. The largest is first."""
    tensors: list[LiveTensor]
    """The largest is first."""


def peak_on(
    device: str, timeline: Timeline, purposes: Mapping[Lifetime, Purpose], sizes: Mapping[str, int]
) -> Peak:
    """`sizes` has a value for every symbol."""

    @cache
    def value(form: Expr) -> int:
        return value_at(form, sizes)

    lifetimes = [each for each in timeline.lifetimes if each.buffer.device == device]
    changes = [0] * (len(timeline.moments) + 2)  # From the moment before the run to the one after it.
    for each in lifetimes:
        changes[each.first + 1] += value(form_of(each.nbytes))
        changes[each.last + 2] -= value(form_of(each.nbytes))
    levels = list(accumulate(changes))
    moment = levels.index(max(levels)) - 1
    live = [each for each in lifetimes if each.first <= moment <= each.last]
    live.sort(key=lambda each: -value(form_of(each.nbytes)))
    tensors = [_describe(each, timeline, purposes[each]) for each in live]
    members = defaultdict(list)
    for tensor in tensors:
        for module in enclosing_modules(tensor.module):
            members[module].append(tensor)
    ranked = sorted(members, key=lambda name: (-sum(value(form_of(t.bytes)) for t in members[name]), name))
    deciding = symbols_of_all({form_of(each.nbytes) for each in lifetimes})
    call = timeline.moments[moment] if moment >= 0 else None
    return Peak(
        {name: size for name, size in sizes.items() if name in deciding},
        total(each.nbytes for each in live),
        *((call.overload, call.module, call.place) if call else ("", "", "")),
        _by_category(tensors),
        {name: _by_category(members[name]) for name in ranked},
        tensors,
    )


def _describe(lifetime: Lifetime, timeline: Timeline, purpose: Purpose) -> LiveTensor:
    buffer, maker = lifetime.buffer, timeline.maker(lifetime)
    made = (maker.overload, maker.place) if maker else ("", "")
    return LiveTensor(
        buffer.name, buffer.geometry.dtype, buffer.geometry.sizes, lifetime.nbytes, *purpose, *made
    )


def _by_category(tensors: list[LiveTensor]) -> dict[Category, Int]:
    return {name: total(each.bytes for each in tensors if each.category == name) for name in CATEGORIES}
