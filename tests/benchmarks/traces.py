"""Loading against `json.load`, and the cost of the commands at ten times the nodes.

    python tests/benchmarks/traces.py [TRACE]

Without a trace, the recorded llama trace is repeated to about 27,000 nodes. Each measurement runs
in a process of its own and leaves out start-up, which would flatter the growth.
"""

import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import attrs
import msgspec

from profiler.trace import read_trace, write_trace
from profiler.trace.container import read_json_bytes

LLAMA = Path(__file__).parents[1] / "data" / "traces" / "models" / "llama.B3.S17.json.gz"


def repeated(trace, times):
    """The same calls again and again, on the same threads and tensors."""
    span = max(trace.by_id)
    roots = {node.id: node for node in trace.nodes if node.is_process or node.is_thread}

    def shifted(node, by):
        parent = node.parent if node.parent in roots else node.parent + by
        return msgspec.structs.replace(node, id=node.id + by, parent=parent)

    calls = [
        shifted(node, turn * span) for turn in range(times) for node in trace.nodes if node.id not in roots
    ]
    return attrs.evolve(trace, nodes=[*roots.values(), *calls])


def task(name, path):
    def load_with_json():
        with open(path, "rb") as file:
            return json.load(file)

    def run_command():
        paths = [path] * (2 if name == "diff" else 1)
        with open(os.devnull, "w") as null, contextlib.redirect_stdout(null):
            command.main(paths, standalone_mode=False)

    if name in ("json.load", "read_trace"):
        return load_with_json if name == "json.load" else lambda: read_trace(path)
    command = importlib.import_module(f"profiler.cli.{name}").command
    return run_command


def measure_here(what, name, path):
    run = task(name, path)
    if what == "memory":
        tracemalloc.start()
    start = time.process_time()
    kept = run()  # Freeing the result is no part of loading it.
    print(tracemalloc.get_traced_memory()[1] / 2**20 if what == "memory" else time.process_time() - start)
    del kept


def measure(what, name, path, runs=1):
    command = [sys.executable, __file__, "--measure", what, name, str(path)]
    return min(float(subprocess.check_output(command)) for _ in range(runs))


def main(source, folder):
    small, large = folder / "small.json", folder / "large.json"
    if source:
        small.write_bytes(read_json_bytes(source))
    else:
        write_trace(repeated(read_trace(LLAMA), 56), small)
    trace = read_trace(small)
    write_trace(repeated(trace, 10), large)
    print(f"{len(trace.nodes):,} nodes, {small.stat().st_size / 1e6:.1f} MB")
    seconds = {name: measure("time", name, small, runs=5) for name in ("json.load", "read_trace")}
    for name, spent in seconds.items():
        print(f"{name:10} {spent:6.2f} s CPU, peak {measure('memory', name, small):4.0f} MiB")
    print(f"read_trace is {seconds['json.load'] / seconds['read_trace']:.1f} times as fast")
    for name in ("summary", "check", "diff"):
        one, ten = measure("time", name, small, runs=2), measure("time", name, large, runs=2)
        print(f"{name:10} {one:6.2f} s CPU, {ten:6.2f} s at ten times the nodes: {ten / one:.1f} times")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_here(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1] if sys.argv[1:] else None, Path(scratch))
