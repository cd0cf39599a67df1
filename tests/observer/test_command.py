import json
from pathlib import Path

import pytest

from profiler import read_trace
from profiler.reading import parse_trace
from profiler.trace import SymbolicValue
from symshape import SymbolicStatus

ROOT = Path(__file__).parents[2]
RAGGED = ROOT / "docs/examples/ragged.sym"
PROGRAM = """
B = symbol(min=1, hint=8)

def main(x: f32[B, 6], w: f32[4, 6]):
    with label("a \\"quoted\\" label"):
        h = aten.linear(x, w)
    with label("ViewBackward0", scope=1, tid=2):
        return aten.view(h, [2 * B, 2])
"""
HIDDEN_HINT = """
B = symbol(hint=8)

def main(x: f32[0](python_policy="sizes", override_sizes=[B])):
    return aten.sin(x)
"""


def traced(symprof_cli, program, *options):
    result = symprof_cli("trace", "-", *options, input=program)
    assert result.exit_code == 0
    return parse_trace(result.stdout_bytes), result.stderr


def test_the_ragged_example_loses_a_node_only_under_bit_only(symprof_cli):
    whole, quiet = traced(symprof_cli, RAGGED.read_text())
    damaged, warnings = traced(symprof_cli, RAGGED.read_text(), "--check", "bit-only")
    assert [call.name for call in whole.top_level_calls()] == ["aten::exp", "aten::sin", "aten::mul"]
    assert [call.name for call in damaged.top_level_calls()] == ["aten::exp", "aten::mul"]
    assert (whole.problems, [problem.code for problem in damaged.problems]) == ((), ["lost-node"])
    assert (quiet, "(aten::sin) is lost" in warnings) == ("", True)


def test_a_hidden_hint_is_guarded_only_under_bit_only(symprof_cli):
    trace, warnings = traced(symprof_cli, HIDDEN_HINT)
    assert (trace.top_level_calls()[0].inputs.shapes, warnings) == ([["B"]], "")
    trace, warnings = traced(symprof_cli, HIDDEN_HINT, "--check", "bit-only")
    assert (trace.top_level_calls()[0].inputs.shapes, "B == 8" in warnings) == ([[8]], True)


def test_a_trace_at_one_size_passes_the_check(symprof_cli, tmp_path):
    path = tmp_path / "trace.json.gz"
    assert symprof_cli("trace", "-", "--set", "B=3", "-o", path, input=PROGRAM).exit_code == 0
    report = json.loads(symprof_cli("check", path, "--json").stdout)
    assert (report["replayed"], report["calls"], report["problems"]) == (2, 2, [])
    assert [call.tid for call in read_trace(path).top_level_calls()] == [1, 2]


def test_a_program_that_fails_leaves_the_file_as_it_was(symprof_cli, tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("kept")
    result = symprof_cli("trace", "-", "-o", path, input=PROGRAM.replace("[4, 6]", "[4, 5]"))
    assert (result.exit_code, path.read_text()) == (2, "kept")
    assert "<stdin>:6" in result.stderr


def test_the_first_stored_format_still_opens():
    trace = read_trace(ROOT / "tests/data/formats/trace-1.json")
    view = trace.top_level_calls()[-1]
    assert (trace.problems, view.results()[0].shape) == ((), ("2*B", 2))
    assert view.arguments()[1] == [SymbolicValue("2*B"), 2]
    assert view.statuses("output") == [SymbolicStatus.DEFINITELY]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("program", "options"),
    [(PROGRAM, ["--set", "B=3"]), (PROGRAM, []), (RAGGED.read_text(), [])],
    ids=["concrete", "symbolic", "ragged"],
)
def test_chakras_converter_accepts_the_trace(symprof_cli, tmp_path, program, options):
    converter = pytest.importorskip("chakra.src.converter.pytorch_converter")
    symprof_cli("trace", "-", "-o", tmp_path / "trace.json", *options, input=program)
    converter.PyTorchConverter().convert(str(tmp_path / "trace.json"), str(tmp_path / "trace.et"), False)
    converted = (tmp_path / "trace.et").read_bytes()
    assert all(
        call.name.encode() in converted for call in read_trace(tmp_path / "trace.json").top_level_calls()
    )
