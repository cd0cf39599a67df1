"""Recording as on a GPU, with a CPU build of PyTorch."""

import pytest

import profiler
import symshape as ss
from symshape.pytorch import record
from tests.recording.test_record import notes, recorded

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def operators(program):
    steps = []
    ss.run_program(program, on_step=steps.append)
    return {step.op.base_name.removeprefix("aten::") for step in steps if step.op}


def test_a_script_for_a_gpu_gets_its_kernels_and_optimizers():
    def step(B):
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        model = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Dropout(), nn.Flatten(), nn.Linear(288, 4)
        )
        optimizer, scaler = torch.optim.AdamW(model.to(device).parameters()), torch.amp.GradScaler()
        x, y = torch.randn(B, 3, 8, 8).cuda(non_blocking=True), torch.randint(4, (B,), device="cuda")
        with torch.autocast("cuda"):
            logits = model(x)
            loss = F.cross_entropy(logits, y)
        assert (logits.dtype, loss.dtype, loss.device) == (
            torch.float16,
            torch.float32,
            torch.device("cuda", 0),
        )
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        torch.cuda.synchronize()
        return [each.grad for each in model.parameters()]

    program = recorded(step, {"B": 3}, device="cuda")
    expected = {"cudnn_batch_norm_backward", "native_dropout_backward", "_foreach_lerp_", "_foreach_norm"}
    assert expected <= operators(program)
    assert {(str(each.device), each.dtype) for each in ss.run_program(program).result} == {
        ("cuda:0", ss.float32)
    }
    assert profiler.report(program, {"B": 5}).peak_memory["cuda:0"] % 512 == 0
    assert not torch.cuda.is_available()


@pytest.mark.parametrize(
    ("dtype", "kernel"), [("bfloat16", "flash_attention"), ("float32", "efficient_attention")]
)
def test_attention_takes_the_gpus_kernel(dtype, kernel):
    def step(B, S):
        q = torch.randn(B, 4, S, 64, device="cuda", dtype=getattr(torch, dtype), requires_grad=True)
        F.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()

    assert f"_scaled_dot_product_{kernel}_backward" in operators(recorded(step, device="cuda"))


@pytest.mark.parametrize(
    ("make", "device"),
    [
        (lambda x: x.new_zeros(2), "cuda:0"),
        (lambda x: x.new_tensor([1, 2]), "cuda:0"),
        (lambda x: torch.ones(2).to(x), "cuda:0"),
        (lambda x: torch.ones(2).to(0), "cuda:0"),
        (lambda x: torch.ones(2).type_as(x), "cuda:0"),
        (lambda x: torch.tensor([1.0], device=x.device), "cuda:0"),
        (lambda x: torch.as_tensor(x).half().to(memory_format=torch.contiguous_format), "cuda:0"),
        (lambda x: torch.zeros_like(x)[[0, 0]], "cuda:0"),
        (lambda x: x.cpu(), "cpu"),
        (lambda x: x.to("cpu", torch.int32), "cpu"),
        (lambda x: torch.autograd.grad((y := torch.ones(2, requires_grad=True)).cuda().sum(), y)[0], "cpu"),
    ],
)
def test_a_tensor_lands_where_it_would(make, device):
    def step(B):
        result = make(torch.ones(B, device="cuda"))
        assert str(result.device) == device
        return result

    assert str(ss.run_program(recorded(step, {"B": 3}, device="cuda")).result.device) == device


def test_autocast_narrows_a_weight_once_and_keeps_the_copy_to_the_end_of_its_block():
    def step(B):
        weight = torch.ones(1024, 1024, device="cuda", requires_grad=True)
        x = torch.ones(B, 1024, device="cuda", dtype=torch.bfloat16)
        with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            assert F.softmax(x @ weight @ weight, -1).dtype is torch.float32
            torch.ones(1 << 20, device="cuda", dtype=torch.uint8)

    report = profiler.report(recorded(step, {"B": 3}, device="cuda"), {"B": 1})
    assert report.peak_memory["cuda:0"] == (4 + 2 + 1 << 20) + 2048


def test_code_that_names_no_device_runs_on_the_one_asked_for_and_says_so():
    program = recorded(lambda B: nn.Linear(4, 4)(torch.ones(B, 4)).sum().backward(), {"B": 3}, device="cuda")
    assert list(profiler.report(program).peak_memory) == ["cuda:0"]
    assert "names no device" in notes(program, "assume")[0].value.args[0]


def test_code_that_asks_for_a_gpu_is_told_how_to_get_one():
    with pytest.raises(ss.InputError, match="--device cuda"):
        record(lambda: torch.ones(2).cuda())


def test_rms_norm_is_one_kernel_in_training_too():
    def step(B):
        nn.RMSNorm(64).cuda()(torch.randn(B, 64, device="cuda")).sum().backward()

    found = operators(recorded(step, {"B": 3}, device="cuda"))
    assert {"rms_norm", "_fused_rms_norm_backward"} <= found
    assert "pow" not in found


@pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_keeps_a_reserve_of_unknown_size_for_its_backward(kind):
    def step(B):
        kind(8, 8).cuda()(torch.randn(5, B, 8, device="cuda"))[0].sum().backward()

    program = recorded(step, {"B": 3}, device="cuda")
    assert "_cudnn_rnn_backward" in operators(program)
    assert "u0" in str(profiler.report(program).peak_memory["cuda:0"])


@pytest.mark.parametrize(
    "run",
    [
        lambda x: nn.DataParallel(nn.Linear(4, 4)).cuda()(x),
        lambda x: nn.LazyLinear(4).cuda()(x.cuda()),
        lambda x: torch.vmap(lambda row: row + torch.ones(4, device=row.device) + row.new_ones(4))(x.cuda()),
        lambda x: nn.Linear(4, 4).share_memory().cuda()(x.cuda()),
    ],
    ids=["DataParallel", "lazy", "vmap", "shared"],
)
def test_wrappers_keep_to_the_gpu(run):
    result = ss.run_program(
        recorded(lambda B: run(torch.ones(B, 4)), {"B": 3}, device="cuda"), {"B": 5}
    ).result
    assert (result.shape, str(result.device)) == ((5, 4), "cuda:0")


def test_a_script_may_watch_its_memory():
    def step(B):
        torch.cuda.memory._record_memory_history()
        torch.cuda.set_per_process_memory_fraction(0.5)
        torch.cuda.reset_max_memory_allocated()
        torch.accelerator.reset_peak_memory_stats()
        return torch.ones(B + torch.accelerator.max_memory_allocated(), device="cuda")

    assert ss.run_program(recorded(step, {"B": 3}, device="cuda"), {"B": 5}).result.shape == (5,)
