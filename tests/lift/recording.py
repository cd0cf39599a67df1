"""Record a real execution trace. It needs torch."""

import torch
from torch.profiler import ExecutionTraceObserver


def record(step, path):
    """Trace one call of `step`, on one thread and after a call that warms it up."""
    torch.set_num_threads(1)
    step()
    observer = ExecutionTraceObserver().register_callback(str(path))
    observer.start()
    try:
        step()
    finally:
        observer.stop()
        observer.unregister_callback()
    return path
