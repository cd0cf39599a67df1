"""Run a lifted program at another size, under the mock observer."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from profiler.lifting.collectives import FittedAttrs, attrs_at
from profiler.lifting.errors import unsettled
from profiler.lifting.sizes import Point, Sizes, format_point
from profiler.observer.tracing import trace_program
from profiler.trace import Node, Operands, TensorValue, Trace, Value, tensors_in
from profiler.trace.model import tensors_of, thread_node
from symshape.base import RejectedError
from symshape.dims import evaluate
from symshape.program import Program, run_program

_SEARCH_STEPS = 12
_SOURCE_ATTR = "lifted_from"


class LabelSource(NamedTuple):
    node: Node
    """In the first trace."""
    attrs: FittedAttrs


def resize(
    program: Program, sizes: Sizes, wanted: Point, template: Trace, labels: Mapping[int, LabelSource]
) -> Trace:
    """`labels` are by the `id` of the program's label."""
    target = _target(sizes, wanted)
    point = sizes.with_data(target)
    try:
        trace, _ = trace_program(program, point, further_attributes=lambda label: {_SOURCE_ATTR: id(label)})
    except RejectedError as error:
        problem = f"at {format_point(target)} a call fails, in the model too or through a formula: {error}"
        raise unsettled("fails-at-size", problem, _nearest_failure(program, sizes, target)) from None
    twins: list[tuple[Node, Node]] = []
    for node in trace.nodes:
        if source := labels.get(node.attr(_SOURCE_ATTR, 0)):
            fitted = list(attrs_at(source.attrs, lambda formula: evaluate(formula, point)))
            replaced = {_SOURCE_ATTR, *(attr.name for attr in fitted)}
            node.attrs = [*(attr for attr in node.attrs if attr.name not in replaced), *fitted]
            twins.append((node, source.node))
    twins += _twin_calls(template, trace)
    trace = _placed_like(twins, trace)
    _link_forward_parents(twins, template, trace)
    return trace


def resize_warnings(trace: Trace, recorded: Sequence[Point], target: Point) -> Iterator[str]:
    """Why the real model may make other calls at the target than the predicted trace has."""
    for name, value in target.items():
        if value == 1 and all(point.get(name, 0) > 1 for point in recorded):
            yield f"no trace has {name}=1, where models and autograd often make other calls"
    if len({call.tid for call in trace.top_level_calls() if call.name == "aten::empty"}) > 1:
        yield (
            "several threads call aten::empty; a kernel's workers do that in ways that vary with the size,"
            " so record after torch.set_num_threads(1)"
        )
    if whole := next(filter(_is_needless_slice, trace.top_level_calls()), None):
        yield f"{whole} covers its whole dim at this size; Python's indexing drops it, or calls aten::alias"


def _is_needless_slice(call: Node) -> bool:
    if call.overload != "aten::slice.Tensor":
        return False
    match call.arguments():
        case [TensorValue(shape=shape), int(dim), 0, _, 1] if dim > 0:
            return [each.shape for each in tensors_in(call.results())] == [shape]
    return False


def _target(sizes: Sizes, wanted: Point) -> Point:
    """A symbol that never varies may be left out. One that is always 0 is unused, and may be anything."""
    fixed = {name: sizes.typical[name] for name in sizes.names if name not in sizes.varying}
    sizes.require_complete(
        {name: value for name, value in {**fixed, **wanted}.items() if name not in sizes.data}
    )
    for name, value in fixed.items():
        if value not in (0, wanted.get(name, value)):
            problem = f"{name} is {value} in every trace, so nothing shows what depends on it"
            raise unsettled("never-varies", problem, {**sizes.typical, name: 2 * value + 1})
    return {**fixed, **wanted}


def _nearest_failure(program: Program, sizes: Sizes, target: Point) -> Point:
    """The target may be too large to record, so look for a failure nearer to a size that was."""
    working, failing = sizes.typical, {name: target[name] for name in sizes.names}
    for _ in range(_SEARCH_STEPS):
        middle = {name: (working[name] + failing[name] + 1) // 2 for name in working}
        if middle in (working, failing):
            break
        try:
            run_program(program, sizes.with_data(middle))
            working = middle
        except RejectedError:
            failing = middle
    return failing


def _twin_calls(template: Trace, trace: Trace) -> Iterator[tuple[Node, Node]]:
    originals = iter(template.top_level_calls())
    for call in trace.top_level_calls():
        # The template may hold a call that is not needed at this size.
        yield call, next((each for each in originals if each.name == call.name), call)


def _link_forward_parents(twins: list[tuple[Node, Node]], template: Trace, trace: Trace) -> None:
    """A backward node's `fw_parent` is whatever was open on the forward thread as it ran."""
    threads = {node.tid: node.id for node in trace.nodes if node.is_thread}
    new_ids = {node.id: threads.get(node.tid, 0) for node in template.nodes if node.is_thread}
    new_ids |= {original.id: node.id for node, original in twins}
    for node, original in twins:
        _set_attr(node, "fw_parent", new_ids.get(original.attr("fw_parent", 0), 0))


def _none_as_recorded(value: Value, original: Value) -> Value:
    """In a list of indices, Python leaves an undefined tensor and autograd None. Programs have one word."""
    if isinstance(value, list) and isinstance(original, list) and len(value) == len(original):
        return list(map(_none_as_recorded, value, original))
    return None if original is None and isinstance(value, TensorValue) and not value.is_defined else value


def _placed_like(twins: list[tuple[Node, Node]], trace: Trace) -> Trace:
    """Give each call its thread, and the sequence number that ties it to its backward node."""
    threads = {node.tid: node for node in trace.nodes if node.is_thread}
    spare_ids = itertools.count(_highest_id(trace) + 1)
    for call, original in twins:
        if "Tensor?[]" in call.op_schema:
            call.inputs = Operands.of(map(_none_as_recorded, call.arguments(), original.arguments()))
        _set_attr(call, "seq_id", original.attr("seq_id", -1))
        if (tid := max(original.tid, 1)) != call.tid:
            threads[tid] = threads.get(tid) or thread_node(next(spare_ids), tid)
            call.parent = threads[tid].id
            for node in (call, *(node for _, node in trace.walk(call))):
                _set_attr(node, "tid", tid)
    return Trace([*threads.values(), *(node for node in trace.nodes if not node.is_thread)], trace.header)


def _highest_id(trace: Trace) -> int:
    """Nodes, tensors and storages share one counter, and the last call drew from it last."""
    last = trace.top_level_calls()[-1:]
    nodes = [*last, *(node for call in last for _, node in trace.walk(call))]
    tensors = [each for node in nodes for each in tensors_of(node)]
    return max(*trace.by_id, 1, *(max(each.id, each.storage_id) for each in tensors))


def _set_attr(node: Node, name: str, value: int) -> None:
    next(attr for attr in node.attrs if attr.name == name).value = value
