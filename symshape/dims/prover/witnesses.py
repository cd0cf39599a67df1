"""Try a few points. Most open questions are true at one and false at another, and need no search."""

from collections.abc import Iterable, Iterator

from symshape.dims.conditions import Condition, holds, relations_in, symbols_in
from symshape.dims.expr import Atom, symbol
from symshape.dims.prover import intervals
from symshape.dims.prover.facts import Facts

_MAX_CONSTRAINTS = 64
_MAX_MOVED_SYMBOLS = 6
_FAR = 1_000_003


def outcomes_seen(facts: Facts, condition: Condition) -> set[bool]:
    """Truth values that a reduced condition takes at points that seem to satisfy the facts.

    A wrong sighting costs a proof that was not tried, never a wrong answer.
    """
    constraints = facts.related_constraints(symbols_in(condition), _MAX_CONSTRAINTS)
    outermost = [atom.name for _, expr in relations_in(condition) for atom in expr.atoms if atom.name]
    names = [*outermost, *sorted(symbols_in(condition).union(*map(symbols_in, constraints)))]
    seen: set[bool] = set()
    for point in _points(facts, names):
        memo: dict[Atom, int] = {}
        try:
            outcome = holds(condition, point, memo)
            if outcome not in seen and all(holds(each, point, memo) for each in constraints):
                seen.add(outcome)
        except ZeroDivisionError:
            continue
        if len(seen) == 2:
            break
    return seen


def _points(facts: Facts, names: Iterable[str]) -> Iterator[dict[str, int]]:
    ranges = {name: facts.bounds(symbol(name)) for name in names}
    lowest = {name: intervals.clamp(-1, bounds) for name, bounds in ranges.items()}
    yield lowest
    usual = {}
    for index, (name, bounds) in enumerate(ranges.items()):
        declared = facts.declarations.get(name)
        hint = declared.hint if declared else None
        usual[name] = intervals.clamp(lowest[name] + 5 + index if hint is None else hint, bounds)
    yield usual
    for name in list(ranges)[:_MAX_MOVED_SYMBOLS]:
        for value in (lowest[name], lowest[name] + 1, usual[name] + 1, usual[name] * _FAR + _FAR):
            moved = {name: intervals.clamp(value, ranges[name])}
            yield usual | moved
            yield lowest | moved
