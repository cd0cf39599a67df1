"""Give each send its receive. Every rank is a copy of one, so a stage of a pipeline would wait for ever."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import attrs

from profiler.costs.chakra.graph import Communication
from profiler.trace.chakra import ChakraNode, NodeType


def missing_halves(nodes: Sequence[ChakraNode | Communication]) -> list[Communication]:
    """Nodes to append. They depend on nothing, and nothing depends on them."""
    halves = []
    for id, message in enumerate(_unmatched(nodes), len(nodes) + 1):
        other = NodeType.RECEIVE if message.node.type is NodeType.SEND else NodeType.SEND
        node = ChakraNode(id, f"the peer of {message.node.name}", other, message.node.attributes)
        halves.append(attrs.evolve(message, node=node))
    return halves


def _unmatched(nodes: Sequence[ChakraNode | Communication]) -> Iterator[Communication]:
    """A receive is matched by a send that cannot be waiting for it: one whose data was ready before it."""
    messages = [each for each in nodes if isinstance(each, Communication)]
    sends: defaultdict[Hashable, list[Communication]] = defaultdict(list)
    for each in reversed(messages):
        if each.node.type is NodeType.SEND:
            sends[_channel(each)].append(each)
    for each in messages:
        if each.node.type is NodeType.RECEIVE:
            waiting = sends[_channel(each)]
            if waiting and max(waiting[-1].node.data_deps, default=0) < each.node.id:
                waiting.pop()
            else:
                yield each
    for waiting in sends.values():
        yield from reversed(waiting)


def _channel(message: Communication) -> Hashable:
    return message.collective.group, message.distance, *message.node.attributes.values()
