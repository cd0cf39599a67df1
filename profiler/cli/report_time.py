"""The times of a report, for the terminal."""

from collections.abc import Callable, Mapping
from functools import partial

from profiler.cli.reading import echo_omitted
from profiler.cli.report_peak import assignments, module_cell
from profiler.costs import Costs, Report
from symshape.base import shorten
from symshape.cli import echo, echo_table

_NAME_WIDTH = 110
_Columns = dict[str, Callable[[Costs], str]]


def echo_times(report: Report, sizes: Mapping[str, int], limit: int | None) -> None:
    columns: _Columns = {}
    if report.device_time_us is not None:
        columns["device µs"] = lambda costs: _rounded(costs.device_time_us)
        columns["TFLOP/s"] = lambda costs: _rounded(costs.achieved_flops_per_s, 1e12)
        columns["GB/s"] = lambda costs: _rounded(costs.achieved_bytes_per_s, 1e9)
    if report.hardware and report.roofline_time_us is not None:
        columns["roofline µs"] = lambda costs: _rounded(costs.roofline_time_us)
    if columns or report.hardware:
        echo()
        _echo_totals(report, sizes)
    if columns:
        groups = {"module": report.merged_modules, "operator": report.operators, "shape": report.shapes}
        for heading, costs in (groups | {"label": report.labels}).items():
            _echo_groups(f"time by {heading}", costs, columns, limit)


def _echo_totals(report: Report, sizes: Mapping[str, int]) -> None:
    measured, least = report.device_time_us, report.roofline_time_us
    if measured is not None:
        outside = report.device_time_outside_calls_us
        rest = f", of which {_duration(outside)} belong to no call" if outside else ""
        echo(f"Device time: {_duration(measured)}{rest}.")
    if report.hardware and least is None:
        echo(
            f"The roofline time on {shorten(report.hardware.name)} needs a value for each symbol: use --set."
        )
    elif report.hardware and least is not None:
        where = shorten(report.hardware.name) + (f" at {assignments(sizes)}" if sizes else "")
        echo(f"Roofline time on {where}: {_duration(least)}, a lower bound.")
        timed = [cost for cost in report.members.values() if cost.device_time_ns and not cost.reason]
        if bound := sum(cost.roofline_time_us or 0 for cost in timed):
            ratio = sum(cost.device_time_ns or 0 for cost in timed) / 1000 / bound
            echo(f"The calls that are fully costed took {ratio:,.1f} times their bound.")


def _echo_groups(heading: str, groups: Mapping[str, Costs], columns: _Columns, limit: int | None) -> None:
    timed = [(name, costs) for name, costs in groups.items() if _time(costs)]
    if not timed:
        return
    shown = sorted(timed, key=lambda pair: -_time(pair[1]))[:limit]
    cells = [[cell(costs) for _, costs in shown] for cell in columns.values()]
    widths = [max(map(len, [title, *column])) for title, column in zip(columns, cells)]
    cut = module_cell if heading.endswith("module") else partial(shorten, width=_NAME_WIDTH)
    rows = [
        [cut(name), costs.calls, *map(str.rjust, figures, widths)]
        for (name, costs), *figures in zip(shown, *cells)
    ]
    echo()
    echo_table([heading, "calls", *map(str.rjust, columns, widths)], rows)
    echo_omitted(len(timed), limit)


def _time(costs: Costs) -> float:
    return (costs.roofline_time_us if costs.device_time_us is None else costs.device_time_us) or 0.0


def _duration(microseconds: float) -> str:
    for unit, size in ("s", 1e6), ("ms", 1e3):
        if microseconds >= 10 * size:
            return f"{_rounded(microseconds, size)} {unit}"
    return f"{_rounded(microseconds)} µs"


def _rounded(value: float | None, unit: float = 1) -> str:
    if value is None:
        return "-"
    return f"{value / unit:,.1f}" if value >= unit or not value else f"{value / unit:.2g}"
