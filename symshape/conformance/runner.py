"""Run vectors against a command, and account for every one of them."""

import enum
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import takewhile

import attrs

from symshape.base import MIB, PathLike, Position, read_text, source_name
from symshape.conformance.judge import fault_in
from symshape.conformance.process import Implementation, StoppedError
from symshape.conformance.rules import OPERATORS, Vector, chapter_of
from symshape.conformance.selection import check_name, names, names_rule
from symshape.conformance.values import Json

_STARTS_WITHOUT_AN_ANSWER = 3


class Verdict(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    EXPECTED_FAILURE = "expected_failures"
    UNSUPPORTED = "unsupported"
    NOT_RUN = "not_run"


@attrs.frozen
class Outcome:
    vector: Vector
    verdict: Verdict
    reply: Json | None = None
    fault: str | None = None
    is_shrunk: bool = False


@attrs.frozen
class Stop:
    """Why a run did not end cleanly."""

    reason: str
    vector: Vector | None
    """The one that was left unanswered. `None` if the trouble came after the last."""
    stderr: str


@attrs.define
class Run:
    expected_failures: Sequence[str] = ()
    allow_unsupported: bool = False
    ignore: Collection[str] = ()
    outcomes: list[Outcome] = attrs.Factory(list)
    stop: Stop | None = None

    def record(self, vector: Vector, reply: Json) -> None:
        self.outcomes.append(self.judge(vector, reply))

    def judge(self, vector: Vector, reply: Json) -> Outcome:
        if "unsupported" in reply:
            return Outcome(vector, Verdict.UNSUPPORTED)
        fault = fault_in(vector, reply, self.ignore)
        return self.failure(vector, reply, fault) if fault else Outcome(vector, Verdict.PASSED)

    def failure(self, vector: Vector, reply: Json | None, fault: str) -> Outcome:
        verdict = Verdict.EXPECTED_FAILURE if self.excuses(vector) else Verdict.FAILED
        return Outcome(vector, verdict, reply, fault)

    def excuses(self, vector: Vector) -> bool:
        return any(names(pattern, vector) for pattern in self.expected_failures)

    def stale_entries(self) -> list[str]:
        """The expected failures whose vectors ran and all passed."""
        by_rule, by_id = defaultdict(set), {}
        for each in self.outcomes if self.expected_failures else ():
            by_rule[each.vector.rule].add(each.verdict)
            by_id[each.vector.id] = {each.verdict}

        def verdicts(pattern: str) -> set[Verdict]:
            of_rules = (found for rule, found in by_rule.items() if names_rule(pattern, rule))
            return by_id.get(pattern, set()).union(*of_rules)

        return [pattern for pattern in self.expected_failures if verdicts(pattern) == {Verdict.PASSED}]

    def unexcused_unsupported(self) -> list[Outcome]:
        unsupported = (each for each in self.outcomes if each.verdict is Verdict.UNSUPPORTED)
        return (
            [] if self.allow_unsupported else [each for each in unsupported if not self.excuses(each.vector)]
        )

    def is_ok(self) -> bool:
        counts = tally(self.outcomes)
        has_trouble = (
            self.stop or counts[Verdict.FAILED] or self.stale_entries() or self.unexcused_unsupported()
        )
        return not has_trouble and counts[Verdict.PASSED] + counts[Verdict.EXPECTED_FAILURE] > 0


def tally(outcomes: Iterable[Outcome]) -> Counter[Verdict]:
    return Counter(outcome.verdict for outcome in outcomes)


@attrs.define
class Runner:
    """Puts vectors to a command, in batches, so one that reads to the end before it answers works too."""

    run: Run
    command: Sequence[str]
    timeout: float
    is_fuzzing: bool = False
    has_answered: bool = False
    hung_rules: set[str] = attrs.Factory(set)
    _stops: int = 0

    def ask(self, vectors: Sequence[Vector], on_answer: Callable[[], None] = lambda: None) -> list[Outcome]:
        """An outcome for each vector, or none at all if the run has stopped already."""
        outcomes: list[Outcome] = []
        while self.run.stop is None and (pending := vectors[len(outcomes) :]):
            implementation = Implementation(self.command, map(Vector.question, pending), self.timeout)
            try:
                with implementation:
                    for vector in pending:
                        outcomes.append(self.run.judge(vector, implementation.next_answer()))
                        self.has_answered = True
                        on_answer()
                    implementation.finish()
            except StoppedError as error:
                outcomes += self._after_stop(vectors[len(outcomes) :], error, implementation.stderr)
        return outcomes

    def _after_stop(self, unanswered: Sequence[Vector], error: StoppedError, stderr: str) -> list[Outcome]:
        """Go on with the next vector or the next operator, or else end the run."""
        reason = f"the command {error}"
        if not unanswered:
            self.run.stop = Stop(reason, None, stderr)
            return []
        vector, *rest = unanswered
        if error.has_crashed and not self.is_fuzzing and self.run.excuses(vector):
            return [Outcome(vector, Verdict.EXPECTED_FAILURE, fault=reason)]
        self._stops += 1
        is_alive = self.has_answered or self._stops < _STARTS_WITHOUT_AN_ANSWER
        if is_alive and chapter_of(vector.rule) == OPERATORS and (error.has_crashed or self.is_fuzzing):
            if error.has_hung:
                self.hung_rules.add(vector.rule)
            last_words = [f"its last line on stderr: {line}" for line in stderr.strip().splitlines()[-1:]]
            failure = self.run.failure(vector, None, "; ".join([reason, *last_words]))
            rest = list(takewhile(lambda each: each.rule == vector.rule, rest))
        else:
            self.run.stop = Stop(reason, vector, stderr)
            failure = Outcome(vector, Verdict.FAILED, fault=reason)
        return [failure, *(Outcome(each, Verdict.NOT_RUN) for each in rest)]


def read_expected_failures(path: PathLike) -> list[str]:
    """One chapter, rule or vector id a line. A `#` starts a comment."""
    patterns: dict[str, None] = {}
    for number, line in enumerate(read_text(path, MIB).split("\n"), start=1):
        pattern = line.partition("#")[0].strip()
        if pattern and pattern not in patterns:
            check_name(pattern, Position(source_name(path), number))
            patterns[pattern] = None
    return list(patterns)
