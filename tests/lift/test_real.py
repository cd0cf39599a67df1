"""Record real PyTorch at two sizes, predict others, and compare with the real thing."""

import os

import pytest

from profiler import UnsettledError, lift, read_trace
from symshape.program import parse_program
from tests.lift.support import TARGETS, calls_of, lift_following_advice

pytest.importorskip("torch")
pytest.importorskip("transformers")

from tests.lift import awkward, zoo

pytestmark = pytest.mark.torch

QUICK = ["t5", "vit", "mobilenet", "gpt2_train"]
TRAINING = ["t5", "vit", "resnet", "convnext", "swin", "gpt2", "llama", "llama_eager", "bert", "bloom"]
EVERY = [*zoo.MODELS, *(f"{name}_train" for name in TRAINING)]
# At B=1 autograd copies the gradient of ViT's position embedding, where otherwise it keeps it.
OTHER_CALLS = {("vit_train", 1)}


def recorder(record, subject, folder):
    return lambda B, S: ({"B": B, "S": S}, read_trace(record(subject, B, S, folder / "trace.json")))


def wrong_batches(lifted, record, targets):
    assert parse_program(lifted.text()) == lifted.program
    reals = (record(*point) for point in targets)
    return [sizes["B"] for sizes, real in reals if calls_of(lifted.resize(sizes)) != calls_of(real)]


@pytest.mark.parametrize("model", EVERY if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else QUICK)
def test_an_architecture_is_predicted_exactly(model, tmp_path):
    record = recorder(zoo.record_model, model, tmp_path)
    wrong = wrong_batches(lift([record(3, 17), record(5, 23)]), record, TARGETS[:3])
    assert wrong == [batch for name, batch in OTHER_CALLS if name == model]


@pytest.mark.parametrize("name", [*awkward.DERIVED, *awkward.FITTED])
def test_an_awkward_function_is_right_once_it_is_settled(name, tmp_path):
    record = recorder(awkward.record_function_of_x, (awkward.DERIVED | awkward.FITTED)[name], tmp_path)
    lifted, count = lift_following_advice(record)
    assert (count == 2) == (name in awkward.DERIVED)
    assert wrong_batches(lifted, record, TARGETS) == []


@pytest.mark.parametrize("name", awkward.BRANCHING)
def test_a_function_whose_calls_change_is_refused(name, tmp_path):
    record = recorder(awkward.record_function_of_x, awkward.BRANCHING[name], tmp_path)
    with pytest.raises(UnsettledError, match=r"node \d+.*record a further trace at B=\d+,S=\d+"):
        lift([record(3, 17), record(5, 23)]).resize({"B": 16, "S": 64})


def test_what_a_mask_selects_is_a_symbol(tmp_path):
    record = recorder(awkward.record_function_of_x, lambda x, B, S: x[x > 0].exp(), tmp_path)
    lifted, (sizes, real) = lift([record(3, 17), record(5, 23)]), record(7, 37)
    selected = real.top_level_calls()[-1].results()[0].numel
    assert calls_of(lifted.resize({**sizes, "u0": selected})) == calls_of(real)
