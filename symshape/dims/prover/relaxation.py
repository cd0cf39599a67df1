"""A linear view of nonlinear constraints: each product and each operation becomes a variable,
tied to its operands by inequalities that always hold."""

from collections.abc import Iterable

from symshape.dims import algebra
from symshape.dims.conditions import Relation
from symshape.dims.expr import Atom, Expr, Monomial, add, from_atom, from_terms, mul, sub, terms_of
from symshape.dims.prover import intervals, linear
from symshape.dims.prover.facts import Facts

_MAX_VARIABLES = 48


def is_contradictory(facts: Facts, relations: Iterable[Relation], budget: linear.Budget) -> bool:
    system = _System(facts)
    for op, expr in relations:
        if op != "!=":
            (system.zero if op == "==" else system.nonnegative).append(system.row(expr))
    system.define_variables()
    return linear.is_infeasible(system.zero, system.nonnegative, budget)


class _System:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._numbers: dict[Monomial, int] = {(): linear.CONSTANT}
        self._monomials: list[Monomial] = []
        self.zero: list[linear.Row] = []
        self.nonnegative: list[linear.Row] = []

    def row(self, expr: Expr) -> linear.Row:
        for monomial in terms_of(expr):
            if monomial not in self._numbers:
                self._numbers[monomial] = len(self._numbers)
                self._monomials.append(monomial)
        return {self._numbers[monomial]: k for monomial, k in terms_of(expr).items()}

    def define_variables(self) -> None:
        # The list grows as definitions bring in more variables. Those past the budget stay free.
        for count, monomial in enumerate(self._monomials):
            if count == _MAX_VARIABLES:
                break
            implied = self._operation(monomial[0]) if len(monomial) == 1 else self._product(monomial)
            self.nonnegative += map(self.row, [*self._slacks(from_terms({monomial: 1})), *implied])

    def _slacks(self, expr: Expr) -> list[Expr]:
        """The distances from an expression to its bounds, which are never negative."""
        low, high = self._facts.bounds(expr)
        return ([] if low is None else [sub(expr, low)]) + ([] if high is None else [sub(high, expr)])

    def _product(self, monomial: Monomial) -> list[Expr]:
        implied = []
        for index, atom in enumerate(monomial):
            rest = from_terms({monomial[:index] + monomial[index + 1 :]: 1})
            implied += [mul(a, b) for a in self._slacks(from_atom(atom)) for b in self._slacks(rest)]
        if monomial[::2] == monomial[1::2]:
            square, root = from_terms({monomial: 1}), from_terms({monomial[::2]: 1})
            implied += [sub(square, root), add(square, root)]
        return implied

    def _operation(self, atom: Atom) -> list[Expr]:
        value = from_atom(atom)
        if atom.kind == "symbol":
            return []
        if atom.kind in ("min", "max"):
            return [sub(value, arg) if atom.kind == "max" else sub(arg, value) for arg in atom.args]
        dividend, divisor = atom.args
        bounds = self._facts.bounds(divisor)
        sign = 1 if intervals.all_at_least(bounds, 1) else -1 if intervals.all_at_most(bounds, -1) else 0
        if not sign:
            return []
        quotient = value if atom.kind == "//" else algebra.floordiv(dividend, divisor)
        remainder = sub(dividend, mul(divisor, quotient))
        if atom.kind == "%":
            self.zero.append(self.row(sub(value, remainder)))
        implied = [mul(sign, remainder), add(-1, sub(divisor, remainder), sign)]
        if not isinstance(divisor, int):
            implied += [mul(a, b) for a in self._slacks(divisor) for b in self._slacks(quotient)]
        return implied
