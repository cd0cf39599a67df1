"""Put the traces side by side: the same labels and top-level calls, in the same order."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from profiler.lifting.errors import UnsettledError, unsettled
from profiler.lifting.sizes import Sizes, format_point
from profiler.trace import Node, Trace
from profiler.trace.model import OPERATOR_NAME
from symshape.base import shorten

_NUMBER = re.compile(r"\d+")


class Entry(NamedTuple):
    depth: int
    """How many labels enclose it."""
    node: Node
    is_call: bool


class Row(NamedTuple):
    """One label or call, as each trace has it."""

    depth: int
    nodes: tuple[Node, ...]
    is_call: bool


def align(traces: Sequence[Trace], sizes: Sizes) -> list[Row]:
    rows: list[Row] = []
    for entries in itertools.zip_longest(*map(_outline, traces)):
        keys = [entry and _key(entry) for entry in entries]
        if len(set(keys)) > 1:
            other = next(index for index, key in enumerate(keys) if key != keys[0])
            found = " but ".join(f"{traces[i].source} has {_describe(entries[i])}" for i in (0, other))
            calls = sum(row.is_call for row in rows)
            raise calls_differ(f"after {calls:,} equal calls, {found}", sizes)
        rows.append(Row(entries[0].depth, tuple(entry.node for entry in entries), entries[0].is_call))
    return rows


def calls_differ(where: str, sizes: Sizes) -> UnsettledError:
    advice = f" and lift it with the one at {format_point(sizes.typical)}, leaving out those with other calls"
    return unsettled("calls-differ", f"the top-level calls differ: {where}", sizes.to_record(), advice)


def _key(entry: Entry) -> tuple[int, str, bool]:
    """A number in a label, as in `ProfilerStep#7`, is one more id."""
    name = entry.node.overload
    return entry.depth, name if entry.is_call else _NUMBER.sub("0", name), entry.is_call


def _describe(entry: Entry | None) -> str:
    return f"{shorten(entry.node.overload)} (node {entry.node.id})" if entry else "ended"


def _outline(trace: Trace) -> list[Entry]:
    """A program has one thread, so another thread's work goes, a piece at a time, where it began."""
    pieces = [
        (root, list(_entries(trace, root)))
        for _, parent in trace.walk(into_calls=False)
        if parent.is_thread or parent.is_process
        for root in trace.children(parent)
        if not (root.is_thread or root.is_process)
    ]
    pieces.sort(key=lambda piece: piece[0].id)
    outline: list[Entry] = []
    waiting = [entries for _, entries in reversed(pieces)]
    while waiting:
        for entry in waiting.pop():
            while waiting and waiting[-1][0].node.id < entry.node.id:
                outline += [inner._replace(depth=inner.depth + entry.depth) for inner in waiting.pop()]
            outline.append(entry)
    return outline


def _entries(trace: Trace, root: Node) -> Iterator[Entry]:
    """Another library's operator is written as a label if it has nodes inside it, whose rules then serve."""
    pending = [(0, root)]
    while pending:
        depth, node = pending.pop()
        children = [] if node.is_aten else [each for each in trace.children(node) if not each.is_thread]
        is_operator = node.is_aten or (bool(node.op_schema) and not children)
        yield Entry(depth, node, is_operator and OPERATOR_NAME.fullmatch(node.name) is not None)
        pending += [(depth + 1, child) for child in reversed(children)]
