"""Integer expressions in a normal form: sums of products of atoms, with constants left as `int`.

Expressions are interned, so equal forms are one object and comparing or hashing them never recurses.
They know symbols by name only: what is known about a symbol is in a `ShapeEnv`.
"""

from __future__ import annotations

import threading
import zlib
from collections.abc import Container, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Literal, TypeAlias
from weakref import WeakValueDictionary

from symshape.base import LimitError

MEMO_SIZE = 1 << 14
MAX_TERMS = 10_000
MAX_DEGREE = 256
MAX_COEFFICIENT_BITS = 12_000

Kind: TypeAlias = Literal["symbol", "//", "%", "min", "max"]


class Atom:
    """A symbol, or an operation that sums and products cannot express."""

    __slots__ = ("__weakref__", "args", "depth", "kind", "name", "order", "symbols", "tree_size")

    def __init__(self, kind: Kind, name: str, args: tuple[Expr, ...]) -> None:
        inner = [atom for arg in args if isinstance(arg, Poly) for atom in arg.atoms]
        self.kind = kind
        self.name = name
        self.args = args
        self.depth: int = max((atom.depth + 1 for atom in inner), default=0)
        self.tree_size: int = 1 + sum(map(tree_size, args))
        self.symbols: frozenset[str] = _symbols_in(inner) if args else frozenset([name])
        # Decided by structure alone, so that nothing depends on what was built first.
        self.order = (self.depth, name, hash((zlib.crc32((kind + name).encode()), *map(digest, args))))

    def __reduce__(self) -> tuple[object, ...]:
        return _intern_atom, (self.kind, self.args, self.name)


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = dict[Monomial, int]


class Poly:
    """Coefficients by monomial. The empty monomial holds the constant, and is never the only one."""

    __slots__ = ("__weakref__", "atoms", "symbols", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.atoms = tuple({atom: None for monomial in terms for atom in monomial})
        self.symbols = _symbols_in(self.atoms)

    def __reduce__(self) -> tuple[object, ...]:
        return from_terms, (self.terms,)  # a copy must be the interned object again


Expr: TypeAlias = int | Poly

_atoms: WeakValueDictionary[tuple[Kind, str, tuple[Expr, ...]], Atom] = WeakValueDictionary()
_polys: WeakValueDictionary[frozenset[tuple[Monomial, int]], Poly] = WeakValueDictionary()
# Two threads that both miss must end with one object, or equal expressions would not cancel.
_interning = threading.RLock()
atom_order = attrgetter("order")


def _symbols_in(atoms: list[Atom] | tuple[Atom, ...]) -> frozenset[str]:
    return atoms[0].symbols if len(atoms) == 1 else frozenset().union(*[atom.symbols for atom in atoms])


def digest(expr: Expr) -> int:
    """A hash of the structure that is the same in every process."""
    if isinstance(expr, int):
        return hash(2 * expr)  # doubled, since -1 and -2 hash alike
    return sum(hash((2 * k, *[atom.order[2] for atom in monomial])) for monomial, k in expr.terms.items())


def tree_size(expr: Expr) -> int:
    """How many nodes the expression has when written out, shared parts counted each time."""
    if isinstance(expr, int):
        return 1
    return sum(1 + sum(atom.tree_size for atom in monomial) for monomial in expr.terms)


def monomial_order(monomial: Monomial) -> tuple[int, list[tuple[int, str, int]]]:
    """Highest degree first, then by atom. Multiplying two monomials by a third keeps their order."""
    return -len(monomial), [atom.order for atom in monomial]


def from_terms(terms: Terms) -> Expr:
    """The expression with these terms, whose dictionary it takes over."""
    if 0 in terms.values():
        terms = {monomial: k for monomial, k in terms.items() if k}
    if len(terms) <= (() in terms):
        return terms.get((), 0)
    key = frozenset(terms.items())
    poly = _polys.get(key)
    if poly is None:
        if len(terms) > 1:
            terms = {monomial: terms[monomial] for monomial in sorted(terms, key=monomial_order)}
        with _interning:
            poly = _polys.setdefault(key, Poly(terms))
    return poly


def from_atom(atom: Atom) -> Poly:
    poly = from_terms({(atom,): 1})
    assert isinstance(poly, Poly)
    return poly


def _intern_atom(kind: Kind, args: tuple[Expr, ...], name: str) -> Atom:
    atom = _atoms.get((kind, name, args))
    if atom is None:
        with _interning:
            atom = _atoms.setdefault((kind, name, args), Atom(kind, name, args))
    return atom


def make_atom(kind: Kind, args: tuple[Expr, ...] = (), name: str = "") -> Poly:
    """The operation exactly as given, with no rewriting."""
    return from_atom(_intern_atom(kind, args, name))


@lru_cache(MEMO_SIZE)
def symbol(name: str) -> Poly:
    return make_atom("symbol", name=name)


def terms_of(expr: Expr) -> Terms:
    """The terms, leading one first. Not to be modified."""
    if isinstance(expr, Poly):
        return expr.terms
    return {(): expr} if expr else {}


def symbols_of(expr: Expr) -> frozenset[str]:
    return expr.symbols if isinstance(expr, Poly) else frozenset()


def symbols_of_all(exprs: Iterable[Expr]) -> frozenset[str]:
    return frozenset().union(*map(symbols_of, exprs))


def as_atom(expr: Expr) -> Atom | None:
    if isinstance(expr, Poly) and len(expr.atoms) == 1 and expr.terms == {expr.atoms: 1}:
        return expr.atoms[0]
    return None


def split_constant(expr: Expr) -> tuple[Expr, int]:
    constant = terms_of(expr).get((), 0)
    return (add(expr, -constant) if constant else expr), constant


def leading_coefficient(poly: Poly) -> int:
    return next(iter(poly.terms.values()))


@lru_cache(MEMO_SIZE)
def add(a: Expr, b: Expr, times: int = 1) -> Expr:
    """`a + times*b`."""
    terms = dict(terms_of(a))
    for monomial, k in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + times * k
    return from_terms(terms)


def sub(a: Expr, b: Expr) -> Expr:
    return add(a, b, -1)


def neg(a: Expr) -> Expr:
    return add(0, a, -1)


def total(parts: Iterable[Expr]) -> Expr:
    terms: Terms = {}
    for part in parts:
        for monomial, k in terms_of(part).items():
            terms[monomial] = terms.get(monomial, 0) + k
    return from_terms(terms)


@lru_cache(MEMO_SIZE)
def mul(a: Expr, b: Expr) -> Expr:
    left, right = terms_of(a), terms_of(b)
    if len(left) * len(right) > MAX_TERMS:
        raise LimitError(f"a product expands to more than {MAX_TERMS:,} terms")
    terms: Terms = {}
    for first, j in left.items():
        for second, k in right.items():
            monomial = tuple(sorted(first + second, key=atom_order)) if first and second else first + second
            coefficient = terms[monomial] = terms.get(monomial, 0) + j * k
            if len(monomial) > MAX_DEGREE or coefficient.bit_length() > MAX_COEFFICIENT_BITS:
                raise LimitError(f"a product exceeds degree {MAX_DEGREE} or {MAX_COEFFICIENT_BITS:,} bits")
    return from_terms(terms)


def power(base: Expr, exponent: int) -> Expr:
    if exponent > MAX_DEGREE:
        raise LimitError(f"an exponent is larger than {MAX_DEGREE}")
    result: Expr = 1
    for _ in range(exponent):
        result = mul(result, base)
    return result


def inner_first(expr: Expr, done: Container[Atom] = ()) -> list[Atom]:
    """The atoms in `expr` that are not `done`, each after those in its arguments.

    Every traversal is a loop over this list, so the depth of an expression overflows no stack.
    """
    found: dict[Atom, None] = {}
    pending = [expr]
    while pending:
        current = pending.pop()
        if isinstance(current, Poly):
            for atom in current.atoms:
                if atom not in done and atom not in found:
                    found[atom] = None
                    pending += atom.args
    return sorted(found, key=atom_order) if len(found) > 1 else list(found)
