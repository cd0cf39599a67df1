"""Real traces of fake, sharded, compiled and data-dependent runs: their reports, and their lifts.

`tests/tools/record_lifting_traces.py` records them, with the real allocator's peak where it matters.
"""

import json
import re
from functools import cache

import pytest

from profiler import UnsettledError, lift, read_trace, report
from profiler.lifting.numbers import Numbers
from profiler.lifting.sizes import Sizes
from profiler.replay.calls import check_trace
from profiler.trace import Attr, Node, TensorValue, Trace
from profiler.trace.diff import diff_traces
from profiler.trace.model import process_node, thread_node
from symshape import SymshapeError
from symshape.dims import evaluate
from symshape.program import parse_program
from tests.lift.support import calls_of
from tests.trace.support import TRACES, as_json, from_json, named


def paths(name):
    return sorted((TRACES / "lifting").glob(f"{name}.*"))


@cache
def recordings(name):
    def point(path):
        return {symbol: int(value) for symbol, value in re.findall(r"\.([A-Z])(\d+)", path.name)}

    return [(point(path), read_trace(path)) for path in paths(name)]


@cache
def lifted(name, count=None):
    result = lift(recordings(name)[:count])
    assert parse_program(result.text()) == result.program
    return result


@cache
def reports(name):
    """Of the last trace, and of the lifted program's text at that size."""
    point, trace = recordings(name)[-1]
    return report(trace), report(parse_program(lifted(name).text()), point)


def real_peak(name):
    return recordings(name)[-1][1].header["allocator_peak"]


@pytest.mark.parametrize("name", ["prefill", "llama_prefill", "real_training", "tensor_parallel", "fsdp"])
def test_the_real_peak_is_within_the_range(name):
    for costs in reports(name):
        assert costs.peak_memory["cpu"] <= real_peak(name) <= costs.peak_memory_at_most["cpu"]
        assert "symprof record" in costs.peak_caveat


@pytest.mark.parametrize("name", ["prefill", "llama_prefill", "real_training", "tensor_parallel"])
def test_reused_addresses_narrow_the_range(name):
    assert all(costs.peak_memory_at_most["cpu"] < 1.15 * real_peak(name) for costs in reports(name))


def test_a_fit_allows_for_the_cache_that_python_keeps(symprof_cli, tmp_path):
    (tmp_path / "prefill.sym").write_text(lifted("prefill").text())
    arguments = "report", tmp_path / "prefill.sym", "--fit", real_peak("prefill") - 1
    fit = json.loads(symprof_cli(*arguments, "--json").stdout)["fit"]
    assert (fit["value"], fit["value_at_best"] > 15) == (4, True)
    text = symprof_cli(*arguments).stdout
    assert all(part in text for part in ("the peak is at most", "high end", "`symprof record`"))


def test_a_program_that_was_not_lifted_has_no_range():
    costs = report(parse_program("def main(x: f32[8]):\n    return x.relu().relu().relu()"))
    assert (costs.peak_memory_at_most, costs.peak_caveat) == ({"cpu": 96}, "")


def test_fake_weights_do_not_merge():
    for costs in reports("fake_linears"):
        assert costs.input_memory == {"cpu": 10 * 4 * 1001 * 1000 + 5 * 4 * 1000}


def test_a_fake_training_step_costs_what_the_real_one_does_and_has_no_meta_device():
    real = reports("real_training")[0]
    for fake in reports("fake_training"):
        assert (fake.peak_memory, fake.input_memory) == (real.peak_memory, real.input_memory)
        assert (fake.calls, fake.flops, fake.bytes_moved) == (real.calls, real.flops, real.bytes_moved)


@pytest.mark.parametrize("name", ["tensor_parallel", "fake_tensor_parallel"])
def test_tensor_parallel_costs_are_one_ranks(name):
    weights, B = 2 * 64 * 256, 7
    for costs in reports(name):
        assert costs.flops == 5 * B * weights // 4  # The first layer's input needs no gradient.
        assert costs.input_memory == {"cpu": 4 * (weights // 4 + 256 // 4 + 64 + B * 64)}
        assert [(each.kind, each.group_size) for each in costs.collectives] == [("all_reduce", 4)]


def test_without_tensor_ids_the_global_shapes_are_flagged():
    _, trace = recordings("tensor_parallel")[0]
    (note,) = report(Trace(trace.nodes, trace.header | {"data_flow": False})).notes
    assert "the global ones" in note


def test_dtensors_first_call_on_fake_tensors_is_no_work():
    for costs in reports("cold_tensor_parallel"):
        assert (costs.flops, list(costs.peak_memory)) == (2 * 10 * 2 * 64 * 256 // 4, ["cpu"])


def test_fsdps_unsharded_parameters_are_no_inputs():
    for costs in reports("fsdp"):
        assert costs.input_memory == {"cpu": 4 * (4 * 8272 + 5 * 64)}


@pytest.mark.parametrize("name", ["fsdp", "fsdp_accumulation"])
def test_fsdps_labels_narrow_the_range(name):
    real = real_peak(name)
    for costs in reports(name):
        assert (
            0.99 * real < costs.peak_memory["cpu"] <= real <= costs.peak_memory_at_most["cpu"] < 1.05 * real
        )


def test_inductors_buffers_are_no_inputs_and_its_peak_is_marked_unknown():
    for costs in reports("inductor"):
        assert (costs.peak_memory, costs.peak_memory_at_most) == ({"cpu": real_peak("inductor")}, None)
    with pytest.raises(SymshapeError, match=r"peak is unknown.*symprof record"):
        report(lifted("inductor").program).largest(10**9)


@pytest.mark.parametrize("name", ["custom_operators", "collectives", "fsdp", "ddp", "prefill"])
def test_a_lifted_program_costs_what_its_trace_does(name):
    def figures(costs):
        uncosted = [(each.operator, each.reason, each.calls) for each in costs.uncosted]
        moved = None if name == "ddp" else costs.bytes_moved  # gloo's workers copy, too.
        return costs.flops, moved, costs.unknown_bytes, uncosted, costs.input_memory, costs.collectives

    of_trace, of_program = reports(name)
    assert figures(of_program) == figures(of_trace)


def test_a_custom_operator_is_one_top_level_call_everywhere():
    _, trace = recordings("custom_operators")[-1]
    assert [call.name for call in trace.top_level_calls()] == ["demo::gate", "demo::kernel", "aten::add"]
    assert [len(check_trace(trace).outcomes), *(costs.calls for costs in reports("custom_operators"))] == [
        3
    ] * 3
    assert [each.operator for each in reports("custom_operators")[1].uncosted] == ["demo::kernel"]


def test_the_calls_inside_a_custom_operator_are_still_checked():
    document = as_json(paths("custom_operators")[0])
    named(document, "aten::mm")["outputs"]["shapes"][0] = [3, 9]
    (problem,) = check_trace(from_json(document)).problems
    assert "(aten::mm): outputs[0] has sizes [3, 9]" in problem.message


@pytest.mark.parametrize("name", ["collectives", "custom_operators", "sparse_bag", "shard"])
def test_two_traces_predict_the_third(name):
    point, real = recordings(name)[2]
    predicted = lifted(name, 2).resize(point)
    assert calls_of(predicted) == calls_of(real)
    assert diff_traces(predicted, real, top_level=True) == []


def test_any_two_runs_on_gloo_lift():
    runs = recordings("ddp")
    for first, second in zip(runs, runs[1:]):
        predicted = lift([first, second]).resize(runs[0][0])
        assert [each.kind for each in report(predicted).collectives] == ["all_reduce", "all_gather"]
        assert report(predicted).flops == report(runs[0][1]).flops


def test_gloos_nodes_do_not_adopt_the_calls_after_them():
    def of_caller(trace):
        return [(depth, node.name) for depth, node in trace.walk(into_calls=False) if node.tid == caller]

    outlines = []
    for _, trace in recordings("ddp"):
        caller = trace.top_level_calls()[0].tid
        outlines.append([each for each in of_caller(trace) if not each[1].startswith("gloo:")])
    assert outlines[1:] == outlines[:-1]


@pytest.mark.parametrize(
    ("formula", "widths"),
    [
        (lambda B, W: 960 // W, (2, 4)),
        (lambda B, W: 64 * B // W, (2, 4, 8)),
        (lambda B, W: 1000 // W, (1, 3, 7)),
        (lambda B, W: -(-50257 // W), (1, 3, 8)),
    ],
)
def test_the_size_of_a_shard_fits(formula, widths):
    points = [{"B": B, "W": W} for B, W in zip((3, 7, 13), widths)]
    found = Numbers(Sizes(points)).integer(tuple(formula(**point) for point in points), "a size")
    assert evaluate(found, {"B": 100, "W": 32}) == formula(100, 32)


def test_a_difference_does_not_pass_for_a_shard():
    with pytest.raises(UnsettledError):
        Numbers(Sizes([{"B": 3}, {"B": 5}])).integer((8 - 3, 8 - 5), "a size")


@pytest.mark.parametrize("name", ["experts", "sorted_experts"])
def test_tokens_per_expert_are_symbols(name):
    result, (point, real) = lifted(name, 2), recordings(name)[2]
    assert [symbol.name for symbol in result.program.symbols] == ["B", "u0", "u1"]
    assert "the data decides 2 sizes (u0, u1)" in result.warnings[-1]
    tokens = [call.results()[0].shape[0] for call in real.top_level_calls() if call.name == "aten::matmul"]
    assert calls_of(result.resize({**point, "u0": tokens[1], "u1": tokens[2]})) == calls_of(real)
    assert report(result.resize({"B": 2300})).flops == 100 * report(recordings(name)[1][1]).flops


def with_a_collective(B):
    """As on a GPU, where the backward pass has a thread of its own."""
    x = TensorValue(20, 21, 0, 8 * B, 4, "cuda:0", "float32", (B, 8), (8, 1))
    schema = "lib::reduce_(Tensor(a!) x) -> Tensor(a!)"
    backward = {"tid": 2, "fw_parent": 3, "fw_tid": 1}
    comms = Node.of(7, "record_param_comms", 6, [[x]], [[x]], {"tid": 2})
    facts = {"collective_name": "all_to_allv", "in_msg_nelems": 8 * B, "in_split_size": f"[{B}, {7 * B}]"}
    comms.attrs += [Attr.of(*each) for each in {**facts, "pg_name": "0", "pg_size": 2}.items()]
    comms.attrs.append(Attr("global_rank_start", "int64", -1))
    nodes = [thread_node(2, 1), thread_node(4, 2), comms]
    nodes += [Node.of(6, "lib::reduce_", 5, [x], [x], {"op_schema": schema, "tid": 2})]
    nodes += [Node.of(5, "MulBackward0", 4, [x], [], {"scope": 1, **backward}), Node.of(3, "step", 2)]
    return {"B": B}, Trace([*nodes, process_node()])


def test_resize_keeps_a_collectives_attributes_and_the_forward_parent():
    predicted, real = lift(map(with_a_collective, (3, 5))).resize({"B": 11}), with_a_collective(11)[1]

    def node(trace, name):
        return next(each for each in trace.nodes if each.name == name)

    assert node(predicted, "record_param_comms").attrs[10:] == node(real, "record_param_comms").attrs[10:]
    assert node(predicted, "MulBackward0").attr("fw_parent") == node(predicted, "step").id


def test_checkpointing_is_named_as_the_cause_of_its_lost_calls():
    problems = check_trace(recordings("checkpointed")[0][1]).problems
    assert problems
    assert all("PyTorch's" in each.cause and "checkpointing" in each.cause for each in problems)
