"""Which symbols are still in use. The default environment forgets the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from symshape.dims.conditions import symbols_in
from symshape.dims.expr import Poly

if TYPE_CHECKING:
    from symshape.dims.symbolic import SymBool, SymInt


class LiveValues:
    """The values of one environment, held weakly."""

    def __init__(self) -> None:
        self._by_id: WeakValueDictionary[int, SymInt | SymBool] = WeakValueDictionary()

    def add(self, value: SymInt | SymBool) -> None:
        self._by_id[id(value)] = value

    def symbols(self) -> set[str]:
        values = [reference() for reference in self._by_id.valuerefs()]
        forms = [value.form for value in values if value is not None]
        return set().union(*[form.symbols if isinstance(form, Poly) else symbols_in(form) for form in forms])


def connected(names: set[str], groups: Iterable[frozenset[str]]) -> set[str]:
    """The names, and all that a chain of overlapping groups leads to from them."""
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    for group in groups:
        for name in group:
            neighbours[name] |= group
    reached, pending = set(names), list(names)
    while pending:
        found = neighbours[pending.pop()] - reached
        reached |= found
        pending += found
    return reached
