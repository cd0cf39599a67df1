"""Run a rule so that it guards only where its answer really changes.

The rule runs once, following the hints, and its assumptions are held back. For each branch that it
took, it is then run on the other side. If every way through gives the same answer, the branch needs
no guard. So rules can be written with plain `if`s.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from symshape.dims import prover
from symshape.dims.conditions import Condition, all_of, at_least, negate, symbols_in
from symshape.dims.env import Assumption, ShapeEnv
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
    return env._trial is not None and env._facts is not env._settled_facts


def run_trial(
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
        before, declared = env._facts, len(env._declarations)
        env._settled_facts = before
        assumptions = env._trial = []
        try:
            result = run()
            # A rerun is handed the same unbacked symbols, but would declare any other again.
            if assumptions and len(env._declarations) == declared + len(env._trial_symbols):
                assumptions = _Pruner(env, result, rerun, agree).needed(before, assumptions)
            return result
        finally:
            env._trial = env._replayed_symbols = env._unbranched_facts = None
            env._trial_symbols.clear()
            if env._facts is not before or assumptions:
                env._facts = before
                _commit(env, assumptions, operator)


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


class _Pruner(Generic[Result]):
    def __init__(
        self,
        env: ShapeEnv,
        result: Result,
        rerun: Callable[[], Result],
        agree: Callable[[Result, Result, bool], bool],
    ) -> None:
        self._env = env
        self._result = result
        self._rerun = rerun
        self._agree = agree
        self._reruns_left = _MAX_RERUNS

    def needed(self, before: Facts, assumptions: list[Assumption]) -> list[Assumption]:
        kept = list(assumptions)
        for index in reversed(range(len(kept))):
            condition, kind = kept[index]
            if kind in ("requirement", "fact") or not self._reruns_left:
                continue
            others = [each.condition for each in kept[:index] + kept[index + 1 :]]
            if self._agrees_throughout(before, all_of([*others, negate(condition)]), kind == "guess"):
                del kept[index]
        return kept

    def _agrees_throughout(self, before: Facts, region: Condition, guessed: bool) -> bool:
        env = self._env
        pending = [(before, region)]
        while pending:
            facts = prover.assume(*pending.pop())
            if facts is None:
                continue
            if not self._reruns_left:
                return False
            self._reruns_left -= 1
            path: list[Assumption] = []
            env._facts, env._trial, env._replayed_symbols = facts, path, iter(env._trial_symbols)
            try:
                other = self._rerun()
            except Exception:  # whatever goes wrong over there, it is not the same answer
                return False
            if any(kind == "requirement" for _, kind in path) or not self._agree(
                self._result, other, guessed
            ):
                return False
            taken = [condition for condition, _ in path]
            pending += [(facts, all_of([*taken[:i], negate(turn)])) for i, turn in enumerate(taken)]
        return True
