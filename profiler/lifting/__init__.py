"""From real traces at a few sizes to one symbolic program, and from there to the trace at any size.

`alignment` pairs the traces' calls, `data_flow` and `inner_calls` recover the data flow, `numbers` fits
inputs and arguments, and `calls` checks that each call's rule gives its recorded results.
"""

from profiler.lifting.errors import UnsettledError
from profiler.lifting.lifted import Lifted, lift

__all__ = ["Lifted", "UnsettledError", "lift"]
