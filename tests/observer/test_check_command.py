"""`symprof check` replays symbolic calls, and with the program it shows what an observer lost."""

import json

import pytest

import symshape as ss
from profiler.observer import trace_program
from profiler.replay.calls import check_trace
from profiler.trace import Operands, TensorValue
from tests.report.support import EXAMPLES, program

HIDDEN = """
B = symbol(min=1, hint=8)
def main(x: f32[0](python_policy="sizes", override_sizes=[B, 16], override_strides=[16, 1]), y: f32[B]):
    aten.sin(x)
    return aten.cos(y)
"""


def with_result(shape, strides):
    trace, _ = trace_program(program("x: f32[B, 16], y: f32[S]", "return aten.cos(x)"))
    (call,) = trace.top_level_calls()
    call.outputs = Operands.of([TensorValue(90, 91, 0, "16*B", 4, "cpu", "float32", shape, strides)])
    (outcome,) = check_trace(trace).outcomes
    return outcome


@pytest.mark.parametrize("shape", [("B", 99), ("S", 16), ("B + 1", 16), (1, 16), (8, 16), (16, "B"), ("B",)])
def test_a_wrong_symbolic_shape_is_a_mismatch(shape):
    outcome = with_result(shape, (16, 1)[-len(shape) :])
    assert (outcome.kind, "the rule gives [B, 16]" in outcome.message) == ("mismatch", True)


def test_the_same_size_may_be_written_another_way_but_strides_must_agree():
    assert with_result(("2*B - B", 16), (16, 1)).kind == "agrees"
    assert with_result(("B", 16), (1, "B")).kind == "mismatch"


@pytest.mark.parametrize(
    ("symbols", "line", "kinds"),
    [
        ("S = symbol(min=1, max=64, hint=9)", "return aten.slice(x, 0, 0, 64)", ["note"]),
        ("S = symbol(min=40, hint=50)", "return aten.slice(x, 0, 17)", ["note"]),
        ("S = symbol(min=1, hint=1)", "return aten.squeeze(x)", ["agrees"]),
        ("S = symbol(min=1, hint=8)", "return aten.view(x, [4, 8])", ["agrees"]),
        ("S = symbol(min=0)", "return aten.sum(aten.t(x), [0])", ["agrees"] * 2),
        ("S = symbol(min=1)", "return aten.cos(aten.nonzero(x))", ["skipped", "agrees"]),
    ],
)
def test_a_range_or_a_guard_that_the_trace_lacks_raises_no_alarm(symbols, line, kinds):
    report = check_trace(trace_program(program("x: f32[S, 4]", line, symbols=f"{symbols}\n"))[0])
    assert ([each.kind for each in report.outcomes], report.problems) == (kinds, [])


def problems(symprof_cli, tmp_path, source, tracing=(), checking=()):
    trace = tmp_path / "trace.json"
    assert symprof_cli("trace", source, "-o", trace, *tracing).exit_code == 0
    result = symprof_cli("check", trace, "--program", source, "--json", *checking)
    found = json.loads(result.stdout)["problems"]
    assert result.exit_code == bool(found)
    return [(each["code"], each["message"]) for each in found]


@pytest.mark.parametrize("source", sorted(EXAMPLES.glob("*.sym")), ids=lambda path: path.stem)
def test_three_state_loses_nothing_of_an_example_and_bit_only_does(symprof_cli, tmp_path, source):
    assert problems(symprof_cli, tmp_path, source) == []
    if ss.read_program(source).symbols:
        assert "hidden-symbol" in dict(problems(symprof_cli, tmp_path, source, ["--check", "bit-only"]))


def test_a_lost_node_is_named(symprof_cli, tmp_path):
    found = dict(problems(symprof_cli, tmp_path, EXAMPLES / "ragged.sym", ["--check", "bit-only"]))
    assert "aten::sin(float32[2, J, 16])" in found["lost-node"]


def test_a_pinned_size_is_reported(symprof_cli, tmp_path):
    (source := tmp_path / "hidden.sym").write_text(HIDDEN)
    found = dict(problems(symprof_cli, tmp_path, source, ["--check", "bit-only"])[::-1])
    assert (
        "(aten::sin): an input is float32[8, 16], but the program has float32[B, 16]"
        in found["specialized-size"]
    )


def test_the_sizes_must_be_those_of_the_run(symprof_cli, tmp_path):
    def codes(checked_at):
        return set(
            dict(problems(symprof_cli, tmp_path, EXAMPLES / "flatten.sym", ["--set", "B=3"], checked_at))
        )

    assert codes(["--set", "B=3"]) == set()
    assert codes(["--set", "B=4"]) == {"other-size"}
    assert "specialized-size" in codes([])


def test_another_program_s_trace_fails(symprof_cli, tmp_path):
    symprof_cli("trace", EXAMPLES / "flatten.sym", "-o", tmp_path / "t.json")
    result = symprof_cli("check", tmp_path / "t.json", "--program", EXAMPLES / "ragged.sym", "--json")
    assert {each["code"] for each in json.loads(result.stdout)["problems"]} == {"lost-node", "extra-call"}


def test_sizes_need_a_program(symprof_cli):
    result = symprof_cli("check", EXAMPLES / "encoder.B3.S17.json.gz", "--set", "B=3")
    assert (result.exit_code, "--program" in result.stderr) == (2, True)
