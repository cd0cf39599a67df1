"""`check_ops`: compare a whole table of decompositions, meta kernels or a back end's operators."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from symshape.base import InputError, PathLike, SymshapeError, plural
from symshape.generation.calls import Call, cost, operator_with_rule
from symshape.generation.choices import Chooser
from symshape.generation.geometry import COMMON_DTYPES
from symshape.ops import OpOverload
from symshape.tensor import DType
from symshape.testing.judge import Judge, Mismatch, TensorKind
from symshape.testing.known_failures import read_known_failures, write_known_failures
from symshape.testing.operators import Search, call_generator
from symshape.testing.outcomes import Ignorable, ignored
from symshape.testing.reports import checker
from symshape.testing.tally import Tally, least_valid

_FINER_KINDS = {"strides": "unused_strides", "aliasing": "empty_aliasing"}
_REPORTS_SHOWN = 3


class Difference(NamedTuple):
    call: Call | None
    """The smallest call drawn that shows it. An operator that is `unchecked` has none."""
    report: str


class OpResult(NamedTuple):
    tally: Tally
    differences: dict[str, Difference]
    """By kind."""


class OpSweep:
    """A table of implementations. Each operator is compared when first asked for, as by `check_op`.

    table: implementations by operator. The keys are names, or operators of symshape or of PyTorch.
        A list of PyTorch's operators stands for their own kernels.
    known_failures: a file that lists the differences to expect, as `write_known_failures` makes it.
    """

    def __init__(
        self,
        table: Mapping[Any, Callable[..., Any]] | Iterable[Any],
        *,
        known_failures: PathLike | None = None,
        tensors: TensorKind = "symshape",
        symbolic: bool = False,
        ignore: Ignorable | Collection[Ignorable] = (),
        dtypes: Sequence[DType] = COMMON_DTYPES,
        where: Callable[[Call], bool] | None = None,
        examples: int = 300,
        min_valid: int | None = None,
        seed: int = 0,
    ) -> None:
        self._judge = Judge(print, tensors, symbolic, ignored(ignore))
        self._dtypes, self._where, self._examples, self._seed = dtypes, where, examples, seed
        self._least = least_valid(min_valid, examples)
        self._known = {} if known_failures is None else read_known_failures(known_failures)
        self._impls: dict[str, Callable[..., Any]] = {}
        self._results: dict[str, OpResult] = {}
        self.without_rule: list[str] = []
        """The operators that the model cannot judge."""
        for key, impl in table.items() if isinstance(table, Mapping) else ((each, each) for each in table):
            is_ours = isinstance(key, str | OpOverload)
            if not callable(impl) or not (is_ours or hasattr(key, "name")):
                raise InputError("bad-argument", f"the table must map operators to functions, got {key!r}")
            name = key if is_ours else key.name()
            try:
                self._impls[operator_with_rule(name).name] = impl
            except SymshapeError as error:
                if is_ours and error.code != "no-rule":
                    raise
                self.without_rule.append(str(name))
        if not self._impls:
            raise InputError("nothing-checked", "the model has a rule for no operator of the table")

    @property
    def operators(self) -> list[str]:
        """The names of those that have a rule, for `pytest.mark.parametrize`."""
        return sorted(self._impls)

    def result(self, op: str) -> OpResult:
        if op not in self._impls:
            raise InputError("bad-argument", f"{op!r} is not among the sweep's operators")
        if op not in self._results:
            self._results[op] = self._compare(op)
        return self._results[op]

    def _compare(self, op: str) -> OpResult:
        judge = attrs.evolve(self._judge, impl=self._impls[op])
        found: dict[str, tuple[Call, Mismatch]] = {}
        differences = {}
        try:
            search = Search(
                call_generator(operator_with_rule(op), judge.impl, self._dtypes), judge, self._where
            )
            choose = Chooser.seeded(self._seed)
            for call in (search.generate(choose) for _ in range(self._examples)):
                if mismatch := search.mismatch(call):
                    for kind in _kinds(judge, call, mismatch):
                        if kind not in found or cost(call) < cost(found[kind][0]):
                            found[kind] = call, mismatch
            search.require_enough(self._least)
        except InputError as error:
            if error.code not in ("nothing-checked", "bad-signature"):
                raise
            differences["unchecked"] = Difference(None, str(error))
        differences |= {kind: Difference(each[0], str(judge.error(*each))) for kind, each in found.items()}
        return OpResult(judge.tally, dict(sorted(differences.items())))

    @checker
    def check(self, op: str | None = None) -> None:
        """Raise `AssertionError` for a difference that is not known, or a known one that is gone."""
        lines, reports = [], []
        for name in self.operators if op is None else [op]:
            differences, known = self.result(name).differences, self._known.get(name, set())
            if new := [kind for kind in differences if kind not in known]:
                lines.append(f"{name} differs in {', '.join(new)}")
                reports += [differences[kind].report for kind in new]
            if gone := sorted(known - differences.keys()):
                lines.append(f"{name} no longer shows {', '.join(gone)}; take that off the known failures")
        if lines:
            shown = list(dict.fromkeys(reports))[: _REPORTS_SHOWN if op is None else None]
            raise AssertionError(
                "\n\n".join([*([str(self)] if op is None else []), "\n".join(lines), *shown])
            )

    def write_known_failures(self, path: PathLike) -> None:
        write_known_failures(path, {name: self.result(name).differences for name in self.operators})

    def __str__(self) -> str:
        """The summary."""
        results = [*map(self.result, self.operators)]
        kinds = Counter(kind for result in results for kind in result.differences)
        unchecked = sum(result.differences.keys() == {"unchecked"} for result in results)
        agreeing = sum(not result.differences for result in results)
        counts = (
            f"{agreeing:,} agree, {len(results) - agreeing - unchecked:,} differ, {unchecked:,} are unchecked"
        )
        valid = plural(sum(result.tally.valid for result in results), "valid call")
        total = plural(len(results) + len(self.without_rule), "operator")
        headline = f"{total}: {counts} and {len(self.without_rule):,} have no rule; {valid} compared"
        return "\n".join([headline, *(f"  {count:5,} {kind}" for kind, count in kinds.most_common())])


@checker
def check_ops(table: Mapping[Any, Callable[..., Any]] | Iterable[Any], **options: Any) -> OpSweep:
    """Make an `OpSweep` with these options, and check every operator now."""
    sweep = OpSweep(table, **options)
    sweep.check()
    return sweep


def _kinds(judge: Judge, call: Call, mismatch: Mismatch) -> Iterator[str]:
    """One word for each aspect: the narrowest that `ignore` would pass it over with."""
    for aspect in mismatch.aspects:
        if aspect in _FINER_KINDS:
            coarse = attrs.evolve(judge, ignore=judge.ignore | {_FINER_KINDS[aspect]})(call)
            yield aspect if coarse and aspect in coarse.aspects else _FINER_KINDS[aspect]
        elif aspect == "rejection":
            yield aspect if mismatch.expected.error is None else "accepts_more"
        else:
            yield "mutation" if aspect.startswith("what becomes") else aspect.partition(" ")[0]
