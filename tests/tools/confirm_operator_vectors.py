"""Run operators' vectors against eager PyTorch, and count what confirms each.

    python -m tests.tools.confirm_operator_vectors [--op core] [--every 1]

Exits with 1 if a vector differs in a way that `tests/tools/eager_excuses.py` does not explain.
"""

import argparse
import sys
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from symshape.base import RejectedError
from symshape.conformance import decode_value
from symshape.conformance.judge import fault_in
from symshape.conformance.process import Implementation
from symshape.conformance.selection import stream_vectors
from symshape.generation.arguments import DrawnCall
from symshape.generation.calls import Call
from symshape.ops import find_op
from tests.tools.eager_excuses import excuse, needs_another_cpu, runs_on_cpu

ADAPTER = [sys.executable, str(Path(__file__).with_name("eager_adapter.py"))]
DIFFERS = "differs"


def eager_answers(vectors):
    with Implementation(ADAPTER, [each.question() for each in vectors], timeout=300) as adapter:
        return [adapter.next_answer() for _ in vectors]


def call_of(vector):
    case = vector.case
    kwargs = {name: decode_value(value, {}) for name, value in case["kwargs"].items()}
    return Call(find_op(case["op"]), tuple(decode_value(case["args"], {})), kwargs)


def excuse_for(vector, reply):
    call, error = call_of(vector), None
    if ("error" in vector.expect) == ("error" in reply):
        return None
    try:
        call.run()
    except RejectedError as rejection:
        error = rejection
    sides = {"expected": SimpleNamespace(error=error), "actual": SimpleNamespace(error=reply.get("error"))}
    # A vector does not say whether its call was made doubtful on purpose, so any may have been.
    return excuse(DrawnCall(call, True, True, True), SimpleNamespace(aspects=["rejection"], **sides))


def verdict(vector, reply):
    if reply.get("unsupported") == "no kernel for the dtype" and "error" in vector.expect:
        return "confirmed"
    if "unsupported" in reply:
        return f"unconfirmed: {reply['unsupported']}"
    if fault_in(vector, reply) is None:
        return "confirmed" if reply["device"] == "cpu" else "confirmed on the meta device"
    if reply["device"] == "meta":
        return "unconfirmed: too large, and the meta device differs"
    if needs_another_cpu(call_of(vector)):
        return "unconfirmed: needs another processor"
    reason = excuse_for(vector, reply)
    return f"deliberate difference: {reason}" if reason else DIFFERS


def confirm(operators, every=1):
    """The vectors with PyTorch's answers, by verdict."""
    sample = islice(stream_vectors(operators=operators), 0, None, every)
    vectors = [each for each in sample if runs_on_cpu(find_op(each.rule))]
    found = defaultdict(list)
    for vector, reply in zip(vectors, eager_answers(vectors)):
        found[verdict(vector, reply)].append((vector, reply))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--op", default="core")
    parser.add_argument("--every", type=int, default=1, help="take every Nth vector")
    parser.add_argument("--show", default=DIFFERS, help="list the vectors whose verdict starts so")
    options = parser.parse_args()
    found = confirm(options.op.split(","), options.every)
    for kind, pairs in found.items():
        for vector, reply in pairs if kind.startswith(options.show) else ():
            print(f"{vector.id}: {kind}\n  {call_of(vector)}\n  model: {vector.expect}\n  eager: {reply}")
    for kind, count in Counter({kind: len(pairs) for kind, pairs in found.items()}).most_common():
        print(f"{count:9,} {kind}")
    return DIFFERS in found


if __name__ == "__main__":
    sys.exit(main())
