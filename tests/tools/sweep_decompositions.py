"""Sweep PyTorch's decompositions on real CPU tensors, and confirm each difference with the eager kernel.

python -m tests.tools.sweep_decompositions [--examples 100] [--ops REGEX] [--kinds sizes,dtype]
"""

import argparse
import re
from collections import defaultdict

from torch._decomp import decomposition_table

from symshape.testing import OpSweep, check_call
from symshape.testing.torch_calls import torch_op


def eager_confirms(call):
    """Whether the eager kernel answers as the model does, so that it is the decomposition that differs."""
    try:
        check_call(call.op, torch_op(call.op), call.args, call.kwargs, tensors="real")
    except (AssertionError, ValueError):
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=100, help="calls for each operator")
    parser.add_argument("--ops", default="", help="only the operators whose names match this")
    parser.add_argument("--kinds", default="", help="print the reports of these kinds of difference")
    options = parser.parse_args()
    table = {op: each for op, each in decomposition_table.items() if re.search(options.ops, op.name())}
    sweep = OpSweep(table, tensors="real", examples=options.examples)
    confirmed, unconfirmed = defaultdict(list), []
    for op in sweep.operators:
        for kind, (call, report) in sweep.result(op).differences.items():
            if call is not None and not eager_confirms(call):
                unconfirmed.append(f"{op} ({kind})")
                continue
            confirmed[kind].append(op.removeprefix("aten::"))
            if kind in options.kinds.split(","):
                print(report.partition("To reproduce")[0].rstrip(), flush=True)
    print(sweep)
    for kind, names in confirmed.items():
        print(f"{kind}, {len(names)}: {', '.join(names)}")
    print(f"not confirmed by eager, {len(unconfirmed)}: {', '.join(unconfirmed)}")


if __name__ == "__main__":
    main()
