"""Live memory over time. A moment passes whenever a call returns, at any depth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import attrs

from profiler.costs.maxima import maximum, total
from profiler.costs.traffic import moves_nothing
from profiler.costs.workload import Buffer, CostedCall, Workload
from symshape.dims import Int

CUDA_BLOCK = 512
BEFORE_THE_RUN = -1


@attrs.frozen(eq=False)
class Lifetime:
    buffer: Buffer
    nbytes: Int
    """What the allocator gives it."""
    first: int
    last: int
    """The first and the last moment at which it is live."""


class _Level(NamedTuple):
    nbytes: Int
    allocations: int
    frees: int
    """How many there have been on the device. They order many levels without any algebra."""


class Timeline:
    def __init__(self, workload: Workload, *, frees_late: bool = False) -> None:
        """With `frees_late`, what a top-level call takes or returns lives until it is proved to be freed."""
        uses = [(top, buffers) for top in workload.calls for buffers in _buffers_in_use(top, None)]
        if workload.has_exact_lifetimes:
            uses = [(top, [each for each in buffers if each.device != "meta"]) for top, buffers in uses]
        if not workload.has_data_flow:
            uses, workload = [(top, []) for top in workload.calls], attrs.evolve(workload, inputs=[])
        self.moments = [top.part_of or top for top, _ in uses]
        """For each, the top-level call that is running."""
        self.lifetimes = list(_lifetimes(workload, uses, frees_late))
        self._devices = [{buffer.device for buffer in buffers} for _, buffers in uses]
        self.inputs = _by_device(each for each in self.lifetimes if each.first == BEFORE_THE_RUN)
        """By device, what is live before the first call."""

    def maker(self, lifetime: Lifetime) -> CostedCall | None:
        return None if lifetime.first == BEFORE_THE_RUN else self.moments[lifetime.first]

    def peaks(self, calls: Iterable[CostedCall], floors: Mapping[str, Int]) -> dict[str, Int]:
        """By device, the most that is live while one of the calls runs, or the floor if that is more."""
        highs = defaultdict(list, {device: [_Level(floor, 0, 0)] for device, floor in floors.items()})
        for call in calls:
            for device, level in self._levels[call]:
                kept = highs[device]
                if kept and kept[-1].frees == level.frees:
                    kept[-1] = level
                elif not kept or kept[-1].allocations != level.allocations:
                    kept.append(level)
        return {device: maximum(each.nbytes for each in highs[device]) for device in sorted(highs)}

    @cached_property
    def _levels(self) -> dict[CostedCall, list[tuple[str, _Level]]]:
        """For each top-level call, the levels among which is its highest on each device that it uses."""
        born, freed = defaultdict(list), defaultdict(list)
        for each in self.lifetimes:
            born[each.first].append(each)
            freed[each.last].append(each)
        in_use: defaultdict[str, Int] = defaultdict(int, self.inputs)
        change: defaultdict[str, Int] = defaultdict(int)
        allocations, frees = Counter[str](), Counter[str]()
        levels: defaultdict[CostedCall, list[tuple[str, _Level]]] = defaultdict(list)
        seen = set()
        for moment, top in enumerate(self.moments):
            for each in freed.get(moment - 1, ()):
                change[each.buffer.device] -= each.nbytes
                frees[each.buffer.device] += 1
            grown = _by_device(born[moment]) if moment in born else {}
            for device in self._devices[moment]:
                if device in grown or (top, device) not in seen:
                    seen.add((top, device))
                    allocations[device] += device in grown
                    if device in grown or device in change:
                        in_use[device] += change.pop(device, 0) + grown.get(device, 0)
                    levels[top].append((device, _Level(in_use[device], allocations[device], frees[device])))
        return levels


def _by_device(lifetimes: Iterable[Lifetime]) -> dict[str, Int]:
    sizes = defaultdict(list)
    for each in lifetimes:
        sizes[each.buffer.device].append(each.nbytes)
    return {device: total(values) for device, values in sizes.items()}


def _lifetimes(
    workload: Workload, uses: list[tuple[CostedCall, list[Buffer]]], frees_late: bool
) -> Iterator[Lifetime]:
    firsts = {buffer: BEFORE_THE_RUN for buffer in workload.inputs if buffer.device}
    lasts = dict(firsts)
    for moment, (_, buffers) in enumerate(uses):
        for buffer in buffers:
            firsts.setdefault(buffer, moment)
            lasts[buffer] = moment
    returns = {top: moment for moment, (top, _) in enumerate(uses)}
    ends = [BEFORE_THE_RUN, *returns.values()]
    gradients = {} if workload.has_exact_lifetimes else _gradients(workload.calls)
    held = (call for call in workload.calls if frees_late and call.is_work)
    late = {view.buffer for call in held for view in (*call.inputs, *call.outputs)}
    for buffer, first in firsts.items():
        if buffer.is_held_to_end:
            held_until = len(uses) - 1
        elif buffer.freed_after is not None:
            held_until = ends[buffer.freed_after]
        else:
            held_until = returns[gradients[buffer]] if buffer in gradients else first
        if buffer in late:
            held_until = max(held_until, ends[-1 if buffer.freed_by is None else buffer.freed_by])
        nbytes = buffer.nbytes
        if workload.has_exact_lifetimes and buffer.device.startswith("cuda"):
            nbytes = (nbytes + (CUDA_BLOCK - 1)) // CUDA_BLOCK * CUDA_BLOCK
        yield Lifetime(buffer, nbytes, first, max(lasts[buffer], held_until))


def _buffers_in_use(call: CostedCall, scratch: list[Buffer] | None) -> Iterator[list[Buffer]]:
    """One list for each call as it returns.

    Until then, a kernel holds what it got from `empty`, and any inner result that no later inner call reads.
    """
    own_scratch: list[Buffer] = []
    unread: dict[Buffer, None] = {}
    for child in () if call.is_spelled_out else call.children:
        if child.name == "to" and not child.inputs:
            continue  # A Python number takes no memory here, in whichever dtype.
        yield from _buffers_in_use(child, own_scratch)
        for view in child.inputs:
            unread.pop(view.buffer, None)
            if child.name == "contiguous" and view.buffer in own_scratch:  # The copy takes its place.
                own_scratch.remove(view.buffer)
        unread.update(dict.fromkeys(view.buffer for view in child.outputs))
    results = [view.buffer for view in call.outputs]
    if scratch is not None and call.name.startswith(("empty", "new_empty", "resize_")):
        scratch += results
    used = dict.fromkeys(
        [*(view.buffer for view in call.inputs), *results, *own_scratch, *unread, *call.saved]
    )
    yield [buffer for buffer in used if buffer.device]


def _gradients(calls: list[CostedCall]) -> dict[Buffer, CostedCall]:
    """Each with the call after which it is freed. A parameter holds it through the optimizer's step."""
    last_calls = {call.label.optimizer_step: call for call in calls}
    ends: dict[Buffer, CostedCall] = {}
    for call in calls:
        read = [view.buffer for view in call.inputs if view.buffer in ends]
        if call.stores_a_gradient:
            ends |= {view.buffer: calls[-1] for view in call.outputs}
        elif read and not moves_nothing(call):
            step = call.label.optimizer_step
            ends |= dict.fromkeys(read, call if step is None else last_calls[step])
    return ends
