"""`check_op`: compare someone's implementation of an operator with the model's rule."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs

from symshape.base import InputError, shorten
from symshape.generation.calls import Call, cost, operator_with_rule
from symshape.generation.geometry import COMMON_DTYPES
from symshape.generation.search import smallest_failure
from symshape.ops import OpOverload
from symshape.tensor import DType
from symshape.testing.drawing import CallGenerator
from symshape.testing.judge import Judge, Mismatch, TensorKind
from symshape.testing.outcomes import Ignorable, ignored
from symshape.testing.patterns import Patterns
from symshape.testing.reports import checker
from symshape.testing.tally import Tally, least_valid


@checker
def check_op(
    op: str | OpOverload,
    impl: Callable[..., Any],
    *,
    tensors: TensorKind = "symshape",
    symbolic: bool = False,
    ignore: Ignorable | Collection[Ignorable] = (),
    dtypes: Sequence[DType] = COMMON_DTYPES,
    shapes: Mapping[str, str] | None = None,
    where: Callable[[Call], bool] | None = None,
    examples: int | None = None,
    min_valid: int | None = None,
    seed: int = 0,
) -> Tally:
    """Raise `AssertionError` with the smallest call found on which `impl` and the model differ.

    tensors: what `impl` is given. All but symshape's need PyTorch.
    symbolic: give it hinted symbols for sizes, and compare also at other sizes that its guards admit.
    ignore: aspects not to compare. `unused_strides` are those of size-1 dims and of empty tensors.
    dtypes: the dtypes to draw for operands. Indices and masks have their own.
    shapes: patterns by argument name, such as `{"x": "B, 2*D", "w": "D"}`, for sizes that must fit.
    where: only try the calls for which this returns true.
    examples: how many calls to draw: by default 3,000, or 300 if they are symbolic or fake.
    min_valid: fail if fewer valid calls were compared.
    """
    judge = Judge(impl, tensors, symbolic, ignored(ignore))
    search = Search(call_generator(operator_with_rule(op), impl, dtypes, shapes), judge, where)
    examples = (300 if symbolic or tensors == "fake" else 3000) if examples is None else examples
    least = least_valid(min_valid, examples)
    if failure := smallest_failure(search.generate, search.mismatch, cost, examples, seed):
        raise judge.error(failure.case, failure.fault)
    search.require_enough(least)
    return judge.tally


@checker
def check_call(
    op: str | OpOverload,
    impl: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    tensors: TensorKind = "symshape",
    symbolic: bool = False,
    ignore: Ignorable | Collection[Ignorable] = (),
) -> Tally:
    """As `check_op`, for one call with concrete symshape tensors. Reproductions are written with it."""
    call = Call(operator_with_rule(op), tuple(args), dict(kwargs or {}))
    judge = Judge(impl, tensors, symbolic, ignored(ignore))
    if mismatch := judge(call):
        raise judge.error(call, mismatch)
    if not judge.compared:
        raise InputError(
            "nothing-checked", f"the model, PyTorch or impl cannot answer {call}"
        ) from judge.refusal
    return judge.tally


@attrs.frozen
class Search:
    """The generated calls of one operator, put to a judge."""

    generate: CallGenerator
    judge: Judge
    where: Callable[[Call], bool] | None

    def mismatch(self, call: Call) -> Mismatch | None:
        return self.judge(call) if self.where is None or self.where(call) else None

    def require_enough(self, least: int) -> None:
        tally, refusal, name = self.judge.tally, self.judge.refusal, self.generate.op.name
        if refusal and tally.valid < least:
            problem = f"impl answered {tally.valid or 'no'} valid call{'s' * (tally.valid > 1)}"
            message = f"{problem}; it raised {shorten(repr(refusal), 300)}"
            raise InputError("nothing-checked", message, operator=name) from refusal
        advice = "widen `where`, or " * bool(self.where) + "say with `shapes` how the arguments fit together"
        tally.require(least, advice, name)


def call_generator(
    op: OpOverload, impl: Callable[..., Any], dtypes: Sequence[DType], shapes: Mapping[str, str] | None = None
) -> CallGenerator:
    omitted = _omitted_arguments(op, impl)
    if not dtypes or not all(isinstance(dtype, DType) for dtype in dtypes):
        raise InputError(
            "bad-argument", f"dtypes must list symshape dtypes such as ss.float32, got {dtypes!r}"
        )
    return CallGenerator(
        op, dtypes, omitted, Patterns.parse(shapes, [each.name for each in op.schema.arguments])
    )


def _omitted_arguments(op: OpOverload, impl: Callable[..., Any]) -> set[str]:
    """The arguments with defaults that `impl` does not take. They are left out of every call."""
    if not callable(impl):
        raise InputError("bad-argument", f"impl must be a function, got {impl!r}", operator=op.name)
    try:
        signature = inspect.signature(impl)
    except ValueError:  # a builtin
        return set()

    def takes(count: int, *keywords: str) -> bool:
        try:
            signature.bind_partial(*range(count), **dict.fromkeys(keywords))
        except TypeError:
            return False
        return True

    positional = [each for each in op.schema.arguments if not each.keyword_only]
    count = max(n for n in range(len(positional) + 1) if takes(n))
    keywords = [each.name for each in op.schema.arguments if each.keyword_only and takes(count, each.name)]
    omitted = [each for each in op.schema.arguments[count:] if each.name not in keywords]
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
        problem = next((f"it does not take {each.name}" for each in omitted if not each.has_default), None)
    except TypeError as error:
        problem = str(error)
    if problem:
        raise InputError("bad-signature", f"impl{signature} cannot be called as {op.schema}: {problem}")
    return {each.name for each in omitted}
