"""Read expressions and conditions from Python text. The text is parsed with `ast` and never run."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from symshape.base import InputError, LimitError, shorten
from symshape.dims import algebra
from symshape.dims.conditions import Condition, all_of, at_least, equal, greater, join, negate, unequal
from symshape.dims.expr import MAX_COEFFICIENT_BITS, Expr, add, mul, neg, power, sub, symbol, tree_size
from symshape.dims.printing import MAX_PRINTED_NODES, format_expr

MAX_TEXT_LENGTH = 20_000


def _power(base: Expr, exponent: Expr) -> Expr:
    if not isinstance(exponent, int) or exponent < 0:
        message = f"an exponent must be a non-negative integer, not {shorten(format_expr(exponent))}"
        raise InputError("bad-expression", message)
    return power(base, exponent)


_ARITHMETIC: dict[type[ast.operator], Callable[[Expr, Expr], Expr]] = {
    ast.Add: add,
    ast.Sub: sub,
    ast.Mult: mul,
    ast.FloorDiv: algebra.floordiv,
    ast.Mod: algebra.mod,
    ast.Pow: _power,
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Expr, Expr], Condition]] = {
    ast.Eq: equal,
    ast.NotEq: unequal,
    ast.GtE: at_least,
    ast.Gt: greater,
    ast.LtE: lambda a, b: at_least(b, a),
    ast.Lt: lambda a, b: greater(b, a),
}


def parse_expr(text: str) -> Expr:
    """An integer expression of `+ - * // % **`, `min` and `max`. Every name is a symbol."""
    return expr_from_ast(_parse(text))


def parse_exprs(text: str) -> list[Expr]:
    """A list of expressions as people type one: `B,3`, `[B, 3]`, `(B, 3)`, `B 3` or `torch.Size([2, 3])`."""
    text = unicodedata.normalize("NFKC", text).strip().removeprefix("torch.Size")
    if re.fullmatch(r"[\[(]?[\w\s]*[\])]?", text):
        text = re.sub(r"(?<=\w)\s+(?=\w)", ",", text) or "()"
    node = _parse(text)
    return [expr_from_ast(item) for item in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])]


def parse_condition(text: str) -> Condition:
    """Comparisons of integer expressions, joined by `and`, `or` and `not`."""
    return condition_from_ast(_parse(text))


def expr_from_ast(node: ast.expr) -> Expr:
    with _plain_errors():
        return _expr(node)


def condition_from_ast(node: ast.expr) -> Condition:
    with _plain_errors():
        return _condition(node)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (RecursionError, MemoryError):
        raise LimitError("an expression is nested too deeply") from None
    except ZeroDivisionError:
        raise InputError("division-by-zero", "an expression divides by zero") from None


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(f"an expression is longer than {MAX_TEXT_LENGTH:,} characters")
    with _plain_errors(), warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else str(error)
            raise InputError("bad-expression", f"cannot read {shorten(text)!r}: {reason}") from None


def _expr(node: ast.expr) -> Expr:
    # A long sum leans left. Walking down that side in a loop keeps its length off the stack.
    pending = []
    while isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        pending.append(node)
        node = node.left
    result = _operand(node)
    for step in reversed(pending):
        result = _ARITHMETIC[type(step.op)](result, _expr(step.right))
        if tree_size(result) > MAX_PRINTED_NODES:
            raise LimitError(f"an expression expands to more than {MAX_PRINTED_NODES:,} nodes")
    return result


def _operand(node: ast.expr) -> Expr:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            if value.bit_length() > MAX_COEFFICIENT_BITS:
                raise LimitError(f"an integer has more than {MAX_COEFFICIENT_BITS:,} bits")
            return value
        case ast.Name(id=name) if name not in ("min", "max"):
            return symbol(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return neg(_expr(operand))
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _expr(operand)
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as args, keywords=[]):
            return algebra.extremum("min" if name == "min" else "max", *map(_expr, args))
        case ast.BinOp(op=ast.Div()):
            raise _unexpected(node, "sizes are integers, so write // for /")
    raise _unexpected(node, "expected integers and symbols joined by + - * // % **, min or max")


def _condition(node: ast.expr) -> Condition:
    match node:
        case ast.Constant(value=bool(value)):
            return value
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return negate(_condition(operand))
        case ast.BoolOp(op=op, values=values):
            return join("and" if isinstance(op, ast.And) else "or", [_condition(value) for value in values])
        case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _COMPARISONS for op in ops):
            operands = [_expr(operand) for operand in (left, *rest)]
            return all_of(_COMPARISONS[type(op)](a, b) for op, a, b in zip(ops, operands, operands[1:]))
    raise _unexpected(node, "expected comparisons joined by and, or, not")


def _unexpected(node: ast.expr, expectation: str) -> InputError:
    try:
        text = shorten(ast.unparse(node))
    except ValueError:  # an integer too long to print
        text = "an expression"
    return InputError("bad-expression", f"cannot use {text}: {expectation}")
