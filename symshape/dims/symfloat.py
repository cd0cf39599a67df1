"""`SymFloat`: a float that depends on symbols or on data. Nothing is ever proved about one."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from symshape.base import LimitError, UndecidableError

MAX_FLOAT_OPERATIONS = 300
_LARGEST_EXACT = 2**53 - 1

_SPELLINGS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}


def format_symbolic(value: object, spec: str) -> str:
    """Printing adds no guard, so a format that only numbers have, such as `,` or `.2f`, is passed over."""
    try:
        return format(str(value), spec)
    except ValueError:
        return str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, SymFloat | numbers.Real | SupportsIndex)


def _deferred(name: str) -> tuple[Callable[[SymFloat, Any], SymFloat], Callable[[SymFloat, Any], SymFloat]]:
    function = getattr(operator, name)
    return (
        lambda self, other: SymFloat(function, (self, other)) if _is_number(other) else NotImplemented,
        lambda self, other: SymFloat(function, (other, self)) if _is_number(other) else NotImplemented,
    )


def _on_value(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(float(self), *others)


class SymFloat:
    """Arithmetic stays opaque. Asking for the value guards each integer it was computed from."""

    __slots__ = ("_function", "_operands", "_operations")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, function: Callable[..., float] | None = None, operands: tuple[Any, ...] = ()) -> None:
        """Without a function, it stands for a value read from a tensor."""
        self._function = function
        self._operands = operands
        # Shared operands count each time, as they do in evaluating and in printing.
        inner = sum(each._operations for each in operands if isinstance(each, SymFloat))
        self._operations: int = min(inner, MAX_FLOAT_OPERATIONS) + 1

    def __float__(self) -> float:
        if self._function is None:
            message = "the value of a float read from a tensor is unknown; pass it to operators as it is"
            raise UndecidableError("undecidable", message)
        if self._operations > MAX_FLOAT_OPERATIONS:
            raise LimitError(f"the value of a symbolic float takes over {MAX_FLOAT_OPERATIONS} operations")
        values = [int(each) if isinstance(each, SupportsIndex) else float(each) for each in self._operands]
        return float(self._function(*values))

    __add__, __radd__ = _deferred("add")
    __sub__, __rsub__ = _deferred("sub")
    __mul__, __rmul__ = _deferred("mul")
    __truediv__, __rtruediv__ = _deferred("truediv")
    __floordiv__, __rfloordiv__ = _deferred("floordiv")
    __mod__, __rmod__ = _deferred("mod")
    __pow__, __rpow__ = _deferred("pow")
    __eq__, __ne__ = _on_value(operator.eq), _on_value(operator.ne)
    __lt__, __le__ = _on_value(operator.lt), _on_value(operator.le)
    __gt__, __ge__ = _on_value(operator.gt), _on_value(operator.ge)
    __bool__, __int__, __round__ = _on_value(bool), _on_value(int), _on_value(round)
    __trunc__ = _on_value(math.trunc)

    def __floor__(self) -> Any:
        quotient = self._as_exact_quotient()
        return math.floor(float(self)) if quotient is None else quotient[0] // quotient[1]

    def __ceil__(self) -> Any:
        quotient = self._as_exact_quotient()
        return math.ceil(float(self)) if quotient is None else (quotient[0] + quotient[1] - 1) // quotient[1]

    def _as_exact_quotient(self) -> tuple[Any, int] | None:
        """`n / 3` rounds as the exact quotient does while `n` fits a float, which is guarded."""
        match self._operands:
            case (dividend, int(divisor)) if self._function is operator.truediv and divisor > 0:
                if isinstance(dividend, SymFloat):
                    return None
                fits = abs(dividend) <= _LARGEST_EXACT
                if fits is True or (fits is not False and fits.env._require(fits.form)):
                    return dividend, divisor
        return None

    def __format__(self, spec: str) -> str:
        return format_symbolic(self, spec)

    def __neg__(self) -> SymFloat:
        return self * -1

    def __abs__(self) -> SymFloat:
        return SymFloat(abs, (self,))

    def __repr__(self) -> str:
        if self._function is None or self._operations > MAX_FLOAT_OPERATIONS:
            return "<float>"
        name, operands = self._function.__name__, list(map(repr, self._operands))
        if name not in _SPELLINGS:
            return f"{name}({operands[0]})"
        is_simple = [text.replace(".", "").isalnum() for text in operands]
        return f" {_SPELLINGS[name]} ".join(t if bare else f"({t})" for t, bare in zip(operands, is_simple))
