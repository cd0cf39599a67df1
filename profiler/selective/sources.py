"""The operator list that a trace or a program needs."""

from collections.abc import Iterable, Mapping

import attrs

from profiler.selective.builder import SelectiveBuilder
from profiler.selective.operator import SelectiveBuildOperator
from profiler.selective.tracer import MODEL_CAVEAT, ModelTracer, list_of_calls, needed_by
from profiler.trace import BACKWARD_SCOPE, Trace
from profiler.trace.model import ANY_SCHEMA
from symshape.ops import DEFAULT_UNOBSERVED
from symshape.program import Assign, Call, Label, Program, Step, run_program, statements_in

TRACE_CAVEAT = (
    "an execution trace is recorded with the unobserved list in force, so a list made from one"
    " lacks aten::size and the other unobserved operators"
)
# Python gets their answers without the dispatcher, so a recording cannot see which an exported model calls.
_UNOBSERVED_OVERLOADS = (
    *DEFAULT_UNOBSERVED,
    "aten::size.int",
    "profiler::_record_function_exit._RecordFunction",
)


def operators_of_trace(trace: Trace) -> SelectiveBuilder:
    """Every overload that has a schema. With a backward pass in the trace, all are used for training."""
    roots = {node.id for node in trace.top_level_calls()}
    inside_operator: set[int] = set()
    is_root: dict[str, bool] = {}
    for _, node in trace.walk():
        is_nested = node.parent in inside_operator
        if node.op_schema:
            is_root[node.overload] = is_root.get(node.overload) or node.id in roots or not is_nested
        if node.op_schema or node.is_aten or is_nested:
            inside_operator.add(node.id)
    is_training = any(node.scope == BACKWARD_SCOPE for node in trace.nodes)
    listed = list_of_calls(is_root, trace.source, TRACE_CAVEAT, is_training=is_training)
    # Where torch.profiler's trace does not show the overload, it may have been any.
    unsure = {node.name for node in trace.nodes if node.op_schema == node.name + ANY_SCHEMA}
    widened = {name: attrs.evolve(listed.operators[name], include_all_overloads=True) for name in unsure}
    return listed | SelectiveBuilder(operators=widened)


def operators_of_program(
    program: Program, bindings: Mapping[str, int] | None = None, *, entry: str | None = None
) -> SelectiveBuilder:
    """Run it under the model tracer. As in PyTorch, a call that is written but does not run is a root too."""
    ran: set[int] = set()
    is_training = False

    def note_step(step: Step) -> None:
        nonlocal is_training
        is_training = is_training or _is_in_backward_pass(step.labels)
        if step.op is not None or not all(label.is_observed for label in step.labels):
            ran.add(id(step.statement))

    with ModelTracer() as tracer:
        run_program(program, bindings, entry=entry, on_step=note_step)
    unrun = {
        statement.value.operator
        for function in program.functions
        for statement in statements_in(function.body)
        if isinstance(statement, Assign) and isinstance(statement.value, Call) and id(statement) not in ran
    }
    is_recorded = program.entry(entry).attributes.get("lifetimes") == "exact"
    roots = [*tracer.root_operators, *(_UNOBSERVED_OVERLOADS if is_recorded else ())]
    is_root = dict.fromkeys(tracer.traced_operators, False) | dict.fromkeys(roots, True)
    listed = list_of_calls(is_root, program.source, MODEL_CAVEAT, is_training=is_training)
    for written in unrun:
        # Only its arguments would tell which overload a bare name means.
        name, is_bare = written.removesuffix(".default"), "." not in written
        operator = SelectiveBuildOperator(name, True, is_training, is_bare, needed_by(program.source))
        listed |= SelectiveBuilder(operators={name: operator})
    return listed


def _is_in_backward_pass(labels: Iterable[Label]) -> bool:
    return any(label.attributes.get("scope") == BACKWARD_SCOPE for label in labels)
