"""A report's calls one after another, in the JSON that Perfetto and chrome://tracing open."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from profiler.costs.call_costs import CallCost
from profiler.costs.modules import enclosing_modules
from profiler.costs.reports import Report
from profiler.costs.workload import CostedCall, Label
from symshape.base import InputError, Position, shorten
from symshape.dims import hint_of

_Event = dict[str, Any]
_Scope = Label | str
"""A label, or the name of a module."""


def perfetto_trace(report: Report) -> dict[str, Any]:
    """Times are the roofline's if the report has hardware, and otherwise the measured ones."""
    if report.hardware and report.roofline_time_us is None:
        missing = shorten(", ".join(name for name, hint in report.hints.items() if hint is None))
        message = f"a timeline needs sizes; give {missing or 'smaller ones'} a value with --set"
        raise InputError("no-value", message, Position(report.source))
    clock = (
        f"roofline on {report.hardware.name}, a lower bound" if report.hardware else "measured, without gaps"
    )
    names = {"process_name": report.source, "thread_name": f"Device time: {clock}"}
    events = [{"ph": "M", "name": kind, "args": {"name": name}} for kind, name in names.items()]
    return {
        "traceEvents": [event | {"pid": 1, "tid": 1} for event in (*events, *_events(report))],
        "displayTimeUnit": "ns",
        "otherData": {"method": " ".join(report.method), "notes": " ".join(report.notes)},
    }


def _events(report: Report) -> Iterator[_Event]:
    """Times are whole nanoseconds, so that no rounding makes neighbours overlap."""
    spans: list[tuple[_Event, list[int]]] = []
    opened: list[tuple[_Scope, list[int]]] = []
    levels: dict[str, int] = {}
    now = elapsed = 0
    for call, cost in report.members.items():
        for device, nbytes in _memory(report, call).items():
            if levels.get(device) != nbytes:
                levels[device] = nbytes
                yield {"ph": "C", "name": f"memory on {device}", "ts": now / 1000, "args": {"bytes": nbytes}}
        elapsed += round(1000 * (cost.roofline_time_us or 0)) if report.hardware else cost.device_time_ns or 0
        # Perfetto stacks slices of no length inside each other, so a view borrows 1 ns from the next call.
        length = max(elapsed - now, 1)
        scopes = _scopes(call)
        opened = [each for each, _ in takewhile(lambda pair: pair[0][0] == pair[1], zip(opened, scopes))]
        for scope in scopes[len(opened) :]:
            opened.append((scope, [now, now]))
            name, category = (scope, "module") if isinstance(scope, str) else (scope.name, "label")
            spans.append(({"name": name, "cat": category}, opened[-1][1]))
        spans.append(
            ({"name": call.overload, "cat": "call", "args": _details(call, cost)}, [now, now + length])
        )
        now += length
        for _, interval in opened:
            interval[1] = now
    if not report.hardware and (outside := round(1000 * report.device_time_outside_calls_us)):
        spans.append(({"name": "kernels that belong to no call", "cat": "kernels"}, [now, now + outside]))
    for event, (start, end) in spans:
        yield {"ph": "X", **event, "ts": start / 1000, "dur": (end - start) / 1000}


def _scopes(call: CostedCall) -> list[_Scope]:
    return [*reversed([*call.label.outwards()]), *reversed([*enclosing_modules(call.module)])]


def _memory(report: Report, call: CostedCall) -> dict[str, int]:
    """The most that is in use during the call: as measured, or else as predicted."""
    if report.measured_peak_memory:
        return dict(report.workload.measured.allocated.get(call, {}))
    values = {device: hint_of(peak) for device, peak in report.timeline.peaks([call], {}).items()}
    return {device: value for device, value in values.items() if value is not None}


def _details(call: CostedCall, cost: CallCost) -> dict[str, Any]:
    return {
        "inputs": shorten(", ".join(str(view.geometry) for view in call.inputs), 400),
        "outputs": shorten(", ".join(str(view.geometry) for view in call.outputs), 400),
        "flops": "unknown" if cost.lacks_flops else hint_of(sum(cost.flops)),
        "bytes_moved": "unknown" if cost.lacks_bytes else hint_of(cost.bytes_moved),
        "source": call.place,
    }
