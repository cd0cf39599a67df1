"""The six recorded models, and the two commands."""

import json
import os
import random
from contextlib import suppress

import pytest

from profiler import lift, read_trace
from profiler.reading import parse_trace
from profiler.replay.calls import check_trace
from profiler.trace import BACKWARD_SCOPE, format_trace
from profiler.trace.diff import diff_traces
from symshape import SymshapeError
from symshape.program import parse_program
from tests.lift.support import calls_of, lift_recorded, path_of, recorded
from tests.trace.support import as_json, from_json, named, odd

MLP = ["--at", "B=3,S=17", path_of("mlp", 3, 17), "--at", "B=5,S=23", path_of("mlp", 5, 23)]
TRAINING = [str(part).replace("mlp.", "mlp_train.") for part in MLP]


@pytest.mark.parametrize("model", ["mlp", "mlp_train", "resnet", "gpt2", "bert", "llama"])
def test_two_traces_predict_the_real_ones_at_three_other_sizes(model):
    lifted = lift_recorded(model)
    assert (lifted.estimates, lifted.warnings) == ((), ())
    assert parse_program(lifted.text()) == lifted.program
    for B, S in (7, 37), (16, 64), (1, 17):
        sizes, real = recorded(model, B, S)
        predicted = lifted.resize(sizes)
        assert calls_of(predicted) == calls_of(real)
        assert diff_traces(predicted, real, top_level=True) == []


def test_the_data_flow_of_a_training_step_has_no_input_but_data_and_weights():
    parameters = lift_recorded("mlp_train").program.entry().parameters
    assert [len(each.type.sizes) for each in parameters] == [3, 2, 1, 2, 1, 2, 1, 3]


def test_backward_nodes_are_kept():
    (_, real), trace = recorded("mlp_train", 3, 17), lift_recorded("mlp_train").resize({"B": 512, "S": 4096})

    def outline(trace):
        return [(node.name, node.scope, node.attr("seq_id")) for _, node in trace.walk(into_calls=False)]

    assert outline(trace) == outline(real)
    assert all(node.attr("fw_parent") == node.parent for node in trace.nodes if node.scope == BACKWARD_SCOPE)
    assert not any(node.attr("estimate") for node in trace.nodes)
    assert check_trace(parse_trace(format_trace(trace).encode())).problems == []


@pytest.mark.parametrize(
    "name", ["backward", "dtypes", "empty", "lists", "scalars", "sparse-coo", "threads", "undefined-tensors"]
)
def test_unusual_values_survive(name):
    trace = read_trace(odd(name))
    lifted = lift([({"N": 1}, trace), ({"N": 2}, trace)])
    assert parse_program(lifted.text()) == lifted.program
    predicted = parse_trace(format_trace(lifted.resize({"N": 3})).encode())
    assert predicted.problems == ()
    assert [each for each in diff_traces(predicted, trace, top_level=True) if name != "sparse-coo"] == []
    assert [call.overload for call in predicted.top_level_calls()] == [call[0] for call in calls_of(trace)]


def test_a_call_without_a_rule_stays_opaque():
    def renamed(B, S):
        text = json.dumps(as_json(path_of("mlp", B, S)))
        text = text.replace("aten::relu", "aten::mystery").replace("aten::clamp_min", "aten::enigma")
        return {"B": B, "S": S}, parse_trace(text.encode())

    lifted = lift([renamed(3, 17), renamed(5, 23)])
    assert [(each.operator, each.reason) for each in lifted.estimates] == [
        ("aten::mystery", "it has no rule")
    ] * 2
    assert "estimate=f32[B, S, 80]" in lifted.text()
    sizes, real = renamed(16, 64)
    predicted = lifted.resize(sizes)
    assert calls_of(predicted) == calls_of(real)
    assert [call.attr("estimate") for call in predicted.top_level_calls()] == [None, "outputs"] * 2 + [None]


def test_resize_is_lift_and_trace(symprof_cli, symshape_cli, tmp_path):
    program, traced, resized = tmp_path / "model.sym", tmp_path / "traced", tmp_path / "resized"
    result = symprof_cli("lift", *TRAINING, "-o", program)
    assert (result.exit_code, "assumption: each size is" in result.stderr) == (0, True)
    assert "f32[B*S, 80]" in symshape_cli("infer", program).stdout
    symprof_cli("trace", program, "--set", "B=7,S=37", "-o", traced)
    result = symprof_cli("resize", *TRAINING, "--to", "B=7,S=37", "-o", resized, "--json")
    assert json.loads(result.stdout)["formulas"] == ["B", "S", "B*S"]
    assert symprof_cli("diff", traced, resized).exit_code == 0
    assert symprof_cli("diff", resized, path_of("mlp_train", 7, 37), "--top-level").exit_code == 0


@pytest.mark.parametrize(("given", "wanted"), [("", ""), (",S=0", ""), (",S=0", ",S=0"), (",S=0", ",S=4096")])
def test_one_symbol_is_enough(symprof_cli, given, wanted):
    at = [part for B in (3, 5) for part in ("--at", f"B={B}{given}", path_of("resnet", B, 0))]
    result = symprof_cli("resize", *at, "--to", f"B=7{wanted}")
    assert calls_of(parse_trace(result.stdout_bytes)) == calls_of(recorded("resnet", 7, 0)[1])


def test_a_symbol_that_never_varies_keeps_its_value(symprof_cli, tmp_path):
    at = [*MLP[:3], "--at", "B=1,S=17", path_of("mlp", 1, 17), "-o", tmp_path / "out", "--json"]
    result = symprof_cli("resize", *at, "--to", "B=7,S=37")
    assert (result.exit_code, json.loads(result.stdout)["code"]) == (1, "never-varies")
    assert not (tmp_path / "out").exists()
    assert symprof_cli("resize", *at, "--to", "B=7").exit_code == 0


def test_a_size_at_which_the_model_fails_exits_1_with_the_first_such_size(symprof_cli):
    at = [str(part).replace("mlp.", "bert.") for part in MLP]
    result = symprof_cli("resize", *at, "--to", "B=5,S=9000")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "record a further trace at B=5,S=819" in result.stderr


def test_it_warns_of_sizes_at_which_pytorch_may_make_other_calls(symprof_cli):
    at = [str(part).replace("mlp.", "bert.") for part in MLP]
    warnings = symprof_cli("resize", *at, "--to", "B=1,S=8192").stderr
    assert "no trace has B=1" in warnings
    assert "(aten::slice) covers its whole dim" in warnings
    assert "warning" not in symprof_cli("resize", *at, "--to", "B=2,S=8191").stderr


def test_traces_of_different_models_exit_1_saying_where(symprof_cli):
    result = symprof_cli("lift", *MLP[:3], *TRAINING[3:])
    assert result.exit_code == 1
    assert "has aten::linear (node 3) but" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (MLP[:3], "two or more sizes"),
        (["--at", "bool=3", MLP[2], "--at", "bool=5", MLP[5]], "bool is built in"),
        (MLP[:3] * 2, "every trace is at B=3,S=17"),
        ([*MLP[:4], "B=5", MLP[5]], "B=5 gives no value for S"),
        ([*MLP[:4], "B=5,S=-1", MLP[5]], "is negative"),
        ([*MLP, "--to", "b=7,s=9"], "did you mean B?"),
        ([*MLP, "--to", "B=7"], "gives no value for S"),
        ([*MLP, "--to", "B=0,S=5"], "min=1"),
        (["--at", "B=1", odd("symbolic-sizes"), "--at", "B=2", odd("symbolic-sizes")], "cannot-lift"),
    ],
)
def test_bad_input_exits_2(symprof_cli, arguments, cause):
    result = symprof_cli("resize" if "--to" in arguments else "lift", *arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_a_malformed_value_is_blamed_on_its_file(symprof_cli):
    document = as_json(path_of("mlp", 5, 23))
    named(document, "aten::relu")["inputs"]["values"][0] = "x"
    result = symprof_cli("lift", *MLP[:5], "-", input=json.dumps(document))
    assert (result.exit_code, result.stderr.startswith("error: <stdin>: inputs of node")) == (2, True)


def _mangle(rng, value):
    if isinstance(value, list) and value and rng.random() < 0.85:
        index = rng.randrange(len(value))
        return [*value[:index], _mangle(rng, value[index]), *value[index + 1 :]]
    return rng.choice(
        [0, 1, -1, 7, 2**63 - 1, 2**70, 0.5, True, "<None>", "None", "Int", "S", "cuda:9", [], [3]]
    )


@pytest.mark.parametrize("seed", range(3000 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 60))
def test_mangled_traces_are_lifted_or_refused(seed):
    rng = random.Random(seed)
    documents = [as_json(path_of("mlp", 3, 17)), as_json(path_of("mlp", 5, 23))]
    index, side = rng.randrange(40), rng.choice(["inputs", "outputs"])
    field, state = rng.choice(["values", "values", "shapes", "strides", "types"]), rng.random()
    for document in rng.sample(documents, rng.choice([1, 2, 2])):
        calls = [node for node in document["nodes"] if node["ctrl_deps"] == 2]
        operands = calls[index % len(calls)][side]
        operands[field] = _mangle(random.Random(state), operands[field])
    with suppress(SymshapeError):
        lifted = lift(zip([{"B": 3, "S": 17}, {"B": 5, "S": 23}], map(from_json, documents)))
        assert parse_program(lifted.text()) == lifted.program
        lifted.resize({"B": 7, "S": 37})


@pytest.mark.torch
def test_chakras_converter_accepts_a_resized_trace(symprof_cli, tmp_path):
    converter = pytest.importorskip("chakra.src.converter.pytorch_converter")
    symprof_cli("resize", *TRAINING, "--to", "B=512,S=4096", "-o", tmp_path / "trace.json")
    converter.PyTorchConverter().convert(str(tmp_path / "trace.json"), str(tmp_path / "trace.et"), False)
    converted = (tmp_path / "trace.et").read_bytes()
    assert all(part in converted for part in (b"AddmmBackward0", b"aten::mse_loss", b"[512, 4096, 44]"))
