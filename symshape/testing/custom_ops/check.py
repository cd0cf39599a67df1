"""The steps of `check_custom_op`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import hypothesis
import torch
from hypothesis.strategies import SearchStrategy

from symshape.base import InputError, shorten
from symshape.pytorch.tensors import export_value
from symshape.testing.custom_ops.axes import BoundPatterns
from symshape.testing.custom_ops.cases import Case
from symshape.testing.custom_ops.comparison import Comparison
from symshape.testing.custom_ops.exploration import Exploration
from symshape.testing.custom_ops.kernels import Kernels, overload_of
from symshape.testing.fake_answers import quietly
from symshape.testing.patterns import Patterns
from symshape.testing.tally import Tally


def check(
    op: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None,
    *,
    shapes: Mapping[str, str] | None,
    samples: Iterable[Any] | SearchStrategy[Any],
    dtypes: Collection[Any] | None,
    ignore: frozenset[str],
    strict: bool,
    explore: bool,
    examples: int,
    min_valid: int,
    seed: int,
) -> Tally:
    kernels = Kernels(overload_of(op))
    sample = kernels.case_of(args, kwargs)
    patterns = BoundPatterns(Patterns.parse(shapes, kernels.names), kernels.names)
    if patterns.match(sample) is None:
        raise InputError(
            "bad-argument", f"the sample does not fit shapes={shapes}", operator=kernels.op.name()
        )
    allowed = None if dtypes is None else _torch_dtypes(dtypes)
    given = [sample, *(_case_of(kernels, each) for each in _listed(samples, examples, seed))]
    comparison = Comparison(kernels, ignore, strict)
    with quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        refusal = kernels.real(sample).error
        if explore and refusal is None:
            exploration = Exploration(kernels, sample, patterns, allowed)
            finding = comparison.of_explored(exploration, given, examples, seed)
        else:
            finding = comparison.of_given(given)
        if finding:
            raise finding.error(kernels, ignore, strict)
    if explore and refusal is not None:
        message = f"the real kernel refuses the sample: {shorten(repr(refusal), 300)}"
        raise InputError("nothing-checked", message, operator=kernels.op.name()) from refusal
    if explore:
        advice = "describe the arguments with `shapes` or `samples`"
        comparison.tally.require(min_valid, advice, kernels.op.name())
    elif not comparison.tally.valid + comparison.tally.invalid:
        message = "the real kernel refuses the call in a way that a fake kernel cannot foresee"
        raise InputError("nothing-checked", message, operator=kernels.op.name()) from refusal
    return comparison.tally


def _torch_dtypes(dtypes: Collection[Any]) -> list[Any]:
    converted = [*map(export_value, dtypes)] if isinstance(dtypes, Collection) else [None]
    if not all(isinstance(each, torch.dtype) for each in converted):
        raise InputError("bad-argument", f"dtypes must list dtypes such as torch.float16, got {dtypes!r}")
    return converted


def _case_of(kernels: Kernels, sample: Any) -> Case:
    return kernels.case_of((), sample) if isinstance(sample, Mapping) else kernels.case_of(sample, None)


def _listed(samples: Iterable[Any] | SearchStrategy[Any], count: int, seed: int) -> list[Any]:
    if not isinstance(samples, SearchStrategy):
        return list(samples)
    drawn: list[Any] = []
    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(samples)
    def collect(sample: Any) -> None:
        drawn.append(sample)

    collect()
    return drawn
