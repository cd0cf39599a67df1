"""Small inputs of every kind, and the commands that read them."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = {"symshape": "symshape", "symprof": "profiler"}


def recorded(name):
    return ROOT / f"tests/data/traces/models/{name}.json.gz"


SAMPLES = {
    "program": (ROOT / "docs/examples/embedding.sym").read_text(),
    "trace": gzip.decompress(recorded("mlp.B3.S17").read_bytes()).decode(),
    "profile": (ROOT / "docs/examples/gpu-profile.json").read_text(),
    "cases": (ROOT / "tests/data/formats/vectors-1.jsonl").read_text(),
    "list": (ROOT / "tests/data/formats/operators.yaml").read_text(),
}
_SECOND = ("--at", "B=5,S=23", str(recorded("mlp.B5.S23")))
READERS = {
    "infer": ("program", "symshape", "infer", "FILE"),
    "plan": ("program", "symshape", "plan", "FILE", "--target", "cpu", "--target", "cuda"),
    "eval": ("cases", "symshape", "eval", "FILE"),
    "trace": ("program", "symprof", "trace", "FILE"),
    "check": ("trace", "symprof", "check", "FILE"),
    "summary": ("trace", "symprof", "summary", "FILE"),
    "diff": ("trace", "symprof", "diff", "FILE", str(recorded("mlp.B3.S17"))),
    "lift": ("trace", "symprof", "lift", "--at", "B=3,S=17", "FILE", *_SECOND),
    "resize": ("trace", "symprof", "resize", "--at", "B=3,S=17", "FILE", *_SECOND, "--to", "B=7,S=9"),
    "report-program": ("program", "symprof", "report", "FILE"),
    "report-trace": ("trace", "symprof", "report", "FILE"),
    "report-profile": ("profile", "symprof", "report", "FILE"),
    "convert": ("profile", "symprof", "convert", "FILE", "--to", "execution-trace"),
    "ops-program": ("program", "symprof", "ops", "FILE"),
    "ops-trace": ("trace", "symprof", "ops", "FILE"),
    "ops-list": ("list", "symprof", "ops", "FILE"),
}


def command_line(reader, path):
    return [str(path) if word == "FILE" else word for word in READERS[reader][1:]]


def start(program, *arguments, **options):
    """A command in a process of its own, with pipes for whichever streams are not given."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", PACKAGES[program], *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, **streams | options)
