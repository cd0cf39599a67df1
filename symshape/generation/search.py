"""Sweep a generator for a failing case, and shrink it.

The checkers do not run under Hypothesis's engine: a call costs the model far less than the engine's
bookkeeping, and a fault that needs two rare things at once shows only in a large, independent sample.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import Generic, NamedTuple, TypeVar

from symshape.base import require_count
from symshape.generation.choices import Chooser

Case = TypeVar("Case")
Fault = TypeVar("Fault")
Tape = tuple[int, ...]

_STARTING_POINTS = 8
_MAX_SHRINK_TRIALS = 3000


class Failure(NamedTuple, Generic[Case, Fault]):
    case: Case
    fault: Fault
    tape: Tape


def smallest_failure(
    generate: Callable[[Chooser], Case],
    judge: Callable[[Case], Fault | None],
    cost: Callable[[Case], int],
    examples: int,
    seed: int,
) -> Failure[Case, Fault] | None:
    """The cheapest case found for which `judge` returns a fault, or `None` if there is none."""
    require_count("examples", examples)
    random = Random(seed)
    failures: list[Failure[Case, Fault]] = []
    for _ in range(examples):
        case, tape = record(generate, random.randrange)
        if fault := judge(case):
            failures.append(Failure(case, fault, tape))
            if len(failures) == _STARTING_POINTS:
                break
    if not failures:
        return None
    return _shrink(min(failures, key=lambda each: cost(each.case)), generate, judge, cost)


def record(generate: Callable[[Chooser], Case], below: Callable[[int], int]) -> tuple[Case, Tape]:
    """A case, and the choices that made it."""
    tape: list[int] = []

    def recording(bound: int) -> int:
        tape.append(below(bound))
        return tape[-1]

    return generate(Chooser(recording)), tuple(tape)


def replay(generate: Callable[[Chooser], Case], tape: Tape) -> tuple[Case, Tape]:
    """Any tape gives a case: a choice out of range is cut down, and missing ones are 0."""
    choices = iter(tape)
    return record(generate, lambda bound: min(next(choices, 0), bound - 1))


def _shrink(
    best: Failure[Case, Fault],
    generate: Callable[[Chooser], Case],
    judge: Callable[[Case], Fault | None],
    cost: Callable[[Case], int],
) -> Failure[Case, Fault]:
    tried: set[Tape] = set()
    while len(tried) < _MAX_SHRINK_TRIALS:
        to_beat = cost(best.case), len(best.tape), best.tape
        for edited in simpler_tapes(best.tape):
            if edited in tried:
                continue
            tried.add(edited)
            case, tape = replay(generate, edited)
            if (cost(case), len(tape), tape) < to_beat and (fault := judge(case)):
                best = Failure(case, fault, tape)
                break
        else:
            break
    return best


def simpler_tapes(tape: Tape) -> Iterator[Tape]:
    for width in (8, 3, 1):
        for start in range(len(tape)):
            if any(tape[start : start + width]):
                yield (*tape[:start], *(0,) * width, *tape[start + width :])
    for index, choice in enumerate(tape):
        for lower in range(1, min(choice, 12)):
            yield (*tape[:index], lower, *tape[index + 1 :])
    for start in range(len(tape)):
        for width in (1, 2):
            yield tape[:start] + tape[start + width :]
    # A lower rank or count leaves choices unused further on.
    for index, choice in enumerate(tape):
        for drop in range(index + 1, min(index + 8, len(tape)) if choice else 0):
            for lower in {choice - 1, choice // 2}:
                yield (*tape[:index], lower, *tape[index + 1 : drop], *tape[drop + 1 :])
