"""What the traces' own reports know of each storage: whether it is an input, and by when it was freed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from profiler.costs.from_trace import workload_of_plain_trace
from profiler.costs.workload import Buffer, CostedCall, View
from profiler.lifting.data_flow import Records, Variable
from profiler.trace import Node, Trace
from symshape.ops import leaves
from symshape.program import Assign, Note, Var

Buffers = tuple[Buffer, ...]
"""One storage, as each trace has it."""


class Storages:
    """Knows the arguments and results of one top-level call at a time."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self._nodes = [trace.top_level_calls() for trace in traces]
        self._calls = [workload_of_plain_trace(trace, {}).calls for trace in traces]
        self._tensors: list[dict[object, Buffer]] = []
        self._allocates_unseen = False
        self._holders: dict[Buffer, Variable] = {}
        self._frees: defaultdict[int, list[Variable]] = defaultdict(list)
        self._dels: dict[str, Assign] = {}
        self._withdrawn: set[int] = set()

    def focus(self, nodes: Sequence[Node]) -> None:
        """On a call. For a label, on the next call, which is likely to take the label's tensors."""
        self._tensors = []
        for node, top_level, calls in zip(nodes, self._nodes, self._calls):
            index = bisect_left(top_level, node.id, key=attrgetter("id"))
            if index < len(calls) and (top_level[index] is node or not node.is_call):
                self._tensors.append(_buffers_by_tensor(top_level[index], calls[index]))
                self._allocates_unseen = calls[index].label.regrows_storages or calls[index].label.is_compiled

    def _of(self, records: Records) -> Buffers:
        found = tuple(tensors[record] for tensors, record in zip(self._tensors, records) if record in tensors)
        return found if len(found) == len(records) else ()

    def is_no_input(self, records: Records) -> bool:
        """Whether a trace shows that it was allocated during the run."""
        return any(not each.is_held_from_start for each in self._of(records))

    def is_allocated_unseen(self, records: Records) -> bool:
        """Whether it has just been allocated without a node, whatever had its address before."""
        buffers = self._of(records)
        is_new = all(not each.is_held_from_start and each not in self._holders for each in buffers)
        return bool(buffers) and self._allocates_unseen and is_new

    def fixed_nbytes(self, records: Records) -> int | None:
        """The size of its storage, if that and the tensor's place in it are the same in every trace."""
        sizes = {each.nbytes for each in self._of(records) if isinstance(each.nbytes, int)}
        places = {(each.shape, each.strides, each.offset) for each in records}
        has_elements = records[0].is_concrete and isinstance(records[0].numel, int) and records[0].numel > 0
        return sizes.pop() if len(sizes) == len(places) == 1 and has_elements else None

    def holder(self, records: Records) -> Variable | None:
        """The first variable on its storage."""
        holders = {self._holders.get(each) for each in self._of(records)}
        return holders.pop() if len(holders) == 1 else None

    def note(self, variable: Variable, records: Records) -> None:
        """A storage is freed at the same point at any size, so the earliest proof holds for all."""
        buffers = self._of(records)
        if buffers and buffers[0] not in self._holders:
            self._holders.update(dict.fromkeys(buffers, variable))
            if proofs := [each.freed_by for each in buffers if each.freed_by is not None]:
                self._frees[min(proofs)].append(variable)

    def frees_before(self, node: Node) -> Iterator[Assign]:
        """The `del` statements that go before a node of the first trace."""
        top_level = self._nodes[0] if self._nodes else []
        index = bisect_left(top_level, node.id, key=attrgetter("id"))
        for variable in self._frees.pop(index, []) if top_level[index : index + 1] == [node] else []:
            if variable.name not in self._dels:
                yield self._dels.setdefault(variable.name, Assign(None, Note("del", [Var(variable.name)])))

    def keep(self, variable: Variable) -> None:
        """It is used again, so any proof that it was freed was about another tensor."""
        if (statement := self._dels.get(variable.name)) is not None:
            self._withdrawn.add(id(statement))

    def is_withdrawn(self, statement: object) -> bool:
        return id(statement) in self._withdrawn


def _buffers_by_tensor(node: Node, call: CostedCall) -> dict[object, Buffer]:
    views: Iterator[object] = leaves(call.arguments + call.results)
    pairs = zip(leaves(node.arguments() + node.results()), views)
    return {record: view.buffer for record, view in pairs if isinstance(view, View)}
