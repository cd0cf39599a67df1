"""Compare every rule with eager PyTorch, on the calls that the strategies draw.

    python -m tests.tools.compare_with_eager [--examples 300] [--seed 0] [--ops REGEX] [--json]

PyTorch may crash or hang on odd input, so the calls run in a forked worker, which is replaced when it
dies. Exits with 1 if a rule differs in a way that `tests/tools/eager_excuses.py` does not explain.
"""

import argparse
import json
import multiprocessing
import os
import re
import resource
import sys
from collections import Counter

import torch

from symshape.generation.arguments import draw_with_intent
from symshape.generation.calls import built_in_operators, cost
from symshape.generation.choices import Chooser
from symshape.testing.operators import Judge
from symshape.testing.torch_calls import torch_op
from tests.tools.eager_excuses import excuse, needs_another_cpu, runs_on_cpu

SECONDS_PER_CALL = 20
MEMORY_BYTES = 8 << 30


def nth_call(op, index, seed):
    return draw_with_intent(Chooser.seeded(f"{seed} {op.name} {index}"), op)


def verdict(drawn):
    """The kind of outcome, and for a difference its details."""
    call = drawn.call
    if needs_another_cpu(call):
        return "not compared: oneDNN has other 16-bit kernels on this CPU", None
    judge = Judge(torch_op(call.op), "real", False, frozenset())
    try:
        mismatch = judge(call)
    except Exception as error:
        return "differs", {
            "aspects": "fault",
            "model": repr(error),
            "eager": "",
            "call": repr(call),
            "cost": 0,
        }
    if mismatch is None:
        return "agrees" if judge.compared else "no answer or no kernel", None
    if reason := excuse(drawn, mismatch):
        return f"excused: {reason}", None
    return "differs", difference(call, mismatch)


def difference(call, mismatch):
    answers = {"model": str(mismatch.expected), "eager": str(mismatch.actual)}
    return {"aspects": ", ".join(mismatch.aspects), **answers, "call": repr(call), "cost": cost(call)}


def work(jobs, seed, connection, judge):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    torch.set_num_threads(1)
    os.dup2(2, 1)  # MKL prints its errors to standard output, where they would spoil the report.
    for op, index in jobs:
        connection.send(judge(nth_call(op, index, seed)))


def verdicts(jobs, seed, judge=verdict, timeout=SECONDS_PER_CALL):
    """One verdict for each job, in order, whatever happens to the worker."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(jobs):
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(jobs[done:], seed, sender, judge), daemon=True)
        worker.start()
        sender.close()
        try:
            while done < len(jobs):
                if not receiver.poll(timeout):
                    raise EOFError
                yield receiver.recv()
                done += 1
        except EOFError:
            op, index = jobs[done]
            yield "PyTorch crashed or hung", {"call": repr(nth_call(op, index, seed).call)}
            done += 1
        finally:
            worker.kill()
            worker.join()
            receiver.close()


def compare(ops, examples, seed, judge=verdict):
    jobs = [(op, index) for op in ops for index in range(examples)]
    counts, agreed, crashes, smallest = Counter(), Counter(), {}, {}
    for (op, _), (kind, details) in zip(jobs, verdicts(jobs, seed, judge)):
        counts[kind] += 1
        agreed[op.name] += kind == "agrees"
        if kind == "differs":
            rejection = next((details[side] for side in ("model", "eager") if "raises" in details[side]), "")
            group = op.name, details["aspects"][:20], re.sub(r"[^a-z ]", "", rejection)[:60]
            smallest.setdefault(group, []).append(details)
        elif details:
            crashes.setdefault(op.name, details["call"])
    differences = [
        {"op": group[0], "count": len(found), **min(found, key=lambda each: each["cost"])}
        for group, found in smallest.items()
    ]
    return {
        "operators": len(ops),
        "counts": dict(counts.most_common()),
        "never_agreed": [op.name for op in ops if not agreed[op.name]],
        "crashes": list(crashes.values()),
        "differences": differences,
    }


def main(description=__doc__, judge=verdict, is_wanted=runs_on_cpu, examples=300):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=examples, help="calls for each operator")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ops", default="", help="only the operators whose names match this")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    ops = [op for op in built_in_operators() if re.search(options.ops, op.name) and is_wanted(op)]
    report = compare(ops, options.examples, options.seed, judge)
    if options.json:
        print(json.dumps(report))
    else:
        for each in report["differences"]:
            print("{call}\n  {count} in {aspects}\n  model: {model}\n  eager: {eager}".format(**each))
        for call in report["crashes"]:
            print(f"PyTorch crashed or hung at or just before {call}")
        print(f"{len(ops)} operators; never agreed: {report['never_agreed']}")
        for kind, count in report["counts"].items():
            print(f"{count:9,} {kind}")
    return bool(report["differences"])


if __name__ == "__main__":
    sys.exit(main())
