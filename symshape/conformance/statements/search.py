"""Find the shortest account of a property that holds in every observed run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from symshape.base import SymshapeError
from symshape.conformance.statements.observations import Observation

Law: TypeAlias = Callable[[Observation, Any], object]
"""Whether it holds of one result of a run."""
Condition: TypeAlias = Callable[[Observation], object]

_MAX_CASES = 3
_MIN_RUNS_PER_CASE = 2


def describe(
    results: Sequence[tuple[Observation, Any]],
    laws: Mapping[str, Law],
    conditions: Mapping[str, Condition],
) -> str | None:
    """One law; or cases, as "A if X; otherwise B"; or two laws between which it varies; or the usual case.

    Earlier laws and conditions win.
    """
    everything = frozenset(range(len(results)))
    holds = {text: {i for i in everything if is_true(law, *results[i])} for text, law in laws.items()}
    if text := _covering(holds, everything):
        return text
    applies = {
        text: {i for i in everything if is_true(test, results[i][0])} for text, test in conditions.items()
    }
    for count in range(1, _MAX_CASES + 1):
        if cases := _by_cases(holds, applies, everything, count):
            return "; ".join(cases)
    for first, covered in holds.items():
        if second := _covering(holds, everything - covered):
            return f"{first}, or {second}, as the vectors show"
    usual = (
        f"{text} if {condition}; otherwise as the vectors show"
        for condition, met in sorted(applies.items(), key=lambda item: -len(item[1]))
        if 2 * len(met) > len(everything) and (text := _covering(holds, frozenset(met)))
    )
    return next(usual, None)


def is_true(test: Callable[..., object], *arguments: Any) -> bool:
    """A law about an argument that is absent, or that makes no sense of it, does not hold."""
    try:
        return bool(test(*arguments))
    except (SymshapeError, AttributeError, TypeError, ValueError, IndexError):
        return False


def _covering(holds: Mapping[str, set[int]], runs: frozenset[int]) -> str | None:
    return next((text for text, covered in holds.items() if runs <= covered), None)


def _by_cases(
    holds: Mapping[str, set[int]], applies: Mapping[str, set[int]], runs: frozenset[int], count: int
) -> list[str] | None:
    if not count:
        text = _covering(holds, runs)
        return [f"otherwise {text}"] if text else None
    for condition, met in applies.items():
        is_worth_it = min(len(runs & met), len(runs - met)) >= _MIN_RUNS_PER_CASE
        text = _covering(holds, runs & met) if is_worth_it else None
        if text and (rest := _by_cases(holds, applies, runs - met, count - 1)):
            return [f"{text} if {condition}", *rest]
    return None
