"""Shorten a condition before people read it as a guard."""

from symshape.dims.conditions import Condition, Junction, all_of, join, negate, relations_in
from symshape.dims.prover.facts import Facts
from symshape.dims.prover.learning import assume
from symshape.dims.prover.search import decide

# Each part is proved against all the others, which is quadratic.
_MAX_RELATIONS = 16


def without_settled_parts(facts: Facts, condition: Condition) -> Condition:
    if isinstance(condition, Junction):
        return join(condition.op, (without_settled_parts(facts, part) for part in condition.parts))
    verdict = decide(facts, condition)
    return condition if verdict is None else verdict


def tidy(facts: Facts, condition: Condition) -> Condition:
    """A condition that is equivalent under the facts, without the parts that its other parts make idle."""
    if not isinstance(condition, Junction) or _length(condition) > _MAX_RELATIONS:
        return without_settled_parts(facts, condition)
    parts: list[Condition] = list(condition.parts)
    # A part matters only where the others leave the outcome open. The longest is the first to go.
    for index in sorted(range(len(parts)), key=lambda each: -_length(parts[each])):
        others = parts[:index] + parts[index + 1 :]
        context = assume(facts, all_of(others if condition.op == "and" else map(negate, others)))
        parts[index] = condition.op == "and" if context is None else tidy(context, parts[index])
    return join(condition.op, parts)


def _length(condition: Condition) -> int:
    return sum(1 for _ in relations_in(condition))
