"""The calls that kernels make: as in PyTorch's traces, and at no cost to the program that is watched."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import profiler
import symshape as ss
from profiler.observer import trace_program
from symshape.base import RejectedError, SymshapeError
from symshape.dims import env_of
from symshape.generation.arguments import draw_call
from symshape.generation.choices import Chooser
from symshape.ops import aten, find_op, limited_to, supported_ops, tensors_in
from symshape.ops.inner_calls import Declaration, all_declarations
from tests.lift.support import lift_recorded, recorded
from tests.observer.subtrees import missed_nodes
from tests.report.support import report_of
from tests.testing.test_rules_on_symbols import on_symbols

ROOT = Path(__file__).parents[2]
EXAMPLES, STEP = (30, 1) if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else (4, 4)
NO_KERNEL = Declaration(None, False)


def traced(function):
    with profiler.ExecutionTraceObserver() as observer:
        result = function()
    return observer.trace, result


def outline(function):
    """The names below the one top-level call, with a star for an estimate."""
    trace, _ = traced(function)
    (call,) = trace.top_level_calls()
    nodes = [call, *(node for _, node in trace.walk(call))]
    return " ".join(node.name.removeprefix("aten::") + "*" * bool(node.attr("estimate")) for node in nodes)


@pytest.mark.parametrize("model", ["mlp", "mlp_train", "resnet", "gpt2", "bert", "llama"])
def test_a_resized_trace_is_the_real_one_node_for_node(model):
    sizes, real = recorded(model, 16, 64)
    nodes, missed = missed_nodes(real, lift_recorded(model).resize(sizes))
    assert (nodes > 2 * len(real.top_level_calls()), missed) == (True, {})


def test_each_declaration_is_of_an_operator():
    assert all(find_op(name).name == name for name in all_declarations())


def test_a_view_returns_the_tensor_of_its_as_strided():
    trace, _ = traced(lambda: aten.transpose(ss.Tensor([2, 3]), 0, 1))
    (call,) = trace.top_level_calls()
    (inner,) = trace.children(call)
    assert (inner.name, inner.results(), inner.arguments()[1:]) == (
        "aten::as_strided",
        call.results(),
        [[3, 2], [1, 3], None],
    )


def test_an_in_place_view_shows_its_operand_as_it_was():
    trace, _ = traced(lambda: aten.unsqueeze_(ss.Tensor([2]), 0))
    (inner,) = trace.children(*trace.top_level_calls())
    assert (inner.arguments()[0].shape, inner.results()[0].shape) == ((2,), (1, 2))


def test_what_is_not_known_says_estimate():
    x, gpu = ss.Tensor([4, 4]), ss.Tensor([4, 4], device="cuda")
    assert outline(lambda: aten.mm(x, x)) == "mm resolve_conj resolve_conj resolve_conj"
    assert outline(lambda: aten.mm(gpu, gpu)) == "mm*"
    assert outline(lambda: aten.t(gpu)) == "t transpose as_strided"
    assert outline(lambda: aten.linalg_eigvals(x)) == "linalg_eigvals*"
    assert outline(lambda: aten.index(x, [ss.Tensor([4], dtype=ss.bool)])).startswith("index* nonzero*")


def test_a_gather_of_whole_rows_still_converts_its_index():
    x, index = ss.empty(9, 128), ss.empty(5, 1, dtype=ss.int64).expand(5, 128)
    assert outline(lambda: x.gather(0, index)) == "gather to"


def test_cat_chooses_its_path_by_the_layout_that_out_had_before_it_was_resized():
    parts = [ss.empty(2, 2, 3, 3, memory_format=ss.channels_last)] * 2
    fitting = ss.empty(2, 4, 3, 3, memory_format=ss.channels_last)
    assert outline(lambda: aten.cat.out(parts, 1, out=fitting)) == "cat"
    unsized = ss.empty(0)
    assert outline(lambda: aten.cat.out(parts, 1, out=unsized)) == "cat narrow slice as_strided"


def test_a_complex_product_says_estimate_since_an_operand_may_be_conjugated():
    x = ss.empty(2, 3, 3, dtype=ss.complex64)
    assert outline(lambda: x.bmm(x)) == "bmm* resolve_conj resolve_conj"


def test_a_bag_counts_its_indices_only_if_a_backward_pass_or_a_mean_needs_that():
    operands = ss.Tensor([10, 4]), ss.Tensor([7], dtype=ss.int64), ss.Tensor([3], dtype=ss.int64)
    summed = "_embedding_bag_forward_only empty empty empty empty copy_"
    assert outline(lambda: aten._embedding_bag_forward_only(*operands)) == summed
    assert outline(lambda: aten.embedding_bag(*operands)).startswith("embedding_bag* _embedding_bag empty")


def test_a_call_with_too_many_inner_calls_shows_none():
    assert outline(lambda: aten.unbind(ss.Tensor([10_001]))) == "unbind*"


def test_a_choice_by_size_follows_the_hint_and_adds_no_guard():
    for hint, calls in ((8, "zero_*"), (80_000, "zero_* fill_")):
        env = ss.ShapeEnv()
        x = ss.Tensor([env.symbol("B", min=1, hint=hint)])
        assert (outline(lambda x=x: aten.zero_(x)), env.guards, env.checks) == (calls, [], [])
        assert env.prove(x.shape[0] < 32768) is None


def test_symbols_need_no_estimate_where_nothing_is_chosen_and_get_no_guess_without_a_hint():
    x = ss.Tensor([ss.ShapeEnv().symbol("B", min=1), 4])
    assert outline(lambda: aten.mul(x, 2)) == "mul to _to_copy empty_strided copy_"
    assert outline(lambda: aten.zero_(x)) == "zero_*"


def test_a_selective_build_needs_the_inner_calls_and_the_tracer_lists_them():
    x = ss.Tensor([2, 3])
    with profiler.ModelTracer() as tracer:
        aten.t(x)
    assert (tracer.root_operators, tracer.traced_operators) == (
        ["aten::t"],
        ["aten::as_strided", "aten::t", "aten::transpose.int"],
    )
    with limited_to(lambda name: name != "aten::as_strided"), pytest.raises(RejectedError) as caught:
        aten.t(x)
    assert (caught.value.code, caught.value.part) == ("operator-not-selected", "aten::as_strided")


def outcome(call, hinted):
    """All that a program could notice of a call on symbols."""
    arguments = on_symbols(call, hinted)
    with (
        env_of(size for each in tensors_in([*arguments.values()]) for size in each.shape)
        or ss.ShapeEnv() as env
    ):
        try:
            result = call.op(**arguments)
        except SymshapeError as error:
            result = error.code
    assumed = [str(each) for each in (*env.guards, *env.checks)]
    return repr(result), repr(arguments), list(env.symbols), assumed


@pytest.mark.parametrize("hinted", [True, False])
def test_watching_changes_no_result_and_adds_no_guard_or_symbol(hinted):
    ops = [op for op in supported_ops() if all_declarations().get(op.name, NO_KERNEL).function]
    chooser = Chooser.seeded(hinted).favouring(sizes=(1, 2, 2, 3, 4), ranks=(1, 2, 2, 3))
    calls = [draw_call(chooser, op, nearly_valid=False) for op in ops[hinted::STEP]]
    valid = [call for call in calls if call.is_valid()]
    assert len(valid) > len(calls) / 2
    for call in valid:
        assert traced(lambda call=call: outcome(call, hinted))[1] == outcome(call, hinted), call


@pytest.mark.parametrize(
    ("parameters", "call", "flops", "moved", "peak"),
    [
        ("b: f32[8], x: f32[4, 2], w: f32[2, 8]", "addmm(b, x, w)", 128, 64, 64),
        ("x: f32[4, 8]", "clone(x)", 0, 64, 64),
        ("x: f32[4, 8], i: i64[2]", "index_select(x, 0, i)", 0, 36, 52),
        # The integers are converted first.
        ("x: f32[4, 8], n: i32[4, 8]", "add(x, n)", 0, 96, 128),
        # oneDNN's copies of the input, the weight and the result, before the result is allocated.
        ("x: f32[2, 8, 4, 4], w: f32[8, 8, 3, 3]", "conv2d(x, w)", 9216, 896, 2 * (256 + 576) + 64),
    ],
)
def test_temporaries_count_toward_the_peak_and_nothing_counts_twice(parameters, call, flops, moved, peak):
    report = report_of(parameters, f"return aten.{call}")
    assert (report.flops, report.bytes_moved, report.peak_memory) == (flops, 4 * moved, {"cpu": 4 * peak})


@pytest.mark.torch
@pytest.mark.skipif(sys.platform != "linux", reason="it forks workers")
def test_generated_calls_have_the_subtrees_of_the_real_observer():
    command = [sys.executable, "-m", "tests.tools.compare_inner_calls", "--examples", str(EXAMPLES), "--json"]
    report = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout)
    assert report["differences"] == []
    assert report["counts"]["agrees"] > 0.6 * EXAMPLES * report["operators"]


@pytest.mark.torch
def test_a_recorded_step_shows_the_copies_that_autograd_makes_for_in_place_calls():
    import torch
    from torch.nn import functional

    from symshape.pytorch import record
    from tests.recording.comparison import eager_trace

    layer, cell = torch.nn.GRU(4, 4), torch.nn.GRUCell(4, 4)

    def step(B):
        layer.zero_grad(), cell.zero_grad()
        x = cell(layer(functional.silu(torch.randn(2, B, 4), inplace=True))[0][-1])
        x = functional.relu6(functional.silu(x + 1, inplace=True) + 1, inplace=True)
        functional.cross_entropy(x, torch.zeros(B, dtype=torch.long), label_smoothing=0.1).backward()

    predicted = trace_program(record(step, {"B": 3}), {"B": 5})[0]
    nodes, missed = missed_nodes(eager_trace(step, {"B": 5}), predicted)
    assert (nodes > 300, missed) == (True, {})
