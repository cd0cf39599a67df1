"""A report for the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import repeat
from textwrap import wrap
from typing import NamedTuple

from profiler.cli.reading import echo_omitted, echo_rows
from profiler.cli.report_peak import assignments, echo_peak, module_cell
from profiler.cli.report_time import echo_times
from profiler.costs import Costs, Fit, Report
from profiler.costs.data_dependence import makers_of_sizes
from profiler.costs.fitting import budgeted_devices
from profiler.costs.maxima import value_if_given
from symshape.base import plural, shorten
from symshape.cli import echo, echo_table
from symshape.dims import Int, SymInt, form_of

_CELL_WIDTH = 36
_FORMULA_WIDTH = 1000
_TEXT_WIDTH = 110
_GIB = 1 << 30
_Sizes = Mapping[str, int]
"""Where formulas are evaluated: at the value from --fit, and otherwise at the hints."""


def echo_report(report: Report, limit: int | None, fit: Fit | None = None) -> None:
    given = f" at {assignments(report.bindings)}" if report.bindings else ""
    echo(f"{report.source}: {plural(report.calls, 'top-level call')}{given}{report.workload.world.caption}")
    for text in report.notes:
        echo(f"note: {text}")
    echo()
    fitted = fit.sizes if fit else {}
    sizes = {**report.workload.hints, **fitted}
    _echo_totals(report, sizes)
    for line in wrap(report.peak_caveat, _TEXT_WIDTH):
        echo(line)
    _echo_collectives(report, sizes, limit)
    peaks = report.at_peak(fitted)
    for device in fit.devices if fit else budgeted_devices(peaks):
        echo_peak(report, device, peaks[device], sizes, limit)
    groups = {"module": report.merged_modules, "operator": report.operators, "label": report.labels}
    for heading, costs in groups.items():
        _echo_groups(heading, costs, sizes, limit)
    is_timed_anew = fitted and report.hardware
    echo_times(
        Report(report.workload, None, report.hardware, sizes) if is_timed_anew else report, sizes, limit
    )
    _echo_list("The formulas hold where:", [f"{each}    from {each.origin}" for each in report.guards], limit)
    _echo_list(
        "These sizes depend on the data; --data-sizes or --set gives them values:",
        _data_dependent(report),
        limit,
    )
    assumed = [f"{each.text}    from {each.source}" for each in report.assumptions]
    _echo_list("The run assumes:", assumed, limit)
    missing = [
        f"{shorten(each.operator)}: {each.reason} ({plural(each.calls, 'call')}, first at {each.first})"
        for each in report.uncosted
    ]
    _echo_list("Not fully costed, so the totals may be too low:", missing, limit)
    echo()
    for sentence in report.method:
        echo(sentence)
    if fit:
        echo()
        _echo_fit(fit)


def _data_dependent(report: Report) -> list[str]:
    names = defaultdict(list)
    for name, call in makers_of_sizes(report.workload).items():
        names[f"{shorten(call.overload)} at {call.place}"].append(name)
    return [f"{shorten(', '.join(made))}    from {maker}" for maker, made in names.items()]


class _Total(NamedTuple):
    name: str
    figure: Int
    unit: str = "B"
    is_lacking: bool = False

    def cells(self, sizes: _Sizes) -> tuple[int | str, str]:
        """Its value in full, and rounded."""
        value = value_if_given(self.figure, sizes)
        if value is None or (self.is_lacking and not value):
            return "?", "" if value is None else "unknown"
        return value, "at least " * self.is_lacking + with_unit(value, self.unit)

    def formula(self) -> str:
        if self.is_lacking and form_of(self.figure) == 0:
            return "unknown"
        return _formula(self.figure) + " + unknown" * self.is_lacking


def _totals(report: Report) -> Iterator[_Total]:
    yield _Total("FLOPs without attention", report.flops, "FLOP", report.lacks_flops)
    yield _Total("attention FLOPs", report.attention_flops, "FLOP", report.lacks_attention)
    yield _Total("bytes moved", report.bytes_moved, "B", report.lacks_bytes)
    if form_of(report.unknown_bytes) != 0:
        yield _Total("  and an unknown part of", report.unknown_bytes)
    for device, peak in report.peak_memory.items():
        yield _Total(f"peak memory on {shorten(device)}", peak)
        if form_of(report.input_memory.get(device, 0)) != 0:
            yield _Total("  of which inputs", report.input_memory[device])
        if report.peak_caveat:
            most = report.peak_memory_at_most
            yield _Total("  the peak is at most", most[device] if most else 0, is_lacking=not most)
    for device, peak in report.measured_peak_memory.items():
        yield _Total(f"measured peak on {shorten(device)}", peak)
    for (source, destination), nbytes in report.transfers.items():
        if form_of(nbytes) != 0:
            yield _Total(f"transferred {shorten(source)} -> {shorten(destination)}", nbytes)


def _echo_totals(report: Report, sizes: _Sizes) -> None:
    totals = list(_totals(report))
    columns: list[Sequence[object]] = [["total", *(each.name for each in totals)]]
    is_symbolic = any(isinstance(each.figure, SymInt) for each in totals)
    used = {name for each in totals if isinstance(each.figure, SymInt) for name in each.figure.form.symbols}
    at = assignments({name: size for name, size in sizes.items() if name in used})
    if at or not is_symbolic:
        exact, rounded = zip(*(each.cells(sizes) for each in totals))
        columns += [[f"at {at}" if is_symbolic else "value", *exact], ["about", *rounded]]
    if is_symbolic:
        columns.append(["formula", *(each.formula() for each in totals)])
    header, *rows = zip(*columns)
    echo_table(header, rows)


def _echo_collectives(report: Report, sizes: _Sizes, limit: int | None) -> None:
    rows = [
        [
            *(each.kind, shorten(each.group) or "not recorded", each.group_size or "?", each.calls),
            _partly(each.nbytes, each.lacks_bytes, sizes),
        ]
        for each in report.collectives
    ]
    echo_rows(["collective", "group", "ranks", "calls", "bytes"], rows, limit)


def _formula(figure: Int) -> str:
    text = str(figure)
    return text if len(text) <= _FORMULA_WIDTH else f"{shorten(text, _CELL_WIDTH * 4)} (--json has it whole)"


def _echo_groups(heading: str, groups: Mapping[str, Costs], sizes: _Sizes, limit: int | None) -> None:
    if not groups:
        return
    shown = list(groups.items())[:limit]
    devices = sorted({device for _, costs in shown for device in costs.peak_memory})
    header = [heading, "calls", "FLOPs", "attention", "bytes moved"]
    header += [f"peak on {shorten(each)}" for each in devices]
    rows = []
    for name, costs in shown:
        lacks = costs.lacks_flops, costs.lacks_attention, costs.lacks_bytes
        figures = map(_partly, (costs.flops, costs.attention_flops, costs.bytes_moved), lacks, repeat(sizes))
        peaks = [_cell(costs.peak_memory.get(device, "-"), sizes) for device in devices]
        rows.append([(module_cell if heading == "module" else shorten)(name), costs.calls, *figures, *peaks])
    echo()
    echo_table(header, rows)
    echo_omitted(len(groups), limit)


def _partly(figure: Int, is_lacking: bool, sizes: _Sizes) -> int | str:
    cell = _cell(figure, sizes)
    if not is_lacking:
        return cell
    return "unknown" if cell == 0 else f"{cell:{',' * isinstance(cell, int)}} + unknown"


def _cell(figure: Int | str, sizes: _Sizes) -> int | str:
    """A long formula gives way to its value. JSON and the page have it whole."""
    if not isinstance(figure, SymInt):
        return figure
    if len(str(figure)) <= _CELL_WIDTH:
        return str(figure)
    if (value := value_if_given(figure, sizes)) is None:
        return shorten(str(figure), 2 * _CELL_WIDTH)
    at = assignments({name: size for name, size in sizes.items() if name in figure.form.symbols})
    return f"{value:,} at {shorten(at, _CELL_WIDTH)}"


def _echo_list(heading: str, lines: list[str], limit: int | None) -> None:
    if lines:
        echo()
        echo(heading)
        for line in lines[:limit]:
            echo(f"  {line}")
        echo_omitted(len(lines), limit)


def with_unit(value: int, unit: str) -> str:
    """Three significant digits and a decimal prefix."""
    rounded = Decimal(f"{Decimal(value):.3g}")
    power = min(max(rounded.adjusted(), 0) // 3, 6)
    scaled = rounded.scaleb(-3 * power).normalize()
    return f"{scaled:{'f' if scaled < 1000 else '.3g'}} {' kMGTPE'[power].strip()}{unit}"


def _echo_fit(fit: Fit) -> None:
    echo(_describe_fit(fit))
    if fit.value_at_best not in (None, fit.value):
        at_best = f"{fit.symbol}={fit.value_at_best:,}"
        echo(f"That is at the high end of the peak's range. At the low end, {at_best} would fit.")


def _describe_fit(fit: Fit) -> str:
    is_binary = fit.budget % _GIB == 0 and fit.budget % 10**9 != 0
    budget = f"{fit.budget // _GIB:,} GiB" if is_binary else with_unit(fit.budget, "B")
    room = f"{budget} on {shorten(' and on '.join(fit.devices)) or 'any device'}"
    guards = shorten(" and ".join(fit.guards), 400)
    if fit.value is None and fit.limited_by == "guard":
        return f"No {fit.symbol} fits in {room}: those that do break {guards}."
    if fit.value is None:
        rest = guards and f" A smaller one may fit, but the formulas hold only where {guards}."
        return f"No {fit.symbol} fits in {room}: the smallest that is allowed needs {fit.peak:,} bytes.{rest}"
    if fit.limited_by == "nothing":
        return f"Every {fit.symbol} fits in {room}: the peak is at most {fit.peak:,} bytes."
    limits = {
        "memory": "",
        "range": f" That is the top of {fit.symbol}'s range.",
        "guard": f" Memory would allow more, but the formulas hold only where {guards}.",
    }
    answer = (
        f"The largest {fit.symbol} that fits in {room} is {fit.value:,}, with a peak of {fit.peak:,} bytes."
    )
    return answer + limits[fit.limited_by]
