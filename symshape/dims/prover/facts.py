"""What is known about the symbols, and what follows from it at a glance.

A `Facts` never changes: `learning.assume` returns a new one. So its memos cannot go stale, and a case can be
tried and dropped.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import attrs

from symshape.dims import algebra
from symshape.dims.conditions import (
    Condition,
    Junction,
    Relation,
    compare_with_zero,
    map_relations,
    primitive_part,
    symbols_in,
)
from symshape.dims.expr import (
    MEMO_SIZE,
    Atom,
    Expr,
    Poly,
    add,
    from_atom,
    inner_first,
    neg,
    sub,
    terms_of,
)
from symshape.dims.prover import intervals
from symshape.dims.prover.intervals import EVERYTHING, Interval

# Shifting expands a product of n atoms to 2**n terms.
_MAX_SHIFTED_DEGREE = 6


class Declaration(NamedTuple):
    """What was said of a symbol when it was made."""

    range: Interval
    hint: int | None = None
    nested: bool = False


@attrs.define(eq=False, repr=False)
class Facts:
    declarations: Mapping[str, Declaration]
    ranges: Mapping[Poly, Interval] = attrs.Factory(dict)
    """Bounds on symbols and on any other primitive part."""
    replacements: Mapping[str, Expr] = attrs.Factory(dict)
    """Symbols that an equality eliminated. No other field mentions them."""
    constraints: tuple[Relation | Junction, ...] = ()
    """All that is known beyond the ranges of single symbols."""
    eliminations: int = 0
    """How many symbols were ever eliminated. It numbers the quotients that stand in for them."""
    verdicts: dict[Condition, bool | None] = attrs.field(init=False, factory=dict)
    unproved: set[Condition] = attrs.field(init=False, factory=set)
    _images: dict[Atom, Expr] = attrs.field(init=False, factory=dict)
    _atom_bounds: dict[Atom, Interval] = attrs.field(init=False, factory=dict)
    _bounds: dict[Expr, Interval] = attrs.field(init=False, factory=dict)
    _positions: dict[str, list[int]] | None = attrs.field(init=False, default=None)

    def forget_if_large(self) -> None:
        """Keep the memos bounded. Call it between questions, not during one."""
        # An entry of `_bounds` relies on those of its atoms, so it goes first.
        memos: list[dict[Any, Any] | set[Any]]
        memos = [self._bounds, self._atom_bounds, self._images, self.verdicts, self.unproved]
        if sum(map(len, memos)) > MEMO_SIZE:
            for memo in memos:
                memo.clear()

    def bounds(self, expr: Expr) -> Interval:
        """Bounds on an expression that mentions no eliminated symbol; see `simplify`."""
        if (found := self._bounds.get(expr)) is None:
            for atom in inner_first(expr, self._atom_bounds):
                self._atom_bounds[atom] = self._bound_atom(atom)
            found = self._bounds[expr] = self._bound_sum(expr)
        return found

    def _bound_atom(self, atom: Atom) -> Interval:
        args = [self._bound_sum(arg) for arg in atom.args]
        if atom.kind == "symbol":
            declared = self.declarations.get(atom.name)
            implied = declared.range if declared else EVERYTHING
        elif atom.kind in ("min", "max"):
            implied = (intervals.minimum if atom.kind == "min" else intervals.maximum)(args)
        else:
            implied = (intervals.floordiv if atom.kind == "//" else intervals.mod)(*args)
        return intervals.intersect(implied, self.ranges.get(from_atom(atom), EVERYTHING))

    def _bound_sum(self, expr: Expr) -> Interval:
        if isinstance(expr, int):
            return expr, expr
        result: Interval = (0, 0)
        for monomial, k in expr.terms.items():
            product = self._atom_bounds[monomial[0]] if monomial else (1, 1)
            for atom in monomial[1:]:
                product = intervals.multiply(product, self._atom_bounds[atom])
            result = intervals.add(result, intervals.scale(product, k))
        if self.constraints:
            scale, core, constant = primitive_part(expr)
            if learned := self.ranges.get(core):
                scaled = intervals.add(intervals.scale(learned, scale), (constant, constant))
                result = intervals.intersect(result, scaled)
        return result

    def simplify(self, expr: Expr) -> Expr:
        """An equal expression without eliminated symbols, nor operations that bounds settle."""
        for atom in inner_first(expr, self._images):
            if atom.kind == "symbol":
                self._images[atom] = self.replacements.get(atom.name, from_atom(atom))
            else:
                args = [algebra.replace_atoms(arg, self._images) for arg in atom.args]
                self._images[atom] = self._apply(atom, args)
        return algebra.replace_atoms(expr, self._images)

    def _apply(self, atom: Atom, args: list[Expr]) -> Expr:
        if atom.kind in ("min", "max"):
            args = self._contenders(args, 1 if atom.kind == "max" else -1)
        elif args[1] == 0:
            return from_atom(atom)  # undefined here, so nothing follows from it
        elif (quotient := intervals.only_value(intervals.floordiv(*map(self.bounds, args)))) is not None:
            return quotient if atom.kind == "//" else add(args[0], args[1], -quotient)
        return algebra.REBUILD[atom.kind](*args)

    def _contenders(self, args: list[Expr], sign: int) -> list[Expr]:
        """The arguments of a `max` (or, negated, a `min`) that a neighbour does not plainly beat."""
        kept = args[:1]
        for arg in args[1:]:
            lead = add(0, sub(arg, kept[-1]), sign)
            if self.is_nonnegative(lead):
                kept[-1] = arg
            elif not self.is_nonnegative(neg(lead)):
                kept.append(arg)
        return kept

    def is_nonnegative(self, expr: Expr) -> bool:
        """Whether bounds show it, if need be with each atom measured from its lower bound.

        That step sees `a*b - a >= 0` for `b >= 1`: it becomes `a*b' >= 0` for `b' >= 0`.
        """
        if intervals.all_at_least(self.bounds(expr), 0):
            return True
        if isinstance(expr, int):
            return False
        lead, coefficient = next(iter(expr.terms.items()))
        if coefficient < 0 or not 1 < len(lead) <= _MAX_SHIFTED_DEGREE or len(expr.terms) > 16:
            return False
        shifts: dict[Atom, Expr] = {}
        for atom in expr.atoms:
            low = self._atom_bounds[atom][0]
            if low is None:
                return False
            shifts[atom] = add(from_atom(atom), low)
        return all(k >= 0 for k in terms_of(algebra.replace_atoms(expr, shifts)).values())

    def reduce(self, condition: Condition) -> Condition:
        """What is left of the condition after simplifying it and settling what bounds can."""
        return map_relations(condition, self._reduce_relation)

    def _reduce_relation(self, relation: Relation) -> Condition:
        simpler = self.simplify(relation.expr)
        if simpler is relation.expr:
            return self._settle(relation)
        return map_relations(compare_with_zero(relation.op, simpler), self._settle)

    def _settle(self, relation: Relation) -> Condition:
        op, expr = relation
        if op == ">=":
            return self.is_nonnegative(expr) or (not self.is_nonnegative(sub(-1, expr)) and relation)
        if self.bounds(expr) == (0, 0):
            return op == "=="
        if (
            self.is_nonnegative(add(expr, -1))
            or self.is_nonnegative(sub(-1, expr))
            or Relation("!=", expr) in self.constraints
        ):
            return op == "!="
        return relation

    def related_constraints(self, symbols: Iterable[str], most: int) -> list[Relation | Junction]:
        """Up to `most` constraints that bear on the symbols: the nearest first, then the newest."""
        if self._positions is None:
            positions: dict[str, list[int]] = {}
            for position, constraint in enumerate(self.constraints):
                for name in symbols_in(constraint):
                    positions.setdefault(name, []).append(position)
            self._positions = positions
        reached, frontier = set(symbols), set(symbols)
        related: dict[int, Relation | Junction] = {}
        while frontier and len(related) < most:
            near = {
                each for name in frontier for each in self._positions.get(name, ()) if each not in related
            }
            frontier = set()
            for position in sorted(near, reverse=True)[: most - len(related)]:
                related[position] = self.constraints[position]
                frontier |= symbols_in(related[position]) - reached
            reached |= frontier
        return list(related.values())


def restricted_to(facts: Facts, names: Set[str]) -> Facts:
    """Only what is known about these symbols alone."""
    return attrs.evolve(
        facts,
        ranges={core: bounds for core, bounds in facts.ranges.items() if core.symbols <= names},
        replacements={name: value for name, value in facts.replacements.items() if name in names},
        constraints=tuple(each for each in facts.constraints if symbols_in(each) <= names),
    )
