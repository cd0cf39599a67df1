"""Lift torch.profiler's traces, which do not say which tensor is which, and lack some arguments."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

import attrs
from msgspec.structs import replace

from profiler.lifting.data_flow import Records, Variable
from profiler.replay.stand_ins import derive_results
from profiler.replay.values import recorded_call
from profiler.trace import LOST, Node, Operands, Trace
from profiler.trace.model import RECORD_SHAPES, node_attrs, tensors_of
from symshape.base import InputError, Position, RejectedError, UnsupportedError
from symshape.ops import leaves

_NOTHING = Operands.of([])


class SharedInputs:
    """Every tensor argument is an input of the program. Calls share the inputs that look alike."""

    def __init__(self) -> None:
        self._inputs: defaultdict[Hashable, list[Variable]] = defaultdict(list)
        self._taken = Counter[Hashable]()

    def begin_call(self) -> None:
        for key in self._taken:  # The last call may have changed a shape in place.
            self._inputs[key] = [each for each in self._inputs[key] if _look(each.records) == key]
        self._taken.clear()

    def take(self, records: Records, new_input: Callable[[], Variable]) -> Variable:
        """Never one that this call already has, since a tensor that is given twice is read once."""
        key = _look(records)
        alike, index = self._inputs[key], self._taken[key]
        if index == len(alike):
            alike.append(new_input())
        self._taken[key] += 1
        alike[index].records = records
        return alike[index]


def _look(records: Records) -> Hashable:
    return tuple((each.dtype, each.device, each.shape, each.strides, each.offset) for each in records)


def liftable(trace: Trace) -> tuple[Trace, Counter[str]]:
    """With a stand-in for each lost argument. A call that stays unknown becomes a label, and is counted."""
    if trace.profiler_facts.get("has_shapes") is False:
        message = f"it has no shapes to lift; {RECORD_SHAPES}"
        raise InputError("cannot-lift", message, Position(trace.source))
    nodes: list[Node] = []
    opened = Counter[str]()
    pending = list(trace.children(None))
    with trace.locating_errors():
        while pending:
            node = pending.pop()
            if node.is_aten and (call := _completed(node)):
                nodes.append(call)
                continue
            pending += trace.children(node)
            if node.is_aten:
                opened[node.overload] += 1
                label = node_attrs({"tid": node.tid})
                node = Node(node.id, f"inside {node.name}", node.parent, _NOTHING, _NOTHING, label)
            elif not node.op_schema or not _is_whole(node):
                node = replace(node, inputs=_NOTHING)
            nodes.append(node)
    return attrs.evolve(trace, nodes=nodes), opened


def _completed(node: Node) -> Node | None:
    if LOST in leaves(node.arguments()):
        try:
            node = replace(node, inputs=Operands.of(derive_results(*recorded_call(node)).arguments))
        except (RejectedError, UnsupportedError):
            return None
    return node if _is_whole(node) else None


def _is_whole(node: Node) -> bool:
    return all(each.is_concrete and each.itemsize for each in tensors_of(node))
