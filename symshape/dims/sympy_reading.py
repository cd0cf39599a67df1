"""Read a sympy expression as a size or a condition. Nodes are told by name, so sympy is not imported."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any

from symshape.base import InputError, LimitError, shorten
from symshape.dims.symbolic import SymInt, mixed_environments, sym_max, sym_min, sym_not
from symshape.dims.sympy_view import is_sympy

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv

# sympy's nodes, ours and PyTorch's. Each operation is folded over the node's arguments.
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "FloorMod", "PythonMod"], operator.mod),
    **dict.fromkeys(["Max", "Maximum"], sym_max),
    **dict.fromkeys(["Min", "Minimum"], sym_min),
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
    "And": operator.and_,
    "Or": operator.or_,
}


def read_sympy(expr: Any, env: ShapeEnv) -> Any:
    return translate_sympy(expr, partial(_symbol, env)) if is_sympy(expr) else expr


def _symbol(env: ShapeEnv, symbol: Any) -> SymInt:
    size: SymInt = symbol.size if hasattr(symbol, "size") else env._declared(symbol.name)
    if size.env is not env:
        raise mixed_environments(f"using {size} here")
    return size


def translate_sympy(expr: Any, value_of_symbol: Callable[[Any], SymInt]) -> Any:
    """An `Int` or a `Bool` that has the expression's value."""

    @cache
    def read(node: Any) -> Any:
        kind = type(node).__name__
        if node.is_Integer:
            return int(node)
        if node.is_Symbol:
            return value_of_symbol(node)
        if kind in _OPERATIONS:
            return reduce(_OPERATIONS[kind], map(read, node.args))
        if kind in ("BooleanTrue", "BooleanFalse"):
            return bool(node)
        if kind in ("Abs", "Not"):
            return (abs if kind == "Abs" else sym_not)(read(node.args[0]))
        if kind in ("floor", "ceiling"):
            dividend, divisor = map(read, node.args[0].as_numer_denom())
            return dividend // divisor if kind == "floor" else -(-dividend // divisor)
        if kind in ("Pow", "PowByNatural") and (exponent := read(node.args[1])) >= 0:
            return read(node.args[0]) ** exponent
        problem = f"cannot use {shorten(str(expr))}: {shorten(str(node))} is not an integer expression"
        raise InputError("bad-expression", f"{problem}; write a quotient with // or sympy.floor")

    try:
        return read(expr)
    except RecursionError:
        raise LimitError("an expression is nested too deeply") from None
