"""Recover the data flow. Ids are addresses, and a freed address returns, so an id alone proves nothing."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeAlias, TypeVar

import attrs

from profiler.trace import Node, TensorValue, Trace, tensors_in
from symshape.ops import Tensor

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


Inner = TypeVar("Inner")
"""What stands for the calls inside one call. A tensor's origin is that, or a variable."""
_Views: TypeAlias = dict[Hashable, Variable | Inner]


class _SeenTensors(Generic[Inner]):
    """What one trace has shown so far."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[TensorValue, Variable | Inner, _Views[Inner]]] = {}
        self._by_storage: dict[int, _Views[Inner]] = {}

    def note_allocation(self, storage_id: int) -> None:
        self._by_storage.pop(storage_id, None)

    def note(self, record: TensorValue, origin: Variable | Inner) -> None:
        views = self._by_storage.setdefault(record.storage_id, {})
        if not isinstance(views.get(place_of(record)), Variable):
            views[place_of(record)] = origin
        self._by_id[record.id] = record, origin, views

    def find(self, record: TensorValue) -> Variable | Inner | None:
        """The latest holder of the id. A tensor that autograd saved returns under a new id."""
        views = self._by_storage.get(record.storage_id, {})
        last, origin, views_then = self._by_id.get(record.id, (None, None, None))
        if last != record:
            return views.get(place_of(record))
        if views_then is views:
            return origin
        # Empty and sparse tensors all share one storage id, so its reuse need not end this one.
        return views.get(place_of(record), None if record.numel else origin)


class DataFlow(Generic[Inner]):
    def __init__(self, count: int) -> None:
        self._seen = [_SeenTensors[Inner]() for _ in range(count)]

    def note(self, variable: Variable) -> None:
        for seen, record in zip(self._seen, variable.records):
            seen.note(record, variable)

    def note_allocation(self, records: Records) -> None:
        for seen, record in zip(self._seen, records):
            seen.note_allocation(record.storage_id)

    def note_inner_calls(self, traces: Sequence[Trace], calls: Sequence[Node], inner: Inner) -> None:
        """Note what a call allocated and made on its way, before its results are noted."""
        for seen, trace, call in zip(self._seen, traces, calls):
            given = set(tensors_in(call.arguments()))
            made = [each for node in nodes_inside(trace, call) for each in tensors_in(node.results())]
            for storage_id in _storages([*made, *tensors_in(call.results())]) - _storages(given):
                seen.note_allocation(storage_id)
            for record in made:
                if record not in given:
                    seen.note(record, inner)

    def find(self, records: Records) -> Variable | Inner | None:
        """An origin has to hold in every trace, which rules out most coincidences."""
        origins = [seen.find(record) for seen, record in zip(self._seen, records)]
        if not isinstance(origins[0], Variable) and len(set(origins)) == 1:
            return origins[0]
        return next((each for each in origins if isinstance(each, Variable) and each.matches(records)), None)


def _storages(records: Iterable[TensorValue]) -> set[int]:
    return {record.storage_id for record in records}
