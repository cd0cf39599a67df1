"""Compare the calls inside each operator with those that PyTorch's observer records, on generated calls.

    python -m tests.tools.compare_inner_calls [--examples 30] [--seed 0] [--ops REGEX] [--strict] [--json]

Nodes are compared by overload, order, and the dtype and shape of each tensor that they take or return.
`--strict` adds strides and all other arguments. A node that says `estimate` is counted, not compared.
Exits with 1 if any other node has wrong children.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from itertools import takewhile
from pathlib import Path

import profiler
from profiler.trace import TensorValue, tensors_in
from symshape.base import SymshapeError
from symshape.ops import supported_ops
from symshape.ops.inner_calls import all_declarations
from symshape.testing.torch_calls import run_on_torch, torch_op
from tests.lift.recording import observed
from tests.tools.compare_with_eager import verdicts
from tests.tools.eager_excuses import runs_on_cpu


def real_trace(call):
    """None if PyTorch rejects the call."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")

        outcome = run_on_torch(call, observed(path)(torch_op(call.op)), "real")
        return None if outcome.error else profiler.read_trace(path)


def mock_trace(call):
    """None if the model rejects the call."""
    try:
        with profiler.ExecutionTraceObserver() as observer:
            call.run()
    except SymshapeError:
        return None
    return observer.trace


def show_value(value, strict):
    if isinstance(value, list | tuple):
        return f"[{','.join(show_value(item, strict) for item in value)}]"
    if not isinstance(value, TensorValue):
        return "_" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    if not value.is_defined:
        return "undefined"
    # A size that depends on the data is a symbol in the model.
    return f"{value.dtype}{list(value.shape)}{list(value.strides) if strict else ''}".replace(" ", "")


def show(node, strict):
    def side(values):
        return show_value(values if strict else list(tensors_in(values)), strict)[1:-1]

    return f"{node.overload.removeprefix('aten::')}({side(node.arguments())}) -> {side(node.results())}"


def first_difference(real, real_node, mock, mock_node, strict, estimates):
    """The outermost node whose children differ, if any. Estimates are added to the list instead."""
    pair = real.children(real_node), mock.children(mock_node)
    theirs, ours = ([show(child, strict) for child in children] for children in pair)
    if mock_node.attr("estimate", ""):
        estimates.append(theirs == ours)
    if theirs != ours:
        if mock_node.attr("estimate", ""):
            return None
        theirs_in_full, ours_in_full = ([show(child, True) for child in children] for children in pair)
        same = len(list(takewhile(bool, map(str.__eq__, theirs, ours))))
        lists = {"real": theirs_in_full[same:][:12], "mock": ours_in_full[same:][:12], "same": same}
        return {"op": mock_node.overload, "node": show(real_node, True), **lists}
    found = (first_difference(real, a, mock, b, strict, estimates) for a, b in zip(*pair))
    return next(filter(None, found), None)


def verdict(call, strict=False):
    mock = mock_trace(call)
    real = mock and real_trace(call)
    if not real or not real.top_level_calls() or not mock.top_level_calls():
        return "rejected or unobserved", None
    # Before the call, PyTorch's Python API may call others to convert its arguments.
    theirs, ours, estimates = real.top_level_calls()[-1], mock.top_level_calls()[0], []
    if theirs.overload != ours.overload:
        return "rejected or unobserved", None
    if difference := first_difference(real, theirs, mock, ours, strict, estimates):
        return "differs", difference
    return "agrees" if not estimates else "a right estimate" if all(estimates) else "a wrong estimate", None


def compare(ops, examples, seed, strict=False):
    jobs = [(op, index) for op in ops for index in range(examples)]
    counts, right, differences = Counter(), Counter(), []
    for (op, _), (kind, details) in zip(
        jobs, verdicts(jobs, seed, lambda drawn: _quietly(drawn.call, strict))
    ):
        counts[kind] += 1
        right[op.name] += kind in ("agrees", "a right estimate")
        differences += [details] * (kind == "differs")
    never = [op.name for op in ops if not right[op.name]]
    return {"operators": len(ops), "counts": dict(counts), "never_right": never, "differences": differences}


def _quietly(call, strict):
    """In the worker, where the real observer would log each start and stop."""
    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), sys.stderr.fileno())
    return verdict(call, strict)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=30, help="calls for each operator")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ops", default="", help="only the operators whose names match this")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    covered = [op for op in supported_ops() if op.name in all_declarations() and runs_on_cpu(op)]
    ops = [op for op in covered if re.search(options.ops, op.name)]
    report = compare(ops, options.examples, options.seed, options.strict)
    if options.json:
        print(json.dumps(report))
    else:
        for each in report["differences"]:
            print("{node}\n  after {same} alike\n  real: {real}\n  mock: {mock}".format(**each))
        print(f"{len(ops)} operators; never right: {report['never_right']}\n{report['counts']}")
    return bool(report["differences"])


if __name__ == "__main__":
    sys.exit(main())
