"""The calls inside a top-level call that made a tensor which the backward pass uses later.

Deriving such a tensor is exact where fitting it is not: the rules know its strides at size 1.
"""

import bisect
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TypeAlias

from profiler.analysis.lifting.ledger import Records, Variable, nodes_inside, place_of
from profiler.trace import Node, TensorValue, Trace, tensors_in
from symshape.program import Statement

Places: TypeAlias = tuple[int, ...]
"""One inner call, as its position in each trace."""


class _Makers:
    """Which inner call of one trace made which tensor."""

    def __init__(self, trace: Trace, call: Node) -> None:
        self.nodes = [node for node in nodes_inside(trace, call) if node.is_aten and node.op_schema]
        self._starts: list[int] = []
        self._positions: dict[Hashable, list[int]] = {}
        first_inside: dict[int, int] = {}
        for position, node in enumerate(self.nodes):
            self._starts.append(first_inside.get(node.id, position))
            first_inside.setdefault(node.parent, self._starts[-1])
            given = set(tensors_in(node.arguments()))
            for record in set(tensors_in(node.results())) - given:
                for key in (record, place_of(record)):
                    self._positions.setdefault(key, []).append(position)

    def of(self, record: TensorValue, user: int | None) -> int | None:
        """The outermost call that returned it, of the last that did so before its user began."""
        end = len(self.nodes) if user is None else self._starts[user]
        for key in (record, place_of(record)) if user is None else (record,):
            positions = self._positions.get(key, [])
            if count := bisect.bisect_left(positions, end):
                return positions[count - 1]
        return None


class Interior:
    def __init__(self, traces: Sequence[Trace], calls: tuple[Node, ...], arguments: list[Variable]) -> None:
        self.calls = calls
        self.body: list[Statement] = []
        """The inner calls that turned out to be needed."""
        self.variables = arguments
        """The call's arguments, and what the body makes."""
        self._traces = traces
        self._planned: set[Places] = set()

    @cached_property
    def _makers(self) -> list[_Makers]:
        return list(map(_Makers, self._traces, self.calls))

    def calls_for(self, records: Records) -> list[tuple[Node, ...]]:
        """The further inner calls that lead to a tensor, in order. Empty if the traces disagree on them."""
        needed: set[Places] = set()
        pending: list[tuple[Records, Sequence[int | None]]] = [(records, [None] * len(records))]
        while pending:
            wanted, users = pending.pop()
            found = [makers.of(*pair) for makers, pair in zip(self._makers, zip(wanted, users))]
            places = tuple(place for place in found if place is not None)
            if not places or places in needed or places in self._planned:
                continue
            if len(places) < len(found) or len({node.overload for node in self._nodes(places)}) > 1:
                return []
            needed.add(places)
            operands = zip(*(tensors_in(node.arguments()) for node in self._nodes(places)))
            pending += [(operand, places) for operand in operands]
        self._planned |= needed
        return [self._nodes(places) for places in sorted(needed)]

    def find(self, records: Records) -> Variable | None:
        alike = [each for each in reversed(self.variables) if each.matches(records)]
        return next((each for each in alike if each.records == records), alike[0] if alike else None)

    def _nodes(self, places: Places) -> tuple[Node, ...]:
        return tuple(makers.nodes[place] for makers, place in zip(self._makers, places))
