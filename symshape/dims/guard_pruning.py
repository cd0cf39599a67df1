"""Run a rule so that it guards only where its answer really changes.

The rule runs once, following the hints, and its assumptions are held back. For each branch that it
took, it is then run on the other side. If every way through gives the same answer, the branch needs
no guard. So rules can be written with plain `if`s.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import attrs

from symshape.base import RejectedError
from symshape.dims import prover
from symshape.dims.assumptions import Assumption, RuleRun
from symshape.dims.conditions import Condition, all_of, at_least, negate, symbols_in
from symshape.dims.env import ShapeEnv
from symshape.dims.expr import symbol
from symshape.dims.printing import format_condition
from symshape.dims.prover import Facts

Result = TypeVar("Result")

# Reruns allowed for one call. When they are spent, the remaining branches keep their guards.
_MAX_RERUNS = 48


def knowledge(env: ShapeEnv) -> object:
    """A token that changes whenever the environment learns something."""
    return env._facts


def is_speculating(env: ShapeEnv) -> bool:
    """Whether a running rule has made assumptions that may yet be taken back."""
    return env._rule_run is not None and env._facts is not env._rule_run.settled_facts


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
        if env._rule_run is not None:
            return run()
        declared = len(env._declarations)
        first = RuleRun(env._facts, [], [])
        try:
            env._rule_run = first
            result = run()
            # A rerun is handed the same unbacked symbols, but would declare any other again.
            if first.assumptions and len(env._declarations) == declared + len(first.symbols):
                _Pruner(env, first, rerun, lambda other, guessed: agree(result, other, guessed)).prune()
            env._rule_run, env._facts = None, first.settled_facts
        except BaseException as error:
            env._rule_run, env._facts = None, first.settled_facts
            if isinstance(error, Exception):
                _commit_failure(env, first.assumptions, operator, error)
            raise
        if first.assumptions or first.symbols:
            _commit(env, first.assumptions, operator)
            env._forget_unused()
        return result


def _commit_failure(
    env: ShapeEnv, assumptions: Sequence[Assumption], operator: str, error: Exception
) -> None:
    """A rejection that rests on what no hint decided says so: the call may be valid at other sizes."""
    checks_before = len(env.checks)
    _commit(env, assumptions, operator)
    if isinstance(error, RejectedError) and (deferred := env.checks[checks_before:]):
        error.message += f" (assuming {format_condition(all_of(check.condition for check in deferred))})"
        error.args = (error.code, error.message)


def _commit(env: ShapeEnv, assumptions: Sequence[Assumption], operator: str) -> None:
    facts, kept = env._facts, []
    for condition, kind in assumptions:
        if prover.proves(facts, condition):
            continue
        if kind == "guess" and not _only_excludes_degenerate_sizes(env, facts, condition):
            raise env._undecidable(condition) from None
        if learned := prover.assume(facts, condition):
            facts = learned
            facts.verdicts.update({condition: True, negate(condition): False})
        if kind != "fact":
            kept.append(condition)
    needed = all_of(kept)
    if any(kind in ("branch", "guess") for _, kind in assumptions):
        needed = prover.tidy(env._facts, needed)
    # The guards come first: an interrupt in between must not leave a fact that nothing lists.
    env._record(needed, operator)
    env._facts = facts


def _only_excludes_degenerate_sizes(env: ShapeEnv, facts: Facts, condition: Condition) -> bool:
    """Whether the guess follows from its unhinted symbols being 2 or more. Such a guess is deferred."""
    names = sorted(symbols_in(condition) - env._hints.keys())
    generic = prover.assume(facts, all_of(at_least(symbol(name), 2) for name in names))
    return generic is not None and prover.proves(generic, condition)


@attrs.define(eq=False, repr=False)
class _Pruner(Generic[Result]):
    _env: ShapeEnv
    _first: RuleRun
    _rerun: Callable[[], Result]
    _is_same_answer: Callable[[Result, bool], bool]
    _reruns_left: int = _MAX_RERUNS

    def prune(self) -> None:
        """Drop each branch whose other side agrees wherever the assumptions that are left hold."""
        kept = self._first.assumptions
        for index in reversed(range(len(kept))):
            condition, kind = kept[index]
            if kind in ("requirement", "fact") or not self._reruns_left:
                continue
            others = [each.condition for each in kept[:index] + kept[index + 1 :]]
            if self._agrees_throughout(all_of([*others, negate(condition)]), kind == "guess"):
                del kept[index]

    def _agrees_throughout(self, region: Condition, guessed: bool) -> bool:
        pending = [(self._first.settled_facts, region)]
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
        rerun = self._first.for_rerun()
        self._env._facts, self._env._rule_run = facts, rerun
        try:
            other = self._rerun()
        except Exception:  # whatever goes wrong over there, it is not the same answer
            return None
        needs_more = any(kind == "requirement" for _, kind in rerun.assumptions)
        if needs_more or not self._is_same_answer(other, guessed):
            return None
        return [condition for condition, _ in rerun.assumptions]
