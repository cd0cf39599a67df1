"""Whether an operator's rule gives what a call returned in every trace."""

from collections.abc import Collection, Sequence
from typing import Any

from profiler.replay.calls import compare_results
from profiler.replay.values import NUMBER_OF_DTYPE, run_call, to_argument, to_tensor
from profiler.trace import OpaqueValue, TensorValue, Value, tensors_in
from symshape.base import RejectedError, UnsupportedError, shorten
from symshape.dims import ShapeEnv, SymBool, SymFloat, SymInt
from symshape.ops import OpOverload, leaves


def why_not_derived(
    op: OpOverload, arguments: Sequence[list[Value]], results: Sequence[list[Value]], numbers: Collection[int]
) -> str | None:
    """`numbers` are the positions of the 0-d tensors that are taken to stand for Python numbers."""
    if op.rule is None:
        return "it has no rule"
    for given, recorded in zip(arguments, results):
        try:
            with ShapeEnv():
                derived = run_call(op, [_argument(value, i in numbers) for i, value in enumerate(given)])
            if any(isinstance(each, SymInt | SymFloat | SymBool) for each in leaves(derived)):
                return "its result depends on the data"
            has_strides = all(tensor.strides is not None for tensor in tensors_in(given))
            if differences := compare_results(recorded, derived, has_strides):
                return differences[0].text
        except UnsupportedError as error:
            return shorten(error.message, 200)
        except RejectedError as error:
            return f"the rule rejects the call: {shorten(error.message, 200)}"
        except Exception as error:  # A rule's fault costs exactness, but need not end the job.
            return f"its rule failed: {shorten(repr(error))}"
    return None


def _argument(value: Value, is_number: bool) -> Any:
    if isinstance(value, OpaqueValue):
        return 1j if value.kind == "ComplexDouble" else value
    if is_number and isinstance(value, TensorValue):
        return NUMBER_OF_DTYPE[str(value.dtype)]
    return to_argument(value, to_tensor)
