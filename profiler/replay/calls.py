"""Re-derive the outputs of a trace's top-level calls from their inputs, and compare."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import attrs

from profiler.replay.values import (
    NUMBER_OF_DTYPE,
    recorded_call,
    require_recorded,
    run_call,
    to_argument,
)
from profiler.trace import Node, Problem, TensorValue, Trace, Value, format_value, leaves, tensors_in
from profiler.trace.values import format_dims
from symshape.base import InputError, LimitError, RejectedError, SymshapeError, UnsupportedError, shorten
from symshape.dims import ShapeEnv, SymBool, SymFloat, SymInt
from symshape.ops import OpOverload, Tensor
from symshape.tensor import DType, Layout, MemoryFormat, SymbolicStatus

_MAX_NUMBER_OPERANDS = 4
_ROUNDING = 4.9e-7
_SYMBOLIC_KINDS = {SymInt: int, SymBool: bool, SymFloat: float}
_INTERCEPTORS = ("PythonSubclass", "PythonDispatchMode")
_MISMATCH_CAUSE = (
    "the file was edited; or PyTorch was of another release, had another default dtype or had an input"
    " that requires grad; or the rule is wrong"
)


@attrs.frozen
class Outcome:
    """A `note` differs in strides alone, where the CPU's rules do not bind. `code` says why of a skip."""

    node: Node
    kind: Literal["agrees", "note", "mismatch", "skipped"]
    message: str = ""
    code: str = ""


@attrs.frozen
class CheckReport:
    nodes: int
    outcomes: list[Outcome]
    """One for each top-level call."""
    problems: list[Problem]
    """Damage, malformed values and mismatches. A sound trace has none."""

    def of_kind(self, kind: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.kind == kind]


@attrs.frozen
class _Discrepancy:
    field: str
    text: str


def check_trace(trace: Trace, step: Callable[[], None] = lambda: None) -> CheckReport:
    """Validate every node's values and replay every top-level call. `step` is called once a node."""
    problems = list(trace.problems)
    outcomes = {
        call.id: Outcome(call, "skipped", "its values are malformed", "bad-value")
        for call in trace.top_level_calls()
    }
    for node in trace.nodes:
        try:
            with trace.locating_errors():
                if node.id in outcomes:
                    outcomes[node.id] = replay(trace, node)
                else:
                    node.arguments(), node.results()
        except LimitError:
            raise
        except InputError as error:
            message = f"{error.operator}: {error.message}"
            problems.append(Problem(error.code, message, "the file was edited", node.id))
        step()
    for outcome in outcomes.values():
        if outcome.kind == "mismatch":
            message = f"{outcome.node}: {outcome.message}"
            problems.append(Problem("mismatch", message, _MISMATCH_CAUSE, outcome.node.id))
    return CheckReport(trace.nodes_read, list(outcomes.values()), problems)


def replay(trace: Trace, node: Node) -> Outcome:
    """Raises `InputError` if the node's values are malformed."""
    results = node.results()
    try:
        op, recorded = recorded_call(node)
        if op.rule is None:
            raise UnsupportedError("no-rule", "it has no rule")
        for value in (*recorded, *results):
            require_recorded(value)
        found = _closest_reading(op, recorded, results)
    except UnsupportedError as error:
        return Outcome(node, "skipped", error.message, error.code)
    if not found:
        return Outcome(node, "agrees")
    message = "; ".join(discrepancy.text for discrepancy in found[:4])
    if all(each.field == "strides" for each in found) and (why := _strides_are_free(trace, node)):
        return Outcome(node, "note", f"{message} ({why})")
    if (inner := _autocast_call(trace, node)) is not None:
        return attrs.evolve(replay(trace, inner), node=node)
    return Outcome(node, "mismatch", message)


def _strides_are_free(trace: Trace, node: Node) -> str | None:
    devices = {tensor.device for tensor in tensors_in(node.arguments() + node.results())} - {"cpu"}
    if devices:
        return f"on {shorten(min(devices))}, not the CPU"
    if any(child.name in _INTERCEPTORS for child in trace.children(node)):
        return "a subclass or a mode answered"
    return None


def _autocast_call(trace: Trace, node: Node) -> Node | None:
    """Autocast converts the arguments and makes the call again, which gives the outer call its results."""
    for inner in trace.children(node)[-1:]:
        if inner.overload == node.overload and inner.outputs == node.outputs and inner.inputs != node.inputs:
            return inner
    return None


def _closest_reading(op: OpOverload, recorded: list[Value], results: list[Value]) -> list[_Discrepancy]:
    has_strides = all(tensor.strides is not None for tensor in tensors_in(recorded))
    attempts = []
    for arguments in _readings(op, recorded):
        attempts.append(_attempt(op, arguments, results, has_strides))
        if not attempts[-1]:
            break
    return min(
        attempts, key=lambda found: sum({"strides": 1, "call": 100}.get(each.field, 2) for each in found)
    )


def _readings(op: OpOverload, recorded: list[Value]) -> Iterator[list[Any]]:
    """The arguments as recorded; then as they may have been before the trace blurred them."""
    yield to_argument(recorded)
    could_be_numbers = [
        (index, NUMBER_OF_DTYPE[value.dtype])
        for index, (value, declared) in enumerate(zip(recorded, op.schema.arguments))
        if isinstance(value, TensorValue) and value.dtype in NUMBER_OF_DTYPE
        if value.shape == () and value.device == "cpu" and not declared.is_written
    ][:_MAX_NUMBER_OPERANDS]
    for count in range(1, len(could_be_numbers) + 1):
        for numbers in map(dict, itertools.combinations(could_be_numbers, count)):
            yield [numbers.get(index, argument) for index, argument in enumerate(to_argument(recorded))]
    if any(isinstance(value, float) for value in leaves(recorded)):
        for error in (_ROUNDING, -_ROUNDING):
            yield _nudged(to_argument(recorded), error)


def _nudged(value: Any, error: float) -> Any:
    if isinstance(value, list):
        return [_nudged(item, error) for item in value]
    return value + error if isinstance(value, float) and (value == 0 or not value.is_integer()) else value


def _attempt(
    op: OpOverload, arguments: list[Any], results: list[Value], has_strides: bool
) -> list[_Discrepancy]:
    try:
        with ShapeEnv():
            derived = run_call(op, arguments)
    except RejectedError as error:
        return [_Discrepancy("call", f"the rule rejects the call: {shorten(error.message, 300)}")]
    except SymshapeError as error:
        raise UnsupportedError("no-rule", shorten(error.message, 300)) from None
    except Exception as error:  # One rule's fault must not hide the verdict on the rest of the trace.
        raise UnsupportedError("rule-failed", f"its rule failed: {shorten(repr(error))}") from None
    return compare_results(results, derived, has_strides)


def compare_results(recorded: list[Value], derived: list[Any], has_strides: bool) -> list[_Discrepancy]:
    found = _compare("outputs", recorded, derived)
    # An offset, or an answer such as `is_contiguous`, cannot be derived without the inputs' strides.
    return [each for each in found if has_strides or each.field not in ("strides", "offset", "value")]


def _compare(place: str, recorded: Value, derived: Any) -> Iterator[_Discrepancy]:
    if isinstance(recorded, list | tuple) and isinstance(derived, list | tuple):
        if len(recorded) != len(derived):
            yield _differs(place, "length", len(recorded), len(derived))
        for index, pair in enumerate(zip(recorded, derived)):
            yield from _compare(f"{place}[{index}]", *pair)
    elif isinstance(recorded, TensorValue) and recorded.is_defined and isinstance(derived, Tensor):
        yield from _compare_tensors(place, recorded, derived)
    else:
        yield from _compare_scalars(place, recorded, derived)


def _compare_tensors(place: str, recorded: TensorValue, derived: Tensor) -> Iterator[_Discrepancy]:
    if derived.symbolic_status() is not SymbolicStatus.DEFINITELY_NOT:
        raise UnsupportedError("data-dependent", "the shape of its result depends on the data")
    impl = derived.impl
    if recorded.shape != impl.sizes():
        yield _differs(place, "sizes", format_dims(recorded.shape), format_dims(impl.sizes()))
    elif recorded.numel != impl.numel():
        yield _differs(place, "numel", recorded.numel, impl.numel())
    if recorded.strides is not None and recorded.strides != impl.strides():
        yield _differs(place, "strides", format_dims(recorded.strides), format_dims(impl.strides()))
    if recorded.offset != impl.storage_offset():
        yield _differs(place, "offset", recorded.offset, impl.storage_offset())
    if recorded.dtype != derived.dtype.name:
        yield _differs(place, "dtype", recorded.dtype, derived.dtype)


def _compare_scalars(place: str, recorded: Value, derived: Any) -> Iterator[_Discrepancy]:
    """Of a number that comes from the data, such as `item`'s, only the type can be derived."""
    seen = None if isinstance(recorded, TensorValue) and not recorded.is_defined else recorded
    expected = derived.code if isinstance(derived, DType | Layout | MemoryFormat) else derived
    if type(seen) is not _SYMBOLIC_KINDS.get(type(expected), type(expected)):
        yield _differs(place, "type", shorten(format_value(recorded)), shorten(repr(derived)))
    elif isinstance(expected, int) and seen != expected:
        yield _differs(place, "value", seen, expected)


def _differs(place: str, field: str, recorded: object, derived: object) -> _Discrepancy:
    return _Discrepancy(field, f"{place} has {field} {recorded}, but the rule gives {derived}")
