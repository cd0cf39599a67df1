"""What torch.profiler measured: the time of each call's kernels, and the memory in use."""

from collections import Counter
from collections.abc import Iterator, Mapping

from profiler.costs.workload import CostedCall, Label, Measurements
from profiler.trace import Node, Trace
from profiler.trace.model import ALLOCATED_ATTR, DEVICE_TIME_ATTR, RECORD_SHAPES


def measurements_of(trace: Trace, owners: Mapping[int, CostedCall | Label], root: Label) -> Measurements:
    """`owners` are the top-level calls and the labels, by the ids of their nodes."""
    times = Counter[CostedCall | Label]()
    allocated: dict[CostedCall | Label, Counter[str]] = {}
    for node in trace.nodes if trace.profiler_facts else ():
        for attr in node.attrs:
            if type(attr.value) is not int or not 0 <= attr.value < 1 << 64:
                continue
            if attr.name == DEVICE_TIME_ATTR:
                times[_owner(trace, node, owners) or root] += attr.value
            elif attr.name.startswith(ALLOCATED_ATTR):
                highs = allocated.setdefault(_owner(trace, node, owners) or root, Counter())
                device = attr.name.removeprefix(ALLOCATED_ATTR)
                highs[device] = max(highs[device], attr.value)
    return Measurements(times, allocated)


def _owner(
    trace: Trace, node: Node | None, owners: Mapping[int, CostedCall | Label]
) -> CostedCall | Label | None:
    while node is not None and node.id not in owners:
        node = trace.parent(node)
    return None if node is None else owners[node.id]


def notes_on(trace: Trace, measured: Measurements) -> Iterator[str]:
    facts = trace.profiler_facts
    if facts.get("has_shapes") is False:
        yield f"the trace has no shapes, so FLOPs and bytes are unknown; {RECORD_SHAPES}"
    elif facts:
        yield "torch.profiler records no results: they are derived, and devices are inferred from the kernels"
    steps = {node.name for node in trace.nodes if node.name.startswith("ProfilerStep#")}
    if len(steps) > 1:
        yield f"the totals cover all {len(steps):,} steps of the trace; each step is a label"
    if facts.get("has_estimates"):
        yield "the trace lacks the strides of convolutions, so each result is taken from a later call's input"
    if facts and not measured.device_time_ns:
        yield "the trace has no GPU kernels, so there is no device time"
    if facts and not measured.allocated:
        yield "the trace has no memory events; profile_memory=True records them"
    if facts.get("has_memory_totals") is False:
        yield "the measured peak leaves out what was allocated before the recording, which the trace lacks"
