"""Send fresh calls of operators to a command, and shrink those that it gets wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import attrs

from symshape.base import InputError
from symshape.conformance.chapters.cases import Dice
from symshape.conformance.operators.vectors import draft_of
from symshape.conformance.rules import Vector
from symshape.conformance.runner import Outcome, Runner, Verdict
from symshape.generation.calls import Call, cost
from symshape.generation.choices import Chooser
from symshape.generation.search import Tape, record, replay, simpler_tapes
from symshape.generation.styles import styles_for
from symshape.ops import OpOverload

_CASES_PER_START = 20_000
_CANDIDATES_PER_ROUND = 400
_MAX_ROUNDS = 25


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


@attrs.frozen
class Fuzzer:
    runner: Runner
    without: Sequence[str] = ()

    def fuzz(self, ops: Sequence[OpOverload], examples: int, seed: int, advance: Callable[[], None]) -> None:
        """Fill in the run. Of an operator's failures, the smallest is shrunk and stands first."""
        run = self.runner.run
        step = max(_CASES_PER_START // examples, 1)
        for start in range(0, len(ops), step):
            group = ops[start : start + step]
            answered = self._ask([each for op in group for each in fresh_samples(op, examples, seed)])
            smallest = _smallest_failures(answered)
            shrunk = self._shrink(smallest)
            if run.stop and not self.runner.has_answered:  # the fault is in the command, not in a case
                smallest = {}
            for sample, outcome in answered:
                if sample.op in smallest and smallest[sample.op][0] is sample:
                    outcome = attrs.evolve(shrunk[sample.op][1], is_shrunk=True)
                run.outcomes.append(outcome)
            if run.stop:
                return
            for _ in group:
                advance()
        if not run.outcomes:
            raise InputError("no-vectors", "the options together leave no case")

    def _shrink(self, failures: _Failures) -> _Failures:
        """All operators take each step together, since the command may be slow to start."""
        best, improved = dict(failures), failures
        for _ in range(_MAX_ROUNDS):
            # Each try at a hang would cost the whole timeout.
            samples = [
                sample for op, (sample, _) in improved.items() if op.name not in self.runner.hung_rules
            ]
            candidates = [each for sample in samples for each in _simpler_samples(sample)]
            improved = _smallest_failures(self._ask(candidates))
            if not improved:
                break
            best |= improved
        return best

    def _ask(self, samples: Sequence[Sample]) -> list[tuple[Sample, Outcome]]:
        samples = [each for each in samples if not each.vector.needs_any(self.without)]
        return list(zip(samples, self.runner.ask([each.vector for each in samples])))


def _smallest_failures(answered: Iterable[tuple[Sample, Outcome]]) -> _Failures:
    failures = [pair for pair in answered if pair[1].verdict is Verdict.FAILED]
    return {pair[0].op: pair for pair in sorted(failures, key=lambda pair: pair[0].rank, reverse=True)}
