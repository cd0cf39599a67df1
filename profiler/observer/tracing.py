"""Run a program under the mock observer."""

from collections.abc import Callable, Mapping

from profiler.observer.observer import Check, ExecutionTraceObserver
from profiler.trace import Trace
from profiler.trace.model import DATA_FLOW_KEY
from symshape.program import Label, Program, Run, run_program


def trace_program(
    program: Program,
    bindings: Mapping[str, int] | None = None,
    *,
    check: Check = "three-state",
    entry: str | None = None,
    further_attributes: Callable[[Label], dict[str, int | str]] = lambda label: {},
) -> tuple[Trace, Run]:
    """The trace, and the run that holds the guards. A label's attributes go to its node."""
    with ExecutionTraceObserver(check=check) as observer:
        run = run_program(
            program,
            bindings,
            entry=entry,
            open_label=lambda label, *values: observer.label(
                label.name, label.attributes | further_attributes(label), *values
            ),
        )
    if program.entry(entry).attributes.get("lifetimes") == "unknown":
        observer.trace.header[DATA_FLOW_KEY] = False
    return observer.trace, run
