"""What is in memory at the peak, for the terminal."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from profiler.cli.reading import echo_omitted
from profiler.costs import Report
from profiler.costs.categories import CATEGORIES, TITLES
from profiler.costs.maxima import total, value_at
from profiler.costs.modules import layer_patterns, merged_names
from profiler.costs.peak import LiveTensor, Peak
from symshape.base import format_values, shorten
from symshape.cli import echo, echo_table
from symshape.dims import Int, form_of, format_expr, substitute

_Cell = Callable[[Int], int | str]


def assignments(values: Mapping[str, int | None]) -> str:
    return shorten(format_values(values))


def module_cell(name: str) -> str:
    """A long name loses its start, since its end says most."""
    return shorten(name[::-1])[::-1]


def echo_peak(report: Report, device: str, peak: Peak, given: Mapping[str, int], limit: int | None) -> None:
    def cell(figure: Int) -> int | str:
        """No figure rests on a size that nobody gave."""
        form = substitute(form_of(figure), given)
        return form if isinstance(form, int) else shorten(format_expr(form))

    at = assignments({name: size for name, size in peak.sizes.items() if name in given})
    supposed = assignments({name: size for name, size in peak.sizes.items() if name not in given})
    sizes = (at and f" at {at}") + (supposed and f", supposing {supposed},")
    place = ", ".join(each for each in (peak.module, peak.source) if each)
    when = f"in {shorten(peak.operator)} ({place})" if peak.operator else "before the first call"
    echo()
    echo(f"The peak on {shorten(device)}{sizes} is {when}.")
    _echo_modules(peak, layer_patterns({*report.modules, *peak.modules}), cell, limit)
    echo()
    header = ["live tensor", "shape", "bytes", "category", "module", "made by"]
    echo_table(header, [_tensor_row(tensor, cell) for tensor in peak.tensors[:limit]])
    echo_omitted(len(peak.tensors), limit)


def _echo_modules(peak: Peak, patterns: Mapping[str, str], cell: _Cell, limit: int | None) -> None:
    held = defaultdict(list, {"(all)": list(peak.tensors)})
    for tensor in peak.tensors:
        for name in merged_names(patterns[tensor.module]):
            held[name].append(tensor)
    sums = {name: total(each.bytes for each in tensors) for name, tensors in held.items()}
    used = [name for name in CATEGORIES if form_of(peak.categories[name]) != 0]
    rows = []
    for name in sorted(held, key=lambda name: -value_at(form_of(sums[name]), peak.sizes))[:limit]:
        split = (total(each.bytes for each in held[name] if each.category == wanted) for wanted in used)
        rows.append([module_cell(name), cell(sums[name]), *map(cell, split)])
    echo_table(["held by module", "bytes", *(TITLES[name] for name in used)], rows)
    echo_omitted(len(held), limit)


def _tensor_row(tensor: LiveTensor, cell: _Cell) -> list[object]:
    shape = "?" if tensor.shape is None else ", ".join(map(str, tensor.shape))
    made = f"{shorten(tensor.operator)} at {tensor.source}" if tensor.operator else "an input"
    name, kind = shorten(tensor.name) or "(no name)", shorten(f"{tensor.dtype}[{shape}]")
    return [name, kind, cell(tensor.bytes), TITLES[tensor.category], module_cell(tensor.module), made]
