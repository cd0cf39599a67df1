"""`symprof convert`."""

import json
from pathlib import Path

import pytest

from profiler import read_trace, report
from profiler.reading import parse_trace
from profiler.replay.calls import check_trace
from profiler.trace import SCHEMA, tensors_in
from profiler.trace.diff import diff_traces
from profiler.trace.layouts import flat_json
from tests.trace.profiles import PROFILES, gpu_step
from tests.trace.support import MLP

FORMATS = Path(__file__).parents[1] / "data/formats"
PROGRAM = """
B = symbol(min=1)
def main(x: f32[B, 1000]):
    with label("block"):
        y = aten.relu(aten.neg(x))
    return aten.sum(y)
"""


@pytest.fixture
def convert(symprof_cli):
    def run(text, target, *options):
        result = symprof_cli("convert", "-", "--to", target, *options, input=text)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def figures(trace):
    return report(trace).to_dict() | {"source": ""}


def test_a_profilers_trace_keeps_its_calls_and_measurements(convert):
    original = gpu_step().trace()
    converted = parse_trace(convert(gpu_step().text(), "execution-trace").encode())
    assert not diff_traces(original, converted) and not check_trace(converted).problems
    assert figures(converted) == figures(original) == figures(read_trace(FORMATS / "converted-trace-1.json"))


def test_no_id_stands_for_tensors_of_two_calls(convert):
    trace = parse_trace(convert((PROFILES / "train.B3.S17.json.gz").read_bytes(), "execution-trace").encode())
    ids = [
        id
        for node in trace.nodes
        for id in {each.id for each in tensors_in(node.arguments() + node.results())}
    ]
    assert len(ids) == len(set(ids)) > 500 and trace.by_id.keys().isdisjoint(ids)


def test_an_old_schema_becomes_the_current_one_with_unknown_strides(convert):
    nodes = [flat_json(node) for node in read_trace(MLP).nodes]
    text = json.dumps({"schema": "1.0.1", "nodes": nodes}).replace("execution_trace", "execution_graph")
    written = convert(text, "execution-trace")
    trace, current = parse_trace(written.encode()), read_trace(MLP)
    assert trace.schema == SCHEMA and "execution_graph" not in written and not diff_traces(trace, current)
    assert [[attr.name for attr in node.attrs] for node in trace.nodes] == [
        [attr.name for attr in node.attrs] for node in current.nodes
    ]
    assert all(node["inputs"]["strides"] is not None for node in json.loads(written)["nodes"])
    assert trace.top_level_calls()[0].results()[0].strides is None
    assert [each.kind for each in check_trace(trace).outcomes] == ["agrees"] * 5


def test_a_program_becomes_its_trace(convert):
    trace = parse_trace(convert(PROGRAM, "execution-trace", "--set", "B=2").encode())
    assert [call.name for call in trace.top_level_calls()] == ["aten::neg", "aten::relu", "aten::sum"]


def timeline(text):
    events = json.loads(text)["traceEvents"]
    spans = [(each["name"], each["ts"], each["dur"]) for each in events if each["ph"] == "X"]
    return spans, [(each["ts"], each["args"]["bytes"]) for each in events if each["ph"] == "C"]


def test_a_programs_timeline_has_roofline_times_and_predicted_memory(convert):
    spans, memory = timeline(
        convert(PROGRAM, "perfetto", "--set", "B=1000", "--hardware", FORMATS / "hardware-1.json")
    )
    assert spans == [("block", 0, 16), ("aten::neg", 0, 8), ("aten::relu", 8, 8), ("aten::sum", 16, 4)]
    assert memory == [(0, 8_000_000), (8, 12_000_000), (16, 8_000_004)]


def test_a_gpu_traces_timeline_has_measured_times_and_memory(convert):
    spans, memory = timeline(convert(gpu_step().text(), "perfetto"))
    stored_spans, stored_memory = timeline((FORMATS / "perfetto-1.json").read_text())
    assert ("forward", 90, 58) in stored_spans and ("aten::relu", 110, 8) in spans
    assert spans == [pytest.approx(each, abs=0.0015) for each in stored_spans]
    assert memory == stored_memory == [(90, 24 << 20)]
    assert spans[-1][1] + spans[-1][2] == 163
    assert min(length for _, _, length in spans) == 0.001  # Perfetto would misplace a slice of no length.


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (PROGRAM, ["--to", "perfetto"], "give B a value"),
        (PROGRAM, ["--to", "execution-trace", "--hardware", "h100"], "--hardware"),
        (gpu_step().text(), ["--to", "execution-trace", "--set", "B=2"], "resize"),
        ("{}", ["--to", "perfetto"], "not a trace"),
    ],
    ids=["no sizes", "hardware", "sizes of a trace", "other JSON"],
)
def test_a_failure_leaves_the_output_as_it_was(text, options, cause, symprof_cli, tmp_path):
    (tmp_path / "out").write_text("old")
    result = symprof_cli("convert", "-", *options, "-o", tmp_path / "out", input=text)
    assert result.exit_code == 2 and cause in result.stderr and (tmp_path / "out").read_text() == "old"
