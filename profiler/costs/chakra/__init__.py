"""Write a report as Chakra's `.et` files, one for each rank, in the form that ASTRA-sim can simulate.

`graph` makes the nodes, `dependencies` orders them, `groups` gives each rank its peers, and `messages`
pairs sends with receives.
"""

import json
from collections.abc import Iterator

from profiler.costs.chakra.graph import Communication, Graph
from profiler.costs.chakra.messages import missing_halves
from profiler.costs.reports import Report
from profiler.trace.chakra import encode_header
from symshape.base import InputError, Position


class ChakraExport:
    def __init__(self, report: Report, ranks: int | None = None) -> None:
        """Durations are the roofline's if the report has hardware, and otherwise the measured ones."""
        graph = Graph(report, ranks)
        if not graph.nodes:
            problem = "no call computes or communicates, so there is nothing to simulate"
            raise InputError("no-work", problem, Position(report.source))
        if halves := missing_halves(graph.nodes):
            graph.approximations["added, so that each send has its receive"] = len(halves)
        self.groups, self.warnings = graph.groups, graph.warnings()
        self.nodes = [*graph.nodes, *halves]
        self.communications = sum(isinstance(each, Communication) for each in self.nodes)

    def files(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """The name and the content of each."""
        groups = self.groups
        parts = [each if isinstance(each, Communication) else each.encode() for each in self.nodes]
        for rank in range(groups.size):
            nodes = (each if isinstance(each, bytes) else each.on(rank, groups).encode() for each in parts)
            yield f"{prefix}.{rank}.et", encode_header() + b"".join(nodes)
        members = {name: ranks for ranks, name in groups.names.items()}
        yield f"{prefix}.groups.json", json.dumps(members).encode() + b"\n"
