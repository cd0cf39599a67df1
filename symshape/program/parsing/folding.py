"""Arithmetic that the parser does itself: on literals, and on integers that have names."""

import ast
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from symshape.base import InputError, LimitError, shorten
from symshape.dims import Expr, Poly, algebra, expr
from symshape.dims.printing import MAX_PRINTED_NODES
from symshape.program.operations import OPERATIONS
from symshape.program.structure import require_bounded

NOT_CONSTANT = object()

OPERATION_OF_NODE: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "~",
}
_ON_EXPRESSIONS: dict[str, Callable[..., Expr]] = {
    "+": expr.add,
    "-": expr.sub,
    "*": expr.mul,
    "//": algebra.floordiv,
    "%": algebra.mod,
    "**": expr.power,
    "neg": expr.neg,
    "min": lambda *operands: algebra.extremum("min", *operands),
    "max": lambda *operands: algebra.extremum("max", *operands),
}


def fold(operation: str, operands: Sequence[Any]) -> Any:
    """The result, or `NOT_CONSTANT` if it is neither a literal nor an integer expression."""
    if operation == "pos":
        return operands[0]
    kinds = set(map(type, operands))
    try:
        if kinds <= {int, Poly} and _is_integer_operation(operation, operands):
            return _bounded_expression(_ON_EXPRESSIONS[operation](*operands))
        if kinds <= {int, float, complex, bool} or (
            operation in ("+", "*") and tuple in kinds and kinds <= {tuple, int}
        ):
            apply = OPERATIONS[operation].apply
            return require_bounded(apply(*operands) if len(operands) < 3 else reduce(apply, operands))
    except ZeroDivisionError:
        raise InputError("division-by-zero", "an expression divides by zero") from None
    except (TypeError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError("bad-expression", f"cannot apply {operation}: {shorten(str(error))}") from None
    return NOT_CONSTANT


def _is_integer_operation(operation: str, operands: Sequence[Expr]) -> bool:
    if operation == "**":
        return type(operands[1]) is int and operands[1] >= 0
    return operation in _ON_EXPRESSIONS


def _bounded_expression(result: Expr) -> Any:
    if expr.tree_size(result) > MAX_PRINTED_NODES:
        raise LimitError(f"an expression expands to more than {MAX_PRINTED_NODES:,} nodes")
    return require_bounded(result)
