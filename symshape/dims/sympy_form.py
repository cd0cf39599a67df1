"""Expressions as sympy objects. This is the only module in `dims` that imports sympy.

sympy holds the sums and products. Floor division, remainder, min and max are nodes of our own that
evaluate on integers and are otherwise inert: sympy's `Mod` is unsound when nested, its `Max` is slow.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar

import sympy

from symshape.dims.conditions import Condition, Junction, sides
from symshape.dims.expr import Atom, Expr, Poly, inner_first, terms_of
from symshape.dims.prover import intervals

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv
    from symshape.dims.symbolic import SymInt


class SizeSymbol(sympy.Symbol):  # type: ignore[misc]
    """A symbol that has the sign of its declared range, and knows the way back to its environment."""

    __slots__ = ("size",)
    size: SymInt

    def __new__(cls, size: SymInt) -> SizeSymbol:
        name = str(size)
        declared = size.env._declarations[name].range
        signs = {
            "positive": intervals.all_at_least(declared, 1),
            "nonnegative": intervals.all_at_least(declared, 0),
            "negative": intervals.all_at_most(declared, -1),
            "nonpositive": intervals.all_at_most(declared, 0),
        }
        known = {sign: True for sign, holds in signs.items() if holds}
        symbol: SizeSymbol = sympy.Symbol.__xnew__(cls, name, integer=True, **known)
        symbol.size = size
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[SymInt], dict[str, Any]]:
        return (self.size,), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), id(self.size.env))

    def _eval_subs(self, old: Any, new: Any) -> Any:
        """A name, or a plain symbol of that name, stands for this one too."""
        return new if type(old) is sympy.Symbol and old.name == self.name else super()._eval_subs(old, new)


class _IntegerFunction(sympy.Function):  # type: ignore[misc]
    is_integer = True
    _imp_: ClassVar[Callable[..., int]]  # sympy.lambdify looks for this name

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if all(arg.is_Integer for arg in args):
            return sympy.Integer(cls._imp_(*map(int, args)))
        return None

    def _eval_rewrite_as_floor(self, *args: Any, **hints: Any) -> Any:
        """In sympy's own functions, which its code printers know."""
        return self._standard(*args)

    # `sympy.limit` asks for this form. Without it, it takes the node for a constant.
    _eval_rewrite_as_tractable = _eval_rewrite_as_floor

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = self._typeset(*map(printer._print, self.args))
        return text if exp is None else f"{{{text}}}^{{{exp}}}"


class FloorDiv(_IntegerFunction):
    _imp_ = staticmethod(operator.floordiv)
    _standard = staticmethod(lambda a, b: sympy.floor(a / b))

    def _typeset(self, dividend: str, divisor: str) -> str:
        return rf"\left\lfloor \frac{{{dividend}}}{{{divisor}}} \right\rfloor"


class FloorMod(_IntegerFunction):
    _imp_ = staticmethod(operator.mod)
    _standard = staticmethod(lambda a, b: a - b * sympy.floor(a / b))

    def _typeset(self, *texts: str) -> str:
        operands = [text if arg.is_Atom else rf"\left({text}\right)" for arg, text in zip(self.args, texts)]
        return rf"\left({operands[0]} \bmod {operands[1]}\right)"


class _Extremum(_IntegerFunction):
    _beats: ClassVar[Callable[[Any, Any], Any]]
    _command: ClassVar[str]

    @classmethod
    def _imp_(cls, *values: Any) -> Any:
        """Without a branch, so that it takes NumPy's arrays too."""
        return reduce(lambda a, b: a + cls._beats(b, a) * (b - a), values)

    def _eval_derivative(self, symbol: Any) -> Any:
        """That of the first argument that no later one beats."""
        cases = []
        for index, arg in enumerate(self.args):
            wins = sympy.And(*[~type(self)._beats(later, arg) for later in self.args[index + 1 :]])
            cases.append((arg.diff(symbol), wins))
        return sympy.Piecewise(*cases)

    def _typeset(self, *texts: str) -> str:
        return rf"{self._command}\left({', '.join(texts)}\right)"


class Minimum(_Extremum):
    _beats, _command, _standard = operator.lt, r"\min", sympy.Min


class Maximum(_Extremum):
    _beats, _command, _standard = operator.gt, r"\max", sympy.Max


_NODES = {"//": FloorDiv, "%": FloorMod, "min": Minimum, "max": Maximum}


def to_sympy(form: Poly | Condition, env: ShapeEnv | None) -> Any:
    if isinstance(form, Poly):
        return _expr(form, env)
    if isinstance(form, bool):
        return sympy.true if form else sympy.false
    if isinstance(form, Junction):
        return (sympy.And if form.op == "and" else sympy.Or)(*[to_sympy(part, env) for part in form.parts])
    left, op, right = sides(form)
    return sympy.Rel(_expr(left, env), _expr(right, env), op, evaluate=False)


def _expr(expr: Expr, env: ShapeEnv | None) -> Any:
    nodes: dict[Atom, Any] = {}
    for atom in inner_first(expr):
        if atom.kind != "symbol":
            nodes[atom] = _NODES[atom.kind](*(_sum(arg, nodes) for arg in atom.args), evaluate=False)
        elif env and atom.name in env._declarations:
            nodes[atom] = SizeSymbol(env._declared(atom.name))
        else:
            nodes[atom] = sympy.Symbol(atom.name, integer=True)
    return _sum(expr, nodes)


def _sum(expr: Expr, nodes: Mapping[Atom, Any]) -> Any:
    terms = terms_of(expr).items()
    return sympy.Add(*(sympy.Mul(k, *(nodes[atom] for atom in monomial)) for monomial, k in terms))
