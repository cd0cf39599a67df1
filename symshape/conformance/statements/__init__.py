"""An operator's rule in words and formulas, found by running the rule, so that it cannot drift from it."""

from collections.abc import Iterator

import attrs

from symshape.conformance.statements.conditions import conditions_of, edges_of
from symshape.conformance.statements.formulas import formulas
from symshape.conformance.statements.laws import LAWS, LOOSE_LAWS
from symshape.conformance.statements.notation import show_call, show_value
from symshape.conformance.statements.observations import Observation, clarity, observe_rule, plainer
from symshape.conformance.statements.requirements import requirements
from symshape.conformance.statements.search import describe, is_true
from symshape.ops import OpOverload, tensors_in

BY_FORMULA = "see the formulas"


@attrs.frozen
class Statement:
    operator: str
    schema: str
    tags: list[str]
    requires: dict[str, str]
    """Each requirement, with a call that breaks it."""
    results: dict[str, dict[str, str]]
    """By the result's name, and then by property: its sizes, strides, storage and dtype."""
    formulas: list[str]
    example: str | None
    edge_cases: dict[str, str]
    """Accepted calls on which the formulas are silent, by what is unusual about each."""


def state_rule(op: OpOverload) -> Statement:
    observations = observe_rule(op)
    accepted = [each for each in observations if each.error is None]
    results = dict(_results(op, accepted))
    unstated = {name for facts in results.values() for name, text in facts.items() if BY_FORMULA in text}
    needs_formulas = bool(unstated) or (bool(op.schema.returns) and not results)
    found = formulas(accepted, with_strides="strides" in unstated) if needs_formulas else []
    for facts in () if found else results.values():
        facts.update({aspect: text.replace(BY_FORMULA, "see the vectors") for aspect, text in facts.items()})
    return Statement(
        operator=op.name,
        schema=op.schema.text,
        tags=[str(tag.name).lower().replace("_", " ") for tag in op.tags],
        requires=requirements([each for each in observations if each.error is not None]),
        results=results,
        formulas=found,
        example=_example(accepted),
        edge_cases=dict(_edge_cases(op, accepted)) if needs_formulas else {},
    )


def _results(op: OpOverload, accepted: list[Observation]) -> Iterator[tuple[str, dict[str, str]]]:
    returns = op.schema.returns
    for index, returned in enumerate(returns):
        name = returned.name or ("result" if len(returns) == 1 else f"result {index}")
        values = [(each, op.schema.results_as_list(each.result)[index]) for each in accepted]
        tensors = [(each, tensor) for each, value in values for tensor in tensors_in(value)[:3]]
        if not tensors:
            continue
        facts = {}
        if any(value is None for _, value in values):
            presence = {
                "yes": lambda given, value: value is not None,
                "no": lambda given, value: value is None,
            }
            facts["defined"] = describe(values, presence, conditions_of(op)) or "it varies"
        for aspect, laws_of in LAWS.items():
            facts[aspect] = (
                describe(tensors, laws_of(op), conditions_of(op))
                or describe(tensors, LOOSE_LAWS.get(aspect, {}), {})
                or BY_FORMULA
            )
        facts["sizes"] = facts["sizes"].replace("as the vectors show", BY_FORMULA)
        yield f"each of {name}" if "[" in returned.type else name, facts


def _edge_cases(op: OpOverload, accepted: list[Observation]) -> Iterator[tuple[str, str]]:
    for edge, test in edges_of(op).items():
        if found := [each for each in accepted if is_true(test, each)]:
            chosen = min(found, key=clarity)
            if is_true(test, plain := plainer(chosen)):
                chosen = plain
            yield edge, _shown(chosen)


def _example(accepted: list[Observation]) -> str | None:
    return _shown(plainer(min(accepted, key=clarity))) if accepted else None


def _shown(run: Observation) -> str:
    return f"{show_call(run.call)} -> {show_value(run.result)}"
