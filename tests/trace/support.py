"""Recorded traces, and ways to make variants of them."""

import gzip
import io
import json
import tarfile
from pathlib import Path

from profiler.reading import parse_trace
from profiler.trace import Node, Trace
from profiler.trace.model import process_node, thread_node

TRACES = Path(__file__).parents[1] / "data" / "traces"
MLP = TRACES / "models" / "mlp.B3.S17.json.gz"
ODD = sorted(path.name.removesuffix(".json.gz") for path in (TRACES / "odd").iterdir())
DAMAGED = {
    "killed": {"truncated"},
    "label-with-quote": {"unescaped-label"},
    "nested-tensor": {"lost-node"},
    "operator-throws": {"orphan", "closed-parent"},
    "sparse-csr": {"lost-node", "orphan"},
    "subclass-hides-symbolic-size": {"lost-node", "orphan"},
}


def odd(name):
    return TRACES / "odd" / f"{name}.json.gz"


def content(path):
    return gzip.decompress(path.read_bytes())


def as_json(path):
    return json.loads(content(path))


def from_json(document):
    return parse_trace(json.dumps(document).encode())


def named(document, name):
    return min((node for node in document["nodes"] if node["name"] == name), key=lambda node: node["id"])


def codes(trace):
    return [problem.code for problem in trace.problems]


def archive(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def trace_of(*calls):
    """A trace of top-level nodes, each given as (overload, arguments, results)."""
    nodes = [
        Node.of(3 + index, overload.partition(".")[0], 2, arguments, results, {"op_schema": f"{overload}()"})
        for index, (overload, arguments, results) in enumerate(calls)
    ]
    return Trace([thread_node(2, 1), *nodes, process_node()])


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and key != "attrs":
            yield from places(value[key])
