"""How the commands open a trace."""

import gc

from profiler.trace import Trace, read_trace
from symshape.base import plural, source_name
from symshape.cli import progress, warn


def open_trace(path: str, *, warn_of_damage: bool = True) -> Trace:
    with progress(f"Reading {source_name(path)}"):
        trace = read_trace(path)
    # The trace lives until the command ends, so the collector need not search it again and again.
    gc.freeze()
    if trace.problems and warn_of_damage:
        found = plural(len(trace.problems), "problem")
        warn(f"{trace.source} is damaged and was read with repairs; `symprof check` lists {found}")
    return trace
