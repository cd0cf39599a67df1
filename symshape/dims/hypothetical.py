"""Follow the hints through a computation whose outcome nothing depends on, and so record no guard."""

from collections.abc import Callable
from typing import TypeVar

from symshape.dims.env import ShapeEnv
from symshape.dims.prover import Facts

Result = TypeVar("Result")


def settled_knowledge(env: ShapeEnv) -> Facts:
    """What is known apart from the assumptions of a rule that is still running."""
    with env._lock:
        return env._facts if env._rule_run is None else env._rule_run.settled_facts


def run_hypothetically(env: ShapeEnv, run: Callable[[], Result]) -> tuple[Result, bool]:
    """`run()`, and whether it assumed anything. All that it assumed is then forgotten."""
    with env._lock:
        before = env._facts, env._rule_run, env.guards, env.checks, env._values
        settled = settled_knowledge(env)
        try:
            env._facts, env._rule_run, env.guards, env.checks = settled, None, [], []
            env._values = None  # No symbol is forgotten meanwhile: the facts that come back may need it.
            return run(), env._facts is not settled
        finally:
            env._facts, env._rule_run, env.guards, env.checks, env._values = before
