"""The costs of a whole run: in all, by operator, by label and by module."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import attrs

from profiler.costs.call_costs import CallCost, cost_of
from profiler.costs.categories import Purpose, purposes
from profiler.costs.collectives import CollectiveTotal, add_up, collectives_in
from profiler.costs.document import report_document
from profiler.costs.fitting import Fit, budgeted_devices, largest_fit
from profiler.costs.from_function import workload_of_function
from profiler.costs.from_program import with_hints, workload_of_program
from profiler.costs.from_trace import workload_of_trace
from profiler.costs.hardware import Hardware, find_hardware
from profiler.costs.maxima import value_at
from profiler.costs.memory import Lifetime, Timeline
from profiler.costs.method import COLLECTIVES, PEAK_RANGE, UNKNOWN_PEAK, describe_method
from profiler.costs.modules import NO_MODULE, enclosing_modules, layer_patterns, merged_names
from profiler.costs.page import render_page
from profiler.costs.peak import Peak, peak_on
from profiler.costs.roofline import add_roofline_times
from profiler.costs.totals import Costs
from profiler.costs.workload import CostedCall, Label, Workload
from profiler.trace import Trace
from symshape.base import InputError, PathLike, SymshapeError, collector_paused
from symshape.dims import Int, form_of
from symshape.program import Program


@attrs.frozen
class Uncosted:
    """Calls of one operator whose cost is missing from the totals, wholly or in part."""

    operator: str
    reason: str
    calls: int
    first: str
    """The place of the first."""


class Report(Costs):
    """The costs of a whole run."""

    def __init__(
        self,
        workload: Workload,
        with_symbols: Callable[[], Workload] | None = None,
        hardware: Hardware | None = None,
        timed_at: Mapping[str, int] | None = None,
    ) -> None:
        """`with_symbols` makes the workload again, with formulas in place of the bindings' values.

        Roofline times are for the sizes `timed_at`, by default the hints.
        """
        costs = {call: cost_of(call) for call in workload.calls if call.is_work}
        times = workload.measured.device_time_ns
        for call, cost in costs.items() if times else ():
            cost.device_time_ns = times.get(call, 0)
        if hardware:
            add_roofline_times(costs, hardware, timed_at or workload.hints)
        self._label_times = {owner: ns for owner, ns in times.items() if isinstance(owner, Label)}
        super().__init__(costs, Timeline(workload), sum(self._label_times.values()))
        self.hardware = hardware
        self.workload = workload
        self._with_symbols = with_symbols
        self.source = workload.source
        self.bindings = workload.bindings
        self.notes = workload.warnings
        self.assumptions = workload.assumptions
        self.input_memory = self.timeline.inputs
        """By device, the bytes of the weights and whatever else was there before the first call."""
        self.guards = [*workload.env.guards, *workload.env.checks]
        """The formulas hold where these do."""
        self.hints = {
            name: symbol.hint for name, symbol in workload.env.symbols.items() if name not in self.bindings
        }
        """For each symbol that has no value, its hint or None."""

    @cached_property
    def peak_memory(self) -> dict[str, Int]:
        return self.timeline.peaks(self.workload.calls, self.input_memory)

    @cached_property
    def peak_memory_at_most(self) -> dict[str, Int] | None:
        """By device, the high end of the range whose low end is `peak_memory`. None if there is no telling.

        The two differ for a trace and for a lifted program, which do not say when a storage is freed.
        """
        if not self.workload.has_bounded_lifetimes:
            return self.peak_memory
        if any(call.label.is_compiled for call in self.workload.calls):
            return None
        return Timeline(self.workload, frees_late=True).peaks(self.workload.calls, self.input_memory)

    @cached_property
    def peak_caveat(self) -> str:
        """What to show beside the peak, if it is no single known figure."""
        if self.peak_memory_at_most is None:
            return UNKNOWN_PEAK
        return PEAK_RANGE if self.workload.has_bounded_lifetimes and self.peak_memory else ""

    @cached_property
    def measured_peak_memory(self) -> dict[str, int]:
        """By device, the most that the allocator had handed out, if a trace has memory events."""
        levels = [each for highs in self.workload.measured.allocated.values() for each in highs.items()]
        return dict(sorted(levels))

    @cached_property
    def collectives(self) -> list[CollectiveTotal]:
        """What this rank communicates, by kind and group."""
        return add_up(each for call in self.members for each in collectives_in(call, self.workload.world))

    @cached_property
    def method(self) -> list[str]:
        method = describe_method(self.workload, self.peak_memory, has_roofline=self.hardware is not None)
        return [*method, *(COLLECTIVES if self.collectives else ())]

    @cached_property
    def operators(self) -> dict[str, Costs]:
        """By the overload of the top-level call, the costliest first."""
        return self._grouped(lambda call: [call.overload])

    @cached_property
    def labels(self) -> dict[str, Costs]:
        """By name, the costliest first. A label's costs include those of the labels inside it."""
        outside = Counter[str]()
        for label, nanoseconds in self._label_times.items():
            outside.update(dict.fromkeys(_label_names(label), nanoseconds))
        return self._grouped(lambda call: _label_names(call.label), outside)

    @cached_property
    def shapes(self) -> dict[str, Costs]:
        """By the overload and the tensors that it takes, the costliest first."""
        return self._grouped(
            lambda call: [f"{call.overload}({', '.join(str(each.geometry) for each in call.inputs)})"]
        )

    @cached_property
    def modules(self) -> dict[str, Costs]:
        """By full name, the costliest first. A module's costs include those of the modules inside it."""
        return self._grouped(lambda call: enclosing_modules(call.module))

    @cached_property
    def merged_modules(self) -> dict[str, Costs]:
        """As `modules`, with numbered layers added up under names such as `layers.*.mlp`.

        If there are modules, the calls outside them, such as the loss and the optimizer's, are a group too.
        """
        patterns = layer_patterns({call.module for call in self.members})
        outside = [NO_MODULE] if any(call.module for call in self.members) else []
        return self._grouped(lambda call: merged_names(patterns[call.module]) if call.module else outside)

    @cached_property
    def _example_sizes(self) -> dict[str, int]:
        """Each symbol's hint, or else its least value above 0."""
        env = self.workload.env
        symbols = env.symbols
        least = {name: env.bounds(symbols[name])[0] or 1 for name, hint in self.hints.items() if hint is None}
        return {name: least[name] if hint is None else hint for name, hint in self.hints.items()}

    @cached_property
    def _purposes(self) -> dict[Lifetime, Purpose]:
        return purposes(self.workload, self.timeline)

    def _grouped(
        self, names_of: Callable[[CostedCall], Iterable[str]], outside_ns: Counter[str] | None = None
    ) -> dict[str, Costs]:
        outside_ns = outside_ns or Counter()
        members = defaultdict[str, dict[CostedCall, CallCost]](dict, {name: {} for name in outside_ns})
        for call, cost in self.members.items():
            for name in names_of(call):
                members[name][call] = cost
        groups = [(name, Costs(costs, self.timeline, outside_ns[name])) for name, costs in members.items()]
        return dict(sorted(groups, key=lambda group: _weight(group[1], self._example_sizes), reverse=True))

    @cached_property
    def uncosted(self) -> list[Uncosted]:
        places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for call, cost in self.members.items():
            if cost.reason:
                places[call.overload, cost.reason].append(call.place)
        return [Uncosted(*key, len(found), found[0]) for key, found in places.items()]

    def at_peak(self, sizes: Mapping[str, int] | None = None) -> dict[str, Peak]:
        """By device, what is in memory at the moment that is the peak at these sizes.

        A symbol that is left out has its hint, or else its least value above 0.
        """
        point = self._example_sizes | dict(sizes or {})
        return {device: peak_on(device, self.timeline, self._purposes, point) for device in self.peak_memory}

    def largest(self, budget: int, symbol: str | None = None, *, device: str | None = None) -> Fit:
        """The largest value of a symbol at which `peak_memory_at_most` is within `budget` bytes.

        By default the budget is that of each accelerator, or of the CPU if there is none.
        """
        if not self.workload.has_data_flow:
            problem = "torch.profiler does not record which tensor is which, so there is no peak to fit"
            raise InputError("no-peak", f"{problem}; use execution traces or `symprof record`")
        if self.peak_memory_at_most is None:
            raise InputError("no-peak", UNKNOWN_PEAK)

        def fit_to(peaks: Mapping[str, Int], symbol: str | None) -> Fit:
            budgeted = {each: peaks[each] for each in budgeted_devices(peaks, device)}
            return largest_fit(budgeted, self.workload, budget, symbol)

        fit = fit_to(self.peak_memory_at_most, symbol)
        return attrs.evolve(fit, value_at_best=fit_to(self.peak_memory, fit.symbol).value)

    @collector_paused()
    def to_dict(self, fit: Fit | None = None) -> dict[str, Any]:
        """What `symprof report --json` prints."""
        return report_document(self, fit)

    @collector_paused()
    def to_html(self, fit: Fit | None = None) -> str:
        """One page that needs no other file and no network. It opens at the bindings, and at the fit."""
        shown = self
        if self.bindings and self._with_symbols:
            with suppress(SymshapeError):  # A run that needs the values keeps them, with no boxes.
                shown = Report(self._with_symbols(), None, self.hardware)
        return render_page(shown, self.bindings, fit)


def report(
    subject: Program | Trace | Callable[[], object],
    bindings: Mapping[str, int] | None = None,
    *,
    entry: str | None = None,
    hardware: Hardware | PathLike | None = None,
) -> Report:
    """Cost a program, a trace, or a function that calls symshape's operators.

    A symbol that `bindings` leaves out stays in the formulas. `hardware`, a GPU's name or a file,
    adds roofline times.
    """
    sizes = dict(bindings or {})
    gpu = None if hardware is None else find_hardware(hardware)
    with collector_paused():
        if isinstance(subject, Program):
            workload = workload_of_program(subject, sizes, entry)
            return Report(workload, lambda: workload_of_program(with_hints(subject, sizes), {}, entry), gpu)
        if isinstance(subject, Trace):
            return Report(workload_of_trace(subject, sizes), lambda: workload_of_trace(subject, {}), gpu)
        if callable(subject):
            return Report(workload_of_function(subject, sizes), None, gpu)
    problem = f"expected a Program, a Trace or a function, got {type(subject).__name__}"
    raise InputError("bad-argument", f"{problem}; read_program and read_trace read files")


def _label_names(innermost: Label) -> Iterable[str]:
    return (label.name for label in innermost.outwards() if not label.is_backward_function)


def _weight(costs: Costs, sizes: Mapping[str, int]) -> list[int]:
    figures = costs.flops + costs.attention_flops, costs.bytes_moved, costs.calls
    return [value_at(form_of(figure), sizes) for figure in figures]
