"""Choose vectors by chapter, rule, operator or id, and by what they need."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from symshape.base import InputError, Position, UnsupportedError, did_you_mean, shorten
from symshape.conformance.chapters import RULES
from symshape.conformance.operators.names import select_operators
from symshape.conformance.operators.vectors import operator_rule
from symshape.conformance.rules import NEEDS, OPERATORS, SpecRule, Vector, chapter_of
from symshape.ops import find_op, supported_ops

_SUMMARIES = {rule.id: rule.summary for rule in RULES}


def summary_of(rule_id: str) -> str:
    """For an operator, its schema. A file of vectors may also have rules of its own."""
    try:
        return _SUMMARIES.get(rule_id) or find_op(rule_id).schema.text
    except UnsupportedError:
        return "a rule that is not in the spec"


def names(pattern: str, vector: Vector) -> bool:
    """Whether a chapter, a rule id (either may hold `*`) or a vector id stands for the vector."""
    return pattern == vector.id or ("/" not in pattern and names_rule(pattern, vector.rule))


@lru_cache(1 << 16)
def names_rule(pattern: str, rule_id: str) -> bool:
    return "/" not in pattern and (fnmatchcase(rule_id, pattern) or fnmatchcase(chapter_of(rule_id), pattern))


def rules_named(pattern: str, where: Position | None = None) -> list[SpecRule]:
    """An operator's rule must be asked for: a bare wildcard means the spec's."""
    rule_id, is_vector, _ = pattern.partition("/")
    if is_vector:
        rules = [rule for rule in _candidates(pattern) if rule.id == rule_id and pattern in rule.vectors]
    else:
        rules = [rule for rule in _candidates(pattern) if names_rule(pattern, rule.id)]
    if not rules:
        candidates = () if is_vector else (*RULES, *_candidates(OPERATORS))
        known = [name for rule in candidates for name in (rule.id, rule.chapter)]
        close = did_you_mean(f"aten::{pattern}" if f"aten::{pattern}" in known else pattern, known)
        message = f"{shorten(pattern)!r} names no chapter, rule or vector{close}"
        raise InputError("unknown-rule", f"{message}; `symshape vectors --list` shows the rules", where)
    return rules


def _candidates(pattern: str) -> Iterable[SpecRule]:
    return map(operator_rule, supported_ops()) if chapter_of(pattern) == OPERATORS else RULES


def check_name(pattern: str, where: Position | None = None) -> None:
    """Refuse what can name no vector. Any id will do for an operator, since fuzzing makes new ones."""
    of_operator = re.fullmatch(r"(\w+::[\w.]+)/[0-9a-f]{8}", pattern)
    rules_named(of_operator[1] if of_operator else pattern, where)


def select_vectors(*patterns: Sequence[str], **options: Any) -> list[Vector]:
    return list(stream_vectors(*patterns, **options))


def stream_vectors(
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    without: Sequence[str] = (),
    operators: Sequence[str] = (),
    *,
    stored: Sequence[Vector] | None = None,
    track: Callable[[Sequence[SpecRule]], Iterable[SpecRule]] = iter,
) -> Iterator[Vector]:
    """Those that `only` and `operators` name, less those that `skip` names or that need what is `without`.

    They come from `stored`, if it is given. With nothing named, they are all of that, or all the spec's.
    `track` walks the rules whose vectors are to be made, and so can show progress.
    """
    check_needs(without)
    chosen = {op.name for op in select_operators(operators)}
    vectors: Iterable[Vector] = stored or ()
    if stored is None:
        for pattern in skip:
            check_name(pattern)
        rules = [rule for rule in _rules_of(only, operators) if not any(names_rule(p, rule.id) for p in skip)]
        vectors = (vector for rule in track(rules) for vector in rule.vectors.values())
    is_empty = True
    for vector in vectors:
        is_named = vector.rule in chosen or any(names(each, vector) for each in only) or not (only or chosen)
        if is_named and not any(names(each, vector) for each in skip) and not vector.needs_any(without):
            is_empty = False
            yield vector
    if is_empty:
        raise InputError("no-vectors", "the options together leave no vector")


def check_needs(needs: Sequence[str]) -> None:
    for need in needs:
        if need not in NEEDS:
            message = f"no vector needs {shorten(need)!r}; expected {', '.join(NEEDS)}"
            raise InputError("unknown-need", message)


def _rules_of(only: Sequence[str], operators: Sequence[str]) -> list[SpecRule]:
    """The spec's in its order, and then the operators' in the order given."""
    if not only and not operators:
        return list(RULES)
    named = {rule.id: rule for pattern in only for rule in rules_named(pattern)}
    named |= {op.name: operator_rule(op) for op in select_operators(operators)}
    in_spec = [rule for rule in RULES if rule.id in named]
    return in_spec + [rule for rule in named.values() if rule.chapter == OPERATORS]
