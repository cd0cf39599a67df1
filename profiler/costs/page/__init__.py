"""The report as one page. Its script gets formulas, and evaluates them at the reader's sizes."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from profiler.costs.memory import Timeline
from profiler.costs.workload import Call, Geometry, Label, View, Workload
from symshape.dims import Int

_SCRIPTS = ("formulas.js", "charts.js", "tree.js", "page.js")
_UNHINTED_SIZE = 8

Figures = Mapping[Call, tuple[Int, Int]]
"""The FLOPs and the bytes moved of each top-level call."""


def render_page(summary: dict[str, Any], workload: Workload, figures: Figures, timeline: Timeline) -> str:
    data = summary | {
        "symbols": _symbols(workload),
        "steps": _steps(timeline),
        **_tree(workload.root, figures),
    }
    script = "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no `<` in it, no label can end the element or open a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _symbols(workload: Workload) -> list[dict[str, Any]]:
    """Integers go as text, since JavaScript would round the large ones."""
    symbols = []
    for name, symbol in workload.env.symbols.items():
        if name not in workload.bindings:
            low, high = workload.env.bounds(symbol)
            value = symbol.hint if symbol.hint is not None else max(low or 0, _UNHINTED_SIZE)
            numbers = {"min": low, "max": high, "value": value if high is None else min(value, high)}
            texts = {key: str(number) for key, number in numbers.items() if number is not None}
            symbols.append({"name": name, **texts})
    return symbols


def _steps(timeline: Timeline) -> list[list[Any]]:
    """For each top-level call: its name, then each device with its level afterwards and its highs."""
    steps: list[list[Any]] = []
    uses: list[list[str]] = []
    for call, levels in timeline.levels.items():
        uses += [[device, str(each.after), *map(str, each.highs)] for device, each in levels.items()]
        if call.is_work:  # An unobserved call counts as part of the next.
            steps.append([call.overload, *uses])
            uses = []
    if steps:
        steps[-1] += uses
    return steps


def _tree(root: Label, figures: Figures) -> dict[str, Any]:
    """Flat, parents first. A node names its tensors by their place in one table."""
    tensors: dict[Geometry, int] = {}

    def places(views: list[View]) -> list[int]:
        return [tensors.setdefault(view.geometry, len(tensors)) for view in views]

    nodes: list[dict[str, Any]] = []
    pending: list[tuple[Label | Call, int]] = [(root, -1)]
    while pending:
        item, parent = pending.pop()
        node: dict[str, Any] = {"parent": parent, "name": item.name}
        if isinstance(item, Call):
            node |= {"name": item.overload, "inputs": places(item.inputs), "outputs": places(item.outputs)}
            if item in figures:
                node["costs"] = list(map(str, figures[item]))
        pending += [(child, len(nodes)) for child in reversed(item.children)]
        nodes.append(node)
    return {"nodes": nodes, "tensors": [[str(each), each.status.value, each.device] for each in tensors]}
