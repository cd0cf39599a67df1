"""The costs of some calls, added up."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property

from profiler.costs.call_costs import CallCost
from profiler.costs.maxima import total
from profiler.costs.memory import Timeline
from profiler.costs.workload import CostedCall
from symshape.dims import Int


class Costs:
    """Of some top-level calls. Each figure is an `int`, or a `SymInt` if it depends on symbols."""

    def __init__(
        self, members: Mapping[CostedCall, CallCost], timeline: Timeline, outside_ns: int = 0
    ) -> None:
        """`outside_ns` is the time of the group's kernels that belong to no call."""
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
        self.lacks_attention = any(cost.lacks_attention for cost in costs)
        self.lacks_bytes = any(cost.lacks_bytes for cost in costs)
        times = [cost.device_time_ns for cost in costs if cost.device_time_ns is not None]
        self.device_time_us = (sum(times) + outside_ns) / 1000 if times or outside_ns else None
        """The sum of the times of their kernels and copies, if a trace measured it."""
        self.device_time_outside_calls_us = outside_ns / 1000
        least = [cost.roofline_time_us for cost in costs if cost.roofline_time_us is not None]
        self.roofline_time_us = math.fsum(least) if least and len(least) == len(costs) else None
        """A lower bound, if the report has hardware and every symbol has a value or a hint."""

    def __repr__(self) -> str:
        figures = (
            f"flops={self.flops}, attention_flops={self.attention_flops}, bytes_moved={self.bytes_moved}"
        )
        uncosted = f", uncosted_calls={self.uncosted_calls}" if self.uncosted_calls else ""
        return f"{type(self).__name__}(calls={self.calls}, {figures}{uncosted})"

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

    @cached_property
    def achieved_flops_per_s(self) -> float | None:
        """Over the calls that have both a measured time and FLOPs. None if there are none."""
        return self._rate(lambda cost: 0 if cost.lacks_flops else sum(cost.flops))

    @cached_property
    def achieved_bytes_per_s(self) -> float | None:
        return self._rate(lambda cost: 0 if cost.lacks_bytes else cost.bytes_moved)

    def _rate(self, figure: Callable[[CallCost], Int]) -> float | None:
        amount = nanoseconds = 0
        for cost in self.members.values():
            if cost.device_time_ns and isinstance(value := figure(cost), int) and 0 < value < 1 << 256:
                amount, nanoseconds = amount + value, nanoseconds + cost.device_time_ns
        return amount / nanoseconds * 1e9 if nanoseconds else None
