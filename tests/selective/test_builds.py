"""Lists that PyTorch's build accepts, and checks of all that a build selects."""

import json

import pytest
import yaml

from profiler.selective import SelectiveBuilder, operators_of_program, operators_of_trace
from symshape.ops import DEFAULT_UNOBSERVED
from symshape.program import parse_program
from tests.trace.support import MLP

HASHES = json.dumps({"is_new_style_rule": True, "asset_info": {"model": {"md5_hash": ["0f"]}}})
KEY = "6;0,1|6;0,1"
MODELS = ["Llama", "GPT2", "Bert", "T5", "Mixtral", "ViT", "ResNet", "Wav2Vec2", "LSTM", "UNet"]


@pytest.mark.parametrize("info", [[], ["a camera"], ["a camera", HASHES]])
def test_the_first_debug_info_is_the_json_that_the_build_parses(symprof_cli, info):
    result = symprof_cli("ops", MLP, "-", input=yaml.safe_dump({"debug_info": info}))
    written = yaml.safe_load(result.stdout)["debug_info"]
    assert json.loads(written[0])["is_new_style_rule"] == (HASHES in info)
    assert set(info) <= set(written) and "gen_oplist" not in result.stderr


@pytest.mark.parametrize(
    ("text", "advice"),
    [("debug_info: [a camera]", "delete that key"), ("- aten::add", "--allow-include-all-overloads")],
)
def test_it_says_what_would_stop_the_build(symprof_cli, text, advice):
    assert advice in symprof_cli("ops", "-", input=text).stderr


def test_a_plain_list_has_every_name_once_and_passes_the_check(symprof_cli, tmp_path):
    symprof_cli("ops", MLP, "--plain", "-o", tmp_path / "plain.yaml")
    full = yaml.safe_load(symprof_cli("ops", MLP).stdout)["operators"]
    names = yaml.safe_load((tmp_path / "plain.yaml").read_text())
    assert names == sorted({name.split(".")[0] for name in full}) and "aten::transpose" in names
    assert symprof_cli("ops", MLP, "--check", tmp_path / "plain.yaml").exit_code == 0
    assert symprof_cli("ops", "-", "--plain", input="include_all_operators: true").exit_code == 2


def test_a_list_that_keeps_no_dtype_fails_the_check(symprof_cli):
    text = symprof_cli("ops", MLP).stdout.replace("non_op_selectives: true", "non_op_selectives: false")
    result = symprof_cli("ops", MLP, "--check", "-", input=text)
    assert result.exit_code == 1
    assert "keeps no kernel dtype" in result.stdout and "but lacks 1 other setting" in result.stdout


@pytest.mark.parametrize(
    ("needed", "enough", "too_little", "missing"),
    [
        (
            {"kernel_metadata": {"add": ["Float", "Int"]}},
            [{"kernel_metadata": {"add": ["Int", "Float", "Long"]}}, {"include_all_non_op_selectives": True}],
            {"kernel_metadata": {"add": ["Int"], "mul": ["Float"]}},
            {"kernel_metadata > add": "not listed for Float"},
        ),
        (
            {"custom_classes": ["Packed"], "build_features": ["quantized"]},
            [{"include_all_non_op_selectives": True}],
            {"custom_classes": ["quantized"]},
            {"custom_classes > Packed": "not listed", "build_features > quantized": "not listed"},
        ),
        (
            {"et_kernel_metadata": {"aten::add.out": [f"v1/{KEY}"]}},
            [{"et_kernel_metadata": {"aten::add.out": [key]}} for key in ("default", f"v2/{KEY}")],
            {"include_all_non_op_selectives": True, "et_kernel_metadata": {"aten::add.out": ["v1/3;0,1"]}},
            {"et_kernel_metadata > aten::add.out": f"not listed for v1/{KEY}"},
        ),
    ],
)
def test_a_check_covers_what_is_no_operator(needed, enough, too_little, missing):
    def check(listed):
        return SelectiveBuilder.from_yaml_dict(listed).missing(SelectiveBuilder.from_yaml_dict(needed))

    assert not any(map(check, [needed, {"include_all_operators": True}, *enough]))
    assert check(too_little) == missing


@pytest.mark.parametrize("scope", [1, 7])
def test_a_program_with_a_backward_pass_is_for_training(scope):
    text = f'def main(x: f32[2]):\n    with label("f", scope={scope}):\n        y = aten.neg(x)\n    return y'
    assert operators_of_program(parse_program(text)).operators["aten::neg"].is_used_for_training == (
        scope == 1
    )


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_recordings_list_holds_the_operators_of_a_real_trace(name):
    from torchgen.selective_build import selector

    from symshape.pytorch import record
    from tests.recording.architectures import STEPS
    from tests.recording.comparison import COMPARED_AT, RECORDED_AT, eager_trace

    step = STEPS[name]()
    listed = operators_of_program(record(step, RECORDED_AT))
    real = operators_of_trace(eager_trace(step, COMPARED_AT))
    assert len(real.operators) > 50 and not listed.missing(real)
    theirs = selector.SelectiveBuilder.from_yaml_str(listed.to_yaml())
    assert all(map(theirs.is_operator_selected, [*real.operators, *DEFAULT_UNOBSERVED, "aten::size.int"]))
    assert not any(entry.include_all_overloads for entry in theirs.operators.values())
