"""`SymFloat`: a float that depends on symbols or on data. Nothing is ever proved about one."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from symshape.base import LimitError, UndecidableError

MAX_FLOAT_OPERATIONS = 300

_SPELLINGS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}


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
    __floor__, __ceil__, __trunc__ = _on_value(math.floor), _on_value(math.ceil), _on_value(math.trunc)

    def __neg__(self) -> SymFloat:
        return self * -1

    def __abs__(self) -> SymFloat:
        return SymFloat(abs, (self,))

    def __repr__(self) -> str:
        if self._function is None or self._operations > MAX_FLOAT_OPERATIONS:
            return "<float>"
        name, operands = self._function.__name__, [f"({each!r})" for each in self._operands]
        return f" {_SPELLINGS[name]} ".join(operands) if name in _SPELLINGS else name + operands[0]
