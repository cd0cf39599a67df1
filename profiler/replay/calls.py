"""Re-derive the outputs of a trace's top-level calls from their inputs, and compare."""

from collections.abc import Callable
from typing import Literal

import attrs

from profiler.replay.against_program import losses
from profiler.replay.comparison import rejection
from profiler.replay.rules import best_verdict
from profiler.replay.stand_ins import derive_results
from profiler.replay.symbolic import has_expressions, judge_symbolically
from profiler.replay.values import recorded_call, require_recorded
from profiler.trace import Node, Problem, TensorValue, Trace, tensors_in
from profiler.trace.model import RECORD_SHAPES, tensors_of
from symshape.base import InputError, LimitError, RejectedError, UnsupportedError, shorten
from symshape.devices import targeting

_INTERCEPTORS = ("PythonSubclass", "PythonDispatchMode")
_REJECTION_CAUSE = "the call raised an exception; or PyTorch was of another release; or the rule is wrong"
_AUTOCAST_INSIDE = "autocast changed the dtypes of calls inside it", "autocast"
_MISMATCH_CAUSE = (
    "the file was edited; or PyTorch was of another release, had another default dtype or had an input"
    " that requires grad; or the rule is wrong"
)


@attrs.frozen
class Outcome:
    """A `note` differs where the rules do not bind, as in a GPU's strides. `code` says why of a skip."""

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


def check_trace(
    trace: Trace, step: Callable[[], None] = lambda: None, reference: Trace | None = None
) -> CheckReport:
    """Validate every node's values and replay every top-level call. `step` is called once a node.

    `reference` is the three-state trace of the program that was run.
    """
    problems = list(trace.problems)
    outcomes = {
        call.id: Outcome(call, "skipped", "its values are malformed", "bad-value")
        for call in trace.top_level_calls()
    }
    for node in trace.nodes:
        try:
            with trace.locating_errors():
                if node.id in outcomes:
                    outcomes[node.id] = (_acceptance if trace.profiler_facts else replay)(trace, node)
                else:
                    node.arguments(), node.results()
        except LimitError:
            raise
        except InputError as error:
            message = f"{error.operator}: {error.message}"
            problems.append(Problem(error.code, message, "the file was edited", node.id))
        step()
    if trace.profiler_facts.get("has_shapes") is False:
        message = "no call can be checked, since the trace has no shapes"
        problems.append(Problem("no-shapes", message, f"they are left out by default; {RECORD_SHAPES}"))
    cause = _REJECTION_CAUSE if trace.profiler_facts else _MISMATCH_CAUSE
    for outcome in outcomes.values():
        if outcome.kind == "mismatch":
            message = f"{outcome.node}: {outcome.message}"
            problems.append(Problem("mismatch", message, cause, outcome.node.id))
    if reference is not None and not any(each.code == "bad-value" for each in problems):
        # The program says which nodes are lost, where a gap in the ids only says that some are.
        problems = [each for each in problems if each.code != "lost-node"] + losses(trace, reference)
    return CheckReport(trace.nodes_read, list(outcomes.values()), problems)


def replay(trace: Trace, node: Node) -> Outcome:
    """Raises `InputError` if the node's values are malformed."""
    results = node.results()
    try:
        op, recorded = recorded_call(node)
        if op.rule is None:
            raise UnsupportedError("no-rule", "it has no rule")
        if has_expressions([*recorded, *results]):
            found, holds_in_part = judge_symbolically(op, recorded, results)
        else:
            for value in (*recorded, *results):
                require_recorded(value)
            found, holds_in_part = best_verdict(op, recorded, results).discrepancies, False
    except UnsupportedError as error:
        return _mismatch_inside(trace, node) or Outcome(node, "skipped", error.message, error.code)
    if not found:
        return Outcome(node, "agrees")
    message = "; ".join(discrepancy.text for discrepancy in found[:4])
    if holds_in_part:
        return Outcome(node, "note", f"{message} (they agree in a range, which the trace does not record)")
    if all(each.field == "strides" for each in found) and (why := _strides_are_free(trace, node)):
        return Outcome(node, "note", f"{message} ({why})")
    if (inner := _autocast_call(trace, node)) is not None:
        return attrs.evolve(replay(trace, inner), node=node)
    if all(each.field != "sizes" for each in found) and _has_autocast_inside(trace, node):
        return Outcome(node, "skipped", *_AUTOCAST_INSIDE)
    return Outcome(node, "mismatch", message)


def _mismatch_inside(trace: Trace, node: Node) -> Outcome | None:
    """Another library's operator has no rule, but the calls that it makes may have."""
    inside = () if node.is_aten else trace.walk(node, into_calls=False)
    outcomes = (replay(trace, inner) for _, inner in inside if inner.is_call)
    return next((each for each in outcomes if each.kind == "mismatch"), None)


def _acceptance(trace: Trace, node: Node) -> Outcome:
    """torch.profiler records no results, so all that can be checked is that the rule accepts the call."""
    try:
        op, recorded = recorded_call(node)
        if any(tensor.shape is None for tensor in tensors_in(recorded)):
            raise UnsupportedError("lost-argument", "the trace lacks the tensors of a list")
        with targeting(str(trace.profiler_facts.get("target", "cuda"))):
            derive_results(op, recorded)
    except UnsupportedError as error:
        return Outcome(node, "skipped", error.message, error.code)
    except RejectedError as error:
        for inner in trace.children(node)[-1:]:
            if inner.overload == node.overload:  # Autocast makes the call again, with other dtypes.
                return attrs.evolve(_acceptance(trace, inner), node=node)
        if any(isinstance(each, TensorValue) and not each.is_defined for each in recorded):
            return Outcome(
                node, "skipped", "the trace lacks a tensor, as it does a nested one", "lost-argument"
            )
        if _has_autocast_inside(trace, node):
            return Outcome(node, "skipped", *_AUTOCAST_INSIDE)
        if error.code == "device":
            return Outcome(node, "skipped", "the trace lacks the devices of its tensors", "lost-argument")
        return Outcome(node, "mismatch", rejection(error.message).text)
    return Outcome(node, "agrees")


def _strides_are_free(trace: Trace, node: Node) -> str | None:
    devices = {tensor.device for tensor in tensors_of(node)} - {"cpu"}
    if devices:
        return f"on {shorten(min(devices))}, not the CPU"
    if any(child.name in _INTERCEPTORS for child in trace.children(node)):
        return "a subclass or a mode answered"
    return None


def _has_autocast_inside(trace: Trace, node: Node) -> bool:
    """Autocast passes over most composites, such as `einsum` on the CPU, and acts on their parts."""
    return any(
        again.overload == inner.overload != "aten::copy_" and again.inputs.types != inner.inputs.types
        for _, inner in trace.walk(node)
        for again in trace.children(inner)[-1:]
    )


def _autocast_call(trace: Trace, node: Node) -> Node | None:
    """Autocast converts the arguments and makes the call again, which gives the outer call its results."""
    for inner in trace.children(node)[-1:]:
        if inner.overload == node.overload and inner.outputs == node.outputs and inner.inputs != node.inputs:
            return inner
    return None
