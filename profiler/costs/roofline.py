"""The least time that a call can take on a GPU: the longer of the times of its FLOPs and its bytes."""

from collections.abc import Collection, Mapping

from profiler.costs.call_costs import CallCost
from profiler.costs.hardware import Hardware
from profiler.costs.maxima import value_if_given
from profiler.costs.workload import CostedCall
from profiler.trace.values import UNKNOWN

_LARGEST_FLOAT = 10**300


def add_roofline_times(
    costs: Mapping[CostedCall, CallCost], hardware: Hardware, sizes: Mapping[str, int]
) -> None:
    on_device = calls_on_the_gpu(costs)
    for call, cost in costs.items():
        cost.roofline_time_us = _time_us(call, cost, hardware, sizes) if call in on_device else 0.0


def calls_on_the_gpu(calls: Collection[CostedCall]) -> Collection[CostedCall]:
    """A run that has only the CPU is taken to run on the GPU. Otherwise its calls on the CPU take no time."""
    return set(filter(_uses_a_device, calls)) or calls


def _uses_a_device(call: CostedCall) -> bool:
    return any(view.geometry.device not in ("cpu", "", UNKNOWN) for view in (*call.inputs, *call.outputs))


def flops_per_s(call: CostedCall, hardware: Hardware) -> float:
    """Under autocast only the result has the narrow dtype, and for float8 only the operands do."""
    dtypes = [view.geometry.dtype for view in (*call.inputs[:2], *call.outputs[:1])]
    return max(map(hardware.flops_per_s, dtypes or [""]))


def is_causal(call: CostedCall) -> bool:
    """Its kernel skips half of the FLOPs that the report counts."""
    return any(each.argument("is_causal") is True for each in (call, *call.inner_calls()))


def _time_us(call: CostedCall, cost: CallCost, hardware: Hardware, sizes: Mapping[str, int]) -> float | None:
    """None if a symbol has no value."""
    figures = [value_if_given(each, sizes) for each in (*cost.flops, cost.bytes_moved)]
    known = [each for each in figures if each is not None and each < _LARGEST_FLOAT]
    if len(known) < len(figures):
        return None
    products, attention, nbytes = known
    flops = products + (attention / 2 if attention and is_causal(call) else attention)
    return 1e6 * max(flops and flops / flops_per_s(call, hardware), nbytes / hardware.bytes_per_s)
