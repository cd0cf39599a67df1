"""Decide a claim from the declared ranges and the assumptions. Hints play no part."""

import ast
import warnings
from collections.abc import Mapping

import attrs

from symshape.base import InputError, LimitError, RejectedError
from symshape.conformance.values import Json, declare_symbols, field, malformed
from symshape.dims import Bool, ShapeEnv, SymInt, instantiate_condition, known, parse_condition, sym_all

_MAX_ASSUMPTIONS = 100
_VERDICTS = {True: "always", False: "never", None: "unknown"}


@attrs.frozen(eq=False)
class _Statement:
    condition: Bool
    requirements: list[Bool]
    """That no divisor is zero. Simplifying takes this for granted: it makes `b // b` into 1."""

    def is_defined(self) -> bool:
        return all(map(known, self.requirements))


def answer_claim(case: Json) -> Json:
    env = declare_symbols(case, use_hints=False)
    texts = field(case, "assume", list)
    if len(texts) > _MAX_ASSUMPTIONS:
        raise LimitError(f"a claim may have {_MAX_ASSUMPTIONS} assumptions, got {len(texts):,}")
    symbols = env.symbols
    claim, *assumptions = (_read(text, symbols) for text in (case["claim"], *texts))
    try:
        _assume(env, assumptions)
    except RejectedError:
        return {"result": "unknown"}  # a contradiction makes every claim both always and never true
    return {"result": _VERDICTS[env.prove(claim.condition) if claim.is_defined() else None]}


def _assume(env: ShapeEnv, pending: list[_Statement]) -> None:
    """One assumption may show another's divisor not to be zero. Leaving out the rest is always sound."""
    while usable := [each for each in pending if each.is_defined()]:
        # As one condition: checked in turn, each would first be put to the prover with all before it.
        env.check(sym_all(each.condition for each in usable))
        pending = [each for each in pending if each not in usable]


def _read(text: object, symbols: Mapping[str, SymInt]) -> _Statement:
    if not isinstance(text, str):
        raise malformed("a condition as text", text)
    try:
        conditions = [parse_condition(text), *(parse_condition(f"({each}) != 0") for each in _divisors(text))]
    except InputError as error:
        if error.code != "division-by-zero":
            raise
        return _Statement(False, requirements=[False])
    condition, *requirements = (instantiate_condition(each, symbols) for each in conditions)
    return _Statement(condition, requirements)


def _divisors(text: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse(text.strip(), mode="eval"))
    divisions = (n for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.FloorDiv | ast.Mod))
    return list(dict.fromkeys(ast.unparse(division.right) for division in divisions))
