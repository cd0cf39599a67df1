"""Expressions and conditions as Python text, which `parsing` reads back."""

import itertools
from collections.abc import Mapping
from functools import lru_cache

from symshape.base import LimitError
from symshape.dims.conditions import Condition, Junction, sides
from symshape.dims.expr import Atom, Expr, Monomial, as_atom, inner_first, tree_size

MAX_PRINTED_NODES = 200_000


@lru_cache(1024)
def format_expr(expr: Expr) -> str:
    if tree_size(expr) > MAX_PRINTED_NODES:
        raise LimitError(f"an expression is too large to write out: it has over {MAX_PRINTED_NODES:,} nodes")
    texts: dict[Atom, str] = {}
    for atom in inner_first(expr):
        texts[atom] = _format_atom(atom, texts)
    return _format_sum(expr, texts)


def format_condition(condition: Condition) -> str:
    if isinstance(condition, bool):
        return str(condition)
    if isinstance(condition, Junction):
        texts = [(part, format_condition(part)) for part in condition.parts]
        return f" {condition.op} ".join(
            f"({text})" if isinstance(part, Junction) else text for part, text in texts
        )
    left, op, right = sides(condition)
    return f"{format_expr(left)} {op} {format_expr(right)}"


def _format_atom(atom: Atom, texts: Mapping[Atom, str]) -> str:
    if atom.kind == "symbol":
        return atom.name
    args = [_format_sum(arg, texts) for arg in atom.args]
    if atom.kind in ("min", "max"):
        return f"{atom.kind}({', '.join(args)})"
    wrapped = [text if _binds_tightly(arg) else f"({text})" for arg, text in zip(atom.args, args)]
    return ("//" if atom.kind == "//" else " % ").join(wrapped)


def _binds_tightly(expr: Expr) -> bool:
    atom = as_atom(expr)
    return expr >= 0 if isinstance(expr, int) else atom is not None and atom.kind not in ("//", "%")


def _format_sum(expr: Expr, texts: Mapping[Atom, str]) -> str:
    if isinstance(expr, int):
        return str(expr)
    text = ""
    # Positive terms come first: `8 - B`, not `-B + 8`.
    for monomial, k in sorted(expr.terms.items(), key=lambda term: term[1] < 0):
        stands_alone = abs(k) == 1 and len(monomial) == 1 and (k > 0 or bool(text))
        product = texts[monomial[0]] if stands_alone else _format_product(abs(k), monomial, texts)
        sign = (" - " if k < 0 else " + ") if text else ("-" if k < 0 else "")
        text += sign + product
    return text


def _format_product(coefficient: int, monomial: Monomial, texts: Mapping[Atom, str]) -> str:
    factors = [str(coefficient)] if coefficient != 1 or not monomial else []
    for atom, repeats in itertools.groupby(monomial):
        text = f"({texts[atom]})" if atom.kind in ("//", "%") else texts[atom]
        exponent = len(list(repeats))
        factors.append(text if exponent == 1 else f"{text}**{exponent}")
    return "*".join(factors)
