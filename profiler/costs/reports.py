"""Add up the costs of a workload's calls: in all, by operator and by label."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import attrs

from profiler.costs.fitting import Fit, largest_fit
from profiler.costs.flops import Flops, flops_of
from profiler.costs.from_program import workload_of_program
from profiler.costs.from_trace import workload_of_trace
from profiler.costs.maxima import maximum
from profiler.costs.memory import Timeline, timeline_of
from profiler.costs.page import render_page
from profiler.costs.traffic import bytes_moved, moves_nothing, transfers_of
from profiler.costs.workload import Call, UncostableError, Workload
from profiler.trace import Trace
from symshape.base import InputError, collector_paused, did_you_mean, shorten
from symshape.dims import Int, SymInt
from symshape.program import Program

METHOD = (
    "FLOPs: two for each multiply-add of a matrix product or convolution, as in FlopCounterMode.",
    "Attention is counted apart, with no causal discount. Elementwise work is not counted.",
    "Bytes moved: each top-level call reads its operands and writes its results once. Views move nothing.",
    "Peak memory: inputs live throughout, and any other storage from its first use to its last.",
    "Views share their storage. Allocator overhead and references that Python keeps are not counted.",
)


class CallCost(NamedTuple):
    flops: Flops
    bytes_moved: Int
    transfers: list[tuple[tuple[str, str], Int]]
    doubt: str
    """Why some of it is missing, if it is."""


@attrs.frozen
class Uncosted:
    """Calls of one operator whose cost is missing from the totals, wholly or in part."""

    operator: str
    reason: str
    calls: int
    first: str
    """The place of the first."""


class Costs:
    """Of some top-level calls. Each figure is an `int`, or a `SymInt` if it depends on symbols."""

    def __init__(self, costs: Mapping[Call, CallCost], timeline: Timeline) -> None:
        self._costs = costs
        self._timeline = timeline
        self.calls = len(costs)
        self.flops: Int = sum(cost.flops.products for cost in costs.values())
        """Of matrix products and convolutions, without attention."""
        self.attention_flops: Int = sum(cost.flops.attention for cost in costs.values())
        self.bytes_moved: Int = sum(cost.bytes_moved for cost in costs.values())

    def __repr__(self) -> str:
        figures = (
            f"flops={self.flops}, attention_flops={self.attention_flops}, bytes_moved={self.bytes_moved}"
        )
        return f"{type(self).__name__}(calls={self.calls}, {figures})"

    @cached_property
    def peak_memory(self) -> dict[str, Int]:
        """By device, the most bytes that are live while one of the calls runs."""
        return _peaks(self._timeline, self._costs, {})

    @cached_property
    def transfers(self) -> dict[tuple[str, str], Int]:
        """The bytes copied, by source and destination device."""
        totals: defaultdict[tuple[str, str], Int] = defaultdict(int)
        for cost in self._costs.values():
            for route, nbytes in cost.transfers:
                totals[route] += nbytes
        return dict(totals)

    def _figures(self, encode: Callable[[Int], object]) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "flops": encode(self.flops),
            "attention_flops": encode(self.attention_flops),
            "bytes_moved": encode(self.bytes_moved),
            "peak_memory": {device: encode(peak) for device, peak in self.peak_memory.items()},
            "transfers": [
                {"source": source, "destination": destination, "bytes": encode(nbytes)}
                for (source, destination), nbytes in self.transfers.items()
            ],
        }


class Report(Costs):
    """The costs of a whole run."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(
            {call: _cost_of(call) for call in workload.calls if call.is_work}, timeline_of(workload)
        )
        self._workload = workload
        self.source = workload.source
        self.bindings = workload.bindings
        self.notes = workload.warnings
        self.input_memory = self._timeline.inputs
        """By device, the bytes of the weights and whatever else was there before the first call."""
        self.guards = [*workload.env.guards, *workload.env.checks]
        """The formulas hold where these do."""
        self.hints = {
            name: symbol.hint for name, symbol in workload.env.symbols.items() if name not in self.bindings
        }
        """For each symbol that has no value, its hint or None."""

    @cached_property
    def peak_memory(self) -> dict[str, Int]:
        return _peaks(self._timeline, self._workload.calls, self.input_memory)

    @cached_property
    def operators(self) -> dict[str, Costs]:
        """By the overload of the top-level call, the costliest first."""
        return self._grouped(lambda call: [call.overload])

    @cached_property
    def labels(self) -> dict[str, Costs]:
        """By name, the costliest first. A label's costs include those of the labels inside it."""
        return self._grouped(_label_names)

    def _grouped(self, names_of: Callable[[Call], Iterable[str]]) -> dict[str, Costs]:
        members: defaultdict[str, dict[Call, CallCost]] = defaultdict(dict)
        for call, cost in self._costs.items():
            for name in names_of(call):
                members[name][call] = cost
        groups = [(name, Costs(costs, self._timeline)) for name, costs in members.items()]
        return dict(sorted(groups, key=lambda group: _weight(group[1]), reverse=True))

    @cached_property
    def uncosted(self) -> list[Uncosted]:
        places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for call, cost in self._costs.items():
            if cost.doubt:
                places[call.overload, cost.doubt].append(call.place)
        return [Uncosted(*key, len(found), found[0]) for key, found in places.items()]

    def largest(self, budget: int, symbol: str | None = None, *, device: str | None = None) -> Fit:
        """The largest value of a symbol at which the peak is at most `budget` bytes.

        By default the budget is that of each accelerator, or of the CPU if there is none.
        """
        peaks = self.peak_memory
        if device is None:
            chosen = [each for each in peaks if each != "cpu"] or list(peaks)
        elif not (chosen := [each for each in peaks if device in (each, each.partition(":")[0])]):
            known = f"{did_you_mean(device, peaks)}; the devices are {shorten(', '.join(peaks)) or 'none'}"
            raise InputError("unknown-device", f"nothing is on {shorten(device)}{known}")
        peaks = {each: peaks[each] for each in chosen}
        return largest_fit(peaks, self._workload.env, self.bindings, budget, symbol)

    @collector_paused()
    def to_dict(self) -> dict[str, Any]:
        """What `symprof report --json` prints. A figure is an integer, or the text of a formula."""
        document = self._summary(_formula)
        if any(hint is not None for hint in self.hints.values()):
            document["at_hints"] = {"symbols": self.hints, **self._all_figures(value_at_hints)}
        return document

    def _summary(self, encode: Callable[[Int], object]) -> dict[str, Any]:
        return {
            "source": self.source,
            "bindings": dict(self.bindings),
            **self._all_figures(encode),
            "guards": [str(guard) for guard in self.guards],
            "uncosted": [attrs.asdict(each) for each in self.uncosted],
            "notes": list(self.notes),
            "method": " ".join(METHOD),
        }

    def _all_figures(self, encode: Callable[[Int], object]) -> dict[str, Any]:
        return self._figures(encode) | {
            "input_memory": {device: encode(nbytes) for device, nbytes in self.input_memory.items()},
            "operators": {name: costs._figures(encode) for name, costs in self.operators.items()},
            "labels": {name: costs._figures(encode) for name, costs in self.labels.items()},
        }

    @collector_paused()
    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        figures = {call: (sum(cost.flops), cost.bytes_moved) for call, cost in self._costs.items()}
        return render_page(self._summary(str), self._workload, figures, self._timeline)


def report(
    subject: Program | Trace, bindings: Mapping[str, int] | None = None, *, entry: str | None = None
) -> Report:
    """Cost a program or a trace. A symbol that `bindings` leaves out stays in the formulas."""
    with collector_paused():
        if isinstance(subject, Program):
            return Report(workload_of_program(subject, dict(bindings or {}), entry))
        if not isinstance(subject, Trace):
            problem = f"expected a Program or a Trace, got {type(subject).__name__}"
            raise InputError("bad-argument", f"{problem}; read_program and read_trace read files")
        return Report(workload_of_trace(subject, dict(bindings or {})))


def value_at_hints(figure: Int) -> int | None:
    return figure.hint if isinstance(figure, SymInt) else figure


def _formula(figure: Int) -> int | str:
    return str(figure) if isinstance(figure, SymInt) else figure


def _cost_of(call: Call) -> CallCost:
    moved: Int = 0
    transfers = []
    try:
        if moves_nothing(call):
            return CallCost(Flops(), 0, [], call.gap)
        moved, transfers = bytes_moved(call), list(transfers_of(call))
        return CallCost(flops_of(call), moved, transfers, call.gap)
    except UncostableError as error:
        return CallCost(Flops(), moved, transfers, call.gap or str(error))


def _peaks(timeline: Timeline, calls: Iterable[Call], floors: Mapping[str, Int]) -> dict[str, Int]:
    highs = defaultdict(list, {device: [floor] for device, floor in floors.items()})
    for call in calls:
        for device, levels in timeline.levels[call].items():
            highs[device] += levels.highs
    return {device: maximum(highs[device]) for device in sorted(highs)}


def _label_names(call: Call) -> Iterable[str]:
    return (label.name for label in call.label.outwards() if not label.is_backward_function)


def _weight(costs: Costs) -> tuple[int, int, int]:
    return _typical(costs.flops + costs.attention_flops), _typical(costs.bytes_moved), costs.calls


def _typical(figure: Int) -> int:
    """For ordering alone: the value at the hints, or else the least."""
    if isinstance(figure, SymInt):
        return figure.hint or figure.env.bounds(figure)[0] or 1
    return figure
