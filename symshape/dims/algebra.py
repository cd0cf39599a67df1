"""`//`, `%`, `min` and `max` with Python's semantics.

Each rewrite here holds for all integers for which the divisor is not zero. What holds only within
some range belongs to the prover.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal

from symshape.dims.expr import (
    MEMO_SIZE,
    Atom,
    Expr,
    Kind,
    Monomial,
    Poly,
    add,
    as_atom,
    digest,
    from_atom,
    from_terms,
    inner_first,
    leading_coefficient,
    make_atom,
    mul,
    neg,
    split_constant,
    sub,
    terms_of,
    total,
)


def divide_monomial(dividend: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(dividend)
    for atom in divisor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def common_factor(monomials: list[Monomial]) -> Monomial:
    common: Monomial = ()
    for atom in min(monomials, key=len):
        if all(divide_monomial(monomial, (*common, atom)) is not None for monomial in monomials):
            common += (atom,)
    return common


def split_multiples(a: Expr, factor: Monomial, coefficient: int) -> tuple[Expr, Expr]:
    """`q` and `r` with `a == coefficient*factor*q + r`, where `q` takes each term that divides."""
    quotient, rest = {}, {}
    for monomial, k in terms_of(a).items():
        divided = None if k % coefficient else divide_monomial(monomial, factor)
        if divided is None:
            rest[monomial] = k
        else:
            quotient[divided] = k // coefficient
    return from_terms(quotient), from_terms(rest)


def _split_by_poly(a: Expr, b: Poly) -> tuple[Expr, Expr]:
    """`q` and `r` with `a == b*q + r`. A sum `b` is taken out only where it divides exactly."""
    lead = next(iter(b.terms.items()))
    if len(b.terms) == 1:
        return split_multiples(a, *lead)
    quotient: Expr = 0
    rest = a
    # An exact quotient of sizes has no more terms than the dividend; the cap bounds the other cases.
    for _ in range(len(terms_of(a)) + 1):
        step, _ = split_multiples(rest, *lead)
        if step == 0:
            break
        quotient, rest = add(quotient, step), sub(rest, mul(step, b))
    return (quotient, 0) if rest == 0 else (0, a)


def _cancel(a: Expr, b: Poly) -> tuple[Expr, Expr, Expr]:
    """`a` and `b` without their common factor, and that factor."""
    factor = common_factor([*terms_of(a), *b.terms])
    coefficient = math.gcd(*terms_of(a).values(), *b.terms.values())
    if leading_coefficient(b) < 0:
        coefficient = -coefficient
    reduced_a, reduced_b = (split_multiples(side, factor, coefficient)[0] for side in (a, b))
    return reduced_a, reduced_b, from_terms({factor: coefficient})


def _content(varying: Expr, divisor: int) -> int:
    return math.gcd(divisor, *terms_of(varying).values())


@lru_cache(MEMO_SIZE)
def floordiv(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Poly):
        quotient, rest = _split_by_poly(a, b)
        if rest == 0:
            return quotient
        rest, divisor, factor = _cancel(rest, b)
        return add(quotient, make_atom("//", (rest, b)) if factor == 1 else floordiv(rest, divisor))
    if isinstance(a, int) or b == 0:
        return terms_of(a).get((), 0) // b
    if b < 0:
        return floordiv(neg(a), -b)
    varying, constant = split_constant(a)
    quotient, varying = split_multiples(varying, (), b)
    return total([quotient, constant // b, _floordiv_reduced(varying, constant % b, b)])


def _floordiv_reduced(varying: Expr, constant: int, b: int) -> Expr:
    """`(varying + constant) // b`, where `0 <= constant < b` and `b` divides no coefficient."""
    if isinstance(varying, int):
        return 0
    if leading_coefficient(varying) < 0:
        return neg(floordiv(sub(b - 1 - constant, varying), b))
    if (common := _content(varying, b)) > 1:
        return floordiv(add(split_multiples(varying, (), common)[0], constant // common), b // common)
    dividend = add(varying, constant)
    inner = as_atom(varying)
    if inner and inner.kind == "//" and isinstance(inner.args[1], int):
        # Strided layers stack this way. Merging them keeps the expression one level deep.
        return floordiv(add(inner.args[0], constant * inner.args[1]), b * inner.args[1])
    return make_atom("//", (dividend, b))


@lru_cache(MEMO_SIZE)
def mod(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Poly):
        _, rest = _split_by_poly(a, b)
        if rest == 0:
            return 0
        rest, divisor, factor = _cancel(rest, b)
        return make_atom("%", (rest, b)) if factor == 1 else mul(factor, mod(rest, divisor))
    if isinstance(a, int) or b == 0:
        return terms_of(a).get((), 0) % b
    if b < 0:
        return neg(mod(neg(a), -b))
    varying, constant = split_constant(_congruent(a, b))
    if isinstance(varying, int):
        return constant % b
    if (common := _content(varying, b)) > 1:
        smaller = mod(add(split_multiples(varying, (), common)[0], constant // common), b // common)
        return add(constant % common, smaller, common)
    return make_atom("%", (add(varying, constant % b), b))


def _congruent(a: Poly, modulus: int) -> Expr:
    """A simpler expression with the same remainder."""
    parts = []
    for monomial, k in a.terms.items():
        match monomial:
            case (Atom(kind="%", args=(dividend, int(divisor))),) if k * divisor % modulus == 0:
                parts.append(mul(k, dividend))
            case _:
                parts.append(from_terms({monomial: k}))
    terms = terms_of(total(parts))
    return from_terms({monomial: k if abs(k) < modulus else k % modulus for monomial, k in terms.items()})


def extremum(kind: Literal["min", "max"], *args: Expr) -> Expr:
    """`min` or `max`, flattened, keeping one of the arguments that differ by a constant."""
    pick = min if kind == "min" else max
    best: dict[Expr, int] = {}
    for arg in args:
        varying, shift = split_constant(arg)
        atom = as_atom(varying)
        # `max(max(a, b) + 1, c)` is `max(a + 1, b + 1, c)`, so repeated slicing stays one level deep.
        for candidate in atom.args if atom and atom.kind == kind else (varying,):
            varying, constant = split_constant(add(candidate, shift))
            best[varying] = pick(best.get(varying, constant), constant)
    kept = sorted((add(*parts) for parts in best.items()), key=_argument_order)
    return kept[0] if len(kept) == 1 else make_atom(kind, tuple(kept))


def _argument_order(arg: Expr) -> tuple[bool, str, int]:
    return isinstance(arg, int), "" if isinstance(arg, int) else min(arg.symbols), digest(arg)


REBUILD: dict[Kind, Callable[..., Expr]] = {
    "//": floordiv,
    "%": mod,
    "min": lambda *args: extremum("min", *args),
    "max": lambda *args: extremum("max", *args),
}
_ON_INTEGERS: dict[Kind, Callable[..., int]] = {
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


def replace_atoms(expr: Expr, images: Mapping[Atom, Expr]) -> Expr:
    """`expr` with each of its outermost atoms replaced by its image."""
    if isinstance(expr, int) or all(as_atom(images[atom]) is atom for atom in expr.atoms):
        return expr
    parts = []
    for monomial, k in expr.terms.items():
        part: Expr = k
        for atom in monomial:
            part = mul(part, images[atom])
        parts.append(part)
    return total(parts)


def substitute(expr: Expr, replacements: Mapping[str, Expr]) -> Expr:
    if isinstance(expr, int) or expr.symbols.isdisjoint(replacements):
        return expr
    images: dict[Atom, Expr] = {}
    for atom in inner_first(expr):
        if atom.kind == "symbol":
            images[atom] = replacements.get(atom.name, from_atom(atom))
        else:
            images[atom] = REBUILD[atom.kind](*(replace_atoms(arg, images) for arg in atom.args))
    return replace_atoms(expr, images)


def evaluate(expr: Expr, values: Mapping[str, int], memo: dict[Atom, int] | None = None) -> int:
    """The value at one point. A `memo` may be shared between calls for the same point."""
    memo = {} if memo is None else memo
    for atom in inner_first(expr, memo):
        if atom.kind == "symbol":
            memo[atom] = values[atom.name]
        else:
            memo[atom] = _ON_INTEGERS[atom.kind](*[_sum_of_products(arg, memo) for arg in atom.args])
    return _sum_of_products(expr, memo)


def _sum_of_products(expr: Expr, values: Mapping[Atom, int]) -> int:
    if isinstance(expr, int):
        return expr
    result = 0
    for monomial, term in expr.terms.items():
        for atom in monomial:
            term *= values[atom]
        result += term
    return result
