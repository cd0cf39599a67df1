"""Send fresh calls of operators to a command, and shrink those that it gets wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import attrs

from symshape.base import InputError
from symshape.conformance.chapters.cases import Dice
from symshape.conformance.operators.vectors import draft_of
from symshape.conformance.process import Implementation, StoppedError
from symshape.conformance.rules import Vector
from symshape.conformance.runner import Outcome, Run, Stop, Verdict
from symshape.generation.calls import Call, cost
from symshape.generation.choices import Chooser
from symshape.generation.search import Tape, record, replay, simpler_tapes
from symshape.generation.styles import styles_for
from symshape.ops import OpOverload

_CASES_PER_START = 20_000
_CANDIDATES_PER_ROUND = 400
_MAX_ROUNDS = 25
_STARTS_WITHOUT_AN_ANSWER = 3


class Sample(NamedTuple):
    rank: tuple[int, int, Tape]
    """Lower for a simpler case: its cost, and the length and the choices of its tape."""
    op: OpOverload
    vector: Vector


_Failures: TypeAlias = dict[OpOverload, tuple[Sample, Outcome]]


def draw_fresh_call(op: OpOverload, choose: Chooser) -> Call | None:
    return choose.pick(styles_for(op)).draw(choose, op)


def fresh_samples(op: OpOverload, count: int, seed: int) -> Iterator[Sample]:
    below = Dice(f"{op.name} fuzz {seed}").below
    return _samples(op, (record(partial(draw_fresh_call, op), below) for _ in range(count)))


def _samples(op: OpOverload, drawn: Iterable[tuple[Call | None, Tape]]) -> Iterator[Sample]:
    seen = set()
    for call, tape in drawn:
        if call and (draft := draft_of(call)) and (vector := Vector(op.name, *draft)).id not in seen:
            seen.add(vector.id)
            yield Sample((cost(call), len(tape), tape), op, vector)


def _simpler_samples(sample: Sample) -> list[Sample]:
    generate = partial(draw_fresh_call, sample.op)
    drawn = [replay(generate, tape) for tape in dict.fromkeys(simpler_tapes(sample.rank[2]))]
    ranked = {(cost(call), len(tape), tape): call for call, tape in drawn if call}
    simpler = [(ranked[rank], rank[2]) for rank in sorted(ranked) if rank[0] < sample.rank[0]]
    return list(islice(_samples(sample.op, simpler), _CANDIDATES_PER_ROUND))


@attrs.define
class Fuzzer:
    """Cases go to the command in batches, so one that reads to the end before it answers works too."""

    run: Run
    command: Sequence[str]
    timeout: float
    without: Sequence[str] = ()
    _silent_starts: int | None = 0
    """How often the command has stopped before its first answer. `None` once it has given one."""
    _hung: set[OpOverload] = attrs.Factory(set)

    def fuzz(self, ops: Sequence[OpOverload], examples: int, seed: int, advance: Callable[[], None]) -> None:
        """Fill in the run. Of an operator's failures, the smallest is shrunk and stands first."""
        step = max(_CASES_PER_START // examples, 1)
        for start in range(0, len(ops), step):
            group = ops[start : start + step]
            answered = self._ask([each for op in group for each in fresh_samples(op, examples, seed)])
            smallest = _smallest_failures(answered)
            shrunk = self._shrink(smallest)
            if self.run.stop and self._silent_starts:  # the fault is in the command, not in a case
                smallest = {}
            for sample, outcome in answered:
                if sample.op in smallest and smallest[sample.op][0] is sample:
                    outcome = attrs.evolve(shrunk[sample.op][1], is_shrunk=True)
                self.run.outcomes.append(outcome)
            if self.run.stop:
                return
            for _ in group:
                advance()
        if not self.run.outcomes:
            raise InputError("no-vectors", "the options together leave no case")

    def _shrink(self, failures: _Failures) -> _Failures:
        """All operators take each step together, since the command may be slow to start."""
        best, improved = dict(failures), failures
        for _ in range(_MAX_ROUNDS):
            # Each try at a hang would cost the whole timeout.
            samples = [sample for op, (sample, _) in improved.items() if op not in self._hung]
            candidates = [each for sample in samples for each in _simpler_samples(sample)]
            improved = _smallest_failures(self._ask(candidates))
            if not improved:
                break
            best |= improved
        return best

    def _ask(self, samples: Sequence[Sample]) -> list[tuple[Sample, Outcome]]:
        """After a crash or a hang, the command starts again with the next operator."""
        samples = [each for each in samples if not each.vector.needs_any(self.without)]
        answered: list[tuple[Sample, Outcome]] = []
        while self.run.stop is None and (pending := samples[len(answered) :]):
            questions = (each.vector.question() for each in pending)
            implementation = Implementation(self.command, questions, self.timeout)
            try:
                with implementation:
                    for sample in pending:
                        answered.append((sample, self.run.judge(sample.vector, implementation.next_answer())))
                        self._silent_starts = None
                    implementation.finish()
            except StoppedError as error:
                answered += self._after_stop(samples[len(answered) :], error, implementation.stderr)
        return answered

    def _after_stop(
        self, unanswered: Sequence[Sample], error: StoppedError, stderr: str
    ) -> Iterator[tuple[Sample, Outcome]]:
        reason = f"the command {error}"
        if self._silent_starts is not None:
            self._silent_starts += 1
        if not unanswered or self._silent_starts == _STARTS_WITHOUT_AN_ANSWER:
            self.run.stop = Stop(reason, unanswered[0].vector if unanswered else None, stderr)
            yield from ((each, Outcome(each.vector, Verdict.NOT_RUN)) for each in unanswered)
            return
        first, *rest = (each for each in unanswered if each.op is unanswered[0].op)
        if error.has_hung:
            self._hung.add(first.op)
        last_words = [f"its last line on stderr: {line}" for line in stderr.strip().splitlines()[-1:]]
        yield first, self.run.failure(first.vector, None, "; ".join([reason, *last_words]))
        yield from ((each, Outcome(each.vector, Verdict.NOT_RUN)) for each in rest)


def _smallest_failures(answered: Iterable[tuple[Sample, Outcome]]) -> _Failures:
    failures = [pair for pair in answered if pair[1].verdict is Verdict.FAILED]
    return {pair[0].op: pair for pair in sorted(failures, key=lambda pair: pair[0].rank, reverse=True)}
