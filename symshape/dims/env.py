"""`ShapeEnv`: the symbols, what is known about them, and the record of what was assumed."""

from __future__ import annotations

import keyword
import threading
import unicodedata
from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from symshape.base import InputError, Position, RejectedError, UndecidableError, did_you_mean, shorten
from symshape.dims import algebra, prover
from symshape.dims.assumptions import Assumption, AssumptionKind, FreshSymbol, RuleRun
from symshape.dims.conditions import (
    Condition,
    Junction,
    at_least,
    conjuncts,
    equal,
    holds,
    negate,
    symbols_in,
)
from symshape.dims.expr import MEMO_SIZE, Atom, Expr, Poly, symbol, symbols_of
from symshape.dims.guards import Guard, calling_line, refuse_if_forbidden
from symshape.dims.live_values import LiveValues
from symshape.dims.printing import format_condition, format_expr
from symshape.dims.prover import Declaration, Facts, intervals
from symshape.dims.symbolic import Bool, Int, SymBool, SymInt
from symshape.dims.sympy_reading import read_sympy
from symshape.dims.sympy_view import env_of_sympy, is_sympy

_GENERIC_SIZE = 1009


class ShapeEnv:
    """Declares symbols and answers questions about them without guessing.

    `guards` lists what was decided from hints, and `checks` what was deferred to run time for lack
    of them. Results hold wherever both do. Inside `with env:`, a data-dependent operator on concrete
    tensors makes its symbols here.
    """

    _values: LiveValues | None = None

    def __init__(self) -> None:
        self.guards: list[Guard] = []
        self.checks: list[Guard] = []
        self.position: Position | None = None
        """Where new guards say they come from. By default, the calling line of Python."""
        self._declarations: dict[str, Declaration] = {}
        self._hints: dict[str, int] = {}
        self._hint_memo: dict[Atom, int] = {}
        self._nested: set[str] = set()
        self._fresh_counts: dict[str, int] = {}
        self._facts = Facts(self._declarations)
        self._rule_run: RuleRun | None = None
        # Pruning a rule's guards swaps the facts for a while, and no other thread may see that.
        self._lock = threading.RLock()

    def __enter__(self) -> ShapeEnv:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __deepcopy__(self, memo: object) -> ShapeEnv:
        return self  # a copied tensor keeps its symbols

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_values")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        counts = f"guards={len(self.guards)}, checks={len(self.checks)}"
        return f"ShapeEnv(symbols=[{shorten(', '.join(self._declarations))}], {counts})"

    @property
    def symbols(self) -> Mapping[str, SymInt]:
        with self._lock:
            return MappingProxyType({name: SymInt(symbol(name), self) for name in self._declarations})

    def symbol(
        self, name: str, *, min: int | None = 0, max: int | None = None, hint: int | None = None
    ) -> SymInt:
        """A new symbol. With a `hint`, open questions are decided from it and guarded."""
        for label, value in (("min", min), ("max", max), ("hint", hint)):
            if value is not None and type(value) is not int:
                raise InputError("bad-symbol", f"{label} of {name} must be an integer, not {value!r}")
        if intervals.is_empty((min, max)):
            raise InputError("bad-symbol", f"{name} has no possible value: min={min} exceeds max={max}")
        if hint is not None and intervals.clamp(hint, (min, max)) != hint:
            raise InputError("bad-symbol", f"the hint {hint} of {name} is outside min={min}, max={max}")
        return self._declare(name, Declaration((min, max), hint))

    def unbacked(self, *, min: Int | None = 0, max: Int | None = None) -> SymInt:
        """A new symbol without a hint, named `u0`, `u1` and so on.

        A symbolic limit is taken as a fact, so `min <= max` must hold for all values.
        """
        with self._lock:
            low, high = (
                SymInt.form_of(each, self) if isinstance(each, SymInt) or is_sympy(each) else each
                for each in (min, max)
            )
            run = self._rule_run
            if run and run.is_rerun:
                return SymInt(run.replay_symbol((low, high)), self)
            settled = run.settled_facts if run else self._facts
            value = self.symbol(
                self._fresh_name("u"),
                min=settled.bounds(settled.simplify(low))[0] if isinstance(low, Poly) else low,
                max=settled.bounds(settled.simplify(high))[1] if isinstance(high, Poly) else high,
            )
            if isinstance(low, Poly):
                self._state(at_least(value.form, low))
            if isinstance(high, Poly):
                self._state(at_least(high, value.form))
            if run:
                run.symbols.append(FreshSymbol(value.form, (low, high)))
            return value

    def _state(self, fact: Condition) -> None:
        self._facts = prover.assume(self._facts, fact) or self._facts
        if self._rule_run:
            self._rule_run.assumptions.append(Assumption(fact, "fact"))

    def nested_int(self, name: str | None = None) -> SymInt:
        """The size of a ragged dimension. As in PyTorch, it is at least 2 and equals only itself."""
        with self._lock:
            return self._declare(name or self._fresh_name("j"), Declaration((2, None), nested=True))

    def _fresh_name(self, prefix: str) -> str:
        count = self._fresh_counts.get(prefix, 0)
        while f"{prefix}{count}" in self._declarations:
            count += 1
        self._fresh_counts[prefix] = count
        return f"{prefix}{count}"

    def _declare(self, name: str, declaration: Declaration) -> SymInt:
        if (
            not isinstance(name, str)
            or not name.isidentifier()
            or keyword.iskeyword(name)
            or name in ("min", "max")
        ):
            raise InputError("bad-symbol", f"{shorten(repr(name))} cannot name a symbol; use an identifier")
        name = unicodedata.normalize("NFKC", name)  # as Python does, so that printed text reads back
        refuse_if_forbidden(f"declaring {name}")
        with self._lock:
            if name in self._declarations:
                raise InputError("bad-symbol", f"the symbol {name} is already declared")
            if declaration.hint is not None:
                self._hints[name] = declaration.hint
            if declaration.nested:
                self._nested.add(name)
            self._declarations[name] = declaration
            value = SymInt(symbol(name), self)
            self._forget_unused()
            return value

    def _forget_unused(self) -> None:
        """Keep the default environment bounded. One that a user made forgets nothing."""
        if self._values is not None and self._rule_run is None:
            self._values.forget_unused(self)

    def from_sympy(self, expr: Any) -> Any:
        """A sympy expression as a size, or a relation as a condition. Plain symbols are found by name."""
        return read_sympy(expr, self)

    def _declared(self, name: str) -> SymInt:
        if name not in self._declarations:
            advice = "use a symbol's .expr, or declare it and call this inside `with env:`"
            problem = f"the symbol {shorten(name)} is not declared{did_you_mean(name, self._declarations)}"
            raise InputError("unknown-symbol", f"{problem}; {advice}")
        return SymInt(symbol(name), self)

    def bounds(self, value: Int) -> tuple[int | None, int | None]:
        """Limits that the value is known to stay within. `None` is unbounded."""
        with self._lock:
            self._facts.forget_if_large()
            return self._facts.bounds(self._facts.simplify(SymInt.form_of(value, self)))

    def prove(self, condition: Bool) -> bool | None:
        """True if it always holds, False if never, `None` if unknown. Uses no hint and records nothing."""
        form = SymBool.form_of(condition, self)
        with self._lock:
            return prover.decide(self._facts, form)

    def check(self, condition: Bool) -> None:
        """Require the condition: proved, guarded if the hints satisfy it, or deferred if there are none."""
        if not self._require(SymBool.form_of(condition, self)):
            raise RejectedError("check-failed", f"{condition} does not hold{describe_hints(condition)}")

    def _proves(self, condition: Condition) -> bool:
        with self._lock:
            return prover.proves(self._facts, condition)

    def _proves_on_every_branch(self, condition: Condition) -> bool:
        """As `_proves`, but a value simplified this way stays right if a rule's branch is dropped."""
        with self._lock:
            return prover.proves(
                (self._rule_run and self._rule_run.unbranched_facts) or self._facts, condition
            )

    def _hint(self, expr: Expr) -> int | None:
        with self._lock:
            if not symbols_of(expr) <= self._hints.keys():
                expr = self._facts.simplify(expr)
                if not symbols_of(expr) <= self._hints.keys():
                    return None
            if len(self._hint_memo) > MEMO_SIZE:
                self._hint_memo.clear()
            return algebra.evaluate(expr, self._hints, self._hint_memo)

    def _at_hints(self, condition: Condition) -> bool | None:
        if not symbols_in(condition) <= self._hints.keys():
            condition = self._facts.reduce(condition)
            if not symbols_in(condition) <= self._hints.keys():
                return None
        try:
            return holds(condition, self._hints)
        except ZeroDivisionError:
            return None

    def _branch(self, condition: Condition) -> bool:
        """Which way a program goes on the condition."""
        with self._lock:
            outcome = prover.decide(self._facts, condition)
            if outcome is not None:
                return outcome
            outcome = self._at_hints(condition)
            if outcome is not None:
                return self._take(condition, outcome, "branch")
            if isinstance(condition, Junction) and (part := self._decisive_part(condition)):
                return self._branch(part)
            if self._rule_run is None:
                raise self._undecidable(condition)
            return self._take(condition, self._at_generic_sizes(condition), "guess")

    def _decisive_part(self, junction: Junction) -> Condition | None:
        return next((part for part in junction.parts if self._at_hints(part) is (junction.op == "or")), None)

    def _generic_sizes(self, names: frozenset[str]) -> dict[str, int]:
        """The hints, and for the other symbols large values that differ."""
        point = {}
        for index, name in enumerate(sorted(names)):
            generic = intervals.clamp(_GENERIC_SIZE + 2 * index, self._facts.bounds(symbol(name)))
            point[name] = self._hints.get(name, generic)
        return point

    def _at_generic_sizes(self, condition: Condition) -> bool:
        try:
            return holds(condition, self._generic_sizes(symbols_in(condition)))
        except ZeroDivisionError:
            raise self._undecidable(condition) from None

    def _require(self, condition: Condition) -> bool:
        """Assume the condition unless it is false, always or at the hints. Returns whether it holds."""
        with self._lock:
            outcome = prover.decide(self._facts, condition)
            if outcome is None:
                return self._take(condition, self._at_hints(condition) is not False, "requirement")
            return outcome

    def _specialize(self, expr: Expr) -> int:
        """The value as a plain integer, guarded unless it can have no other."""
        with self._lock:
            value = intervals.only_value(self._facts.bounds(self._facts.simplify(expr)))
            if value is None:
                value = self._hint(expr)
            if value is None:
                value = self._proved_value(expr)
            if value is None or not self._require(equal(expr, value)):
                raise self._no_value(
                    f"{format_expr(expr)} has no integer value", symbols_of(expr), "== VALUE"
                )
            return value

    def _proved_value(self, expr: Expr) -> int | None:
        """Its value at some sizes, if it is proved to have that one at all sizes."""
        simple = self._facts.simplify(expr)
        try:
            value = algebra.evaluate(simple, self._generic_sizes(symbols_of(simple)))
        except ZeroDivisionError:
            return None
        return value if prover.proves(self._facts, equal(expr, value)) else None

    def _take(self, condition: Condition, outcome: bool, kind: AssumptionKind) -> bool:
        """Assume the outcome and return it, or the other one if it turns out to be impossible."""
        assumed = prover.without_settled_parts(self._facts, condition if outcome else negate(condition))
        refuse_if_forbidden(assumed)
        facts = prover.assume(self._facts, assumed)
        if facts is None:
            return not outcome
        # The guard comes first: an interrupt in between must not leave a fact that nothing lists.
        if self._rule_run is None:
            self._record(prover.tidy(self._facts, assumed))
        else:
            self._rule_run.note(assumed, kind, self._facts)
        self._facts = facts
        facts.verdicts.update({condition: outcome, negate(condition): not outcome})
        return outcome

    def _record(self, condition: Condition, operator: str | None = None) -> None:
        for part in conjuncts(condition):
            if part is not True:
                log = self.guards if symbols_in(part) <= self._hints.keys() else self.checks
                log.append(Guard(part, self.position or calling_line(), operator, self))

    def _undecidable(self, condition: Condition) -> UndecidableError:
        question = f"cannot tell whether {format_condition(condition)}"
        return self._no_value(question, symbols_in(condition), "")

    def _no_value(self, problem: str, names: frozenset[str], comparison: str) -> UndecidableError:
        if nested := sorted(names & self._nested):
            way_out = "keep it symbolic, as the sym_* accessors do"
            return UndecidableError("nested-int", f"{problem}: {nested[0]} is a ragged size; {way_out}")
        unhinted = ", ".join(sorted(names - self._hints.keys()) or sorted(names))
        check = f"env.check({unhinted.partition(',')[0]} {comparison})" if comparison else "env.check(...)"
        way_out = f"give a hint or a tighter min and max, or state the answer with {check}"
        return UndecidableError("undecidable", f"{problem}: there is no hint for {unhinted}; {way_out}")


class RecordingEnv(ShapeEnv):
    """For a run that is written down as a program.

    A branch that changes only the strides of dims of size 1 leaves no guard here, since the program
    works those out anew whenever it runs.
    """

    @property
    def symbol_count(self) -> int:
        return len(self._declarations)

    def set_hint(self, name: str, hint: int) -> None:
        """Let a symbol without a hint be decided by this value from now on."""
        with self._lock:
            self._hints.setdefault(name, hint)


def describe_hints(condition: Bool) -> str:
    """The hints that made a condition fail, to end a message with, as in " at B=8"."""
    if not isinstance(condition, SymBool):
        return ""
    hints = condition.env._hints
    names = sorted(name for name in symbols_in(condition.form) if name in hints)
    return " at " + ", ".join(f"{name}={hints[name]}" for name in names) if names else ""


_entered: ContextVar[tuple[ShapeEnv, ...]] = ContextVar("entered_envs", default=())
_default_env = ShapeEnv()
_default_env._values = LiveValues()


def ambient_env() -> ShapeEnv:
    """The environment of the innermost `with env:`, or else one shared by the process."""
    entered = _entered.get()
    return entered[-1] if entered else _default_env


def from_sympy(value: Any) -> Any:
    """Read sympy in the environment of its symbols, or else the ambient one. Other values pass through."""
    return (env_of_sympy(value) or ambient_env()).from_sympy(value) if is_sympy(value) else value
