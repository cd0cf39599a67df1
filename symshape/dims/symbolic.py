"""`SymInt` and `SymBool`: values that behave as Python's own do, whatever their symbols stand for.

Neither is hashable, as in PyTorch: `B in {1, 2}` would answer without looking at the value.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, overload

from symshape.base import InputError, RejectedError
from symshape.dims import algebra
from symshape.dims.conditions import (
    Condition,
    Junction,
    Relation,
    all_of,
    any_of,
    at_least,
    equal,
    greater,
    negate,
    unequal,
)
from symshape.dims.expr import Expr, Poly, add, mul, neg, power, sub, symbols_of
from symshape.dims.printing import format_condition, format_expr
from symshape.dims.symfloat import SymFloat, format_symbolic
from symshape.dims.sympy_view import SympyView, env_of_sympy, is_sympy

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv

    class Arithmetic(Protocol):
        @overload
        def __call__(self, other: Int, /) -> Int: ...
        @overload
        def __call__(self, other: float | SymFloat, /) -> SymFloat: ...


class DivisionByZeroError(RejectedError, ZeroDivisionError):
    pass


def mixed_environments(what: str) -> InputError:
    advice = "declare the symbols in one, and call data-dependent operators inside `with env:`"
    return InputError("mixed-environments", f"{what} mixes symbols of two ShapeEnvs; {advice}")


def _arithmetic(on_forms: Callable[[Expr, Expr], Expr], name: str) -> tuple[Arithmetic, Arithmetic]:
    """The method for an operator, and its reflected twin."""
    on_numbers = getattr(operator, name)
    divides = name in ("floordiv", "mod")

    def apply(env: ShapeEnv, a: Expr, b: Expr) -> Int:
        if divides and not (b != 0 if isinstance(b, int) else env._require(unequal(b, 0))):
            raise DivisionByZeroError("division-by-zero", f"the divisor {format_expr(b)} is zero")
        result = on_forms(a, b)
        return SymInt(result, env) if isinstance(result, Poly) else result

    def forward(self: SymInt, other: Any) -> Any:
        if type(other) is int:
            return apply(self.env, self.form, other)
        if isinstance(other, _INTEGRAL):
            return apply(self.env, self.form, SymInt.form_of(other, self.env))
        return SymFloat(on_numbers, (self, other)) if isinstance(other, _REAL) else NotImplemented

    def reflected(self: SymInt, other: Any) -> Any:
        if isinstance(other, _INTEGRAL):
            return apply(self.env, int(other), self.form)
        return SymFloat(on_numbers, (other, self)) if isinstance(other, _REAL) else NotImplemented

    return forward, reflected  # type: ignore[return-value]


def _comparison(on_forms: Callable[[Expr, Expr], Condition], name: str) -> Callable[[SymInt, Any], Bool]:
    on_numbers = getattr(operator, name)
    is_equality = name in ("eq", "ne")
    to_integer = math.ceil if name in ("ge", "lt") else math.floor

    def method(self: SymInt, other: Any) -> Any:
        env = self.env
        if type(other) is int:
            form: Expr = other
        elif isinstance(other, _INTEGRAL):
            form = SymInt.form_of(other, env)
        elif not isinstance(other, numbers.Real):
            return NotImplemented
        elif not math.isfinite(other):
            return on_numbers(0, other)
        elif (form := int(to_integer(other))) != other and is_equality:
            return name == "ne"
        if is_equality and env._nested and not env._nested.isdisjoint(symbols_of(sub(self.form, form))):
            return name == "ne"
        result = on_forms(self.form, form)
        return result if isinstance(result, bool) else SymBool(result, env)

    return method


def _specializing(name: str) -> tuple[Callable[[SymInt, Int], int], Callable[[SymInt, int], int]]:
    """An operator with no symbolic form: it takes the operands' integer values, and so guards."""
    on_numbers = getattr(operator, name)
    return (
        lambda self, other: on_numbers(int(self), other),
        lambda self, other: on_numbers(other, int(self)),
    )


class SymInt(SympyView):
    """An integer that depends on symbols. Arithmetic that cancels gives a plain `int`."""

    __slots__ = ("__weakref__", "env", "form")
    __hash__ = None  # type: ignore[assignment]
    form: Poly
    env: ShapeEnv

    def __init__(self, form: Poly, env: ShapeEnv) -> None:
        self.form = form
        self.env = env
        if env._values is not None:
            env._values.add(self)

    @staticmethod
    def form_of(value: Any, env: ShapeEnv) -> Expr:
        if type(value) is not SymInt:
            return SymInt.form_of(env.from_sympy(value), env) if is_sympy(value) else operator.index(value)
        if value.env is not env:
            raise mixed_environments(f"using {value} here")
        return value.form

    @property
    def hint(self) -> int | None:
        """The value at the symbols' hints, if they have them. Adds no guard."""
        return self.env._hint(self.form)

    @property
    def is_nested(self) -> bool:
        return not self.env._nested.isdisjoint(self.form.symbols)

    __add__, __radd__ = _arithmetic(add, "add")
    __sub__, __rsub__ = _arithmetic(sub, "sub")
    __mul__, __rmul__ = _arithmetic(mul, "mul")
    __floordiv__, __rfloordiv__ = _arithmetic(algebra.floordiv, "floordiv")
    __mod__, __rmod__ = _arithmetic(algebra.mod, "mod")
    __and__, __rand__ = _specializing("and_")
    __or__, __ror__ = _specializing("or_")
    __xor__, __rxor__ = _specializing("xor")
    __eq__ = _comparison(equal, "eq")  # type: ignore[assignment]
    __ne__ = _comparison(unequal, "ne")  # type: ignore[assignment]
    __ge__ = _comparison(at_least, "ge")
    __gt__ = _comparison(greater, "gt")
    __le__ = _comparison(lambda a, b: at_least(b, a), "le")
    __lt__ = _comparison(lambda a, b: greater(b, a), "lt")

    def _with(self, form: Expr) -> Int:
        return SymInt(form, self.env) if isinstance(form, Poly) else form

    def __neg__(self) -> Int:
        return self._with(neg(self.form))

    def __abs__(self) -> Int:
        return sym_max(self, -self)

    def __invert__(self) -> Int:
        return -1 - self

    def __divmod__(self, other: Int) -> tuple[Int, Int]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[Int, Int]:
        return other // self, other % self

    def __truediv__(self, other: Int | float | SymFloat) -> SymFloat:
        return SymFloat(operator.truediv, (self, other)) if isinstance(other, _NUMBER) else NotImplemented

    def __rtruediv__(self, other: float) -> SymFloat:
        return SymFloat(operator.truediv, (other, self)) if isinstance(other, _NUMBER) else NotImplemented

    def __pow__(self, exponent: Int | float) -> Any:
        if isinstance(exponent, _INTEGRAL) and exponent >= 0:
            return self._with(power(self.form, operator.index(exponent)))
        return SymFloat(operator.pow, (self, exponent)) if isinstance(exponent, _NUMBER) else NotImplemented

    def __rpow__(self, base: float) -> Any:
        return SymFloat(operator.pow, (base, self)) if isinstance(base, float) else base ** int(self)

    def __lshift__(self, bits: Int) -> Int:
        return self * (1 << int(bits))

    def __rshift__(self, bits: Int) -> Int:
        return self // (1 << int(bits))

    def __rlshift__(self, value: int) -> int:
        return value << int(self)

    def __rrshift__(self, value: int) -> int:
        return value >> int(self)

    def __round__(self, digits: int | None = None) -> Int:
        if digits is None or digits >= 0:
            return self
        step: int = 10**-digits
        # Adding the parity of the quotient sends a tie to the even multiple.
        return (self + step // 2 - 1 + self // step % 2) // step * step

    def __pos__(self) -> SymInt:
        return self

    __floor__ = __ceil__ = __trunc__ = __copy__ = __pos__

    def __deepcopy__(self, memo: object) -> SymInt:
        return self

    def __index__(self) -> int:
        return self.env._specialize(self.form)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __format__(self, spec: str) -> str:
        return format_symbolic(self, spec)

    def __repr__(self) -> str:
        return format_expr(self.form)


class SymBool(SympyView):
    """A truth value that depends on symbols. `bool()` proves it, guards on the hints, or raises."""

    __slots__ = ("__weakref__", "env", "form")
    __hash__ = None  # type: ignore[assignment]
    form: Relation | Junction
    env: ShapeEnv

    def __init__(self, form: Relation | Junction, env: ShapeEnv) -> None:
        self.form = form
        self.env = env
        if env._values is not None:
            env._values.add(self)

    @staticmethod
    def form_of(value: Any, env: ShapeEnv) -> Condition:
        if isinstance(value, bool):
            return value
        if not isinstance(value, SymBool):
            if is_sympy(value):
                return SymBool.form_of(env.from_sympy(value), env)
            raise InputError("bad-condition", f"expected a bool or a SymBool, not {type(value).__name__}")
        if value.env is not env:
            raise mixed_environments(f"using {value} here")
        return value.form

    @property
    def hint(self) -> bool | None:
        """The value at the symbols' hints, if they have them. Adds no guard."""
        with self.env._lock:
            return self.env._at_hints(self.form)

    def _with(self, form: Condition) -> Bool:
        return form if isinstance(form, bool) else SymBool(form, self.env)

    def __and__(self, other: Bool) -> Bool:
        return self._with(all_of([self.form, SymBool.form_of(other, self.env)]))

    def __or__(self, other: Bool) -> Bool:
        return self._with(any_of([self.form, SymBool.form_of(other, self.env)]))

    def __xor__(self, other: Bool) -> Bool:
        return (self & sym_not(other)) | (~self & other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Bool:
        return self._with(negate(self.form))

    def __eq__(self, other: object) -> Bool:  # type: ignore[override]
        return sym_not(self ^ other) if isinstance(other, bool | SymBool) else bool(self) == other

    def __ne__(self, other: object) -> Bool:  # type: ignore[override]
        return sym_not(self == other)

    def __bool__(self) -> bool:
        return self.env._branch(self.form)

    def __index__(self) -> int:
        return int(bool(self))

    def __copy__(self) -> SymBool:
        return self

    def __deepcopy__(self, memo: object) -> SymBool:
        return self

    def __repr__(self) -> str:
        return format_condition(self.form)


Int: TypeAlias = int | SymInt
Bool: TypeAlias = bool | SymBool
_INTEGRAL = (SymInt, int, SymBool, numbers.Integral)
_REAL = (SymFloat, numbers.Real)
_NUMBER = (*_INTEGRAL, *_REAL)


def sym_not(condition: Bool) -> Bool:
    return ~condition if isinstance(condition, SymBool) else not condition


def sym_max(a: Int, b: Int, *more: Int) -> Int:
    """`max` that adds no guard."""
    if more:
        return reduce(sym_max, (a, b, *more))
    return (a if a > b else b) if type(a) is int and type(b) is int else _extremum("max", a, b)


def sym_min(a: Int, b: Int, *more: Int) -> Int:
    """`min` that adds no guard."""
    return reduce(sym_min, (a, b, *more)) if more else _extremum("min", a, b)


def _extremum(kind: Literal["min", "max"], a: Int, b: Int) -> Int:
    symbolic = a if isinstance(a, SymInt) else b
    if not isinstance(symbolic, SymInt):
        if (type(a) is not int or type(b) is not int) and (owner := env_of_sympy(a) or env_of_sympy(b)):
            return _extremum(kind, owner.from_sympy(a), owner.from_sympy(b))
        return max(a, b) if kind == "max" else min(a, b)
    env = symbolic.env
    x, y = SymInt.form_of(a, env), SymInt.form_of(b, env)
    for winner, (larger, smaller) in ((a, (x, y)), (b, (y, x))):
        if env._proves_on_every_branch(
            at_least(larger, smaller) if kind == "max" else at_least(smaller, larger)
        ):
            return winner if type(winner) is SymInt else symbolic._with(larger)
    return symbolic._with(algebra.extremum(kind, x, y))
