"""What one run of a rule has assumed so far. `guard_pruning` decides which of it to keep."""

from typing import Literal, NamedTuple, TypeAlias

import attrs

from symshape.base import UndecidableError
from symshape.dims.conditions import Condition, conjuncts
from symshape.dims.expr import Expr, Poly
from symshape.dims.prover import Facts

AssumptionKind: TypeAlias = Literal["branch", "guess", "requirement", "fact"]
Limits: TypeAlias = tuple[Expr | None, Expr | None]


class Assumption(NamedTuple):
    """A `branch` followed the hints, and a `guess` stands in for missing hints. Either is dropped if the
    other way leads to the same answer. A `requirement` stays. A `fact` is a new symbol's range, which
    always holds and so is listed nowhere.
    """

    condition: Condition
    kind: AssumptionKind


class FreshSymbol(NamedTuple):
    form: Poly
    limits: Limits


@attrs.define(eq=False, repr=False)
class RuleRun:
    settled_facts: Facts
    """What was known before the rule began."""
    assumptions: list[Assumption]
    symbols: list[FreshSymbol]
    """The unbacked symbols that the first run made. In a rerun, those not yet handed out again."""
    unbranched_facts: Facts | None = None
    """What was known at the first branch, if there was one."""
    is_rerun: bool = False

    def note(self, condition: Condition, kind: AssumptionKind, facts_before: Facts) -> None:
        if kind != "requirement" and self.unbranched_facts is None:
            self.unbranched_facts = facts_before
        self.assumptions += [Assumption(part, kind) for part in conjuncts(condition)]

    def for_rerun(self) -> "RuleRun":
        return RuleRun(self.settled_facts, [], list(self.symbols), self.unbranched_facts, is_rerun=True)

    def replay_symbol(self, limits: Limits) -> Poly:
        """A rerun gets the first run's symbols, so that their answers can be compared."""
        if not self.symbols or self.symbols[0].limits != limits:
            raise UndecidableError("undecidable", "this way through the rule makes other symbols")
        return self.symbols.pop(0).form
