"""Pick the constraints that can matter to a question. Leaving one out is always sound."""

from collections import Counter
from functools import lru_cache

from symshape.dims.conditions import Junction, Relation, symbols_in
from symshape.dims.expr import MEMO_SIZE, Expr, Poly, add, from_atom, symbols_of
from symshape.dims.prover import intervals
from symshape.dims.prover.facts import Facts


def relevant_constraints(facts: Facts, symbols: frozenset[str], most: int) -> list[Relation | Junction]:
    """Of the `most` nearest, those that no otherwise unused symbol can satisfy on its own.

    Each data-dependent size is bounded by an earlier one. This sheds both ends of such a chain.
    """
    related = facts.related_constraints(symbols, most) if facts.constraints else []
    if not related:
        return related
    uses = Counter([*symbols, *(name for each in related for name in symbols_in(each))])
    kept = []
    for constraint in reversed(related):
        if _is_slack(facts, constraint, uses):
            for name in symbols_in(constraint):
                uses[name] -= 1
        else:
            kept.append(constraint)
    return kept[::-1]


def _is_slack(facts: Facts, constraint: Relation | Junction, uses: Counter[str]) -> bool:
    """Whether a symbol that is used nowhere else satisfies it at one end of its range."""
    if isinstance(constraint, Junction) or constraint.op != ">=":
        return False
    for name, variable, coefficient, rest in _linear_terms(constraint.expr):
        if uses[name] == 1:
            end = facts.bounds(variable)[coefficient > 0]
            if end is None or intervals.all_at_least(facts.bounds(rest), -coefficient * end):
                return True
    return False


@lru_cache(MEMO_SIZE)
def _linear_terms(expr: Poly) -> list[tuple[str, Poly, int, Expr]]:
    """Each symbol that occurs in one linear term only, with its coefficient and the other terms."""
    found = []
    for atom in expr.atoms:
        if atom.kind == "symbol" and (coefficient := expr.terms.get((atom,))):
            rest = add(expr, from_atom(atom), -coefficient)
            if atom.name not in symbols_of(rest):
                found.append((atom.name, from_atom(atom), coefficient, rest))
    return found
