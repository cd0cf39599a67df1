"""The cost of one top-level call, with what is unknown about it."""

import attrs

from profiler.costs.collectives import only_communicates
from profiler.costs.flops import Flops, UnknownWorkError, flops_of, may_have_flops, stated_cost
from profiler.costs.traffic import bytes_moved, moves_nothing, transfers_of
from profiler.costs.workload import CostedCall, UncostableError
from symshape.dims import Int
from symshape.ops import Cost, Tag, work_of


@attrs.define(eq=False)
class CallCost:
    flops: Flops = attrs.Factory(Flops)
    bytes_moved: Int = 0
    unknown_bytes: Int = 0
    """The size of its operands and results, if nothing says how much of them it touches."""
    transfers: tuple[tuple[tuple[str, str], Int], ...] = ()
    lacks_flops: bool = False
    lacks_attention: bool = False
    """Whether the FLOPs that it lacks are those of attention."""
    lacks_bytes: bool = False
    reason: str = ""
    """Why something is lacking."""
    device_time_ns: int | None = None
    """Of its kernels. None unless the trace has kernels."""
    roofline_time_us: float | None = None


def cost_of(call: CostedCall) -> CallCost:
    cost = CallCost()
    try:
        stated = stated_cost(call)
        is_free = moves_nothing(call) or only_communicates(call)
        if stated.flops is not None or stated.bytes is not None or not is_free:
            _count(cost, call, stated)
        gap = call.gap
    except UncostableError as error:
        gap = call.gap or str(error)
    if gap:
        cost.lacks_flops, cost.lacks_bytes, cost.reason = may_have_flops(call), True, gap
    cost.lacks_attention = cost.lacks_flops and call.has(Tag.ATTENTION)
    return cost


def _count(cost: CallCost, call: CostedCall, stated: Cost) -> None:
    is_work_unknown = stated.flops is not None and work_of(call.overload) is None
    try:
        cost.flops = flops_of(call)
    except UncostableError as error:
        cost.lacks_flops, cost.reason = True, str(error)
        is_work_unknown = isinstance(error, UnknownWorkError)
    try:
        cost.bytes_moved = bytes_moved(call) if stated.bytes is None else stated.bytes
        cost.transfers = tuple(transfers_of(call))
    except UncostableError as error:
        cost.lacks_bytes, cost.reason = True, str(error)
        return
    if is_work_unknown and stated.bytes is None:
        # Such a call may touch little of its operands, as a lookup in a large table does.
        cost.bytes_moved, cost.unknown_bytes, cost.lacks_bytes = 0, cost.bytes_moved, True
        cost.reason = f"it has no rule, so its {'FLOPs and ' * cost.lacks_flops}bytes are unknown"
