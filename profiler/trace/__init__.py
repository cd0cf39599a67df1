"""Execution traces: the model, reading with repair, writing, summaries and comparison.

trace = profiler.read_trace(path)   # always a sound tree; `trace.problems` says what was mended
for node in trace.top_level_calls():
    node.overload, node.arguments(), node.results()
"""

from profiler.trace.model import (
    BACKWARD_SCOPE,
    LABEL_SCOPE,
    OPERATOR_SCOPE,
    SCHEMA,
    Attr,
    Node,
    Problem,
    Trace,
)
from profiler.trace.values import (
    LIST_CAP,
    LOST,
    DeviceValue,
    Dim,
    OpaqueValue,
    Operands,
    SymbolicValue,
    TensorValue,
    Value,
    format_value,
    tensors_in,
)
from profiler.trace.write import format_trace, write_trace

__all__ = [
    "BACKWARD_SCOPE",
    "LABEL_SCOPE",
    "LIST_CAP",
    "LOST",
    "OPERATOR_SCOPE",
    "SCHEMA",
    "Attr",
    "DeviceValue",
    "Dim",
    "Node",
    "OpaqueValue",
    "Operands",
    "Problem",
    "SymbolicValue",
    "TensorValue",
    "Trace",
    "Value",
    "format_trace",
    "format_value",
    "tensors_in",
    "write_trace",
]
