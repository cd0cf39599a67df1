"""The costs of some calls, added up."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from profiler.costs.call_costs import CallCost
from profiler.costs.maxima import total
from profiler.costs.memory import Timeline
from profiler.costs.workload import Call
from symshape.dims import Int


class Costs:
    """Of some top-level calls. Each figure is an `int`, or a `SymInt` if it depends on symbols."""

    def __init__(self, members: Mapping[Call, CallCost], timeline: Timeline) -> None:
        self.members = members
        self.timeline = timeline
        costs = members.values()
        self.calls = len(costs)
        self.flops = total(cost.flops.products for cost in costs)
        """Of matrix products and convolutions, without attention."""
        self.attention_flops = total(cost.flops.attention for cost in costs)
        self.bytes_moved = total(cost.bytes_moved for cost in costs)
        self.unknown_bytes = total(cost.unknown_bytes for cost in costs)
        """The operands and results of calls that have no rule. How much of them is moved is unknown."""
        self.uncosted_calls = sum(bool(cost.reason) for cost in costs)
        self.lacks_flops = any(cost.lacks_flops for cost in costs)
        self.lacks_bytes = any(cost.lacks_bytes for cost in costs)

    def __repr__(self) -> str:
        figures = (
            f"flops={self.flops}, attention_flops={self.attention_flops}, bytes_moved={self.bytes_moved}"
        )
        return f"{type(self).__name__}(calls={self.calls}, {figures})"

    @cached_property
    def peak_memory(self) -> dict[str, Int]:
        """By device, the most bytes that are live while one of the calls runs."""
        return self.timeline.peaks(self.members, {})

    @cached_property
    def transfers(self) -> dict[tuple[str, str], Int]:
        """The bytes copied, by source and destination device."""
        totals: defaultdict[tuple[str, str], Int] = defaultdict(int)
        for cost in self.members.values():
            for route, nbytes in cost.transfers:
                totals[route] += nbytes
        return dict(totals)

    def figures(self, encode: Callable[[Int], object]) -> dict[str, Any]:
        """For JSON."""
        return {
            "calls": self.calls,
            "uncosted_calls": self.uncosted_calls,
            "flops": encode(self.flops),
            "attention_flops": encode(self.attention_flops),
            "bytes_moved": encode(self.bytes_moved),
            "unknown_bytes": encode(self.unknown_bytes),
            "peak_memory": {device: encode(peak) for device, peak in self.peak_memory.items()},
            "transfers": [
                {"source": source, "destination": destination, "bytes": encode(nbytes)}
                for (source, destination), nbytes in self.transfers.items()
            ],
        }
