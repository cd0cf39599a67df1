"""Which symbols are still in use. The default environment forgets the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from symshape.dims import prover
from symshape.dims.conditions import symbols_in
from symshape.dims.expr import Poly, symbols_of

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv
    from symshape.dims.symbolic import SymBool, SymInt


class LiveValues:
    """The values of one environment, held weakly."""

    def __init__(self, spare_symbols: int = 1000) -> None:
        self._by_id: WeakValueDictionary[int, SymInt | SymBool] = WeakValueDictionary()
        self._spare_symbols = self._forget_at = spare_symbols

    def add(self, value: SymInt | SymBool) -> None:
        self._by_id[id(value)] = value

    def forget_unused(self, env: ShapeEnv) -> None:
        """Once enough symbols have gathered, drop those that no value needs, and all that is said of them."""
        if len(env._declarations) < self._forget_at:
            return
        needed = self._needed_symbols(env)
        env._facts = prover.restricted_to(env._facts, needed)
        for log in (env.guards, env.checks):
            log[:] = [guard for guard in log if symbols_in(guard.condition) <= needed]
        for name in env._declarations.keys() - needed:
            env._hints.pop(name, None)
            env._nested.discard(name)
            del env._declarations[name]
        env._hint_memo.clear()
        self._forget_at = len(needed) + max(len(needed) // 2, self._spare_symbols)

    def _needed_symbols(self, env: ShapeEnv) -> set[str]:
        """Those of the values that still exist, and those that an assumption ties to them."""
        forms = [value.form for reference in self._by_id.valuerefs() if (value := reference()) is not None]
        used = [form.symbols if isinstance(form, Poly) else symbols_in(form) for form in forms]
        ties = [symbols_in(guard.condition) for guard in (*env.guards, *env.checks)]
        ties += [symbols_of(value) | {name} for name, value in env._facts.replacements.items()]
        return _connected(set().union(*used), ties)


def _connected(names: set[str], groups: Iterable[frozenset[str]]) -> set[str]:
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
