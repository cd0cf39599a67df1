"""Recover the data flow. Ids are addresses, and a freed address returns, so an id alone proves nothing."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import attrs

from profiler.trace import Node, TensorValue, Trace, tensors_in
from symshape.ops import Tensor

if TYPE_CHECKING:
    from profiler.lifting.inner_calls import InnerCalls

Records: TypeAlias = tuple[TensorValue, ...]
"""One tensor, as each trace has it."""


def place_of(record: TensorValue) -> Hashable:
    """All that is recorded of a tensor but its own id."""
    return record.storage_id, record.offset, record.shape, record.strides, record.dtype, record.device


def nodes_inside(trace: Trace, call: Node) -> Iterator[Node]:
    """In the order in which they return."""
    pending = [(child, False) for child in reversed(trace.children(call))]
    while pending:
        node, is_finished = pending.pop()
        if is_finished:
            yield node
        else:
            pending += [(node, True), *((child, False) for child in reversed(trace.children(node)))]


@attrs.define(eq=False)
class Variable:
    name: str
    records: Records
    symbolic: Tensor | None
    """What the rules make of it at any size, if they can tell."""

    def matches(self, records: Records) -> bool:
        return all(place_of(own) == place_of(other) for own, other in zip(self.records, records))


Origin: TypeAlias = "Variable | InnerCalls"
_Views: TypeAlias = "dict[Hashable, Origin]"


class _Page:
    """What one trace has shown so far."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[TensorValue, Origin, _Views]] = {}
        self._by_storage: dict[int, _Views] = {}

    def note_allocation(self, storage_id: int) -> None:
        self._by_storage.pop(storage_id, None)

    def note(self, record: TensorValue, origin: Origin) -> None:
        views = self._by_storage.setdefault(record.storage_id, {})
        if not isinstance(views.get(place_of(record)), Variable):
            views[place_of(record)] = origin
        self._by_id[record.id] = record, origin, views

    def find(self, record: TensorValue) -> "Origin | None":
        """The latest holder of the id. A tensor that autograd saved returns under a new id."""
        views = self._by_storage.get(record.storage_id, {})
        seen, origin, views_then = self._by_id.get(record.id, (None, None, None))
        if seen != record:
            return views.get(place_of(record))
        # Empty, meta and fake tensors all share one storage id, so its reuse need not end this one.
        return origin if views_then is views else views.get(place_of(record), origin)


class DataFlow:
    def __init__(self, count: int) -> None:
        self._pages = [_Page() for _ in range(count)]

    def note(self, variable: Variable) -> None:
        for page, record in zip(self._pages, variable.records):
            page.note(record, variable)

    def note_interior(self, interior: "InnerCalls", traces: Sequence[Trace]) -> None:
        """Note what a call allocated and made on its way, before its results are noted."""
        for page, trace, call in zip(self._pages, traces, interior.calls):
            given = set(tensors_in(call.arguments()))
            made = [each for node in nodes_inside(trace, call) for each in tensors_in(node.results())]
            for storage_id in _storages([*made, *tensors_in(call.results())]) - _storages(given):
                page.note_allocation(storage_id)
            for record in made:
                if record not in given:
                    page.note(record, interior)

    def find(self, records: Records) -> "Origin | None":
        """An origin has to hold in every trace, which rules out most coincidences."""
        origins = [page.find(record) for page, record in zip(self._pages, records)]
        if not isinstance(origins[0], Variable) and len(set(origins)) == 1:
            return origins[0]
        return next((each for each in origins if isinstance(each, Variable) and each.matches(records)), None)


def _storages(records: Iterable[TensorValue]) -> set[int]:
    return {record.storage_id for record in records}
