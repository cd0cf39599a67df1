"""Compare a predicted trace with a real one."""

from msgspec.structs import replace

from profiler import Trace, UnsettledError, lift, read_trace
from profiler.reading import parse_trace
from profiler.trace import TensorValue, format_trace
from tests.trace.support import TRACES

TARGETS = [(7, 37), (16, 64), (1, 17), (2, 100), (4, 9)]


def path_of(model, B, S):
    return TRACES / "models" / f"{model}.B{B}.S{0 if model == 'resnet' else S}.json.gz"


def recorded(model, B, S):
    return {"B": B} if model == "resnet" else {"B": B, "S": S}, read_trace(path_of(model, B, S))


def lift_following_advice(record):
    """Record two sizes and then those that lifting asks for. Gives the result and the number of traces."""
    traces = [record(3, 17), record(5, 23)]
    for _ in range(3):
        try:
            return lift(traces), len(traces)
        except UnsettledError as error:
            traces.append(record(**error.record))
    return lift(traces), len(traces)


def lift_recorded(model):
    return lift([recorded(model, 3, 17), recorded(model, 5, 23)])


def _without_ids(value):
    if isinstance(value, list | tuple):
        return [_without_ids(item) for item in value]
    return replace(value, id=0, storage_id=0) if isinstance(value, TensorValue) else repr(value)


def calls_of(trace: Trace):
    """Each top-level call's overload and values, as the file would hold them."""
    calls = parse_trace(format_trace(trace).encode()).top_level_calls()
    return [(call.overload, _without_ids(call.arguments()), _without_ids(call.results())) for call in calls]
