"""The cost of `lift` at ten times the nodes, and of `resize` at a small and a large size.

    python tests/benchmarks/lifting.py

The recorded llama traces are repeated to about 2,400 and 24,000 nodes. Each measurement runs in a
process of its own, and counts reading and writing but not start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from traces import LLAMA, repeated

from profiler.cli.lift import command as lift
from profiler.cli.resize import command as resize
from profiler.reading import read_trace
from profiler.trace import write_trace


def measure_here(name, *arguments):
    start = time.process_time()
    {"lift": lift, "resize": resize}[name].main([*arguments, "-o", os.devnull], standalone_mode=False)
    print(time.process_time() - start)


def measure(*commands):
    """The best of five rounds for each. They take turns, so that a busy spell slows them alike."""

    def once(arguments):
        command = [sys.executable, __file__, *map(str, arguments)]
        return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    return map(min, zip(*([once(each) for each in commands] for _ in range(5))))


def recordings(times, folder):
    options = []
    for B, S in (3, 17), (5, 23):
        path = folder / f"{times}.{B}.json"
        write_trace(repeated(read_trace(LLAMA.with_name(f"llama.B{B}.S{S}.json.gz")), times), path)
        options += ["--at", f"B={B},S={S}", path]
    return options


def main(folder):
    small, large = recordings(5, folder), recordings(50, folder)
    one, ten = measure(["lift", *small], ["lift", *large])
    print(f"lift    {one:5.2f} s CPU, {ten:5.2f} s at ten times the nodes: {ten / one:.1f} times")
    near, far = measure(*(["resize", *small, "--to", target] for target in ("B=7,S=37", "B=512,S=4096")))
    print(f"resize  {near:5.2f} s CPU to B=7,S=37, {far:5.2f} s to B=512,S=4096: {far / near:.2f} times")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure_here(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
