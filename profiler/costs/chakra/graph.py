"""A report's calls as the nodes that ASTRA-sim runs."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import chain

import attrs

from profiler.costs.call_costs import CallCost
from profiler.costs.chakra.dependencies import CallOrder, DataDependencies
from profiler.costs.chakra.groups import Groups
from profiler.costs.collectives import Collective, collectives_in
from profiler.costs.reports import Report
from profiler.costs.roofline import calls_on_the_gpu
from profiler.costs.workload import CostedCall
from profiler.trace.chakra import ChakraNode, CollectiveType, NodeType
from symshape.base import InputError, LimitError, Position, plural, shorten
from symshape.dims import Int, hint_of
from symshape.tensor import INT64_MAX

# For the kinds on which the simulator aborts, one that sends at least as much.
_STAND_INS = {
    "reduce": "all_reduce",
    "barrier": "all_reduce",
    "gather": "all_gather",
    "scatter": "all_gather",
}
_POINT_TO_POINT = {"send": NodeType.SEND, "recv": NodeType.RECEIVE}


@attrs.frozen
class Communication:
    """A node whose group or peer differs from rank to rank."""

    node: ChakraNode
    collective: Collective
    distance: int = 0
    """From a message's sender to its receiver, in places of the group."""

    def on(self, rank: int, groups: Groups) -> ChakraNode:
        group = groups.of(self.collective, rank)
        own: dict[str, int | str] = {"pg_name": groups.name(group)}
        if self.node.type is NodeType.SEND:
            own = {"comm_src": rank, "comm_dst": group[(group.index(rank) + self.distance) % len(group)]}
        elif self.node.type is NodeType.RECEIVE:
            own = {"comm_src": group[(group.index(rank) - self.distance) % len(group)], "comm_dst": rank}
        return attrs.evolve(self.node, attributes={**self.node.attributes, **own})


class Graph:
    def __init__(self, report: Report, ranks: int | None) -> None:
        workload = report.workload
        self._report, self._where = report, Position(report.source)
        collectives = {call: list(collectives_in(call, workload.world)) for call in report.members}
        self.groups = Groups(workload.world, list(chain(*collectives.values())), ranks, self._where)
        self.nodes: list[ChakraNode | Communication] = []
        """In the order of their ids, which start at 1."""
        self.approximations = Counter[str]()
        """How many nodes each concerns."""
        self._order = DataDependencies() if workload.has_data_flow else CallOrder()
        self._on_the_gpu = calls_on_the_gpu(report.members)
        self._last_collective: tuple[int, ...] = ()
        self._clock_us = 0.0
        made: dict[CostedCall | None, range] = {}
        for call in workload.calls:
            first, cost = self._next_id, report.members.get(call, CallCost())
            for each in collectives.get(call, ()):
                if len(self.groups.of(each, 0)) > 1:
                    self._add_communication(each, cost if each.call is call else CallCost())
                else:
                    self.approximations["left out, since a group of one rank sends nothing"] += 1
            if cost.reason or self._value(cost.bytes_moved) or self._value(sum(cost.flops)):
                self._add_computation(call, cost, after=range(first, self._next_id))
            made[call] = range(first, self._next_id)
            if not made[call]:
                self._order.skip(call, made.get(call.part_of, ()))

    @property
    def _next_id(self) -> int:
        return len(self.nodes) + 1

    def _add_computation(self, call: CostedCall, cost: CallCost, after: range) -> None:
        # With no FLOPs the simulator divides 0 by 0, and with no bytes it never starts the next nodes.
        attributes: dict[str, int | str] = {
            "is_cpu_op": call not in self._on_the_gpu,
            "num_ops": self._value(sum(cost.flops)) or 1,
            "tensor_size": self._value(cost.bytes_moved) or 1,
        }
        if cost.reason:
            attributes["uncosted"] = cost.reason
            self.approximations["not fully costed, so too fast; `symprof report` lists the calls"] += 1
        earlier = tuple(sorted({*self._order.add_computation(self._next_id, call), *after}))
        time_us = cost.roofline_time_us if self._report.hardware else (cost.device_time_ns or 0) / 1000
        duration = self._whole(time_us or 0)
        self.nodes.append(
            ChakraNode(self._next_id, call.overload, NodeType.COMPUTE, attributes, earlier, (), duration)
        )

    def _whole(self, microseconds: float) -> int:
        """What rounding takes from one node goes to a later one, so that short calls still add up."""
        before, self._clock_us = self._clock_us, self._clock_us + microseconds
        return self._value(round(self._clock_us) - round(before))

    def _add_communication(self, collective: Collective, cost: CallCost) -> None:
        kind, call = _STAND_INS.get(collective.kind, collective.kind), collective.call
        if kind != collective.kind:
            self.approximations[f"{collective.kind} written as {kind}, which ASTRA-sim can run"] += 1
        if collective.nbytes is None:
            self.approximations[f"{collective.kind} of a size that is not recorded, written as 1 byte"] += 1
        nbytes = self._value(1 if collective.nbytes is None else collective.nbytes) or 1
        earlier = tuple(sorted(self._order.add_collective(self._next_id, collective)))
        duration = math.ceil((cost.device_time_ns or 0) / 1000)
        if kind == "broadcast" and not duration:
            self.approximations["broadcast, which ASTRA-sim only replays, with no time for the network"] += 1
            hardware = self._report.hardware
            duration = math.ceil(1e6 * nbytes / hardware.bytes_per_s) if hardware else 1
        node = ChakraNode(self._next_id, call.overload, NodeType.COLLECTIVE, {}, earlier, (), duration)
        attributes: Mapping[str, int | str] = {"is_cpu_op": False, "comm_size": nbytes}
        if kind in _POINT_TO_POINT:
            tag = call.argument("tag")
            attributes = {**attributes, "comm_tag": tag % (1 << 31) if isinstance(tag, int) else 0}
            node = attrs.evolve(node, type=_POINT_TO_POINT[kind], attributes=attributes)
            self.nodes.append(Communication(node, collective, self._distance(collective)))
        else:
            # The members of a group must start their collectives in the same order.
            attributes = {**attributes, "comm_type": int(CollectiveType[kind.upper()])}
            node = attrs.evolve(node, attributes=attributes, ctrl_deps=self._last_collective)
            self.nodes.append(Communication(node, collective))
            self._last_collective = (node.id,)

    def _distance(self, collective: Collective) -> int:
        """The next rank stands in for a peer that is unknown."""
        peer, own = collective.call.argument("dst", "src"), self.groups.position(collective)
        distance = (peer - own if collective.kind == "send" else own - peer) if isinstance(peer, int) else 1
        return distance % len(self.groups.of(collective, 0)) or 1

    def _value(self, figure: Int) -> int:
        value = hint_of(figure)
        if value is None:
            missing = shorten(", ".join(name for name, hint in self._report.hints.items() if hint is None))
            message = f"a simulator needs sizes; give {missing} a value with --set"
            raise InputError("no-value", message, self._where)
        if value > INT64_MAX:
            raise LimitError("a call's cost is past the limit of Chakra's 64-bit integers", self._where)
        return value

    def warnings(self) -> list[str]:
        texts = [f"{plural(count, 'node')}: {text}" for text, count in self.approximations.items()]
        if not self._report.workload.has_data_flow:
            texts.append("which tensor is which is unknown, so each node depends on the one before it")
        return [*self.groups.assumptions, *texts]
