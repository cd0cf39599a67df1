"""A mock execution-trace profiler, and tools for real PyTorch traces."""

from profiler.observer import ExecutionTraceObserver, ObserverWarning
from profiler.trace import Node, TensorValue, Trace, read_trace, write_trace
from symshape.ops import record_function

__all__ = [
    "ExecutionTraceObserver",
    "Node",
    "ObserverWarning",
    "TensorValue",
    "Trace",
    "read_trace",
    "record_function",
    "write_trace",
]
