"""Hold `bit-only` to what PyTorch 2.13's observer was seen to do, and to what it does now."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import symshape as ss
from profiler import Trace, read_trace
from profiler.trace import Operands
from profiler.trace.layouts import node_from_json
from tests.observer.workload import hiding, observed, outline, run

ROOT = Path(__file__).parents[2]
ROWS = json.loads(gzip.decompress((ROOT / "tests/data/tensorimpl.json.gz").read_bytes()))["profiler"]


def rows_of(observer):
    return [pytest.param(row, id=row["case"]) for row in ROWS if row["observer"] == observer]


def subject(case, log):
    if case == "jagged":
        env = ss.ShapeEnv()
        return ss.JaggedTensor(ss.Tensor([6, 3]), 2, env.nested_int()), env
    return hiding(case.split("+")[0], bit="+bit" in case, log=log)


def without_ids(operands):
    """Only whether there is a storage id counts."""
    values = [[bool(storage_id), *rest] for _, storage_id, *rest in operands.values]
    return values, operands.shapes, operands.types, operands.strides


def guards_of(env):
    return [re.sub(r"(\w+) == (\d+)", r"Eq(\1, \2)", str(guard)) for guard in env.guards]


@pytest.mark.parametrize("row", rows_of("ExecutionTraceObserver"))
def test_bit_only_agrees_with_the_recorded_row(row):
    log = []
    tensor, env = subject(row["case"], log)
    with observed("bit-only") as (observer, warnings):
        run(tensor, top=row["case"].endswith("+top"))
    assert outline(observer.trace) == [re.sub(r" id=\d+", "", node) for node in row["nodes"]]
    assert (tensor.has_symbolic_sizes_strides(), guards_of(env)) == (row["symbolic_bit"], row["guards"])
    sines = [node for node in observer.trace.nodes if node.name == "aten::sin"]
    assert [(without_ids(node.inputs), without_ids(node.outputs)) for node in sines] == [
        (without_ids(Operands(**node["inputs"])), without_ids(Operands(**node["outputs"])))
        for node in row["aten_sin_nodes"]
    ]
    # The difference `guard-warning`: a guard costs one more question, and gives a warning.
    assert len(warnings) == len(row["stderr_warnings"]) + len(row["guards"])
    assert log[len(row["guards"]) :] == row.get("ops_dispatched", [])


@pytest.mark.parametrize("row", rows_of("none"))
def test_nothing_is_read_without_an_observer(row):
    log = []
    run(subject(row["case"], log)[0])
    assert log == row["ops_dispatched"]


@pytest.mark.parametrize("row", rows_of("torch.profiler record_shapes"))
def test_the_timing_profiler_trips_on_the_same_tensors(row):
    """The difference `one-profiler`: the shapes that it then gives to the wrong calls are not modelled."""
    tensor, env = subject(row["case"], [])
    with observed("bit-only") as (observer, _):
        run(tensor)
    sines = sorted((node for node in observer.trace.nodes if node.name == "aten::sin"), key=lambda n: n.id)
    assert [node.inputs.shapes for node in sines] == ([] if row["stderr_warnings"] else row["sin_shapes"])
    assert guards_of(env) == row["guards"]


@pytest.mark.torch
def test_real_pytorch_loses_what_bit_only_predicts(tmp_path):
    script = Path(__file__).with_name("real_workload.py")
    printed = subprocess.run([sys.executable, script, tmp_path], check=True, capture_output=True, text=True)
    guard_counts = json.loads(printed.stdout)
    assert set(guard_counts) == {"int", "backed", "unbacked", "nested"}
    for kind, guard_count in guard_counts.items():
        tensor, env = hiding(kind)
        with observed("bit-only") as (observer, _):
            run(tensor)
        path = tmp_path / f"{kind}.json"
        real = Trace([node_from_json(node) for node in json.loads(path.read_text())["nodes"]])
        assert outline(real) == outline(observer.trace)
        assert len(env.guards) == guard_count
        is_lost = "aten::sin" not in [node.name for node in real.nodes]
        assert is_lost == bool(read_trace(path).problems) == (kind in ("unbacked", "nested"))
