"""A recording at one size has the calls and the peak of an eager run at another."""

import pytest

from symshape.pytorch import record

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from tests.recording.architectures import STEPS, small_model, tokens  # noqa: E402
from tests.recording.comparison import COMPARED_AT, RECORDED_AT, first_difference, peak_ratio, stored  # noqa: E402

LONG = {"B": 4, "S": 200}


@pytest.mark.parametrize("name", ["Llama", "GPT2", "Mixtral", "Bert", "T5", "ViT", "Whisper"])
def test_a_training_step(name):
    step = STEPS[name]()
    program = record(step, RECORDED_AT)
    assert first_difference(program, step, COMPARED_AT) is None
    assert peak_ratio(program, step, COMPARED_AT) == pytest.approx(1, abs=0.01)


def test_a_batch_of_one_needs_no_recording_of_its_own():
    step = STEPS["Llama"]()
    assert peak_ratio(record(step, RECORDED_AT), step, {"B": 1, "S": 100}) == pytest.approx(1, abs=0.01)


def prefill(build):
    @torch.no_grad()
    def step(B, S):
        return build().eval()(tokens(B, S)["input_ids"], use_cache=True, logits_to_keep=1)

    return step


def checkpointed(is_reentrant):
    def make_step(build):
        def step(B, S):
            model = build().train()
            model.gradient_checkpointing_enable({"use_reentrant": is_reentrant})
            model(**tokens(B, S)).loss.backward()

        return step

    return make_step


def mixed_precision(build):
    def step(B, S):
        model = build().train()
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(**tokens(B, S)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return step


def resized_storage(build):
    def step(B, S):
        x = torch.ones(B, S, 100)
        nbytes = x.untyped_storage().nbytes()
        x.untyped_storage().resize_(0)
        checkpoint(torch.sin, torch.ones(B, S, 150), use_reentrant=False)
        x.untyped_storage().resize_(nbytes)
        return x.repeat(1, 1, 3)[0]

    return step


@pytest.mark.parametrize(
    "make_step",
    [prefill, checkpointed(False), checkpointed(True), mixed_precision, resized_storage],
    ids=["prefill", "checkpointing", "reentrant", "autocast", "resize"],
)
def test_lifetimes_are_exact(make_step):
    step = make_step(small_model("LlamaForCausalLM", num_hidden_layers=4))
    assert peak_ratio(record(step, RECORDED_AT), step, LONG) == pytest.approx(1, abs=0.02)


def attention_with_a_learned_bias(B, S):
    x, bias = torch.randn(B, S, 4, 8).transpose(1, 2), torch.zeros(1, 4, S, S, requires_grad=True)
    attended = torch.nn.functional.scaled_dot_product_attention(x, x, x, bias)
    attended.transpose(1, 2).contiguous().sum().backward()


def attention_by_a_chosen_kernel(B, S):
    x = torch.randn(B, S, 4, 8).transpose(1, 2)
    with sdpa_kernel(SDPBackend.MATH):
        torch.nn.functional.scaled_dot_product_attention(x, x, x).transpose(1, 2).contiguous()
    torch.nn.functional.scaled_dot_product_attention(x, x, x).transpose(1, 2).contiguous()


@pytest.mark.parametrize("step", [attention_with_a_learned_bias, attention_by_a_chosen_kernel])
def test_attention_gets_the_kernel_that_pytorch_would_choose(step):
    program = stored(record(step, RECORDED_AT))
    assert first_difference(program, step, COMPARED_AT) is None
    assert peak_ratio(program, step, LONG) == pytest.approx(1, abs=0.02)
