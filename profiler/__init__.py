"""A mock execution-trace profiler, and tools for real PyTorch traces."""

from profiler.observer import ExecutionTraceObserver, ObserverWarning
from profiler.selective import ModelTracer, SelectiveBuilder, SelectiveBuildOperator
from profiler.trace import Node, TensorValue, Trace, read_trace, write_trace
from symshape.ops import record_function

__all__ = [
    "ExecutionTraceObserver",
    "ModelTracer",
    "Node",
    "ObserverWarning",
    "SelectiveBuildOperator",
    "SelectiveBuilder",
    "TensorValue",
    "Trace",
    "read_trace",
    "record_function",
    "write_trace",
]
