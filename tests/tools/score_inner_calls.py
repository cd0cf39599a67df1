"""The share of a real trace's nodes that lie in a call whose whole subtree is predicted, at a new size.

python -m tests.tools.score_inner_calls record [NAME ...]   # of tests/recording/architectures.py
python -m tests.tools.score_inner_calls resize [NAME ...]   # of tests/lift/zoo.py, and NAME_train
"""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import profiler
from profiler.observer import trace_program
from symshape.base import SymshapeError
from symshape.pytorch import record
from tests.lift import zoo
from tests.lift.support import lift_following_advice
from tests.observer.subtrees import missed_nodes
from tests.recording.architectures import STEPS
from tests.recording.comparison import COMPARED_AT, RECORDED_AT, eager_trace


def through_record(name):
    step = STEPS[name]()
    program = record(step, RECORDED_AT)
    sizes = {symbol.name: COMPARED_AT[symbol.name] for symbol in program.symbols}
    return eager_trace(step, COMPARED_AT), trace_program(program, sizes)[0]


def through_resize(name):
    with tempfile.TemporaryDirectory() as folder:

        def recorded(B, S):
            return {"B": B, "S": S}, profiler.read_trace(zoo.record_model(name, B, S, Path(folder, "t.json")))

        sizes, real = recorded(7, 37)
        return real, lift_following_advice(recorded)[0].resize(sizes)


def main(way, *names):
    warnings.simplefilter("ignore")
    every = STEPS if way == "record" else [name + end for name in zoo.MODELS for end in ("", "_train")]
    nodes, missed, shares = 0, Counter(), []
    for name in names or every:
        try:
            count, lost = missed_nodes(*(through_record if way == "record" else through_resize)(name))
        except SymshapeError as error:
            print(f"{name:18} not predicted: {str(error)[:150]}", flush=True)
            continue
        nodes, missed = nodes + count, missed + lost
        shares.append(1 - lost.total() / count)
        print(f"{name:18} {shares[-1]:7.2%} of {count:6,}  {dict(lost.most_common(4))}", flush=True)
    print(f"{1 - missed.total() / nodes:.2%} of {nodes:,} nodes; {sum(share >= 0.97 for share in shares)} of")
    print(f"{len(shares)} models reach 97%. Most are lost in {dict(missed.most_common(8))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
