"""A report as JSON. A figure is an integer, or the text of a formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import attrs
import msgspec

from profiler.costs.fitting import Fit
from profiler.costs.peak import LiveTensor, Peak
from profiler.costs.totals import Costs
from symshape.dims import SymInt, format_expr, hint_of

if TYPE_CHECKING:
    from profiler.costs.reports import Report


def report_document(report: Report, fit: Fit | None) -> dict[str, Any]:
    figures, text = _all_figures(report, report.at_peak(fit.sizes if fit else None)), cache(format_expr)
    document = {
        "source": report.source,
        "bindings": dict(report.bindings),
        **_encoded(figures, lambda figure: text(figure.form)),
        "guards": [str(guard) for guard in report.guards],
        "guard_sources": [guard.origin for guard in report.guards],
        "assumptions": [attrs.asdict(each) for each in report.assumptions],
        "uncosted": [attrs.asdict(each) for each in report.uncosted],
        "notes": list(report.notes),
        "peak_caveat": report.peak_caveat,
        "method": " ".join(report.method),
    }
    if (world := report.workload.world).size:
        document |= {"rank": world.rank, "world_size": world.size}
    if report.measured_peak_memory:
        document["measured_peak_memory"] = report.measured_peak_memory
    if report.device_time_us is not None:
        document["device_time_outside_calls_us"] = report.device_time_outside_calls_us
    if report.hardware:
        document["hardware"] = msgspec.to_builtins(report.hardware)
        document["roofline_time_us"] = report.roofline_time_us
    if fit:
        document["fit"] = attrs.asdict(fit)
        figures["at_peak"] = report.at_peak()
    if any(hint is not None for hint in report.hints.values()):
        document["at_hints"] = {"symbols": report.hints, **_encoded(figures, hint_of)}
    return document


def _encoded(value: Any, encode: Callable[[SymInt], object]) -> Any:
    if isinstance(value, Peak | LiveTensor):
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, dict):
        return {key: _encoded(item, encode) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(item, encode) for item in value]
    return encode(value) if isinstance(value, SymInt) else value


def _all_figures(report: Report, peaks: Mapping[str, Peak]) -> dict[str, Any]:
    groups = {"operators": report.operators, "labels": report.labels, "modules": report.modules}
    if report.device_time_us is not None or report.hardware:
        groups["shapes"] = report.shapes
    return {
        **_figures(report),
        "collectives": [each.to_dict() for each in report.collectives],
        "peak_memory_at_most": report.peak_memory_at_most,
        "input_memory": report.input_memory,
        "at_peak": peaks,
        **{key: {name: _figures(each) for name, each in by.items()} for key, by in groups.items()},
    }


def _figures(costs: Costs) -> dict[str, Any]:
    names = ["calls", "uncosted_calls", "flops", "attention_flops"]
    names += "bytes_moved", "unknown_bytes", "peak_memory"
    if costs.device_time_us is not None:
        names += "device_time_us", "achieved_flops_per_s", "achieved_bytes_per_s"
    if costs.roofline_time_us is not None:
        names.append("roofline_time_us")
    transfers = [
        {"source": source, "destination": destination, "bytes": nbytes}
        for (source, destination), nbytes in costs.transfers.items()
    ]
    return {**{name: getattr(costs, name) for name in names}, "transfers": transfers}
