"""Try a few points. Most open questions are true at one and false at another, and need no search."""

from collections.abc import Iterable, Iterator, Sequence

from symshape.dims.conditions import Condition, holds, relations_in, symbols_in
from symshape.dims.expr import Atom, symbol
from symshape.dims.prover import intervals
from symshape.dims.prover.facts import Facts

_MAX_MOVED_SYMBOLS = 6
_FAR = 1_000_003


def unrefuted(
    facts: Facts, condition: Condition, constraints: Sequence[Condition], verdicts: Sequence[bool]
) -> list[bool]:
    """Those of the verdicts on a reduced condition that no point within the constraints contradicts.

    A wrong sighting costs a proof that was not tried, never a wrong answer.
    """
    outermost = [atom.name for _, expr in relations_in(condition) for atom in expr.atoms if atom.name]
    names = [*outermost, *sorted(symbols_in(condition).union(*map(symbols_in, constraints)))]
    left = list(verdicts)
    for point in _points(facts, names):
        memo: dict[Atom, int] = {}
        try:
            refuted = not holds(condition, point, memo)
            if refuted in left and all(holds(each, point, memo) for each in constraints):
                left.remove(refuted)
        except ZeroDivisionError:
            continue
        if not left:
            break
    return left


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
    # Equal values satisfy a chain of bounds, and ones make long products meet.
    for value in (1, 5):
        yield {name: intervals.clamp(value, bounds) for name, bounds in ranges.items()}
    for name in list(ranges)[:_MAX_MOVED_SYMBOLS]:
        for value in (lowest[name], lowest[name] + 1, usual[name] + 1, usual[name] * _FAR + _FAR):
            moved = {name: intervals.clamp(value, ranges[name])}
            yield usual | moved
            yield lowest | moved
