"""Run one call through the model and through someone's implementation, and say how they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import attrs

from symshape.base import InputError, SymshapeError, UndecidableError, UnsupportedError
from symshape.base.text import format_values
from symshape.dims import ShapeEnv, SymInt, env_of, evaluate
from symshape.generation.calls import Call, copied, function_name, is_built_in, source
from symshape.pytorch import require_torch
from symshape.tensor import DType
from symshape.testing.outcomes import Outcome, differences, observe, sizes_and_scalars
from symshape.testing.reports import failure, labelled
from symshape.testing.symbols import Point, admitted_points, call_at, hints_of, symbolized_call
from symshape.testing.tally import Tally

if TYPE_CHECKING:
    from symshape.testing.fake_answers import FakeAnswer

TensorKind: TypeAlias = Literal["symshape", "real", "meta", "fake"]
_POINTS_PER_SYMBOLIC_CALL = 6
_POINTS_PER_DATA_DEPENDENT_CALL = 3


@attrs.frozen
class Mismatch:
    aspects: list[str]
    expected: Outcome
    actual: Outcome
    circumstances: str = ""


@attrs.define
class Judge:
    impl: Callable[..., Any]
    tensors: TensorKind
    symbolic: bool
    ignore: frozenset[str]
    tally: Tally = attrs.field(factory=Tally, init=False)
    """A valid call that `impl` refuses while rejections are ignored counts as skipped."""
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

    @property
    def compared(self) -> int:
        return self.tally.valid + self.tally.invalid

    def __call__(self, call: Call) -> Mismatch | None:
        expected = model_outcome(call)
        if expected is None:
            self.tally.skipped += 1
            return None
        compare = {"symshape": self._on_symshape, "fake": self._on_fake}.get(self.tensors, self._on_torch)
        actual, mismatch = compare(call, expected)
        if self.tensors != "symshape" and self._lacks_kernel(call, actual, mismatch):
            self.tally.skipped += 1
            return None
        if expected.error is not None:
            self.tally.invalid += 1
        elif actual.error is None or mismatch:
            self.tally.valid += 1
        else:
            self.tally.skipped += 1
            self.refusal = self.refusal or actual.error
        return mismatch

    def _lacks_kernel(self, call: Call, actual: Outcome, mismatch: Mismatch | None) -> bool:
        """The model answers for any dtype, but nothing is expected where eager PyTorch cannot run."""
        from symshape.testing.torch_calls import eager_lacks_kernel, lacks_kernel

        if lacks_kernel(actual):
            return True
        is_plain = all(each.dtype in (DType.float32, DType.float64) for each in call.tensors)
        if mismatch is None or mismatch.expected.error is not None or is_plain or not is_built_in(call.op):
            return False
        return eager_lacks_kernel(call)

    def _on_torch(self, call: Call, expected: Outcome) -> tuple[Outcome, Mismatch | None]:
        from symshape.testing.torch_calls import run_on_torch

        is_meta = self.tensors == "meta"
        actual = run_on_torch(call, self.impl, "meta" if is_meta else "real")
        found = differences(expected, actual, self.ignore | {"device"} if is_meta else self.ignore)
        return actual, Mismatch(found, expected, actual) if found else None

    def _on_symshape(self, call: Call, expected: Outcome) -> tuple[Outcome, Mismatch | None]:
        env = ShapeEnv()
        given = symbolized_call(call, env) if self.symbolic else call
        hints = hints_of(env)
        actual = _run_on_symshape(given, self.impl, env)
        points = admitted_points(env, [*hints], _POINTS_PER_SYMBOLIC_CALL, seed=0) if hints else ()
        for point, answer in _answers(given, hints, expected, points if actual.error is None else ()):
            if found := differences(answer, actual, self.ignore, point):
                return actual, Mismatch(found, answer, actual, _circumstances(given, env.guards, point))
        return actual, None

    def _on_fake(self, call: Call, expected: Outcome) -> tuple[Outcome, Mismatch | None]:
        from symshape.testing.torch_calls import run_on_fake

        env = ShapeEnv()
        given = symbolized_call(call, env) if self.symbolic else call
        hints = hints_of(env)
        fake, symbols = run_on_fake(given, self.impl, env)
        actual, guards = fake.renamed({symbol: name for name, symbol in symbols.items()})

        def theirs(point: Point) -> dict[Any, int]:
            return {symbols[name]: value for name, value in point.items()}

        points = (point for point in _generic_points(env, hints) if fake.admits(theirs(point)))
        for point, answer in _answers(given, hints, expected, points if actual.error is None else ()):
            # The model's bounds on a data-dependent size are safe, but need not be tight.
            for instance in _instances(answer):
                if found := fake.differences(instance, self.ignore | {"bounds"}, theirs(point)):
                    return actual, Mismatch(found, instance, actual, _circumstances(given, guards, point))
        is_answered = expected.error is None and actual.error is None
        if is_answered and "specialization" not in self.ignore and self._pins_needlessly(call, fake, symbols):
            return actual, Mismatch(
                ["specialization"], expected, actual, _circumstances(given, guards, hints)
            )
        return actual, None

    def _pins_needlessly(self, call: Call, fake: FakeAnswer, symbols: Mapping[str, Any]) -> bool:
        """Whether it fixes a size that the model leaves free, and again at another value: it is no branch."""
        from symshape.testing.torch_calls import run_on_fake

        pinned = [name for name, symbol in symbols.items() if fake.pins(symbol)]
        if not pinned:
            return False
        env = ShapeEnv()
        given = symbolized_call(call, env)
        hints = hints_of(env)
        _run_on_symshape(given, call.op, env)
        for point in _generic_points(env, hints):
            if moved := [f"s{point[name]}" for name in pinned if point[name] not in hints.values()]:
                other_env = ShapeEnv()
                other, others = run_on_fake(
                    symbolized_call(call_at(given, point), other_env), self.impl, other_env
                )
                return other.outcome.error is None and any(other.pins(others[name]) for name in moved)
        return False

    def error(self, call: Call, mismatch: Mismatch) -> AssertionError:
        name = function_name(self.impl, "your_function")
        arguments = [repr(call.op.name), name, source(call.args), *[source(call.kwargs)] * bool(call.kwargs)]
        arguments += [f"tensors={self.tensors!r}"] * (self.tensors != "symshape")
        arguments += ["symbolic=True"] * self.symbolic + [f"ignore={sorted(self.ignore)}"] * bool(self.ignore)
        rows = {"call": call, "run on": mismatch.circumstances}
        rows |= {"expected": mismatch.expected, "actual": mismatch.actual}
        headline = f"{name} differs from the model of {call.op.name} in {', '.join(mismatch.aspects)}"
        imports = ["import symshape as ss", "from symshape.testing import check_call"]
        script = [*imports, f"check_call({', '.join(arguments)})"]
        return failure([headline, *labelled(rows)], script, mismatch.actual.error)


def _run_on_symshape(call: Call, function: Callable[..., Any], env: ShapeEnv) -> Outcome:
    copy = Call(call.op, *copied((call.args, call.kwargs)))
    with env:
        outcome = observe(lambda: function(*copy.args, **copy.kwargs), copy.arguments)
    return attrs.evolve(outcome, checks=env.checks) if env.checks else outcome


def model_outcome(call: Call) -> Outcome | None:
    """`None` if the model has no answer. A fault in a built-in rule is raised, not taken for a rejection."""
    outcome = _run_on_symshape(call, call.op, ShapeEnv())
    if isinstance(outcome.error, UnsupportedError | UndecidableError):
        return None
    if outcome.error is not None and not isinstance(outcome.error, SymshapeError) and is_built_in(call.op):
        outcome.error.add_note(f"raised by the model's rule on {call}")
        raise outcome.error
    return outcome


def _answers(
    given: Call, hints: Point, at_hints: Outcome, points: Iterable[Point]
) -> Iterator[tuple[Point, Outcome]]:
    """The model's answer at the hints, and at each other point where it has one."""
    yield hints, at_hints
    for point in points:
        if point != hints and (answer := model_outcome(call_at(given, point))):
            yield point, answer


def _generic_points(env: ShapeEnv, hints: Point) -> Iterator[Point]:
    """PyTorch's fake kernels may take a symbol to be 2 or more, so none moves to or from 0 and 1."""
    moving = [name for name, hint in hints.items() if hint > 1]
    points = admitted_points(env, moving, _POINTS_PER_SYMBOLIC_CALL, seed=0) if moving else ()
    return (hints | point for point in points if min(point.values()) > 1)


def _instances(outcome: Outcome) -> Iterator[Outcome]:
    """The model's outcome with some values for its data-dependent sizes, if it has any."""
    env = env_of(each for each in sizes_and_scalars(outcome.result) if isinstance(each, SymInt))
    if env is None:
        yield outcome
        return
    for point in admitted_points(env, [*env.symbols], _POINTS_PER_DATA_DEPENDENT_CALL, seed=0):
        yield outcome.mapped(partial(_number_at, point))


def _number_at(point: Point, value: Any) -> Any:
    return evaluate(value.form, point) if isinstance(value, SymInt) else value


def _circumstances(call: Call, guards: Iterable[object], point: Point) -> str:
    if not point:
        return ""
    return f"{call} with guards [{', '.join(map(str, guards))}], compared at {format_values(point)}"
