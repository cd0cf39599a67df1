"""Expressions as sympy objects. This is the only module that imports sympy.

sympy holds the sums and products. Floor division, remainder, min and max are nodes of our own that
evaluate on integers and are otherwise inert: sympy's `Mod` is unsound when nested, its `Max` is slow.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import sympy

from symshape.dims.conditions import Condition, Junction, sides
from symshape.dims.expr import Atom, Expr, inner_first, terms_of


class _IntegerFunction(sympy.Function):  # type: ignore[misc]
    is_integer = True
    _imp_: ClassVar[Callable[..., int]]  # sympy.lambdify looks for this name

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if all(arg.is_Integer for arg in args):
            return sympy.Integer(cls._imp_(*map(int, args)))
        return None


class FloorDiv(_IntegerFunction):
    _imp_ = staticmethod(operator.floordiv)


class FloorMod(_IntegerFunction):
    _imp_ = staticmethod(operator.mod)


class Minimum(_IntegerFunction):
    _imp_ = staticmethod(min)


class Maximum(_IntegerFunction):
    _imp_ = staticmethod(max)


_NODES = {"//": FloorDiv, "%": FloorMod, "min": Minimum, "max": Maximum}


def expr_to_sympy(expr: Expr) -> Any:
    nodes: dict[Atom, Any] = {}
    for atom in inner_first(expr):
        if atom.kind == "symbol":
            nodes[atom] = sympy.Symbol(atom.name, integer=True)
        else:
            nodes[atom] = _NODES[atom.kind](*(_sum(arg, nodes) for arg in atom.args), evaluate=False)
    return _sum(expr, nodes)


def _sum(expr: Expr, nodes: Mapping[Atom, Any]) -> Any:
    terms = terms_of(expr).items()
    return sympy.Add(*(sympy.Mul(k, *(nodes[atom] for atom in monomial)) for monomial, k in terms))


def condition_to_sympy(condition: Condition) -> Any:
    if isinstance(condition, bool):
        return sympy.true if condition else sympy.false
    if isinstance(condition, Junction):
        return (sympy.And if condition.op == "and" else sympy.Or)(*map(condition_to_sympy, condition.parts))
    left, op, right = sides(condition)
    return sympy.Rel(expr_to_sympy(left), expr_to_sympy(right), op, evaluate=False)
