"""A report for the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal

from profiler.cli.reading import echo_omitted
from profiler.cli.report_time import echo_times
from profiler.costs import Costs, Fit, Report
from profiler.costs.categories import CATEGORIES, TITLES, Category
from profiler.costs.maxima import value_at
from profiler.costs.peak import LiveTensor, Peak
from profiler.costs.reports import value_at_hints
from symshape.base import plural, shorten
from symshape.cli import echo, echo_table
from symshape.dims import Int, SymInt, form_of, format_expr, substitute

_CELL_WIDTH = 36
_GIB = 1 << 30


def echo_report(report: Report, limit: int | None, fit: Fit | None = None) -> None:
    given = f" at {_assignments(report.bindings)}" if report.bindings else ""
    echo(f"{report.source}: {plural(report.calls, 'top-level call')}{given}")
    for text in report.notes:
        echo(f"note: {text}")
    echo()
    _echo_totals(report)
    fitted = {fit.symbol: fit.value} if fit and fit.value is not None else {}
    peaks = report.at_peak(fitted)
    for device in fit.devices if fit else report.budgeted_devices():
        _echo_peak(report, device, peaks[device], fitted, limit)
    groups = {"module": report.merged_modules, "operator": report.operators, "label": report.labels}
    for heading, costs in groups.items():
        _echo_groups(heading, costs, list(report.peak_memory), limit)
    echo_times(report, limit)
    _echo_list("The formulas hold where:", [f"{each}    from {each.origin}" for each in report.guards], limit)
    _echo_list(
        "The run assumes:", [f"{each.text}    from {each.source}" for each in report.assumptions], limit
    )
    missing = [
        f"{shorten(each.operator)}: {each.reason} ({plural(each.calls, 'call')}, first at {each.first})"
        for each in report.uncosted
    ]
    _echo_list("Not fully costed, so the totals may be too low:", missing, limit)
    echo()
    for sentence in report.method:
        echo(sentence)


def _assignments(values: Mapping[str, int | None]) -> str:
    return shorten(", ".join(f"{name}={value}" for name, value in values.items() if value is not None))


def _totals(report: Report) -> Iterator[tuple[str, Int, str]]:
    yield "FLOPs without attention", report.flops, "FLOP"
    yield "attention FLOPs", report.attention_flops, "FLOP"
    yield "bytes moved", report.bytes_moved, "B"
    if form_of(report.unknown_bytes) != 0:
        yield "  and an unknown part of", report.unknown_bytes, "B"
    for device, peak in report.peak_memory.items():
        yield f"peak memory on {shorten(device)}", peak, "B"
        yield "  of which inputs", report.input_memory.get(device, 0), "B"
    for device, peak in report.measured_peak_memory.items():
        yield f"measured peak on {shorten(device)}", peak, "B"
    for (source, destination), nbytes in report.transfers.items():
        yield f"transferred {shorten(source)} -> {shorten(destination)}", nbytes, "B"


def _echo_totals(report: Report) -> None:
    totals = list(_totals(report))
    values = [value_at_hints(figure) for _, figure, _ in totals]
    if (
        values[:3] == [0, 0, 0] and report.lacks_bytes
    ):  # Nothing at all is known, as in a trace without shapes.
        values[:3] = [None] * 3
    columns: list[Sequence[object]] = [["total", *(name for name, _, _ in totals)]]
    is_symbolic = any(isinstance(figure, SymInt) for _, figure, _ in totals)
    hints = _assignments(report.hints)
    if hints or not is_symbolic:
        exact = ["?" if value is None else value for value in values]
        rounded = ["" if value is None else with_unit(value, row[2]) for value, row in zip(values, totals)]
        columns += [[f"at {hints}" if is_symbolic else "value", *exact], ["about", *rounded]]
    if is_symbolic:
        columns.append(["formula", *(str(figure) for _, figure, _ in totals)])
    header, *rows = zip(*columns)
    echo_table(header, rows)


def _echo_peak(report: Report, device: str, peak: Peak, fitted: Mapping[str, int], limit: int | None) -> None:
    def value(figure: Int) -> int | str:
        """No figure rests on a size that nobody gave."""
        form = substitute(form_of(figure), given)
        return form if isinstance(form, int) else shorten(format_expr(form), 2 * _CELL_WIDTH)

    given = {name: size for name, size in {**report.hints, **fitted}.items() if size is not None}
    at = _assignments({name: size for name, size in peak.sizes.items() if name in given})
    supposed = _assignments({name: size for name, size in peak.sizes.items() if name not in given})
    sizes = (at and f" at {at}") + (supposed and f", supposing {supposed},")
    places = [each for each in (peak.module, peak.source) if each]
    when = f"in {shorten(peak.operator)} ({', '.join(places)})" if peak.operator else "before the first call"
    echo()
    echo(f"The peak on {shorten(device)}{sizes} is {when}.")
    used = [name for name in CATEGORIES if form_of(peak.categories[name]) != 0]
    by_module: dict[str, dict[Category, Int]] = {"(all)": peak.categories}
    for module, split in peak.modules.items():
        merged = by_module.setdefault(report.layer_patterns[module], dict.fromkeys(used, 0))
        merged |= {name: merged[name] + split[name] for name in used}
    rows = [
        (name, [sum(split[each] for each in used), *map(split.__getitem__, used)])
        for name, split in by_module.items()
    ]
    rows.sort(key=lambda row: -value_at(form_of(row[1][0]), peak.sizes))
    header = ["held by module", "bytes", *(TITLES[name] for name in used)]
    echo_table(header, [[shorten(name), *map(value, figures)] for name, figures in rows[:limit]])
    echo_omitted(len(rows), limit)
    echo()
    header = ["live tensor", "shape", "bytes", "category", "module", "made by"]
    echo_table(header, [_tensor_row(tensor, value) for tensor in peak.tensors[:limit]])
    echo_omitted(len(peak.tensors), limit)


def _tensor_row(tensor: LiveTensor, value: Callable[[Int], int | str]) -> list[object]:
    shape = "?" if tensor.shape is None else ", ".join(map(str, tensor.shape))
    made = f"{shorten(tensor.operator)} at {tensor.source}" if tensor.operator else "an input"
    kind = shorten(f"{tensor.dtype}[{shape}]")
    name, module = shorten(tensor.name) or "(no name)", shorten(tensor.module)
    return [name, kind, value(tensor.bytes), TITLES[tensor.category], module, made]


def _echo_groups(heading: str, groups: Mapping[str, Costs], devices: list[str], limit: int | None) -> None:
    if not groups:
        return
    header = [
        heading,
        "calls",
        "FLOPs",
        "attention",
        "bytes moved",
        *(f"peak on {shorten(each)}" for each in devices),
    ]
    rows = []
    for name, costs in list(groups.items())[:limit]:
        flops, moved = _partly(costs.flops, costs.lacks_flops), _partly(costs.bytes_moved, costs.lacks_bytes)
        peaks = [_cell(costs.peak_memory.get(device, "-")) for device in devices]
        rows.append([shorten(name), costs.calls, flops, _cell(costs.attention_flops), moved, *peaks])
    echo()
    echo_table(header, rows)
    echo_omitted(len(groups), limit)


def _partly(figure: Int, is_lacking: bool) -> int | str:
    cell = _cell(figure)
    if not is_lacking:
        return cell
    return "unknown" if cell == 0 else f"{cell:{',' * isinstance(cell, int)}} + unknown"


def _cell(figure: Int | str) -> int | str:
    """A long formula gives way to its value. JSON and the page have it whole."""
    if not isinstance(figure, SymInt):
        return figure
    if len(str(figure)) <= _CELL_WIDTH:
        return str(figure)
    value = value_at_hints(figure)
    return shorten(str(figure), 2 * _CELL_WIDTH) if value is None else f"{value:,} at the hints"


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


def describe_fit(fit: Fit) -> str:
    is_binary = fit.budget % _GIB == 0 and fit.budget % 10**9 != 0
    budget = f"{fit.budget // _GIB:,} GiB" if is_binary else with_unit(fit.budget, "B")
    room = f"{budget} on {shorten(' and on '.join(fit.devices)) or 'any device'}"
    guards = shorten(" and ".join(fit.guards), 400)
    if fit.value is None:
        why = (
            f"those that do break {guards}"
            if guards
            else f"the smallest that is allowed needs {fit.peak:,} bytes"
        )
        return f"No {fit.symbol} fits in {room}: {why}."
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
