"""Run a rule so that it guards only where its answer really changes.

The rule runs once, following the hints, and its assumptions are held back. For each branch that it
took, it is then run on the other side. If every way through gives the same answer, the branch needs
no guard. So rules can be written with plain `if`s.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import attrs

from symshape.dims import prover
from symshape.dims.assumptions import Assumption, RuleRun
from symshape.dims.conditions import Condition, all_of, at_least, negate, symbols_in
from symshape.dims.env import ShapeEnv
from symshape.dims.expr import symbol
from symshape.dims.prover import Facts

Result = TypeVar("Result")

# Reruns allowed for one call. When they are spent, the remaining branches keep their guards.
_MAX_RERUNS = 48


def knowledge(env: ShapeEnv) -> object:
    """A token that changes whenever the environment learns something."""
    return env._facts


def is_speculating(env: ShapeEnv) -> bool:
    """Whether a trial has made assumptions that may yet be taken back."""
    return env._trial is not None and env._facts is not env._trial.settled_facts


def run_pruning_guards(
    env: ShapeEnv,
    operator: str,
    run: Callable[[], Result],
    rerun: Callable[[], Result],
    agree: Callable[[Result, Result, bool], bool],
) -> Result:
    """Return `run()`, recording only the assumptions that it needs.

    `rerun` is `run` without side effects. `agree(a, b, guessed)` says whether two results are known
    to be equal; `guessed` tells it that the branch in question had no hint to follow.
    """
    with env._lock:
        if env._trial is not None:
            return run()
        declared = len(env._declarations)
        trial = env._trial = RuleRun(env._facts, [], [])
        try:
            result = run()
            # A rerun is handed the same unbacked symbols, but would declare any other again.
            if trial.assumptions and len(env._declarations) == declared + len(trial.symbols):
                _Pruner(env, trial, rerun, lambda other, guessed: agree(result, other, guessed)).prune()
            return result
        finally:
            env._trial, env._facts = None, trial.settled_facts
            if trial.assumptions:
                _commit(env, trial.assumptions, operator)


def _commit(env: ShapeEnv, assumptions: Sequence[Assumption], operator: str) -> None:
    facts, kept = env._facts, []
    for condition, kind in assumptions:
        if prover.decide(facts, condition):
            continue
        if kind == "guess" and not _only_excludes_degenerate_sizes(env, facts, condition):
            raise env._undecidable(condition) from None
        facts = prover.assume(facts, condition) or facts
        facts.verdicts.update({condition: True, negate(condition): False})
        if kind != "fact":
            kept.append(condition)
    needed = all_of(kept)
    if any(kind in ("branch", "guess") for _, kind in assumptions):
        needed = prover.tidy(env._facts, needed)
    env._facts = facts
    env._record(needed, operator)


def _only_excludes_degenerate_sizes(env: ShapeEnv, facts: Facts, condition: Condition) -> bool:
    """Whether the guess follows from its unhinted symbols being 2 or more. Such a guess is deferred."""
    names = sorted(symbols_in(condition) - env._hints.keys())
    generic = prover.assume(facts, all_of(at_least(symbol(name), 2) for name in names))
    return generic is not None and prover.decide(generic, condition) is True


@attrs.define
class _Pruner(Generic[Result]):
    _env: ShapeEnv
    _trial: RuleRun
    _rerun: Callable[[], Result]
    _is_same_answer: Callable[[Result, bool], bool]
    _reruns_left: int = _MAX_RERUNS

    def prune(self) -> None:
        """Drop each branch whose other side agrees wherever the assumptions that are left hold."""
        kept = self._trial.assumptions
        for index in reversed(range(len(kept))):
            condition, kind = kept[index]
            if kind in ("requirement", "fact") or not self._reruns_left:
                continue
            others = [each.condition for each in kept[:index] + kept[index + 1 :]]
            if self._agrees_throughout(all_of([*others, negate(condition)]), kind == "guess"):
                del kept[index]

    def _agrees_throughout(self, region: Condition, guessed: bool) -> bool:
        pending = [(self._trial.settled_facts, region)]
        while pending:
            facts = prover.assume(*pending.pop())
            if facts is None:
                continue
            taken = self._agreeing_path(facts, guessed)
            if taken is None:
                return False
            pending += [(facts, all_of([*taken[:i], negate(turn)])) for i, turn in enumerate(taken)]
        return True

    def _agreeing_path(self, facts: Facts, guessed: bool) -> list[Condition] | None:
        """The branches of one more run under these facts, or `None` unless it gives the same answer."""
        if not self._reruns_left:
            return None
        self._reruns_left -= 1
        rerun = self._trial.for_rerun()
        self._env._facts, self._env._trial = facts, rerun
        try:
            other = self._rerun()
        except Exception:  # whatever goes wrong over there, it is not the same answer
            return None
        needs_more = any(kind == "requirement" for _, kind in rerun.assumptions)
        if needs_more or not self._is_same_answer(other, guessed):
            return None
        return [condition for condition, _ in rerun.assumptions]
