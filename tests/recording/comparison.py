"""Compare a recording with an eager run at other sizes. It needs torch.

python -m tests.recording.comparison [NAME ...]   # every architecture, or those named
"""

import sys
import tempfile
import warnings
from pathlib import Path

import torch

import profiler
import symshape as ss
from profiler.observer import trace_program
from profiler.trace import tensors_in
from symshape.pytorch import record
from tests.lift.recording import observed
from tests.report.real_memory import measured_peak

RECORDED_AT, COMPARED_AT = {"B": 3, "S": 17}, {"B": 5, "S": 29}


def calls_of(trace):
    """Each top-level call's overload, with the shapes of its tensors."""
    return [
        (
            node.overload,
            *([each.shape for each in tensors_in(side)] for side in (node.arguments(), node.results())),
        )
        for node in trace.top_level_calls()
    ]


def eager_trace(step, sizes):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        with observed(path):
            step(**sizes)
        return profiler.read_trace(path)


def first_difference(program, step, sizes):
    """Where the program's top-level calls leave those of an eager run, or None."""
    declared = {symbol.name: sizes[symbol.name] for symbol in program.symbols}
    ours, theirs = calls_of(trace_program(program, declared)[0]), calls_of(eager_trace(step, sizes))
    for index, (a, b) in enumerate(zip([*ours, None], [*theirs, None])):
        if a != b:
            return f"call {index} is {a}, not {b}"
    return None


def peak_ratio(program, step, sizes, inputs=()):
    declared = {symbol.name: sizes[symbol.name] for symbol in program.symbols}
    return profiler.report(program, declared).peak_memory["cpu"] / measured_peak(
        lambda: step(**sizes), inputs
    )


def stored(program):
    """As a user would have it after saving it."""
    return ss.parse_program(ss.format_program(program))


def main(names):
    from tests.recording.architectures import STEPS

    warnings.simplefilter("ignore")
    recorded = exact = close = 0
    for name in names or STEPS:
        try:
            step = STEPS[name]()
            program = record(step, RECORDED_AT)
            recorded += 1
            difference, ratio = (
                first_difference(program, step, COMPARED_AT),
                peak_ratio(program, step, COMPARED_AT),
            )
        except Exception as error:
            print(f"{name:14} {type(error).__name__}: {str(error)[:300]}", flush=True)
            continue
        exact += difference is None
        close += abs(ratio - 1) <= 0.01
        print(f"{name:14} peak {ratio:.4f}  {(difference or 'same calls')[:300]}", flush=True)
    count = len(names or STEPS)
    print(f"of {count}: {recorded} record, {exact} have eager's calls, {close} have its peak within 1%")


if __name__ == "__main__":
    main(sys.argv[1:])
