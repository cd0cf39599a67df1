"""A mock execution-trace profiler, and tools for real PyTorch traces."""

from profiler.costs import Report, report
from profiler.lifting import Lifted, UnsettledError, lift
from profiler.observer import ExecutionTraceObserver, ObserverWarning
from profiler.reading import read_trace
from profiler.selective import ModelTracer, SelectiveBuilder, SelectiveBuildOperator
from profiler.trace import Node, TensorValue, Trace, write_trace
from symshape.ops import record_function

__all__ = [
    "ExecutionTraceObserver",
    "Lifted",
    "ModelTracer",
    "Node",
    "ObserverWarning",
    "Report",
    "SelectiveBuildOperator",
    "SelectiveBuilder",
    "TensorValue",
    "Trace",
    "UnsettledError",
    "lift",
    "read_trace",
    "record_function",
    "report",
    "write_trace",
]
