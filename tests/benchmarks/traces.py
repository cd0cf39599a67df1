"""Loading against `json.load`, and the cost of the commands at ten times the nodes.

    python tests/benchmarks/traces.py [TRACE]

Without a trace, the recorded llama trace is repeated to about 27,000 nodes. Each measurement runs
in a process of its own, and the best of three is kept.
Growth is given for the whole command, and again without its start-up.
"""

import contextlib
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import attrs
import msgspec

from profiler.reading import read_trace
from profiler.trace import format_trace, write_trace
from profiler.trace.container import read_content, unwrap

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


def load_with_json(path):
    with open(path, "rb") as file:
        return json.load(file)


def run_command(command, paths):
    with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), contextlib.suppress(SystemExit):
        command.main(paths, standalone_mode=False)


def measure_here(what, name, *paths):
    """Prints the peak memory; or the CPU time of the process so far, and of the work with and without
    the kernel's share. On a VM, the kernel's cost for each page grows with the memory in use."""
    if name in LOADERS:
        run = partial(LOADERS[name], *paths)
    else:
        run = partial(run_command, importlib.import_module(f"profiler.cli.{name}").command, paths)
    if what == "memory":
        tracemalloc.start()
    start, user_start = time.process_time(), os.times().user
    kept = run()  # Freeing the result is no part of loading it.
    end, user_end = time.process_time(), os.times().user
    seconds = [end, end - start, user_end - user_start]
    print(*([tracemalloc.get_traced_memory()[1] / 2**20] if what == "memory" else seconds))
    del kept


def measure(what, name, *paths, runs=1):
    command = [sys.executable, __file__, "--measure", what, name, *paths]
    return min([*map(float, subprocess.check_output(command).split())] for _ in range(runs))


def write_pair(trace, times, folder):
    """Two files for `diff` that differ in their tensors' ids, as two runs do."""
    paths = folder / f"a{times}.json", folder / f"b{times}.json"
    text = format_trace(repeated(trace, times))
    paths[0].write_text(text)
    paths[1].write_text(re.sub(r'\[(\d+(?:,\d+){4},")', r"[9\1", text))
    return paths


def main(source, folder):
    original = folder / "original.json"
    if source:
        original.write_bytes(unwrap(read_content(source), source))
    else:
        write_trace(repeated(read_trace(LLAMA), 56), original)
    trace = read_trace(original)
    print(f"{len(trace.nodes):,} nodes, {original.stat().st_size / 1e6:.1f} MB")
    seconds = {name: measure("time", name, original, runs=3)[1] for name in LOADERS}
    for name, spent in seconds.items():
        print(f"{name:10} {spent:5.2f} s CPU, peak {measure('memory', name, original)[0]:.0f} MiB")
    print(f"read_trace is {seconds['json.load'] / seconds['read_trace']:.1f} times as fast")
    small, large = write_pair(trace, 1, folder), write_pair(trace, 10, folder)
    for name, files in (("summary", 1), ("check", 1), ("diff", 2)):
        one, ten = (measure("time", name, *paths[:files], runs=3) for paths in (small, large))
        print(
            f"{name:10} {one[0]:5.2f} s CPU, {ten[0]:5.2f} s at ten times the nodes:"
            f" {ten[0] / one[0]:.1f} times; without start-up {ten[1] / one[1]:.1f},"
            f" or {ten[2] / one[2]:.1f} in user time"
        )


LOADERS = {"json.load": load_with_json, "read_trace": read_trace}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_here(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1] if sys.argv[1:] else None, Path(scratch))
