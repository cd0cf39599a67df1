"""The model tracer, the unobserved list and the limited dispatcher."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import symshape as ss
from profiler import ExecutionTraceObserver, ModelTracer
from profiler.selective import operators_of_program, operators_of_trace
from symshape.ops import DEFAULT_UNOBSERVED, aten, unobserved_operators
from symshape.program import parse_program

FLATTEN = Path(__file__).parents[2] / "docs" / "examples" / "flatten.sym"


def model():
    x, weight = ss.Tensor([8, 4, 16]), ss.Tensor([10, 64])
    return aten.linear(aten.reshape(x, [aten.size(x, 0), -1]), weight)


def test_a_list_from_a_trace_fails_on_size_and_the_tracers_list_runs():
    with ExecutionTraceObserver() as observer:
        model()
    with operators_of_trace(observer.trace).limit_dispatcher(), pytest.raises(ss.RejectedError) as refusal:
        model()
    assert (refusal.value.code, refusal.value.operator) == ("operator-not-selected", "aten::size.int")

    with ModelTracer() as tracer:
        model()
    assert tracer.phantom_operators == ["aten::size.int"]
    with tracer.operator_list().limit_dispatcher():
        assert model().shape == (8, 10)


def test_top_level_calls_are_roots_and_nested_ones_are_not():
    with ModelTracer() as tracer, ss.record_function("a label is no operator"):
        model()
    assert tracer.root_operators == ["aten::linear", "aten::reshape", "aten::size.int"]
    assert "aten::t" in tracer.traced_operators
    with tracer:
        aten.t(ss.Tensor([2, 3]))
    assert "aten::t" in tracer.root_operators


def test_the_users_list_comes_back_after_an_error():
    unobserved_operators().add("aten::relu")
    try:
        with pytest.raises(ss.RejectedError), ModelTracer() as tracer:
            aten.mm(aten.relu(ss.Tensor([2, 3])), ss.Tensor([2, 3]))
        assert unobserved_operators() == DEFAULT_UNOBSERVED | {"aten::relu"}
    finally:
        unobserved_operators().remove("aten::relu")
    model()
    assert tracer.root_operators == ["aten::mm", "aten::relu"]


def test_another_thread_is_neither_recorded_nor_disturbed():
    with ThreadPoolExecutor(1) as pool, ExecutionTraceObserver() as observer, ModelTracer() as tracer:
        aten.relu(ss.Tensor([2]))
        with tracer.operator_list().limit_dispatcher():
            pool.submit(model).result()
    assert tracer.root_operators == ["aten::relu"]
    assert [call.name for call in observer.trace.top_level_calls()] == [
        "aten::relu",
        "aten::reshape",
        "aten::linear",
    ]


def test_calls_that_are_written_but_do_not_run_are_roots():
    text = "def main(x: f32[2]):\n    return if_needed(aten.contiguous.default(x))\n"
    text += "def other(x):\n    return aten.add(x, x)"
    listed = operators_of_program(parse_program(text))
    assert list(listed.operators) == ["aten::add", "aten::contiguous"]
    assert listed.is_root_operator("aten::add.Tensor")


def test_the_command_finds_the_phantom_that_a_trace_lacks(symprof_cli, tmp_path):
    trace, ops = tmp_path / "trace", tmp_path / "ops"
    symprof_cli("trace", FLATTEN, "-o", trace, "--set", "B=2")
    symprof_cli("ops", trace, "-o", ops)
    result = symprof_cli("ops", "-", "--set", "B=2", "--check", ops, "--json", input=FLATTEN.read_bytes())
    report = json.loads(result.stdout)
    assert (result.exit_code, report["missing"]) == (1, {"aten::size.int": "not listed"})
    assert report["phantoms"] == ["aten::size.int"]
    assert "calls inside kernels" in result.stderr
    assert symprof_cli("ops", FLATTEN, "--set", "N=2").exit_code == 2
