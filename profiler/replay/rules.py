"""Run an operator's rule on recorded arguments, and see whether it gives the recorded results."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from profiler.replay.comparison import Discrepancy, compare_results, rejection
from profiler.replay.values import number_operands, python_number, run_call, to_argument, to_tensor
from profiler.trace import TensorValue, Value, tensors_in
from symshape.base import RejectedError, SymshapeError, UnsupportedError, shorten
from symshape.dims import ShapeEnv, SymBool, SymFloat, SymInt
from symshape.ops import OpOverload, expecting_backward, leaves, map_values

_MAX_NUMBER_OPERANDS = 4
_ROUNDING = 4.9e-7


class Verdict(NamedTuple):
    discrepancies: list[Discrepancy]
    """Empty if the rule gives what was recorded."""
    reads_data: bool = False
    """Whether it returns a number that comes from the data, of which only the type was compared."""


def derive(op: OpOverload, arguments: Sequence[Any]) -> list[Any]:
    """Raises `RejectedError` if the rule rejects the call, and `UnsupportedError` if it cannot tell."""
    if op.rule is None:
        raise UnsupportedError("no-rule", "it has no rule")
    try:
        with ShapeEnv():
            return run_call(op, arguments)
    except RejectedError:
        raise
    except SymshapeError as error:
        raise UnsupportedError("no-rule", shorten(error.message, 300)) from None
    except Exception as error:  # One rule's fault must not end the work on the rest of a trace.
        raise UnsupportedError("rule-failed", f"its rule failed: {shorten(repr(error))}") from None


def judge(
    op: OpOverload,
    recorded: list[Value],
    results: list[Value],
    numbers: Collection[int] = (),
    rounding: float = 0.0,
) -> Verdict:
    """`numbers` are the positions of the tensors to take as Python numbers. `rounding` is added to floats."""
    make_tensor = partial(to_tensor, storages={})
    arguments = [
        python_number(each) if i in numbers else to_argument(each, make_tensor)
        for i, each in enumerate(recorded)
    ]
    # Under `no_grad`, a kernel may leave undefined what only its backward would read.
    lacks_result = any(isinstance(each, TensorValue) and not each.is_defined for each in results)
    try:
        with expecting_backward(False) if lacks_result else nullcontext():
            derived = derive(op, map_values(partial(_nudged, rounding), arguments) if rounding else arguments)
    except RejectedError as error:
        return Verdict([rejection(error.message)])
    has_strides = all(tensor.strides is not None for tensor in tensors_in(recorded))
    reads_data = any(isinstance(each, SymInt | SymFloat | SymBool) for each in leaves(derived))
    return Verdict(compare_results(results, derived, has_strides), reads_data)


def best_verdict(op: OpOverload, recorded: list[Value], results: list[Value]) -> Verdict:
    """Of the arguments as recorded, and as they may have been before the trace blurred them."""
    verdicts = []
    for numbers, rounding in _readings(op, recorded):
        verdicts.append(judge(op, recorded, results, numbers, rounding))
        if not verdicts[-1].discrepancies:
            break
    return min(verdicts, key=_distance)


def _readings(op: OpOverload, recorded: list[Value]) -> Iterator[tuple[tuple[int, ...], float]]:
    yield (), 0.0
    positions = number_operands(op.schema, recorded)[:_MAX_NUMBER_OPERANDS]
    for count in range(1, len(positions) + 1):
        for numbers in itertools.combinations(positions, count):
            yield numbers, 0.0
    if any(isinstance(value, float) for value in leaves(recorded)):
        yield (), _ROUNDING
        yield (), -_ROUNDING


def _distance(verdict: Verdict) -> int:
    return sum({"strides": 1, "call": 100}.get(each.field, 2) for each in verdict.discrepancies)


def _nudged(error: float, value: Any) -> Any:
    return value + error if isinstance(value, float) and (value == 0 or not value.is_integer()) else value
