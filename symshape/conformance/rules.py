"""A rule of the spec, and the vectors that test it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs

from symshape.conformance.answers import answer
from symshape.conformance.values import FORMAT_VERSION, Json, extents

NEEDS = ("symbols", "python", "expressions", "operators", "large")
_LARGE = 1 << 22
OPERATORS = "operators"
"""The chapter that holds a rule for each operator."""


class Draft(NamedTuple):
    """A case and what is expected of it, before it has a rule and an id."""

    case: Json
    expect: Json


def _fingerprint(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def chapter_of(rule_id: str) -> str:
    """An operator's rule has the operator's name, as in `aten::add.Tensor`."""
    return OPERATORS if "::" in rule_id else rule_id.partition(".")[0]


class Vector:
    """It holds JSON as text, since a run may have several hundred thousand."""

    def __init__(self, rule: str, case: Json, expect: Json) -> None:
        self.rule = rule
        self.id = f"{rule}/{_fingerprint(case, 8)}"
        """Depends on nothing but the rule and the case, so a list of ids outlives the addition of vectors."""
        self._case, self._expect = json.dumps(case), json.dumps(expect)
        self.is_operator = "op" in case

    @property
    def case(self) -> Json:
        return dict(json.loads(self._case))

    @property
    def expect(self) -> Json:
        return dict(json.loads(self._expect))

    @property
    def needs(self) -> list[str]:
        case = self.case
        tensor = case.get("tensor", {})
        is_symbolic = "symbols" in case or "bit" in tensor
        has_conditions = '"condition"' in json.dumps(tensor.get("python_overrides"))
        needed = {
            "symbols": is_symbolic,
            "python": "python_overrides" in tensor,
            "expressions": has_conditions or (is_symbolic and "kind" not in case),
            "operators": self.is_operator,
            "large": self.is_operator and any(extent > _LARGE for extent, _ in extents([case, self.expect])),
        }
        return [need for need in NEEDS if needed[need]]

    def needs_any(self, needs: Collection[str]) -> bool:
        return bool(needs) and any(need in needs for need in self.needs)

    def question(self) -> str:
        """What an implementation is sent: no rule and no expectation."""
        return self._case

    def to_json(self) -> Json:
        header = {"format": FORMAT_VERSION, "id": self.id, "rule": self.rule, "needs": self.needs}
        return header | self.case | {"expect": self.expect}


@attrs.frozen
class SpecRule:
    id: str
    summary: str
    drafts: Callable[[], Iterable[Draft]]

    @property
    def chapter(self) -> str:
        return chapter_of(self.id)

    @property
    def vectors(self) -> dict[str, Vector]:
        """By id. Only the spec's are kept, since those of all the operators would fill the memory."""
        return self._make_vectors() if self.chapter == OPERATORS else self._kept_vectors

    @cached_property
    def _kept_vectors(self) -> dict[str, Vector]:
        return self._make_vectors()

    def _make_vectors(self) -> dict[str, Vector]:
        return {vector.id: vector for vector in (Vector(self.id, *each) for each in self.drafts())}


def digest(vectors: Sequence[Vector]) -> str:
    return _fingerprint([[vector.case, vector.expect] for vector in vectors], 16)


@attrs.define
class Chapter:
    name: str
    rules: list[SpecRule] = attrs.Factory(list)

    def rule(self, name: str, summary: str) -> Callable[[Callable[[], Iterator[Draft]]], None]:
        """Declare a rule by decorating the function that yields its vectors."""
        return lambda drafts: self.rules.append(SpecRule(f"{self.name}.{name}", summary, drafts))


def expecting(case: Json, *paths: str) -> Draft:
    """The case, held to the model's answer in the parts that its rule is about, such as `state.bit`.

    Whether it is rejected, and with which code, is always expected.
    """
    reply = answer(case)
    assert "guarded" in reply or case["kind"] == "integer", f"{case} is malformed: {reply}"
    expect: Json = {"error": True, "code": reply["code"]} if "error" in reply else {}
    for path in paths:
        outer, _, inner = path.partition(".")
        if outer in reply:
            expect[outer] = expect.get(outer, {}) | {inner: reply[outer][inner]} if inner else reply[outer]
    return Draft(case, expect)
