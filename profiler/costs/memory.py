"""Live memory over time. Time advances whenever a call returns, at any depth."""

from collections import defaultdict
from collections.abc import Iterator

import attrs

from profiler.costs.traffic import moves_nothing
from profiler.costs.workload import Buffer, Call, Label, Workload
from symshape.dims import Int


@attrs.define
class Levels:
    """The live bytes on one device during one top-level call."""

    highs: list[Int]
    """The highest is among them. Which one it is may depend on the symbols."""
    after: Int


@attrs.frozen
class Timeline:
    inputs: dict[str, Int]
    """By device, what is live before the first call."""
    levels: dict[Call, dict[str, Levels]]
    """For each top-level call, on the devices that it uses."""


def timeline_of(workload: Workload) -> Timeline:
    moments = [(top, buffers) for top in workload.calls for buffers in _buffers_in_use(top, None)]
    frees = _frees(moments, _gradients(workload.calls))
    live: set[Buffer] = set()
    in_use: defaultdict[str, Int] = defaultdict(int)

    def allocate(buffers: list[Buffer]) -> None:
        for buffer in buffers:
            if buffer.device and buffer not in live:
                live.add(buffer)
                in_use[buffer.device] += buffer.nbytes

    allocate(workload.inputs)
    timeline = Timeline(dict(in_use), {top: {} for top in workload.calls})
    for time, (top, buffers) in enumerate(moments):
        levels, freed = timeline.levels[top], frees.get(time, [])
        grown = {buffer.device for buffer in buffers if buffer not in live}
        allocate(buffers)
        for device in dict.fromkeys(buffer.device for buffer in (*buffers, *freed)):
            if device in grown or device not in levels:
                levels.setdefault(device, Levels([], in_use[device])).highs.append(in_use[device])
            levels[device].after = in_use[device]
        for buffer in freed:
            levels[buffer.device].after = in_use[buffer.device] = in_use[buffer.device] - buffer.nbytes
    return timeline


def _frees(moments: list[tuple[Call, list[Buffer]]], held: dict[Buffer, Call]) -> dict[int, list[Buffer]]:
    """The buffers that are freed after each moment."""
    returns = {top: time for time, (top, _) in enumerate(moments)}
    last_uses = {buffer: time for time, (_, buffers) in enumerate(moments) for buffer in buffers}
    frees: dict[int, list[Buffer]] = {}
    for buffer, time in last_uses.items():
        if not buffer.is_held_to_end:
            frees.setdefault(max(time, returns[held[buffer]] if buffer in held else 0), []).append(buffer)
    return frees


def _buffers_in_use(call: Call, scratch: list[Buffer] | None) -> Iterator[list[Buffer]]:
    """One list for each call as it returns. What a kernel gets from `empty`, it holds until it returns."""
    own_scratch: list[Buffer] = []
    for child in () if call.has_stand_in else call.children:
        yield from _buffers_in_use(child, own_scratch)
    results = [view.buffer for view in call.outputs]
    if scratch is not None and call.name.startswith(("empty", "new_empty", "resize_")):
        scratch += results
    used = dict.fromkeys([*(view.buffer for view in call.inputs), *results, *own_scratch, *call.saved])
    yield [buffer for buffer in used if buffer.device]


def _gradients(calls: list[Call]) -> dict[Buffer, Call]:
    """Each with the call after which it is freed. A parameter holds it through the optimizer's step."""
    last_calls = {label: call for call in calls for label in call.label.outwards() if _is_step(label)}
    ends: dict[Buffer, Call] = {}
    for call in calls:
        if call.label.stores_a_gradient:
            ends |= {view.buffer: calls[-1] for view in call.outputs}
        elif (read := [view.buffer for view in call.inputs if view.buffer in ends]) and not moves_nothing(
            call
        ):
            step = next(filter(_is_step, call.label.outwards()), None)
            ends |= dict.fromkeys(read, call if step is None else last_calls[step])
    return ends


def _is_step(label: Label) -> bool:
    return label.name.startswith("Optimizer.step#")
