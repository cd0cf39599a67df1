"""Trace a subclass that hides a ragged size from the symbolic bit, with each of the two checks."""

import warnings

import symshape as ss
from profiler import ExecutionTraceObserver, ObserverWarning

J = ss.ShapeEnv().nested_int("J")


class Ragged(ss.Tensor, policy="sizes"):
    """It stores a placeholder, so the bit stays clear, and reports its real sizes."""

    def __init__(self):
        super().__init__([0])

    def override_sizes(self):
        return (2, J, 16)

    def override_strides(self):
        return (16 * J, 16, 1)


def show(title, check):
    x, gain = Ragged(), ss.empty(16)
    with ExecutionTraceObserver(check=check) as observer:
        scale = gain.exp()
        x.sin() * scale
    print(title)
    for call in observer.trace.top_level_calls():
        (result,) = call.results()
        print(f"  {call.name}", f"[{', '.join(map(str, result.shape))}]" if result.shape else "?")


warnings.simplefilter("ignore", ObserverWarning)
show("Trusting the bit, as PyTorch does:", "bit-only")
show("Asking the three-state check:", "three-state")
