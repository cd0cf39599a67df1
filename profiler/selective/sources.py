"""Operator lists from traces, programs and list files, told apart by their content."""

from profiler.selective.builder import SelectiveBuilder
from profiler.selective.tracer import list_of_calls
from profiler.trace import BACKWARD_SCOPE, Trace

TRACE_CAVEAT = (
    "an execution trace is recorded with the unobserved list in force, so a list made from one"
    " lacks aten::size and the other unobserved operators"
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
    return list_of_calls(is_root, trace.source, TRACE_CAVEAT, is_training=is_training)
