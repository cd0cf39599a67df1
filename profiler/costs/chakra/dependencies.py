"""Which of a run's nodes must finish before another can start."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from profiler.costs.collectives import Collective
from profiler.costs.traffic import written_by
from profiler.costs.workload import Buffer, CostedCall, views_in

_WRITE_NO_TENSOR = ("send", "barrier")


class Access(NamedTuple):
    read: set[Buffer]
    written: set[Buffer]


def access_of(call: CostedCall) -> Access:
    """With the calls inside it, since only they show the tensors that a subclass wraps."""
    read: set[Buffer] = set()
    written = set(call.saved)
    for each in (call, *call.inner_calls()):
        given = {view.buffer for view in each.inputs}
        read |= given
        written |= {view.buffer for view in each.outputs} - given
        written.update(view.buffer for view in written_by(each))
    return Access(read, written)


def access_of_collective(collective: Collective) -> Access:
    """The schemas of `c10d` do not say that an operator writes to its first argument."""
    call = collective.call
    access = access_of(call)
    is_in_place = call.overload.startswith("c10d::") or collective.kind == "recv"
    if is_in_place and collective.kind not in _WRITE_NO_TENSOR:
        access.written.update(view.buffer for view in views_in(call.arguments[:1]))
    return access


class DataDependencies:
    """A node follows the last writer of each storage that it uses, and the readers of what it overwrites."""

    def __init__(self) -> None:
        self._writers: defaultdict[Buffer, set[int]] = defaultdict(set)
        self._readers: defaultdict[Buffer, set[int]] = defaultdict(set)

    def add_computation(self, node: int, call: CostedCall) -> set[int]:
        return self._add(node, access_of(call))

    def add_collective(self, node: int, collective: Collective) -> set[int]:
        return self._add(node, access_of_collective(collective))

    def skip(self, call: CostedCall, maker: Iterable[int]) -> None:
        """A call that has no node, such as a view, hands its dependencies to its new storages."""
        given = {view.buffer for each in (call, *call.inner_calls()) for view in each.inputs}
        for buffer in {view.buffer for view in call.outputs} - given:
            self._writers[buffer] = set(maker).union(*(self._writers[each] for each in given))

    def _add(self, node: int, access: Access) -> set[int]:
        earlier = set[int]().union(*(self._writers[each] for each in access.read | access.written))
        for buffer in access.read:
            self._readers[buffer].add(node)
        for buffer in access.written:
            earlier |= self._readers.pop(buffer, set())
            self._writers[buffer] = {node}
        return earlier - {node}


class CallOrder:
    """For a trace that does not say which tensor is which: each node follows the one before it.

    Only DDP's all-reduces are known to overlap. They run until the backward pass ends.
    """

    def __init__(self) -> None:
        self._latest: set[int] = set()
        self._overlapping: set[int] = set()

    def add_computation(self, node: int, call: CostedCall) -> set[int]:
        earlier, self._latest = self._latest, {node}
        if not call.label.is_in_backward_pass:
            earlier, self._overlapping = earlier | self._overlapping, set()
        return earlier

    def add_collective(self, node: int, collective: Collective) -> set[int]:
        call = collective.call
        is_for_a_gradient = any(label.name.endswith("::AccumulateGrad") for label in call.label.outwards())
        if not is_for_a_gradient or call.argument("async_op") is False:
            return self.add_computation(node, call)
        self._overlapping.add(node)
        return self._latest

    def skip(self, call: CostedCall, maker: Iterable[int]) -> None:
        pass
