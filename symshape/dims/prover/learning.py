"""Turn an assumption into ranges, eliminated symbols and constraints."""

import attrs

from symshape.dims import algebra
from symshape.dims.conditions import (
    Condition,
    Junction,
    Relation,
    at_least,
    conjuncts,
    primitive_part,
    symbols_in,
)
from symshape.dims.expr import Atom, Expr, Poly, add, as_atom, from_atom, mul, sub, symbol, symbols_of
from symshape.dims.prover import intervals
from symshape.dims.prover.facts import Facts
from symshape.dims.prover.intervals import Interval


def assume(facts: Facts, condition: Condition) -> Facts | None:
    """The facts with the condition added, or `None` if they plainly contradict it."""
    pending = [condition]
    while pending:
        current = facts.reduce(pending.pop())
        if isinstance(current, bool):
            if not current:
                return None
        elif len(parts := conjuncts(current)) > 1:
            pending += reversed(parts)
        elif isinstance(current, Junction):
            facts = _with_constraint(facts, current)
        else:
            facts, consequences = _learn(facts, current)
            pending += consequences
    return facts


def _learn(facts: Facts, relation: Relation) -> tuple[Facts, list[Condition]]:
    """The new facts, and conditions that must be assumed in turn."""
    if relation.op == "==" and (solution := _solve(facts, relation.expr)):
        return _eliminate(facts, *solution)
    scale, core, constant = primitive_part(relation.expr)
    bound = -constant * scale  # the scale of a relation is 1 or -1
    low, high = facts.bounds(core)
    if relation.op == "==":
        return _narrow(facts, relation, core, (bound, bound))
    if relation.op == ">=":
        return _narrow(facts, relation, core, (bound, high) if scale > 0 else (low, bound))
    if bound == low:
        return facts, [at_least(core, bound + 1)]
    if bound == high:
        return facts, [at_least(bound - 1, core)]
    return _with_constraint(facts, relation), []


def _with_constraint(facts: Facts, constraint: Relation | Junction) -> Facts:
    if constraint in facts.constraints:
        return facts
    return attrs.evolve(facts, constraints=(*facts.constraints, constraint))


def _narrow(facts: Facts, relation: Relation, core: Poly, to: Interval) -> tuple[Facts, list[Condition]]:
    facts = attrs.evolve(facts, ranges={**facts.ranges, core: to})
    atom = as_atom(core)
    value = intervals.only_value(to)
    if atom and atom.kind == "symbol":
        return _reopen(facts, atom.name) if value is None else _eliminate(facts, atom, value)
    if value is not None and relation.op == ">=" and (solution := _solve(facts, add(core, -value))):
        return _eliminate(facts, *solution)
    return _with_constraint(facts, relation), _operand_bounds(facts, core, to)


def _operand_bounds(facts: Facts, core: Poly, to: Interval) -> list[Condition]:
    """What a bound on a product, a `min` or a `max` says of its operands."""
    low, high = to
    match list(core.terms):
        case [(Atom(kind="min", args=args),)] if low is not None:
            return [at_least(arg, low) for arg in args]
        case [(Atom(kind="max", args=args),)] if high is not None:
            return [at_least(high, arg) for arg in args]
        case [(_, _, *_) as monomial] if intervals.all_at_least(to, 1):
            factors = [from_atom(atom) for atom in monomial]
            if all(map(facts.is_nonnegative, factors)):
                upper = [] if high is None else [at_least(high, factor) for factor in factors]
                return [at_least(factor, 1) for factor in factors] + upper
    return []


def _reopen(facts: Facts, name: str) -> tuple[Facts, list[Condition]]:
    """Take back the `!=` and `or` constraints on a symbol whose new range may sharpen them."""
    weak = [each for each in facts.constraints if each.op in ("!=", "or") and name in symbols_in(each)]
    if not weak:
        return facts, []
    return attrs.evolve(facts, constraints=tuple(c for c in facts.constraints if c not in weak)), [*weak]


def _eliminate(facts: Facts, atom: Atom, value: Expr) -> tuple[Facts, list[Condition]]:
    """Replace a symbol everywhere. What was known of it comes back as conditions on its value."""
    name = atom.name
    low, high = facts.bounds(from_atom(atom))
    again: list[Condition] = [each for each in facts.constraints if name in symbols_in(each)]
    again += [] if low is None else [at_least(value, low)]
    again += [] if high is None else [at_least(high, value)]
    try:
        replacements = {
            other: algebra.substitute(e, {name: value}) for other, e in facts.replacements.items()
        }
    except ZeroDivisionError:
        return facts, [False]  # an earlier equality divides by it, and was assumed to be defined
    remaining = Facts(
        facts.declarations,
        {core: bounds for core, bounds in facts.ranges.items() if name not in core.symbols},
        replacements | {name: value},
        tuple(each for each in facts.constraints if name not in symbols_in(each)),
        facts.eliminations + 1,
    )
    return remaining, again


def _solve(facts: Facts, zero: Expr) -> tuple[Atom, Expr] | None:
    """A symbol and its value, given that the expression is zero."""
    if isinstance(zero, int):
        return None
    _, core, constant = primitive_part(zero)
    remainder = as_atom(core)
    if remainder and remainder.kind == "%" and isinstance(divisor := remainder.args[1], int):
        # `x % d == r` makes x a multiple of d plus r. The quotient's name is not one a user can declare.
        quotient = symbol(f"quotient #{facts.eliminations}")
        return _solve(facts, sub(add(remainder.args[0], constant), mul(divisor, quotient)))
    solutions = []
    for monomial, k in zero.terms.items():
        if len(monomial) == 1 and abs(k) == 1 and monomial[0].kind == "symbol":
            value = add(from_atom(monomial[0]), zero, -k)
            if monomial[0].name not in symbols_of(value):
                solutions.append((monomial[0], value))

    def is_unhinted(solution: tuple[Atom, Expr]) -> bool:
        declared = facts.declarations.get(solution[0].name)
        return declared is None or declared.hint is None

    # Eliminating an unhinted symbol lets it borrow the hints of the others.
    return max(reversed(solutions), key=is_unhinted, default=None)
