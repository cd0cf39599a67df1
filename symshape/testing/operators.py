"""`check_op`: compare someone's implementation of an operator with the model's rule."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import attrs

from symshape.base import InputError, SymshapeError, UndecidableError, UnsupportedError, shorten
from symshape.dims import ShapeEnv
from symshape.generation.arguments import draw_call
from symshape.generation.aspects import Aspect, aspects
from symshape.generation.calls import (
    Call,
    copied,
    cost,
    function_name,
    is_built_in,
    operator_with_rule,
    source,
)
from symshape.generation.geometry import COMMON_DTYPES
from symshape.generation.search import smallest_failure
from symshape.ops import OpOverload, Tensor
from symshape.ops.results import map_values
from symshape.pytorch import require_torch
from symshape.tensor import DType
from symshape.testing.outcomes import Outcome, differences, observe
from symshape.testing.symbols import admitted_points, at_point, symbolized

TensorKind: TypeAlias = Literal["symshape", "real", "meta", "fake"]
_POINTS_PER_SYMBOLIC_CALL = 6


def check_op(
    op: str | OpOverload,
    impl: Callable[..., Any],
    *,
    tensors: TensorKind = "symshape",
    symbolic: bool = False,
    ignore: Aspect | Collection[Aspect] = (),
    dtypes: Sequence[DType] = COMMON_DTYPES,
    where: Callable[[Call], bool] | None = None,
    examples: int | None = None,
    seed: int = 0,
) -> None:
    """Raise `AssertionError` with the smallest call found on which `impl` and the model differ.

    tensors: what `impl` is given. All but symshape's need PyTorch.
    symbolic: give it hinted symbols for sizes, and compare also at other sizes that its guards admit.
    ignore: aspects not to compare. `unused_strides` are those of size-1 dims and of empty tensors.
    dtypes: the dtypes to draw for operands. Indices and masks have their own.
    where: only try the calls for which this returns true.
    examples: how many calls to draw: by default 3,000, or 300 if they are symbolic or fake.
    """
    __tracebackhide__ = True
    found = operator_with_rule(op)
    judge = Judge(impl, tensors, symbolic, aspects(ignore))
    omitted = _omitted_arguments(found, impl)
    if not dtypes or not all(isinstance(dtype, DType) for dtype in dtypes):
        raise InputError(
            "bad-argument", f"dtypes must list symshape dtypes such as ss.float32, got {dtypes!r}"
        )
    failure = smallest_failure(
        lambda choose: draw_call(choose, found, dtypes=dtypes, omitted=omitted),
        lambda call: judge(call) if where is None or where(call) else None,
        cost,
        (300 if symbolic or tensors == "fake" else 3000) if examples is None else examples,
        seed,
    )
    if failure:
        raise judge.error(failure.case, failure.fault) from failure.fault.actual.error
    if not judge.compared:
        raise InputError("nothing-checked", "no call was compared; widen `where`", operator=found.name)
    if judge.refusal and not judge.has_answered:
        message = f"impl answered no valid call; it raised {shorten(repr(judge.refusal), 300)}"
        raise InputError("nothing-checked", message, operator=found.name) from judge.refusal


def check_call(
    op: str | OpOverload,
    impl: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    tensors: TensorKind = "symshape",
    symbolic: bool = False,
    ignore: Aspect | Collection[Aspect] = (),
) -> None:
    """As `check_op`, for one call with concrete symshape tensors. Reproductions are written with it."""
    __tracebackhide__ = True
    call = Call(operator_with_rule(op), tuple(args), dict(kwargs or {}))
    judge = Judge(impl, tensors, symbolic, aspects(ignore))
    if mismatch := judge(call):
        raise judge.error(call, mismatch) from mismatch.actual.error
    if not judge.compared:
        raise InputError("nothing-checked", f"the model or PyTorch cannot answer {call}")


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


@attrs.frozen
class Mismatch:
    aspects: list[str]
    expected: Outcome
    actual: Outcome
    circumstances: str = ""


@attrs.define
class Judge:
    """Runs one call through the model and through `impl`."""

    impl: Callable[..., Any]
    tensors: TensorKind
    symbolic: bool
    ignore: frozenset[str]
    compared: int = attrs.field(default=0, init=False)
    has_answered: bool = attrs.field(default=False, init=False)
    refusal: Exception | None = attrs.field(default=None, init=False)
    """The first error that `impl` raised on a valid call."""

    def __attrs_post_init__(self) -> None:
        if self.tensors not in get_args(TensorKind):
            kinds = ", ".join(get_args(TensorKind))
            raise InputError("bad-argument", f"tensors must be one of {kinds}, got {self.tensors!r}")
        if self.symbolic and self.tensors in ("real", "meta"):
            raise InputError("bad-argument", "symbolic=True needs symshape or fake tensors")
        if self.tensors != "symshape":
            require_torch(f"tensors={self.tensors!r}")

    def __call__(self, call: Call) -> Mismatch | None:
        expected = _model_outcome(call)
        if expected is None:
            return None
        env = ShapeEnv()
        given = _symbolized(call, env) if self.symbolic else call
        names = list(env.symbols)
        hints = {name: int(symbol.hint or 0) for name, symbol in env.symbols.items()}
        actual = self._run(given, env)
        if actual is None:
            return None
        self.compared += 1
        if expected.error is None:
            self.has_answered |= actual.error is None
            self.refusal = self.refusal or actual.error
        ignore = self.ignore | {"device"} if self.tensors == "meta" else self.ignore
        if found := differences(expected, actual, ignore, hints):
            return Mismatch(found, expected, actual, _circumstances(given, env, hints))
        if not names or actual.error is not None or self.tensors != "symshape":
            return None
        for point in admitted_points(env, names, _POINTS_PER_SYMBOLIC_CALL, seed=0):
            expected = _model_outcome(Call(call.op, *at_point((given.args, given.kwargs), point)))
            if expected and (found := differences(expected, actual, ignore, point)):
                return Mismatch(found, expected, actual, _circumstances(given, env, point))
        return None

    def _run(self, call: Call, env: ShapeEnv) -> Outcome | None:
        if self.tensors == "symshape":
            return _run_on_symshape(call, self.impl, env)
        from symshape.testing.torch_calls import lacks_kernel, run_on_torch

        outcome = run_on_torch(call, self.impl, self.tensors, env if self.symbolic else None)
        return None if lacks_kernel(outcome) else outcome

    def error(self, call: Call, mismatch: Mismatch) -> AssertionError:
        name = function_name(self.impl, "your_function")
        arguments = [
            repr(call.op.name),
            name,
            source(call.args),
            *([source(call.kwargs)] * bool(call.kwargs)),
        ]
        arguments += [f"tensors={self.tensors!r}"] * (self.tensors != "symshape")
        arguments += ["symbolic=True"] * self.symbolic + [f"ignore={sorted(self.ignore)}"] * bool(self.ignore)
        lines = [
            f"{name} differs from the model of {call.op.name} in {', '.join(mismatch.aspects)}",
            f"  call:     {call}",
            *([f"  run on:   {mismatch.circumstances}"] if mismatch.circumstances else []),
            f"  expected: {mismatch.expected}",
            f"  actual:   {mismatch.actual}",
            "To reproduce:",
            "    import symshape as ss",
            "    from symshape.testing import check_call",
            f"    check_call({', '.join(arguments)})",
        ]
        return AssertionError("\n".join(lines))


def _run_on_symshape(call: Call, function: Callable[..., Any], env: ShapeEnv) -> Outcome:
    copy = Call(call.op, *copied((call.args, call.kwargs)))
    with env:
        outcome = observe(lambda: function(*copy.args, **copy.kwargs), copy.arguments)
    return attrs.evolve(outcome, checks=env.checks) if env.checks else outcome


def _model_outcome(call: Call) -> Outcome | None:
    """`None` if the model has no answer. A fault in a built-in rule is raised, not taken for a rejection."""
    outcome = _run_on_symshape(call, call.op, ShapeEnv())
    if isinstance(outcome.error, UnsupportedError | UndecidableError):
        return None
    if outcome.error is not None and not isinstance(outcome.error, SymshapeError) and is_built_in(call.op):
        outcome.error.add_note(f"raised by the model's rule on {call}")
        raise outcome.error
    return outcome


def _symbolized(call: Call, env: ShapeEnv) -> Call:
    def convert(value: Any) -> Any:
        return symbolized(value, env) if isinstance(value, Tensor) else value

    return Call(call.op, *map_values(convert, (call.args, call.kwargs)))


def _circumstances(call: Call, env: ShapeEnv, point: Mapping[str, int]) -> str:
    if not point:
        return ""
    values = ", ".join(f"{name}={value}" for name, value in point.items())
    return f"{call} with guards [{', '.join(map(str, env.guards))}], compared at {values}"
