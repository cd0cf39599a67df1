"""Decide a condition: by bounds, then by looking at points, then by refuting it case by case."""

from collections.abc import Iterator, Sequence

from symshape.base import LimitError
from symshape.dims import algebra
from symshape.dims.conditions import (
    Condition,
    Junction,
    Relation,
    all_of,
    at_least,
    compare_with_zero,
    conjuncts,
    equal,
    greater,
    map_relations,
    negate,
    relations_in,
    symbols_in,
)
from symshape.dims.expr import Atom, inner_first, symbol, tree_size
from symshape.dims.prover.facts import Facts
from symshape.dims.prover.learning import assume
from symshape.dims.prover.linear import Budget
from symshape.dims.prover.relaxation import is_contradictory
from symshape.dims.prover.relevance import relevant_constraints
from symshape.dims.prover.witnesses import unrefuted

# The budget. It counts steps and not time, so an answer never depends on the machine.
_MAX_CASES = 64
_MAX_ROWS = 6000
_MAX_CONSTRAINTS = 24
_MAX_NODES = 600
_MAX_ENUMERATED = 8


def decide(facts: Facts, condition: Condition) -> bool | None:
    """Whether the condition always holds, never holds, or (`None`) could not be shown to do either."""
    try:
        return facts.verdicts[condition]
    except KeyError:
        facts.forget_if_large()
        verdict = facts.verdicts[condition] = _decide(facts, condition, (True, False))
        return verdict


def proves(facts: Facts, condition: Condition) -> bool:
    """Whether `decide` says True. It spends nothing on showing that the condition never holds."""
    verdict = facts.verdicts.get(condition)
    if verdict is not None or condition in facts.verdicts or condition in facts.unproved:
        return verdict is True
    facts.forget_if_large()
    verdict = _decide(facts, condition, (True,))
    if verdict is None:
        facts.unproved.add(condition)
    else:
        facts.verdicts[condition] = verdict
    return verdict is True


def _decide(facts: Facts, condition: Condition, verdicts: Sequence[bool]) -> bool | None:
    try:
        condition = facts.reduce(condition)
        if isinstance(condition, bool):
            return condition
        if _is_too_large(condition):
            return None
        constraints = relevant_constraints(facts, symbols_in(condition), _MAX_CONSTRAINTS)
        for verdict in unrefuted(facts, condition, constraints, verdicts):
            if _is_impossible(facts, negate(condition) if verdict else condition, constraints):
                return verdict
    except LimitError:
        pass  # an expansion outgrew the budget
    return None


def _is_too_large(condition: Condition) -> bool:
    return sum(tree_size(relation.expr) for relation in relations_in(condition)) > _MAX_NODES


def _is_impossible(facts: Facts, goal: Condition, related: Sequence[Relation | Junction]) -> bool:
    constraints = [each for each in related if not _is_too_large(each)]
    names = symbols_in(goal).union(*map(symbols_in, constraints))
    ranges = {symbol(name): facts.bounds(symbol(name)) for name in names}
    pending = [
        (Facts(facts.declarations, ranges, eliminations=facts.eliminations), all_of([*constraints, goal]))
    ]
    budget = Budget(_MAX_ROWS)
    for _ in range(_MAX_CASES):
        case = assume(*pending.pop())
        if case is not None:
            cases = _subcases(case, budget)
            if cases is None:
                return False
            pending += [(case, each) for each in cases]
        if not pending:
            return True
    return False


def _subcases(facts: Facts, budget: Budget) -> Sequence[Condition] | None:
    """The cases left to refute: none if the facts contradict each other, `None` if we are stuck."""
    simplified = all_of(
        map_relations(each, lambda relation: compare_with_zero(relation.op, facts.simplify(relation.expr)))
        for each in facts.constraints
    )
    if simplified is False:
        return []
    constraints = [each for each in conjuncts(simplified) if not isinstance(each, bool)]
    # Simplifying used the constraints themselves, so the originals must stay in the system.
    relations = [
        each for each in dict.fromkeys([*facts.constraints, *constraints]) if isinstance(each, Relation)
    ]
    if is_contradictory(facts, relations, budget):
        return []
    return next(_splits(facts, constraints), None) if budget.rows > 0 else None


def _splits(facts: Facts, constraints: Sequence[Relation | Junction]) -> Iterator[Sequence[Condition]]:
    """Ways to split into cases that together cover everything, the most promising first."""
    atoms = [atom for each in constraints for _, expr in relations_in(each) for atom in inner_first(expr)]
    for constraint in constraints:
        if isinstance(constraint, Junction) and not any(
            facts.reduce(part) is True for part in constraint.parts
        ):
            yield constraint.parts
    for atom in atoms:
        if atom.kind in ("min", "max"):
            yield from _both_ways(facts, at_least(*atom.args[:2]))
    for constraint in constraints:
        if isinstance(constraint, Relation) and constraint.op == "!=":
            yield from _both_ways(facts, greater(constraint.expr, 0), greater(0, constraint.expr))
    for atom in atoms:
        yield from _value_splits(facts, atom)


def _both_ways(facts: Facts, first: Condition, second: Condition | None = None) -> Iterator[list[Condition]]:
    cases = [first, negate(first) if second is None else second]
    if not any(facts.reduce(case) is True for case in cases):
        yield cases


def _value_splits(facts: Facts, atom: Atom) -> Iterator[list[Condition]]:
    if atom.kind == "symbol":
        low, high = facts.bounds(symbol(atom.name))
        if low is not None and high is not None and high - low < _MAX_ENUMERATED:
            yield [equal(symbol(atom.name), value) for value in range(low, high + 1)]
    elif atom.kind in ("//", "%"):
        divisor = atom.args[1]
        if not isinstance(divisor, int):
            yield from _both_ways(facts, at_least(divisor, 1))
            yield from _both_ways(facts, at_least(algebra.floordiv(*atom.args), 1))
        elif 1 < divisor <= _MAX_ENUMERATED and atom.depth == 1:
            name = symbol(min(atom.symbols))
            yield [equal(algebra.mod(name, divisor), residue) for residue in range(divisor)]
