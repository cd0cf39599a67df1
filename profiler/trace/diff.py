"""Compare two traces by their trees. Ids differ from run to run, so they play no part."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal

import attrs
from msgspec.structs import replace

from profiler.trace.model import READS_AN_ELEMENT, Node, Trace
from profiler.trace.summary import signature, title
from profiler.trace.values import (
    DeviceValue,
    OpaqueValue,
    TensorValue,
    Value,
    format_dims,
    format_value,
    tensors_in,
)
from symshape.base import collector_paused, shorten

_Pair = tuple[int | None, int | None]
_RUN = 3  # This many equal names in a row show that two lists are in step again.


@attrs.frozen
class Difference:
    kind: Literal["added", "removed", "changed"]
    path: tuple[str, ...]
    """The names from the thread down to the node."""
    a: int | None
    """The node's id in the first trace, to find it by."""
    b: int | None
    details: tuple[str, ...]


def diff_traces(a: Trace, b: Trace, *, top_level: bool = False) -> list[Difference]:
    """The differences in tree order. With `top_level`, what happens inside `aten::` calls is left out."""
    with collector_paused():
        return list(_Comparison(a, b, top_level).children(None, None, ()))


@attrs.frozen
class _Comparison:
    a: Trace
    b: Trace
    top_level: bool

    def children(self, a: Node | None, b: Node | None, path: tuple[str, ...]) -> Iterator[Difference]:
        left, right = self.a.children(a), self.b.children(b)
        for i, j in align_nodes(left, right):
            if i is not None and j is not None:
                yield from self._pair(left[i], right[j], path)
            elif i is not None:
                yield Difference("removed", _below(path, left[i]), left[i].id, None, _alone(self.a, left[i]))
            elif j is not None:
                yield Difference("added", _below(path, right[j]), None, right[j].id, _alone(self.b, right[j]))

    def _pair(self, a: Node, b: Node, above: tuple[str, ...]) -> Iterator[Difference]:
        path = _below(above, a)
        details = () if (a.inputs, a.outputs) == (b.inputs, b.outputs) else tuple(self._changes(a, b))
        if details:
            yield Difference("changed", path, a.id, b.id, details)
        if (self.a.children(a) or self.b.children(b)) and not (self.top_level and a.is_call):
            yield from self.children(a, b, path)

    def _changes(self, a: Node, b: Node) -> Iterator[str]:
        with self.a.locating_errors():
            inputs, outputs = a.arguments(), a.results()
        with self.b.locating_errors():
            sides = {"inputs": (inputs, b.arguments())}
            if a.name not in READS_AN_ELEMENT or a.outputs.types != b.outputs.types:
                sides["outputs"] = outputs, b.results()
        for place, (left, right) in sides.items():
            if self.a.profiler_facts and not self.b.profiler_facts:
                left = _completed(left, right) or right
            elif self.b.profiler_facts and not self.a.profiler_facts:
                right = _completed(right, left) or left
            yield from _compare_each(place, left, right)


def _completed(derived: Any, recorded: Any) -> Any:
    """A value of torch.profiler's trace, with what that cannot know taken from an execution trace's."""
    match derived, recorded:
        case (OpaqueValue() | DeviceValue() | str() | TensorValue(shape=None) | [TensorValue(shape=None)], _):
            return recorded
        case (None | TensorValue(is_defined=False), None | TensorValue(is_defined=False)):
            return recorded
        case TensorValue(), TensorValue():
            return replace(derived, offset=recorded.offset)
        case list(), list() if len(derived) == len(recorded):
            return list(map(_completed, derived, recorded))
    return derived


def _below(path: tuple[str, ...], node: Node) -> tuple[str, ...]:
    return path if node.is_process else (*path, title(node))


def _alone(trace: Trace, node: Node) -> tuple[str, ...]:
    inside = sum(1 for _ in trace.walk(node))
    with trace.locating_errors():
        text = shorten(signature(node), 200)
    return (f"{text}, with {inside:,} inside" if inside else text,)


def _compare_each(place: str, a: Sequence[Value], b: Sequence[Value]) -> Iterator[str]:
    if len(a) != len(b):
        yield f"{place}: {len(a)} values -> {len(b)} values"
        return
    for index, (item_a, item_b) in enumerate(zip(a, b)):
        yield from _compare(f"{place}[{index}]", item_a, item_b)


def _compare(place: str, a: Value, b: Value) -> Iterator[str]:
    if isinstance(a, TensorValue) and isinstance(b, TensorValue):
        yield from (f"{place} {change}" for change in _tensor_changes(a, b))
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and any(tensors_in(a)):
        yield from _compare_each(place, a, b)
    elif (text_a := format_value(a)) != (text_b := format_value(b)):
        yield f"{place}: {shorten(text_a)} -> {shorten(text_b)}"


def _tensor_changes(a: TensorValue, b: TensorValue) -> Iterator[str]:
    if a.shape != b.shape:
        yield f"shape: {format_dims(a.shape)} -> {format_dims(b.shape)}"
    elif a.numel != b.numel:
        yield f"numel: {a.numel} -> {b.numel}"
    # Schemas before 1.1.1 have no strides to compare.
    if a.strides != b.strides and a.strides is not None and b.strides is not None:
        yield f"strides: {format_dims(a.strides)} -> {format_dims(b.strides)}"
    for field in ("offset", "dtype", "device"):
        if getattr(a, field) != getattr(b, field):
            yield f"{field}: {getattr(a, field)} -> {getattr(b, field)}"


def align_nodes(a: Sequence[Node], b: Sequence[Node]) -> list[_Pair]:
    """Pair by name. Ends whose shapes agree go first, which places an edit within a run of one name."""
    most = min(len(a), len(b))
    head = next((i for i in range(most) if not _alike(a[i], b[i])), most)
    if head == len(a) == len(b):
        return list(zip(range(head), range(head)))
    tail = next((i for i in range(most - head) if not _alike(a[-1 - i], b[-1 - i])), most - head)
    names_a, names_b = [_key(node) for node in a], [_key(node) for node in b]
    return [
        *zip(range(head), range(head)),
        *_align(names_a, names_b, range(head, len(a) - tail), range(head, len(b) - tail), _RUN),
        *zip(range(len(a) - tail, len(a)), range(len(b) - tail, len(b))),
    ]


def _key(node: Node) -> str:
    """The number of a profiler step is one more id."""
    return "ProfilerStep#" if node.name.startswith("ProfilerStep#") else title(node)


def _alike(a: Node, b: Node) -> bool:
    return a.inputs.shapes == b.inputs.shapes and _key(a) == _key(b)


def _align(a: list[str], b: list[str], left: range, right: range, run: int) -> Iterator[_Pair]:
    """Greedy and linear, where difflib is quadratic on the few, repeated names of a trace."""
    while left and right:
        if a[left[0]] == b[right[0]]:
            yield left[0], right[0]
            left, right = left[1:], right[1:]
            continue
        i, j = _next_in_step(a, b, left, right, run)
        if run > 1:
            yield from _align(a, b, left[:i], right[:j], 1)
        else:
            yield from _unpaired(left[:i], right[:j])
        left, right = left[i:], right[j:]
    yield from _unpaired(left, right)


def _unpaired(left: range, right: range) -> list[_Pair]:
    return [*((i, None) for i in left), *((None, j) for j in right)]


def _next_in_step(a: list[str], b: list[str], left: range, right: range, run: int) -> tuple[int, int]:
    """How much to skip on each side to reach `run` equal names, in time proportional to the skip."""
    seen_a: dict[Hashable, int] = {}
    seen_b: dict[Hashable, int] = {}
    for skip in range(max(len(left), len(right))):
        key_a = tuple(a[i] for i in left[skip : skip + run])
        key_b = tuple(b[j] for j in right[skip : skip + run])
        seen_a.setdefault(key_a, skip)
        seen_b.setdefault(key_b, skip)
        found = [(seen_a[key], seen_b[key]) for key in (key_a, key_b) if key in seen_a and key in seen_b]
        if found:
            return min(found, key=sum)
    return len(left), len(right)
