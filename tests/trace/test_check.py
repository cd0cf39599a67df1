import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiler.reading import read_trace
from profiler.replay.calls import check_trace
from profiler.trace import Node, OpaqueValue, TensorValue, Trace
from profiler.trace.model import process_node, thread_node
from symshape.base import InputError
from symshape.ops import find_op
from symshape.tensor import contiguous_strides
from tests.trace.support import DAMAGED, MLP, ODD, TRACES, as_json, from_json, named, odd, places


def tensor(*shape, dtype="float32", device="cpu", strides=...):
    strides = contiguous_strides(shape) if strides is ... else strides
    return TensorValue(4, 5, 0, math.prod(shape), 4, device, dtype, shape, strides)


def call(overload, arguments, results, schema=None, id=3, parent=2):
    attributes = {"op_schema": schema or find_op(overload).schema.text}
    return Node.of(id, f"aten::{overload.partition('.')[0]}", parent, arguments, results, attributes)


def outcome_of(*nodes):
    (outcome,) = check_trace(Trace([thread_node(2, 1), *nodes, process_node()])).outcomes
    return outcome


def test_operands_on_one_storage_alias_each_other():
    expanded = tensor(3, 4, strides=(0, 1))
    elsewhere = TensorValue(6, 7, 0, 12, 4, "cpu", "float32", (3, 4), (0, 1))
    own, other = (
        outcome_of(call("copy_", [expanded, src, False], [expanded])) for src in (expanded, elsewhere)
    )
    assert "overlap" not in repr(own) and "overlap" in repr(other)


def checked(symprof_cli, source, *options):
    is_document = isinstance(source, dict)
    text = json.dumps(source) if is_document else None
    result = symprof_cli("check", "-" if is_document else source, "--json", *options, input=text)
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("path", sorted((TRACES / "models").iterdir()), ids=lambda path: path.name)
def test_every_top_level_call_of_a_model_is_derived_again(symprof_cli, path):
    status, report = checked(symprof_cli, path)
    assert (status, report["problems"], report["skips"], report["notes"]) == (0, [], [], [])
    assert report["replayed"] == report["calls"] > 0


@pytest.mark.parametrize(
    ("array", "index", "value", "words"),
    [
        ("strides", 1, 7, "strides [1360, 7, 1], but the rule gives [1360, 80, 1]"),
        ("shapes", 0, 4, "sizes [4, 17, 80]"),
        ("values", 2, 1, "offset 1"),
        ("values", 3, 1, "numel 1"),
        ("types", None, "Tensor(double)", "dtype float64"),
    ],
)
def test_one_changed_output_is_a_mismatch_that_names_the_node(symprof_cli, array, index, value, words):
    document = as_json(MLP)
    node = named(document, "aten::relu")
    holder, key = (node["outputs"][array], 0) if index is None else (node["outputs"][array][0], index)
    holder[key] = value
    status, report = checked(symprof_cli, document)
    assert (status, report["mismatched"], [each["node"] for each in report["problems"]]) == (
        1,
        1,
        [node["id"]],
    )
    text = symprof_cli("check", "-", input=json.dumps(document)).stdout
    assert f"node {node['id']} (aten::relu): outputs[0] has {words}" in text


@pytest.mark.parametrize("name", ODD)
def test_only_damage_fails_and_the_repaired_file_passes(symprof_cli, tmp_path, name):
    status, report = checked(symprof_cli, odd(name), "--repair", tmp_path / "mended.json")
    assert (status, report["mismatched"]) == (int(name in DAMAGED), 0)
    status, again = checked(symprof_cli, tmp_path / "mended.json")
    assert (status, again["calls"]) == (0, report["calls"])


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("sparse-coo", {"sparse"}),
        ("symbolic-sizes", {"symbolic"}),
        ("list-over-cap", {"capped-list"}),
        ("scalars", {"opaque"}),
        ("lists", set()),
    ],
)
def test_what_a_trace_cannot_record_is_skipped(symprof_cli, name, codes):
    _, report = checked(symprof_cli, odd(name))
    assert {skip["code"] for skip in report["skips"]} == codes
    assert report["replayed"] + len(report["skips"]) == report["calls"]


def test_a_call_without_a_rule_is_listed_and_never_counts_as_replayed(symprof_cli):
    document = json.loads(json.dumps(as_json(MLP)).replace("aten::relu", "aten::brand_new"))
    status, report = checked(symprof_cli, document)
    assert (status, report["replayed"], report["skipped"]) == (0, 3, 2)
    assert "skipped: aten::brand_new (node" in symprof_cli("check", "-", input=json.dumps(document)).stdout


def test_a_data_dependent_shape_is_skipped():
    assert outcome_of(call("nonzero", [tensor(5)], [tensor(2, 1, dtype="int64")])).code == "data-dependent"


def test_of_a_number_from_the_data_only_the_type_is_checked():
    assert outcome_of(call("item", [tensor()], [0.5])).kind == "agrees"
    assert outcome_of(call("item", [tensor()], [5])).kind == "mismatch"


@pytest.mark.parametrize(
    ("dtype", "kind"), [("float32", "agrees"), ("float64", "agrees"), ("int64", "mismatch")]
)
def test_a_0d_operand_may_have_been_a_number(dtype, kind):
    operands = [tensor(3, dtype="int64"), tensor(dtype="float64")]
    assert outcome_of(call("mul.Tensor", operands, [tensor(3, dtype=dtype)])).kind == kind


def test_a_float_may_have_been_rounded():
    arguments = [tensor(1, 1, 9), None, [1 / 3]]
    assert outcome_of(call("upsample_nearest1d.vec", arguments, [tensor(1, 1, 3)])).kind == "agrees"
    assert outcome_of(call("upsample_nearest1d.vec", arguments, [tensor(1, 1, 4)])).kind == "mismatch"


@pytest.mark.parametrize(
    ("device", "rows", "kind"), [("cuda:0", 2, "note"), ("cpu", 2, "mismatch"), ("cuda:0", 3, "mismatch")]
)
def test_off_the_cpu_strides_alone_are_a_note(device, rows, kind):
    result = tensor(rows, 3, device=device, strides=(1, rows))
    assert outcome_of(call("relu", [tensor(2, 3, device=device)], [result])).kind == kind


def test_without_strides_sizes_and_dtypes_are_still_checked():
    operand = tensor(2, 3, strides=None)
    nodes = [call("t", [operand], [tensor(*shape)]) for shape in ((3, 2), (2, 3))]
    for node in nodes:
        node.inputs.strides = node.outputs.strides = None
    assert [outcome_of(node).kind for node in nodes] == ["agrees", "mismatch"]


def test_a_call_that_the_rule_rejects_is_a_mismatch():
    outcome = outcome_of(call("mm", [tensor(2, 3), tensor(4, 5)], [tensor(2, 5)]))
    assert (outcome.kind, "rejects" in outcome.message) == ("mismatch", True)


def test_the_schema_of_another_release_is_matched_by_name():
    older = call("gelu", [tensor(2)], [tensor(2)], schema="aten::gelu(Tensor self) -> Tensor")
    newer = call("gelu", [tensor(2), 1], [tensor(2)], schema="aten::gelu(Tensor self, int more) -> Tensor")
    assert (outcome_of(older).kind, outcome_of(newer).code) == ("agrees", "other-schema")


def test_a_malformed_value_anywhere_is_a_problem(symprof_cli):
    document = as_json(MLP)
    node = named(document, "aten::addmm")
    node["outputs"]["shapes"] = [[-9, 999]]
    status, report = checked(symprof_cli, document)
    assert (status, [(each["code"], each["node"]) for each in report["problems"]]) == (
        1,
        [("bad-value", node["id"])],
    )


def test_no_trace_exits_2_and_leaves_the_output_alone(symprof_cli, tmp_path):
    (tmp_path / "out.json").write_text("kept")
    result = symprof_cli("check", "-", "--repair", tmp_path / "out.json", input="{\n  oops")
    assert (result.exit_code, (tmp_path / "out.json").read_text()) == (2, "kept")
    assert "<stdin>:2:3" in result.stderr


@given(st.integers(0, 10_000), st.sampled_from([-1, 0, 1, 2, 2**62, 2**70, "B", None, 0.5, [], [1], True]))
def test_any_value_gives_a_verdict_or_our_own_error(index, value):
    document = as_json(odd("lists"))
    top_level = [node for node in document["nodes"] if node["ctrl_deps"] == 2]
    targets = list(places([[node["inputs"], node["outputs"]] for node in top_level]))
    holder, key = targets[index % len(targets)]
    holder[key] = value
    with contextlib.suppress(InputError):
        report = check_trace(from_json(document))
        assert "rule-failed" not in [outcome.code for outcome in report.outcomes]


@pytest.mark.torch
def test_a_fresh_trace_under_autocast_is_sound(tmp_path):
    import torch

    from tests.lift.recording import observed

    layer, x = torch.nn.Linear(4, 5), torch.ones(2, 3, 4)
    with observed(tmp_path / "t.json"), torch.no_grad(), torch.autocast("cpu"):
        assert (layer(x).softmax(-1) @ x.new_ones(5, 2)).dtype == torch.bfloat16
        assert torch.einsum("abc,adc->abd", x, x).dtype == torch.bfloat16  # Only its `bmm` is cast.
    report = check_trace(read_trace(tmp_path / "t.json"))
    *others, einsum = report.outcomes
    assert (report.problems, {outcome.kind for outcome in others}, einsum.code) == (
        [],
        {"agrees"},
        "autocast",
    )


def test_calls_of_a_gpu_with_undefined_tensors_streams_and_float4_are_sound():
    def cuda(number, shape, dtype="float16", itemsize=2):
        strides = tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
        return TensorValue(number, number, 0, math.prod(shape), itemsize, "cuda:0", dtype, shape, strides)

    q, undefined, packed = cuda(1, (2, 3, 5, 8)), TensorValue(0), cuda(2, (4,), "uint8", 1)
    saved = [
        q,
        cuda(3, (2, 3, 5), "float32", 4),
        undefined,
        undefined,
        5,
        5,
        0.0,
        False,
        undefined,
        undefined,
    ]
    calls = [
        ("_scaled_dot_product_flash_attention_backward", [q, q, q, q, *saved, None], [q, q, q]),
        ("record_stream", [q, OpaqueValue("Stream")], []),
        ("view.dtype", [packed, 45], [cuda(2, (4,), "float4_e2m1fn_x2", 1)]),
        ("view.dtype", [packed, 21], [cuda(2, (4,), "bits8", 1)]),
    ]
    nodes = [
        Node.of(3 + index, op.base_name, 2, arguments, results, {"op_schema": op.schema.text})
        for index, (name, arguments, results) in enumerate(calls)
        for op in [find_op(name)]
    ]
    report = check_trace(Trace([thread_node(2, 1), *nodes, process_node()]))
    assert [each.kind for each in report.outcomes] == ["agrees", "agrees", "agrees", "skipped"]
