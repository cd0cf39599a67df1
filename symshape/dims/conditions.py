"""Conditions on expressions, in a normal form: comparisons with zero under `and` and `or`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from symshape.dims.algebra import common_factor, evaluate, split_multiples
from symshape.dims.expr import (
    MEMO_SIZE,
    Atom,
    Expr,
    Poly,
    add,
    as_atom,
    from_atom,
    from_terms,
    leading_coefficient,
    neg,
    sub,
)

Operator: TypeAlias = Literal[">=", "==", "!="]


class Relation(NamedTuple):
    """`expr OP 0`."""

    op: Operator
    expr: Poly


class Junction(NamedTuple):
    op: Literal["and", "or"]
    parts: tuple[Relation | Junction, ...]


Condition: TypeAlias = bool | Relation | Junction


@lru_cache(MEMO_SIZE)
def primitive_part(poly: Poly) -> tuple[int, Poly, int]:
    """`scale`, `core` and `constant` with `poly == scale*core + constant`.

    The core has no constant, coprime coefficients and a positive leading one.
    """
    constant = poly.terms.get((), 0)
    scale = math.gcd(*[k for monomial, k in poly.terms.items() if monomial])
    if leading_coefficient(poly) < 0:
        scale = -scale
    if scale == 1 and not constant:
        return 1, poly, 0
    core = from_terms({monomial: k // scale for monomial, k in poly.terms.items() if monomial})
    assert isinstance(core, Poly)
    return scale, core, constant


def _relation(op: Operator, expr: Expr) -> Relation:
    assert isinstance(expr, Poly)
    return Relation(op, expr)


@lru_cache(MEMO_SIZE)
def at_least(a: Expr, b: Expr) -> Condition:
    difference = sub(a, b)
    while isinstance(difference, Poly):
        scale, core, constant = primitive_part(difference)
        constant //= abs(scale)
        match as_atom(core):
            # A bound on `x // d` is a bound on `x`, which is the form that ranges are kept in.
            case Atom(kind="//", args=(dividend, int(divisor))) if scale > 0:
                difference = add(dividend, constant * divisor)
            case Atom(kind="//", args=(dividend, int(divisor))):
                difference = sub((constant + 1) * divisor - 1, dividend)
            case Atom(kind="min" | "max" as kind, args=(inner, int(limit))):
                sign = 1 if scale > 0 else -1
                parts = [at_least(add(constant, operand, sign), 0) for operand in (inner, limit)]
                return any_of(parts) if (kind == "max") == (sign > 0) else all_of(parts)
            case _:
                return _relation(">=", add(constant, core, 1 if scale > 0 else -1))
    return difference >= 0


def greater(a: Expr, b: Expr) -> Condition:
    return at_least(a, add(b, 1))


@lru_cache(MEMO_SIZE)
def equal(a: Expr, b: Expr) -> Condition:
    if a is b:
        return True
    difference = sub(a, b)
    if isinstance(difference, int):
        return difference == 0
    scale, core, constant = primitive_part(difference)
    if constant % scale:
        return False
    match as_atom(core):
        case Atom(kind="min" | "max" as kind, args=(inner, int(limit))):
            value = -constant // scale
            reached = at_least(limit, inner) if kind == "max" else at_least(inner, limit)
            return reached if value == limit else (value > limit) == (kind == "max") and equal(inner, value)
    for side, other in ((a, b), (b, a)):
        match as_atom(side):
            case Atom(kind="min" | "max" as kind, args=(inner, int(limit))) if inner is other:
                return at_least(inner, limit) if kind == "max" else at_least(limit, inner)
    factor = () if constant or as_atom(core) else common_factor(list(core.terms))
    if factor:
        factors = [*map(from_atom, factor), split_multiples(core, factor, 1)[0]]
        return any_of(equal(each, 0) for each in factors)
    return _relation("==", add(core, constant // scale))


@lru_cache(MEMO_SIZE)
def unequal(a: Expr, b: Expr) -> Condition:
    return negate(equal(a, b))


def compare_with_zero(op: Operator, expr: Expr) -> Condition:
    return (at_least if op == ">=" else equal if op == "==" else unequal)(expr, 0)


def negate(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    if isinstance(condition, Junction):
        return join("or" if condition.op == "and" else "and", map(negate, condition.parts))
    if condition.op == ">=":
        return _relation(">=", add(neg(condition.expr), -1))
    return Relation("!=" if condition.op == "==" else "==", condition.expr)


def join(op: Literal["and", "or"], conditions: Iterable[Condition]) -> Condition:
    decisive = op == "or"
    parts: dict[Relation | Junction, None] = {}
    for condition in conditions:
        if isinstance(condition, bool):
            if condition is decisive:
                return decisive
        elif isinstance(condition, Junction) and condition.op == op:
            parts.update(dict.fromkeys(condition.parts))
        else:
            parts[condition] = None
    return Junction(op, tuple(parts)) if len(parts) > 1 else next(iter(parts), not decisive)


def all_of(conditions: Iterable[Condition]) -> Condition:
    return join("and", conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return join("or", conditions)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, Junction) and condition.op == "and" else (condition,)


def relations_in(condition: Condition) -> Iterator[Relation]:
    if isinstance(condition, Relation):
        yield condition
    elif isinstance(condition, Junction):
        for part in condition.parts:
            yield from relations_in(part)


def symbols_in(condition: Condition) -> frozenset[str]:
    if isinstance(condition, Relation):
        return condition.expr.symbols
    return frozenset().union(*[relation.expr.symbols for relation in relations_in(condition)])


def map_relations(condition: Condition, change: Callable[[Relation], Condition]) -> Condition:
    if isinstance(condition, Junction):
        return join(condition.op, (map_relations(part, change) for part in condition.parts))
    return condition if isinstance(condition, bool) else change(condition)


def holds(condition: Condition, values: Mapping[str, int], memo: dict[Atom, int] | None = None) -> bool:
    if isinstance(condition, bool):
        return condition
    if isinstance(condition, Junction):
        outcomes = (holds(part, values, memo) for part in condition.parts)
        return all(outcomes) if condition.op == "and" else any(outcomes)
    value = evaluate(condition.expr, values, memo)
    return value >= 0 if condition.op == ">=" else (value == 0) == (condition.op == "==")


def sides(relation: Relation) -> tuple[Expr, str, Expr]:
    """The relation as people write it, with no negative term on either side."""
    left = from_terms({monomial: k for monomial, k in relation.expr.terms.items() if monomial and k > 0})
    right = sub(left, relation.expr)
    if left == 0:
        constant = relation.expr.terms.get((), 0)
        return add(right, constant), "<=", constant
    if relation.op == ">=" and isinstance(right, Poly) and right.terms.get(()) == 1:
        return left, ">", add(right, -1)
    return left, relation.op, right
