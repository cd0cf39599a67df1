"""Run operators on a torch subclass, and compare its outer metadata with the inner and with the model."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import attrs
import torch

from symshape.generation.arguments import draw_call
from symshape.generation.calls import Call, cost, operator_with_rule
from symshape.generation.search import smallest_failure
from symshape.ops import OpOverload, Tensor, leaves
from symshape.ops.results import map_values
from symshape.pytorch.tensors import Exporter, geometry, import_value
from symshape.tensor import DType
from symshape.testing.fake_answers import quietly
from symshape.testing.instances import Problem
from symshape.testing.judge import model_outcome
from symshape.testing.outcomes import Outcome, Seen, differences, observe
from symshape.testing.tally import Tally
from symshape.testing.torch_calls import call_with, exported_arguments, inner_tensors, read_torch, torch_op

# A wrapper may lay out and convert the results of these in its own way, so only their sizes are compared.
_COMPUTING = ("add.Tensor", "sum.dim_IntList", "mm")
USUAL_OPERATORS = (
    *("t", "transpose.int", "permute", "view", "reshape", "slice.Tensor", "select.int", "split.Tensor"),
    *("unsqueeze", "squeeze.dim", "expand", "clone", "contiguous", "detach", "neg", *_COMPUTING),
)
_PROBES = ([2, 3], [2, 3, 4], [3], [8, 32], [64, 128])
_NEVER_COMPARED = frozenset({"unused_strides", "empty_aliasing", "device"})


def _instance(make: Callable[[Any], Any], plain: Any) -> Any:
    try:
        return make(plain)
    except Exception:
        return None


def first_instance(make: Callable[[Any], Any]) -> Any:
    """One that it makes from a plain tensor of some usual shape, or `None`."""
    instances = (_instance(make, torch.ones(sizes)) for sizes in _PROBES)
    return next((each for each in instances if each is not None), None)


@attrs.define
class OperatorSweep:
    make: Callable[[Any], Any]
    ignore: Collection[str]
    where: Callable[[Tensor], bool] | None
    is_strict: bool
    """Whether the user named the operators. If not, the subclass may lack some, or answer in its own way."""
    tally: Tally = attrs.Factory(Tally)
    _mirrors: dict[str, bool] = attrs.Factory(dict)
    """The attributes that hold a tensor of the wrapper's own shape, and whether it has its dtype too."""

    def __attrs_post_init__(self) -> None:
        probe = first_instance(self.make)
        held = inner_tensors(probe).items()
        self._mirrors = {name: each.dtype is probe.dtype for name, each in held if each.shape == probe.shape}

    def failure(
        self, subject: str | OpOverload | Call, examples: int, seed: int
    ) -> tuple[Call, list[Problem]] | None:
        if isinstance(subject, Call):
            return (subject, problems) if (problems := self._judge(subject)) else None
        dtypes = (DType.float32, DType.float64) if self.is_strict else (DType.float32,)
        generate = partial(draw_call, op=operator_with_rule(subject), dtypes=dtypes, nearly_valid=False)
        found = smallest_failure(generate, self._judge, cost, examples, seed)
        return found and (found.case, found.fault)

    def _wrapped(self, plain: Any) -> Any:
        instance = _instance(self.make, plain)
        is_strided = instance is not None and not instance.is_nested and instance.layout is torch.strided
        return instance if is_strided else None

    def _judge(self, call: Call) -> list[Problem]:
        with quietly():
            run = self._run(call)
            if run is None:
                self.tally.skipped += 1
                return []
            expected, actual, results, problems = run
            if actual.error is not None and not self._must_answer(call, actual.error):
                self.tally.skipped += 1
                return []
        self.tally.valid += 1
        if found := differences(expected, actual, self._passed_over(call, results)):
            answers = f"\n    expected: {expected}\n    actual:   {actual}"
            problems.insert(
                0, Problem("operator", f"{call} differs from the model in {', '.join(found)}{answers}")
            )
        return [each for each in problems if each.kind not in self.ignore]

    def _run(self, call: Call) -> tuple[Outcome, Outcome, list[Any], list[Problem]] | None:
        """The model is given what the wrapped arguments report. `None` if that makes no valid call."""
        if self.where is not None and not all(map(self.where, call.tensors)):
            return None
        refused: list[Any] = []

        def wrap(value: Any) -> Any:
            if not isinstance(value, torch.Tensor) or not value.is_floating_point():
                return value
            if (instance := self._wrapped(value)) is None:
                refused.append(value)
            return instance

        arguments = map_values(wrap, exported_arguments(call, Exporter("real")))
        reported = (
            None
            if refused
            else call_with(call, lambda *a, **k: Call(call.op, a, k), map_values(_as_model, arguments))
        )
        expected = reported and model_outcome(reported)
        if expected is None or expected.error is not None:
            return None
        results: list[Any] = []

        def run() -> Any:
            results.append(call_with(call, torch_op(call.op), arguments))
            return results[0]

        actual = observe(run, arguments, self._read)
        named = [*arguments.items(), ("the result", results)]
        problems = [
            each
            for name, value in named
            for leaf in leaves([value])
            for each in self._inner_problems(name, leaf)
        ]
        return expected, actual, results, problems

    def _must_answer(self, call: Call, error: Exception) -> bool:
        """Unless asked for, an operator is required only where it takes the same call in plain layouts."""
        if isinstance(error, NotImplementedError) or self.is_strict:
            return not isinstance(error, NotImplementedError)
        plain = map_values(
            lambda x: Tensor(x.shape, dtype=x.dtype) if isinstance(x, Tensor) else x, call.args
        )
        run = self._run(Call(call.op, plain, call.kwargs))
        return run is not None and run[1].error is None

    def _passed_over(self, call: Call, results: list[Any]) -> Collection[str]:
        """A wrapper that converts its contents, or gives a plain tensor back, has layouts of its own."""
        if self.is_strict:
            return _NEVER_COMPARED
        is_mirrored = any(inner_tensors(each).keys() & self._mirrors.keys() for each in leaves(results))
        is_mirrored &= call.op.name.removeprefix("aten::") not in _COMPUTING
        return _NEVER_COMPARED | {"offset"} | (set() if is_mirrored else {"strides", "aliasing", "dtype"})

    def _read(self, value: Any) -> Any:
        return read_torch(value, lambda name, _: name in self._mirrors or not self._mirrors)

    def _inner_problems(self, name: str, value: Any) -> Iterator[Problem]:
        for attribute, inner in inner_tensors(value).items():
            if attribute in self._mirrors:
                ignore = {"aliasing", *_NEVER_COMPARED}
                ignore |= set() if self.is_strict else {"offset"}
                ignore |= set() if self._mirrors[attribute] else {"dtype"}
                outer, held = self._read(value), self._read(inner)
                if found := differences(Outcome(held), Outcome(outer), ignore):
                    sides = f"{_layout(outer)}, but its .{attribute} is {_layout(held)}"
                    yield Problem(
                        "inner", f"{name} differs from what it holds in {', '.join(found)}: it is {sides}"
                    )


def _as_model(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return import_value(value)
    return Tensor(*geometry(value), dtype=import_value(value.dtype))


def _layout(seen: Seen) -> str:
    return f"{seen.dtype} sizes={list(seen.sizes)} strides={list(seen.strides)} offset={seen.offset}"
