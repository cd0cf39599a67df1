"""What the page's script is given. `data.js` unpacks it.

Formulas, texts and shapes repeat, so each is listed once and named by its position. Integers that
may be large go as text, since JavaScript would round them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from profiler.costs.categories import CATEGORIES, TITLES, purposes
from profiler.costs.data_dependence import makers_of_sizes
from profiler.costs.fitting import Fit, budgeted_devices
from profiler.costs.modules import layer_patterns
from profiler.costs.roofline import calls_on_the_gpu, flops_per_s, is_causal
from profiler.costs.totals import Costs
from profiler.costs.workload import CostedCall, Geometry, Label
from symshape.dims import Expr, Int, form_of, format_expr, symbols_of_all

if TYPE_CHECKING:
    from profiler.costs.reports import Report

Item = TypeVar("Item", bound=Hashable)


class _Table(dict[Item, int]):
    def __missing__(self, item: Item) -> int:
        return self.setdefault(item, len(self))


def page_data(report: Report, bindings: Mapping[str, int], fit: Fit | None) -> dict[str, Any]:
    given = {**bindings, **fit.sizes} if fit else bindings
    hardware, packer = report.hardware, _Packer(report)
    packed = packer.pack()
    used = packer.symbols() | report.workload.declared.keys()
    return {
        "source": report.source,
        "rank": report.workload.world.caption,
        "notes": report.notes,
        "method": report.method,
        "peakCaveat": report.peak_caveat,
        "hasExactLifetimes": report.workload.has_exact_lifetimes,
        "fixed": {name: str(value) for name, value in report.bindings.items()},
        "symbols": [each for each in _symbols(report, given) if each["name"] in used],
        "fit": {
            "budget": str(fit.budget) if fit else "",
            "symbol": fit.symbol if fit else "",
            "devices": fit.devices if fit else budgeted_devices(report.peak_memory),
        },
        "guards": [{"condition": str(guard), "source": guard.origin} for guard in report.guards],
        "assumptions": [attrs.asdict(each) for each in report.assumptions],
        "uncosted": [attrs.asdict(each) for each in report.uncosted],
        "hardware": hardware and {"name": hardware.name, "bytesPerSecond": hardware.bytes_per_s},
        "categories": [TITLES[name] for name in CATEGORIES],
        **packed,
    }


def _symbols(report: Report, given: Mapping[str, int]) -> Iterator[dict[str, str]]:
    """`min` and `max` are what a size may be at all. The guards narrow that to `low` and `high`."""
    env, makers = report.workload.env, makers_of_sizes(report.workload)
    for name, symbol in env.symbols.items():
        if name in report.bindings:
            continue
        low, high = env.bounds(symbol)
        declared = report.workload.declared.get(name)
        least, most = (declared.min, declared.max) if declared and not declared.is_nested else (low, high)
        fields = {
            "name": name,
            "min": 0 if symbol.is_nested else least,
            "max": most,
            "low": low,
            "high": high,
        }
        fields |= {"value": given.get(name, symbol.hint), "kind": "ragged" if symbol.is_nested else "free"}
        if name in makers:
            fields |= {"kind": "data", "operator": makers[name].overload, "source": makers[name].place}
        yield {key: str(value) for key, value in fields.items() if value is not None}


def _times(report: Report) -> Iterator[tuple[float, float, int]]:
    """For each call: the seconds that were measured, its GPU's FLOP/s, and whether it is causal."""
    hardware = report.hardware
    if hardware or report.device_time_us is not None:
        timed = calls_on_the_gpu(report.members)
        for call, cost in report.members.items():
            rate = flops_per_s(call, hardware) if hardware and call in timed else 0
            yield (cost.device_time_ns or 0) / 1e9, rate, int(is_causal(call))


class _Packer:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._formulas = _Table[Expr]()
        self._texts = _Table[str]()
        self._shapes = _Table[Geometry]()
        self._call_numbers = {call: number for number, call in enumerate(report.members)}

    def pack(self) -> dict[str, Any]:
        report = self._report
        nodes, node_numbers = self._tree()
        groups = {"operators": report.operators, "labels": report.labels}
        groups |= {"modules": report.modules, "mergedModules": report.merged_modules}
        peaks = sorted(report.peak_memory.items(), key=lambda each: each[0] == "cpu")
        most = report.peak_memory_at_most
        packed = {
            "totals": self._group("", report),
            "peaks": [
                [device, self._formula(peak), self._formula(most[device]) if most else None]
                for device, peak in peaks
            ],
            "transfers": [[*route, self._formula(nbytes)] for route, nbytes in report.transfers.items()],
            "collectives": [each.to_dict(self._formula) for each in report.collectives],
            "groups": {key: [self._group(*each) for each in by.items()] for key, by in groups.items()},
            "nodes": nodes,
            "calls": list(self._calls(node_numbers)),
            "times": list(_times(report)),
            "measuredPeaks": [[device, str(peak)] for device, peak in report.measured_peak_memory.items()],
            "measuredMemory": list(self._measured_memory().items()),
            "moments": len(report.timeline.moments),
            "storages": list(self._storages()),
        }
        packed["shapes"] = [self._shape(geometry) for geometry in self._shapes]
        return packed | {"texts": list(self._texts), "formulas": list(map(format_expr, self._formulas))}

    def symbols(self) -> frozenset[str]:
        """Those that some figure needs. A number that the code only reads, as with `item`, is in none."""
        return symbols_of_all(self._formulas)

    def _formula(self, figure: Int) -> int:
        return self._formulas[form_of(figure)]

    def _group(self, name: str, costs: Costs) -> dict[str, Any]:
        runs: list[list[int]] = []
        for number in map(self._call_numbers.__getitem__, costs.members):
            if runs and runs[-1][1] == number:
                runs[-1][1] += 1
            else:
                runs.append([number, number + 1])
        figures = costs.flops, costs.attention_flops, costs.bytes_moved, costs.unknown_bytes
        return {
            "name": name,
            "runs": runs,
            "formulas": list(map(self._formula, figures)),
            "lacksFlops": costs.lacks_flops,
            "lacksAttention": costs.lacks_attention,
            "lacksBytes": costs.lacks_bytes,
            "measuredTime": None if costs.device_time_us is None else costs.device_time_us / 1e6,
        }

    def _measured_memory(self) -> dict[str, list[tuple[int, int]]]:
        curves: dict[str, list[tuple[int, int]]] = {}
        for call, number in self._call_numbers.items():
            for device, nbytes in self._report.workload.measured.allocated.get(call, {}).items():
                curves.setdefault(device, []).append((number, nbytes))
        return {device: points for device, points in curves.items() if len(points) > 1}

    def _tree(self) -> tuple[list[list[Any]], dict[CostedCall, int]]:
        """Flat, parents first."""
        nodes: list[list[Any]] = []
        numbers = {}
        pending: list[tuple[Label | CostedCall, int]] = [(self._report.workload.root, -1)]
        while pending:
            item, parent = pending.pop()
            pending += [(child, len(nodes)) for child in reversed(item.children)]
            if isinstance(item, Label):
                nodes.append([parent, self._texts[item.name]])
                continue
            numbers[item] = len(nodes)
            sides = ([self._shapes[view.geometry] for view in side] for side in (item.inputs, item.outputs))
            nodes.append([parent, self._texts[item.overload], *sides])
        return nodes, numbers

    def _calls(self, node_numbers: Mapping[CostedCall, int]) -> Iterator[list[Any]]:
        last_moments = {call: moment for moment, call in enumerate(self._report.timeline.moments)}
        for call, cost in self._report.members.items():
            figures = map(self._formula, (*cost.flops, cost.bytes_moved))
            texts = (self._texts[each] for each in (call.module, call.place, cost.reason))
            lacks = map(int, (cost.lacks_flops, cost.lacks_attention, cost.lacks_bytes))
            yield [node_numbers[call], last_moments[call], *figures, *lacks, *texts]

    def _storages(self) -> Iterator[list[int]]:
        report = self._report
        found = purposes(report.workload, report.timeline)
        patterns = layer_patterns({*report.modules, *(each.module for each in found.values())})
        for each, (category, module) in found.items():
            buffer, merged = each.buffer, patterns[module]
            texts = (self._texts[text] for text in (buffer.name, module, merged))
            kind = self._shapes[buffer.geometry], CATEGORIES.index(category)
            yield [each.first, each.last, self._formula(each.nbytes), *kind, *texts]

    def _shape(self, geometry: Geometry) -> list[Any]:
        sizes = None if geometry.sizes is None else list(map(self._formula, geometry.sizes))
        return [geometry.dtype, sizes, geometry.device, geometry.status.value]
