"""Count the planted faults that `check_custom_op` and `torch.library.opcheck` find.

    python -m tests.tools.score_custom_ops [MODULE] [--verbose]

The module is by default `tests.testing.custom_operators`.
"""

import argparse
import importlib
import time

import torch

from symshape.testing import check_custom_op
from symshape.testing.fake_answers import quietly


def complaint(check, op, fake, sample):
    """What the checker says of the fake kernel, if anything, and the CPU seconds that it took."""
    op.register_fake(fake)
    start = time.process_time()
    try:
        with quietly():
            result, text = check(op, *sample), None
    except Exception as error:
        result, text = None, f"{type(error).__name__}: {error}"
    return text, result, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("module", nargs="?", default="tests.testing.custom_operators")
    parser.add_argument("--verbose", action="store_true", help="print each report")
    parser.add_argument("--no-opcheck", action="store_true")
    options = parser.parse_args()
    planted = importlib.import_module(options.module)
    alarms = found = found_by_opcheck = 0
    for op, fake in planted.RIGHT.items():
        text, tally, seconds = complaint(check_custom_op, op, fake, planted.SAMPLES[op])
        alarms += text is not None
        print(f"{seconds:5.1f} s  right {op._name}: {text or tally}")
    for name, (op, fake, _) in planted.FAULTS.items():
        text, _, seconds = complaint(check_custom_op, op, fake, planted.SAMPLES[op])
        found += (text or "").startswith("AssertionError")
        if not options.no_opcheck:
            torch.compiler.reset()
            found_by_opcheck += complaint(torch.library.opcheck, op, fake, planted.SAMPLES[op])[0] is not None
        print(f"{seconds:5.1f} s  {name}: {text if options.verbose else (text or 'MISSED').splitlines()[0]}")
    print(f"{len(planted.RIGHT)} operators, {alarms} false alarms; of {len(planted.FAULTS)} faults,", end=" ")
    print(f"check_custom_op found {found}" + f" and opcheck {found_by_opcheck}" * (not options.no_opcheck))


if __name__ == "__main__":
    main()
