"""The mock execution-trace observer, and running a program under it."""

from profiler.observer.observer import CHECKS, Check, ExecutionTraceObserver, ObserverWarning
from profiler.observer.tracing import trace_program

__all__ = ["CHECKS", "Check", "ExecutionTraceObserver", "ObserverWarning", "trace_program"]
