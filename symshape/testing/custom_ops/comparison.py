"""Compare a fake kernel with the real one: on concrete sizes, on symbols, and where its guards lead."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from random import Random

import attrs

from symshape.ops import leaves
from symshape.pytorch.private import custom_op_definition
from symshape.testing.custom_ops.cases import Case, Slot, numbers, skeleton, tensors
from symshape.testing.custom_ops.exploration import Exploration
from symshape.testing.custom_ops.findings import Finding
from symshape.testing.custom_ops.kernels import Kernels
from symshape.testing.custom_ops.refusals import Refusal, accepts_other_elements, refusal_of
from symshape.testing.custom_ops.shrinking import shrunk
from symshape.testing.outcomes import sizes_and_scalars
from symshape.testing.tally import Tally

_USUALLY_IGNORED = frozenset({"unused_strides", "empty_aliasing"})
"""PyTorch's own fake operators differ from eager in these, and its compiler does not rely on them."""
_SYMBOLIC_RUNS = 8
_MAX_OTHER_SIZES = 150
_SHRINK_TRIALS, _SYMBOLIC_SHRINK_TRIALS = 600, 40
# A kernel that serves a few sizes only, such as head widths, may fix them. These are no such sizes.
_ODD_MULTIPLES = (5, 7, 11)


@attrs.define
class Comparison:
    kernels: Kernels
    ignore: frozenset[str]
    strict: bool
    tally: Tally = attrs.Factory(Tally)
    _valid: dict[Case, list[Case]] = attrs.Factory(lambda: defaultdict(list))
    """The valid cases so far, by skeleton."""
    _seen: set[Case] = attrs.Factory(set)
    _exploration: Exploration | None = None

    def of_given(self, cases: Sequence[Case]) -> Finding | None:
        """Only these calls. Each refusal that a fake kernel could foresee counts."""
        return self._first(cases) or self._first_on_symbols(cases[:_SYMBOLIC_RUNS])

    def of_explored(
        self, exploration: Exploration, given: Sequence[Case], examples: int, seed: int
    ) -> Finding | None:
        self._exploration, base = exploration, exploration.base
        found = self._first([*given, base], exploration.cases(examples, seed))
        if found is None or found.is_minor:
            valid = [case for cases in self._valid.values() for case in cases]
            others = Random(seed).sample(valid, min(len(valid), _SYMBOLIC_RUNS))
            chosen = [base, *map(exploration.generic, exploration.starts), *others]
            later = self._first_on_symbols(chosen) or self._specialization(exploration)
            found = later if later and not (found and later.is_minor) else found
        return found and self._shrunk(found, exploration)

    def _first(self, *sources: Iterable[Case]) -> Finding | None:
        """The search goes on past a minor finding, since a later one may matter more."""
        minor = None
        for case in (case for source in sources for case in source if case not in self._seen):
            self._seen.add(case)
            if self.kernels.accepts(case):
                self.tally.valid += 1
                self._valid[skeleton(case)].append(case)
                if (found := self.on_numbers(case)) and not found.is_minor:
                    return found
                minor = minor or found
            elif minor or not self._compares_refusals():
                self.tally.skipped += 1
            elif self.kernels.fake(case).outcome.error or (minor := self.on_numbers(case)):
                self.tally.invalid += 1
            else:
                self.tally.skipped += 1
        return minor

    def on_numbers(self, case: Case) -> Finding | None:
        fake = self.kernels.fake(case)
        if self.kernels.accepts(case):
            found = fake.differences(self.kernels.real(case), self._ignored, {})
        else:
            is_lenient = (
                fake.outcome.error is None and self._compares_refusals() and self._is_foreseeable(case)
            )
            found = ["accepts_more"] * is_lenient
        return Finding(found, case, fake, is_unusual=self._is_unusual(case)) if found else None

    def _is_unusual(self, case: Case) -> bool:
        return self._exploration is not None and self._exploration.is_unlike_the_sample(case)

    @property
    def _ignored(self) -> frozenset[str]:
        return self.ignore if self.strict else self.ignore | _USUALLY_IGNORED

    def _compares_refusals(self) -> bool:
        """For an operator that returns nothing, PyTorch supplies a fake kernel, which checks nothing."""
        definition = custom_op_definition(self.kernels.op)
        is_supplied = definition is not None and definition._abstract_fn is None
        return not is_supplied and not self.ignore & {"rejection", "accepts_more"}

    def _is_foreseeable(self, case: Case) -> bool:
        """Of incidental refusals, only those count that come of sizes which do not fit together.

        Not even those count if the operator returns nothing, since the fake kernel has no answer to give.
        """
        counted = {Refusal.CHECKED}
        if (
            self.strict
            or self._exploration is None
            or (
                self.kernels.op._schema.returns
                and skeleton(case) == skeleton(self._exploration.base)
                and all(all(each.sizes) for each in tensors(case).values())
            )
        ):
            counted.add(Refusal.INCIDENTAL)
        return refusal_of(self.kernels, case) in counted and not accepts_other_elements(self.kernels, case)

    def _first_on_symbols(self, cases: Sequence[Case]) -> Finding | None:
        return next(
            filter(None, map(self.on_symbols, filter(self.kernels.accepts, dict.fromkeys(cases)))), None
        )

    def on_symbols(self, case: Case) -> Finding | None:
        fake, symbols = self.kernels.symbolic(case)
        others = self._valid[skeleton(case)] if fake.outcome.error is None else []
        step = 1 + len(others) // _MAX_OTHER_SIZES
        fixed = {slot: size for slot, size in numbers(case).items() if slot not in symbols}
        for other in (case, *sorted(others[::step], key=lambda each: sum(numbers(each).values()))):
            sizes = numbers(other)
            point = {symbol: sizes[slot] for slot, symbol in symbols.items()}
            is_claimed = other is case or (fixed.items() <= sizes.items() and fake.admits(point))
            if is_claimed and (found := fake.differences(self.kernels.real(other), self._ignored, point)):
                elsewhere = None if other is case else other
                return Finding(found, case, fake, symbols, elsewhere, is_unusual=self._is_unusual(other))
        return None

    def _specialization(self, exploration: Exploration) -> Finding | None:
        """A size is fixed needlessly if it is fixed at each of several values that the kernel accepts."""
        for start in exploration.starts if "specialization" not in self.ignore else ():
            case = exploration.generic(start)
            for axis in start.axes:
                if start is not exploration.starts[0] and not self._pinning(case, axis.slots, ()):
                    continue
                cases = exploration.at_multiples(case, axis, _ODD_MULTIPLES)
                if slots := self._may_stay_symbolic(axis.slots, cases):
                    findings = [*takewhile(bool, (self._pinning(each, slots, slots) for each in cases))]
                    if len(findings) == len(cases):
                        return findings[0]
        return None

    def _may_stay_symbolic(self, slots: Sequence[Slot], cases: Sequence[Case]) -> Sequence[Slot]:
        """No size can if the number of results follows it. An integer is a size only if a result has it."""
        results = [self.kernels.real(case).result for case in cases]
        if len({len([*leaves([result])]) for result in results}) != 1:
            return ()
        if all(slot.dim is not None for slot in slots):
            return slots
        return [
            slot
            for slot in slots
            if slot.dim is None
            and "SymInt" in self.kernels.arguments[slot.path[0]].real_type.str()
            and all(numbers(case)[slot] in sizes_and_scalars(result) for case, result in zip(cases, results))
        ]

    def _pinning(self, case: Case, slots: Sequence[Slot], integers: Sequence[Slot]) -> Finding | None:
        fake, symbols = self.kernels.symbolic(case, tuple(integers))
        pinned = next((slot for slot in slots if slot in symbols and fake.pins(symbols[slot])), None)
        is_answered = fake.outcome.error is None
        return (
            Finding(["specialization"], case, fake, symbols, pinned=pinned)
            if pinned and is_answered
            else None
        )

    def _shrunk(self, finding: Finding, exploration: Exploration) -> Finding:
        if finding.pinned or finding.elsewhere:
            return attrs.evolve(finding, case=exploration.blank(finding.case))
        judge: Callable[[Case], Finding | None] = self.on_symbols if finding.symbols else self.on_numbers

        def fails(case: Case) -> bool:
            if self.kernels.accepts(case) != self.kernels.accepts(finding.case):
                return False
            if self._is_unusual(case) and not finding.is_unusual:
                return False
            found = judge(case)
            return found is not None and found.aspects[0] == finding.aspects[0] and not found.elsewhere

        trials = _SYMBOLIC_SHRINK_TRIALS if finding.symbols else _SHRINK_TRIALS
        return judge(shrunk(exploration, finding.case, fails, trials)) or finding
