"""The calls inside a top-level call that made some tensor, such as one saved for the backward pass.

Deriving such a tensor is exact where fitting it is not: the rules know its strides at size 1.
"""

import bisect
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TypeAlias

from profiler.lifting.data_flow import Records, Variable, nodes_inside, place_of
from profiler.lifting.errors import UnsettledError
from profiler.replay.values import recorded_call
from profiler.trace import Node, TensorValue, Trace, tensors_in
from symshape.base import UnsupportedError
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


class InnerCalls:
    def __init__(self, traces: Sequence[Trace], calls: tuple[Node, ...]) -> None:
        self.calls = calls
        self.body: list[Statement] = []
        """The inner calls that turned out to be needed."""
        self.arguments: list[Variable] = []
        self.made: list[Variable] = []
        self._traces = traces
        self._planned: set[Places] = set()

    @cached_property
    def _makers(self) -> list[_Makers]:
        return list(map(_Makers, self._traces, self.calls))

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If a number of an inner call is not settled, none of the block's calls is kept."""
        statements, made, planned = len(self.body), len(self.made), set(self._planned)
        try:
            yield
        except (UnsettledError, UnsupportedError):
            del self.body[statements:], self.made[made:]
            self._planned = planned

    def calls_for(self, records: Records, rules_only: bool) -> list[tuple[Node, ...]]:
        """The further inner calls that lead to a tensor, in order.

        Empty if the traces disagree on them, or, with `rules_only`, if a size on the way would be fitted.
        """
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
            if rules_only and not _follows_from_tensors(self._nodes(places)[0]):
                return []
            needed.add(places)
            operands = zip(*(tensors_in(node.arguments()) for node in self._nodes(places)))
            pending += [(operand, places) for operand in operands]
        self._planned |= needed
        return [self._nodes(places) for places in sorted(needed)]

    def find(self, records: Records) -> Variable | None:
        alike = [each for each in reversed(self.arguments + self.made) if each.matches(records)]
        return next((each for each in alike if each.records == records), alike[0] if alike else None)

    def _nodes(self, places: Places) -> tuple[Node, ...]:
        return tuple(makers.nodes[place] for makers, place in zip(self._makers, places))


def _follows_from_tensors(node: Node) -> bool:
    op, arguments = recorded_call(node)
    return op.rule is not None and any(tensors_in(arguments))
