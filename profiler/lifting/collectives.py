"""What lifting must know of the nodes that process groups write."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import attrs

from profiler.costs.world import world_of_trace
from profiler.lifting.errors import UnsettledError
from profiler.lifting.numbers import Numbers
from profiler.trace import Attr, Node, Trace
from profiler.trace.model import node_attrs
from symshape.dims import Expr

_STANDARD = frozenset(attr.name for attr in node_attrs({}))
_GROUP_ATTRS = ("pg_name", "pg_size")
_COUNTS = ("in_msg_nelems", "out_msg_nelems", "pg_size")
_SPLITS = ("in_split_size", "out_split_size")
_NUMBER = re.compile(r"\d+")

FittedAttrs: TypeAlias = list[tuple[Attr, list[Expr]]]
"""Each as the first trace has it, with a formula for each of its numbers if they vary."""


def without_gloo(trace: Trace) -> Trace:
    """Its workers write their nodes whenever they get to run, so these differ from run to run."""
    at_work: set[int] = set()
    began: list[int] = []
    for node in reversed(trace.nodes):  # A node comes before those that were still running when it ended.
        if node.is_gloo_work:
            began.append(node.id)
            at_work.add(node.id)
        elif began and min(began) < node.id:
            at_work.add(node.id)
    if not began:
        return trace
    callers = {node.tid for node in trace.nodes if node.is_gloo_work}
    busy_otherwise = {node.tid for node in trace.nodes if node.id not in at_work and not node.is_thread}
    kept = callers | busy_otherwise
    return attrs.evolve(
        trace, nodes=[each for each in trace.nodes if each.tid in kept and not each.is_gloo_work]
    )


def world_attributes(traces: Sequence[Trace]) -> dict[str, Any]:
    """For the program's function, if the ranks are the same in every trace."""
    first, *others = map(world_of_trace, traces)
    if first.size is None or any(other != first for other in others):
        return {}
    rank = {} if first.rank is None else {"rank": first.rank}
    return {**rank, "world_size": first.size, "groups": dict(first.groups)}


def group_attributes(nodes: Sequence[Node]) -> dict[str, int | str]:
    """For a label of the program, so that its report knows the collective's group."""
    columns = {name: {repr(node.attr(name)) for node in nodes} for name in _GROUP_ATTRS}
    found = {name: nodes[0].attr(name) for name, values in columns.items() if len(values) == 1}
    return {name: value for name, value in found.items() if type(value) in (int, str)}


def fit_attrs(nodes: Sequence[Node], numbers: Numbers) -> FittedAttrs:
    """Those that describe a collective. One whose numbers are not settled is left out."""
    fitted: FittedAttrs = []
    for attr in nodes[0].attrs if nodes[0].name == "record_param_comms" else ():
        if attr.name in (*_COUNTS, *_SPLITS):
            found = [tuple(map(int, _NUMBER.findall(str(node.attr(attr.name))[:65536]))) for node in nodes]
            with suppress(UnsettledError, ValueError):
                place = f"{attr.name} of {nodes[0]}"
                fitted.append((attr, [numbers.integer(each, place) for each in zip(*found, strict=True)]))
        elif attr.name not in _STANDARD:
            fitted.append((attr, []))
    return fitted


def attrs_at(fitted: FittedAttrs, value_of: Callable[[Expr], int]) -> Iterator[Attr]:
    for attr, formulas in fitted:
        values, value = map(value_of, formulas), attr.value
        if formulas:
            value = next(values) if type(value) is int else _with_numbers(str(value), values)
        yield Attr(attr.name, attr.type, value)


def _with_numbers(text: str, values: Iterator[int]) -> str:
    return _NUMBER.sub(lambda found: str(next(values, found[0])), text)
