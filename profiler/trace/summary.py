"""What a trace holds, counted."""

from collections import Counter

import attrs

from profiler.trace.model import Node, Trace, tensors_of
from profiler.trace.values import TensorValue, format_shape, format_value


@attrs.frozen
class Summary:
    """Shapes, dtypes and devices count each tensor that a top-level call takes or returns."""

    calls: Counter[str]
    """Top-level calls by overload."""
    operators: Counter[str]
    """Operator nodes at any depth, by overload."""
    shapes: Counter[str]
    dtypes: Counter[str]
    devices: Counter[str]
    threads: int


def summarize(trace: Trace) -> Summary:
    calls = trace.top_level_calls()
    with trace.locating_errors():
        kinds = Counter(
            (tensor.shape, tensor.dtype, tensor.device) for call in calls for tensor in tensors_of(call)
        )
    shapes, dtypes, devices = Counter[str](), Counter[str](), Counter[str]()
    for (shape, dtype, device), count in kinds.items():
        shapes[format_shape(TensorValue(0, shape=shape, device=device))] += count
        dtypes[str(dtype)] += count
        devices[device or "unknown"] += count
    return Summary(
        calls=Counter(call.overload for call in calls),
        operators=Counter(node.overload for node in trace.nodes if node.is_aten or node.op_schema),
        shapes=shapes,
        dtypes=dtypes,
        devices=devices,
        threads=len({node.tid for node in trace.nodes if node.is_thread}),
    )


def title(node: Node) -> str:
    """A name for a node that is the same in every schema."""
    if node.is_process:
        return "process"
    return "thread" if node.is_thread else node.overload


def signature(node: Node) -> str:
    """Such as `aten::mm(float32[3, 4], float32[4, 5]) -> float32[3, 5]`."""
    if node.is_thread:
        return f"thread {node.tid}"
    arguments = ", ".join(map(format_value, node.arguments()))
    results = ", ".join(map(format_value, node.results()))
    text = f"{title(node)}({arguments})" if arguments or node.op_schema else title(node)
    return f"{text} -> {results}" if results else text
