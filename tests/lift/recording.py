"""Record a real execution trace. It needs torch."""

from contextlib import contextmanager

import torch
from torch.profiler import ExecutionTraceObserver


@contextmanager
def observed(path):
    observer = ExecutionTraceObserver().register_callback(str(path))
    observer.start()
    try:
        yield
    finally:
        observer.stop()
        observer.unregister_callback()


def record(step, path):
    """Trace one call of `step`, on one thread and after a call that warms it up."""
    torch.set_num_threads(1)
    step()
    with observed(path):
        step()
    return path
