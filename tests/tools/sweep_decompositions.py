"""Sweep PyTorch's decompositions on meta tensors, and confirm each difference on real CPU tensors.

python -m tests.tools.sweep_decompositions [--examples 100] [--ops REGEX] [--kinds sizes,dtype]
"""

import argparse
import multiprocessing
import os
import re
from collections import defaultdict
from contextlib import suppress

from torch._decomp import decomposition_table

from symshape import InputError
from symshape.testing import OpSweep, check_call
from symshape.testing.torch_calls import torch_op


def agrees_with_the_model(impl, call):
    try:
        check_call(call.op, impl, call.args, call.kwargs, tensors="real")
    except AssertionError:
        return False
    return True


def confirm(decomposition, call):
    with suppress(InputError):
        if agrees_with_the_model(torch_op(call.op), call) and not agrees_with_the_model(decomposition, call):
            os._exit(0)
    os._exit(1)


def eager_confirms(decomposition, call):
    """Whether eager sides with the model against the decomposition. It may crash, so a fork finds out."""
    worker = multiprocessing.get_context("fork").Process(target=confirm, args=(decomposition, call))
    worker.start()
    worker.join(20)
    worker.kill()
    return worker.exitcode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=100, help="calls for each operator")
    parser.add_argument("--ops", default="", help="only the operators whose names match this")
    parser.add_argument("--kinds", default="", help="print the reports of these kinds of difference")
    options = parser.parse_args()
    table = {op: each for op, each in decomposition_table.items() if re.search(options.ops, op.name())}
    sweep = OpSweep(table, tensors="meta", examples=options.examples)
    by_name = {op.name(): each for op, each in table.items()}
    confirmed, unconfirmed = defaultdict(list), []
    for op in sweep.operators:
        for kind, (call, report) in sweep.result(op).differences.items():
            if call is not None and not eager_confirms(by_name[op], call):
                unconfirmed.append(f"{op} ({kind})")
                continue
            confirmed[kind].append(op.removeprefix("aten::"))
            if kind in options.kinds.split(","):
                print(report.partition("To reproduce")[0].rstrip(), flush=True)
    print(sweep)
    for kind, names in confirmed.items():
        print(f"{kind}, {len(names)}: {', '.join(names)}")
    print(f"not confirmed on real tensors, {len(unconfirmed)}: {', '.join(unconfirmed)}")


if __name__ == "__main__":
    main()
