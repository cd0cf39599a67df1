"""Choose vectors by chapter, rule or id, and by what they need."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from symshape.base import InputError, Position, did_you_mean, shorten
from symshape.conformance.chapters import RULES
from symshape.conformance.rules import NEEDS, Rule, Vector


def names(pattern: str, vector: Vector) -> bool:
    """Whether a chapter, a rule id (either may hold `*`) or a vector id stands for the vector."""
    return pattern == vector.id or _names_rule(pattern, vector.rule)


def _names_rule(pattern: str, rule_id: str) -> bool:
    return fnmatchcase(rule_id, pattern) or fnmatchcase(rule_id.partition(".")[0], pattern)


def rules_named(pattern: str, where: Position | None = None) -> list[Rule]:
    rule_id, is_vector, _ = pattern.partition("/")
    if is_vector:
        rules = [rule for rule in RULES if rule.id == rule_id and pattern in rule.vectors]
    else:
        rules = [rule for rule in RULES if _names_rule(pattern, rule.id)]
    if not rules:
        known = [name for rule in RULES for name in (rule.id, rule.chapter) if not is_vector]
        message = f"{shorten(pattern)!r} names no chapter, rule or vector{did_you_mean(pattern, known)}"
        raise InputError("unknown-rule", f"{message}; `symshape vectors --list` shows the rules", where)
    return rules


def select_vectors(
    only: Sequence[str] = (), skip: Sequence[str] = (), without: Sequence[str] = ()
) -> list[Vector]:
    """Those that `only` names, or all, less those that `skip` names or that need something in `without`."""
    for need in without:
        if need not in NEEDS:
            raise InputError(
                "unknown-need", f"no vector needs {shorten(need)!r}; expected {', '.join(NEEDS)}"
            )
    for pattern in skip:
        rules_named(pattern)
    wanted = {rule.id for pattern in only or ["*"] for rule in rules_named(pattern)}
    selected = [
        vector
        for rule in RULES
        if rule.id in wanted and not any(_names_rule(pattern, rule.id) for pattern in skip)
        for vector in rule.vectors.values()
        if (not only or any(names(pattern, vector) for pattern in only))
        and vector.id not in skip
        and not any(need in vector.needs for need in without)
    ]
    if not selected:
        raise InputError("no-vectors", "the options together leave no vector")
    return selected
