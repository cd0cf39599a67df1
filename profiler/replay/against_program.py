"""What an observer lost of a run: its trace beside the one that the three-state observer writes."""

import re
from collections.abc import Iterator
from operator import attrgetter

from profiler.trace import (
    Dim,
    Node,
    OpaqueValue,
    Problem,
    SymbolicValue,
    TensorValue,
    Trace,
    Value,
    format_value,
)
from profiler.trace.diff import align_nodes
from profiler.trace.model import ESTIMATE_ATTR
from profiler.trace.summary import signature
from profiler.trace.values import UNKNOWN
from symshape.base import shorten
from symshape.dims import parse_expr
from symshape.ops import leaves

_CAUSES = {
    "lost-node": "the observer could not read a tensor, and dropped the call",
    "lost-inputs": "the observer could not read a tensor when the call began",
    "hidden-symbol": "the observer gives up on a tensor whose symbolic bit is set, or on a symbolic number",
    "specialized-size": "the observer asked for an integer, which added a guard; or a --set is missing here",
    "other-size": "the run had other sizes or another program; give the --set that it had",
    "extra-call": "it is another program's trace",
}


def losses(trace: Trace, reference: Trace) -> list[Problem]:
    """Nodes are paired in call order, since a lost node damages the tree."""
    guessed = _guessed(reference)
    expected, found = _in_call_order(reference), _in_call_order(trace)
    top_level = {call.id for call in trace.top_level_calls()}
    problems = []
    for i, j in align_nodes(expected, found):
        if i is None:
            if j is not None and found[j].id in top_level:
                problems.append(_problem("extra-call", f"{found[j]} is no call of the program", found[j].id))
        elif expected[i].id in guessed:
            continue
        elif j is None:
            problems.append(
                _problem("lost-node", f"no node stands for {shorten(signature(expected[i]), 200)}")
            )
        else:
            with trace.locating_errors():
                problems += _node_losses(found[j], expected[i])
    return problems


def _problem(code: str, message: str, node: int | None = None) -> Problem:
    return Problem(code, message, _CAUSES[code], node)


def _in_call_order(trace: Trace) -> list[Node]:
    return sorted(
        (node for node in trace.nodes if not (node.is_thread or node.is_process)), key=attrgetter("id")
    )


def _guessed(reference: Trace) -> set[int]:
    """The nodes inside an estimate, which a right trace need not have."""
    guessed: set[int] = set()
    for _, node in reference.walk():
        if node.id in guessed or node.attr(ESTIMATE_ATTR):
            guessed.update(child.id for child in reference.children(node))
    return guessed


def _node_losses(node: Node, expected: Node) -> Iterator[Problem]:
    """The first loss of each kind."""
    first: dict[str, str] = {}
    if expected.op_schema and expected.inputs.values and not node.inputs.values:
        first["lost-inputs"] = "it has no inputs"
    for side, theirs, ours in (
        ("an input", node.arguments(), expected.arguments()),
        ("an output", node.results(), expected.results()),
    ):
        for seen, right in zip(leaves(theirs), leaves(ours)):
            if code := _loss(seen, right):
                shown = (shorten(format_value(each)) for each in (seen, right))
                first.setdefault(code, "{} is {}, but the program has {}".format(side, *shown))
    return (_problem(code, f"{node}: {message}", node.id) for code, message in first.items())


def _loss(seen: Value, right: Value) -> str | None:
    if isinstance(right, SymbolicValue):
        if isinstance(seen, OpaqueValue):
            return "hidden-symbol"
        return "specialized-size" if isinstance(seen, int) and not _is_from_data(right.expression) else None
    if not (isinstance(seen, TensorValue) and isinstance(right, TensorValue)) or right.shape is None:
        return None
    if not right.is_concrete and right.has_storage and (not seen.has_storage or seen.shape is None):
        return "hidden-symbol"
    if seen.shape is None or len(seen.shape) != len(right.shape):
        return "other-size"
    pairs = [
        *zip(seen.shape, right.shape),
        *zip(seen.strides or (), right.strides or ()),
        (seen.offset, right.offset),
    ]
    differing = [(a, b) for a, b in pairs if a != b and b != UNKNOWN and not _is_from_data(b)]
    if any(a == UNKNOWN for a, _ in differing):
        return "hidden-symbol"
    if any(isinstance(a, int) and isinstance(b, str) for a, b in differing):
        return "specialized-size"
    is_other = any(_form(a) != _form(b) and not _is_from_data(b) for a, b in zip(seen.shape, right.shape))
    return "other-size" if is_other else None


def _is_from_data(dim: Dim) -> bool:
    """A real run has a number for such a size, and no guard."""
    return isinstance(dim, str) and re.search(r"\bu\d+\b", dim) is not None


def _form(dim: Dim) -> object:
    return parse_expr(dim) if isinstance(dim, str) and dim != UNKNOWN else dim
