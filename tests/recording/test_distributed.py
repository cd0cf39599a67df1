"""One rank of many, recorded in one process."""

# ruff: noqa: E402

import os
import sys
import textwrap

import pytest

torch = pytest.importorskip("torch")

import torch.distributed as dist
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    SequenceParallel,
    loss_parallel,
    parallelize_module,
)
from torch.nn.parallel import DistributedDataParallel

import profiler
import symshape as ss
from symshape.pytorch import private, record, record_file
from tests.recording.comparison import stored
from tests.recording.parallel import SCHEMES, VOCABULARY, fake_group, recorded_over_real, training
from tests.recording.test_cuda import operators

pytestmark = pytest.mark.torch
WIDTH = 256


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up_proj = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down_proj = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x):
        return x + self.down_proj(self.up_proj(self.norm(x)).relu())


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(Block(), Block())

    def forward(self, tokens, labels):
        return {"loss": self.layers(self.embedding(tokens)).square().mean()}


def build():
    model = Model()
    return model, model.layers


def report_of(function, sizes=None, at=None, **options):
    return profiler.report(stored(record(function, sizes, **options)), at or sizes or {})


def sent(report):
    return {(each.kind, each.group_size): (each.calls, each.nbytes) for each in report.collectives}


def script(tmp_path, text):
    path = tmp_path / "job.py"
    path.write_text("import os, torch, torch.distributed as dist\n" + textwrap.dedent(text))
    return str(path)


@pytest.fixture(autouse=True)
def distributed_state_is_kept():
    def state():
        environment = {name: value for name, value in os.environ.items() if "RANK" in name or "WORLD" in name}
        return (
            dict(private.world.pg_names),
            private.world.group_count,
            environment,
            dist.Reducer,
            dist.TCPStore,
        )

    before = state()
    yield
    assert state() == before


@pytest.mark.parametrize(
    "name", ["fsdp_in_bfloat16", "first_fsdp", "tensor_parallel", "both", "ddp", "ddp_with_views"]
)
def test_the_peak_is_the_real_allocators_at_other_sizes(name):
    assert recorded_over_real(training(SCHEMES[name], build)) == pytest.approx(1, abs=0.01)


def test_the_first_fsdp_takes_a_bare_index_for_its_gpu():
    report = report_of(
        training(SCHEMES["first_fsdp"], build, "cuda"),
        {"B": 3, "S": 17},
        {"B": 8, "S": 32},
        device="cuda",
        ranks=4,
    )
    assert {kind for kind, _ in sent(report)} == {"all_gather", "reduce_scatter"}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensor_parallelism_leaves_a_quarter_of_the_flops(device):
    def moved(scheme):
        return training(lambda model, layers, _: scheme(model.to(device), layers, device), build, device)

    sizes, at = {"B": 3, "S": 17}, {"B": 8, "S": 32}
    whole = report_of(moved(lambda model, *_: model), sizes, at, device=device)
    part = report_of(moved(SCHEMES["tensor_parallel"]), sizes, at, device=device, ranks=4)
    assert 4 * part.flops == whole.flops > 0
    # In each of two steps, each of two layers reduces its output and its input's gradient.
    assert sent(part)["all_reduce", 4] == (8, 8 * (8 * 32 * WIDTH * 4))


def test_sequence_parallelism_keeps_the_batch_symbolic_under_autocast():
    def step(B, S):
        plan = {
            "norm": SequenceParallel(),
            "up_proj": ColwiseParallel(input_layouts=Shard(1)),
            "down_proj": RowwiseParallel(output_layouts=Shard(1)),
        }
        block = parallelize_module(Block().cuda(), init_device_mesh("cuda", (4,)), plan)
        with torch.autocast("cuda", torch.bfloat16):
            output = block(torch.randn(B, S, WIDTH, device="cuda"))
        output.sum().backward()

    report = report_of(step, {"B": 3, "S": 8}, {"B": 8, "S": 32}, device="cuda", ranks=4)
    rows = 8 * 32 * WIDTH
    assert sent(report)["all_gather", 4] == (2, rows * 4 + rows * 2)
    assert sent(report)["reduce_scatter", 4] == (2, 4 * rows * 2 + 4 * rows * 4)


def test_dtensors_get_the_gpus_kernels():
    def step(B):
        mesh = init_device_mesh("cuda", (4,))
        norm = parallelize_module(nn.RMSNorm(64).cuda().bfloat16(), mesh, SequenceParallel(sequence_dim=2))
        x = norm(torch.randn(B, 8, 32, 64, device="cuda", dtype=torch.bfloat16)).redistribute(
            mesh, [Shard(1)]
        )
        nn.functional.scaled_dot_product_attention(x, x, x).to_local().sum().backward()

    program = stored(record(step, {"B": 3}, device="cuda", ranks=4))
    for kernel in ("_fused_rms_norm", "_scaled_dot_product_flash_attention"):
        assert {kernel, f"{kernel}_backward"} <= operators(program)
    assert sent(profiler.report(program, {"B": 8}))["all_to_all", 4] == (2, 2 * (8 * 8 * 32 * 64 * 2))


def test_a_loss_over_a_sharded_vocabulary_sends_no_logits():
    def step(B):
        style = ColwiseParallel(use_local_output=False)
        head = parallelize_module(nn.Linear(16, VOCABULARY), init_device_mesh("cpu", (4,)), style)
        with loss_parallel():
            nn.functional.cross_entropy(head(torch.randn(B, 16)), torch.randint(VOCABULARY, (B,))).backward()

    assert sent(report_of(step, {"B": 3}, {"B": 10}, ranks=4))["all_reduce", 4] == (3, 3 * 10 * 4)


def test_fsdp_gathers_each_layer_twice_at_any_world_size():
    def step():
        model = nn.Sequential(Block(), Block())
        for module in (*model, model):
            fully_shard(module)
        model(torch.randn(2, WIDTH, device="cuda")).sum().backward()

    layer = 4 * sum(each.numel() for each in Block().parameters())
    report = report_of(step, device="cuda", ranks=128)
    assert sent(report) == {
        ("all_gather", 128): (4, 4 * layer // 128),
        ("reduce_scatter", 128): (2, 2 * layer),
    }
    assert not report.uncosted
    assert report.at_peak({})["cuda:0"].categories["parameters"] > layer


@pytest.mark.parametrize(("rank", "rows"), [(0, 2), (2, 1), (3, 0)])
def test_uneven_shards_are_fsdps_own(rank, rows):
    def step():
        shapes.append(fully_shard(nn.Linear(3, 5)).weight.to_local().shape)

    shapes = []
    with fake_group(rank=rank):
        record(step)
        step()
    assert shapes == [(rows, 3)] * 2


def test_a_sharded_model_is_offloaded_and_gathered_but_never_saved(tmp_path):
    def step():
        model = Block()
        fully_shard(model, offload_policy=CPUOffloadPolicy())
        model(torch.randn(2, WIDTH, device="cuda")).sum().backward()
        checkpoint.save(model.state_dict(), checkpoint_id=tmp_path / "saved")
        weight = model.up_proj.weight
        moved = weight.to("cuda", torch.float16)
        places.extend(str(each.device) for each in (weight, weight.grad, moved.to_local(), moved.cpu()))
        assert moved.cuda() is moved

    places = []
    assert "no checkpoint was written" in ss.format_program(record(step, device="cuda", ranks=4))
    assert places == ["cpu", "cpu", "cuda:0", "cpu"]
    assert not any(tmp_path.iterdir())


def test_the_program_names_this_ranks_groups(monkeypatch):
    def step():
        mesh = init_device_mesh("cpu", (2, 3), mesh_dim_names=("data", "tensor"))
        dist.all_reduce(torch.ones(5), group=mesh["tensor"].get_group())

    monkeypatch.setenv("RANK", "4")
    report = report_of(step, ranks=6)
    world = report.workload.world
    assert (world.rank, world.size) == (4, 6)
    assert sorted(world.groups.values()) == [(0, 1, 2, 3, 4, 5), (1, 4), (3, 4, 5)]
    assert [world.groups[each.group] for each in report.collectives] == [(3, 4, 5)]


def test_code_that_makes_no_group_is_not_passed_off_as_one_rank_of_many():
    report = report_of(lambda: torch.ones(3), ranks=4)
    assert report.workload.world.size is None
    assert "made no process group" in str(report.assumptions)


def test_plain_collectives():
    def step(B):
        x, big = torch.randn(B).relu(), torch.empty(4 * B)
        dist.all_reduce(x, async_op=True).wait()
        dist.broadcast(x, 0)
        dist.all_gather([torch.empty(B) for _ in range(4)], x)
        dist.reduce_scatter_single(x, big)
        dist.all_to_all_single(torch.empty_like(big), big)
        for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, x, 1), dist.P2POp(dist.irecv, x, 3)]):
            work.wait()
        dist.barrier()

    elements = {"all_reduce": 7, "broadcast": 7, "all_gather": 7, "reduce_scatter": 28, "all_to_all": 28}
    found = sent(report_of(step, {"B": 3}, {"B": 7}, ranks=4))
    assert found.pop(("barrier", 4))[0] == 1
    assert found == {(kind, 4): (1, 4 * count) for kind, count in (elements | {"send": 7, "recv": 7}).items()}


def test_what_arrives_is_this_ranks_own_and_says_so():
    seen = []

    def step():
        counts, names = torch.zeros(4), [None] * 4
        dist.all_gather_single(counts, torch.tensor([2.0]))
        dist.all_gather_object(names, "me")
        seen.extend([counts.tolist(), names])

    text = ss.format_program(record(step, ranks=4))
    assert seen == [[2.0] * 4, ["me"] * 4]
    assert "this rank's data in place of the others'" in text
    assert "all_gather_object found this rank's objects on all" in text


def two_steps(model):
    for _ in range(2):
        model(torch.randn(2, WIDTH)).sum().backward()


def wide_layers():
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(12)))


LAYER = WIDTH * WIDTH * 4


def test_ddp_reduces_each_bucket_once():
    report = report_of(lambda: two_steps(DistributedDataParallel(wide_layers(), bucket_cap_mb=1)), ranks=8)
    # The first step has one bucket. After it there are buckets of four layers.
    assert sent(report)["all_reduce", 8] == (1 + 3, 2 * 12 * LAYER)
    assert report.peak_memory["cpu"] >= 3 * 12 * LAYER


def test_ddp_sends_nothing_under_no_sync_and_half_through_a_compressing_hook():
    def step():
        model = DistributedDataParallel(wide_layers())
        model.register_comm_hook(None, fp16_compress_hook)
        with model.no_sync():
            two_steps(model)
        model(torch.randn(2, WIDTH)).sum().backward()

    assert sent(report_of(step, ranks=2))["all_reduce", 2] == (1, 12 * LAYER // 2)


@pytest.mark.parametrize("option", ["find_unused_parameters", "static_graph", None])
def test_ddp_with_an_unused_parameter(option):
    def step():
        layer = nn.Linear(WIDTH, WIDTH, bias=False)
        layer.spare = nn.Parameter(torch.zeros(WIDTH, WIDTH))
        two_steps(DistributedDataParallel(layer, **{option: True} if option else {}))

    if option is None:
        with pytest.raises(RuntimeError, match="find_unused_parameters"):
            record(step, ranks=2)
    else:
        flags = 2 * 2 * 4 if option == "find_unused_parameters" else 0
        assert sent(report_of(step, ranks=2))["all_reduce", 2][1] == 2 * 2 * LAYER + flags


@pytest.mark.parametrize("name", ["fsdp", "tensor_parallel", "ddp"])
def test_a_group_and_a_model_from_before_still_work_afterwards(name):
    def step(B):
        tokens = torch.zeros(B, 5, dtype=torch.int64)
        loss = model(tokens, labels=tokens)["loss"]
        loss.backward()
        model.zero_grad()
        return loss.detach()

    with fake_group():
        model = SCHEMES[name](*build(), "cpu")
        before = step(2)
        report = report_of(step, {"B": 3}, {"B": 9})
        assert torch.equal(step(2), before)
    assert report.workload.world.size == 4
    assert report.collectives


STARTS = {
    "torchrun": """
        from torch.distributed import init_process_group
        rank = int(os.environ["LOCAL_RANK"])
        assert (os.environ["RANK"], os.environ["WORLD_SIZE"]) == ("0", "3")
        init_process_group("nccl", device_id=torch.device("cuda", rank))
        main(rank)
        dist.destroy_process_group()
    """,
    "spawn": """
        def worker(rank, size):
            dist.init_process_group("gloo", init_method="tcp://localhost:0", rank=rank, world_size=size)
            main(rank)
        torch.multiprocessing.spawn(worker, (torch.cuda.device_count(),), nprocs=3)
    """,
    "store": """
        store = dist.TCPStore("localhost", 0, 3, True)
        dist.init_process_group("cpu:gloo,cuda:nccl", store=store, rank=0, world_size=3)
        dist.new_group([0, 1], backend="gloo")
        main(0)
    """,
    "fake": """
        dist.init_process_group("fake", rank=0, world_size=3)
        main(0)
    """,
}
MAIN = """
def main(rank):
    assert type(dist.group.WORLD._get_backend(torch.device("cpu"))).__name__ == "FakeProcessGroup"
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 5).to(rank), device_ids=[rank])
    for batch in torch.utils.data.DataLoader([torch.ones(4)] * 2, 2, pin_memory=True):
        model(batch).sum().backward()
    dist.barrier()
"""


@pytest.mark.parametrize("start", STARTS)
def test_a_script_gets_the_fake_group_however_it_starts(start, tmp_path):
    hook = sys.excepthook
    program = record_file(script(tmp_path, MAIN + textwrap.dedent(STARTS[start])), device="cuda", ranks=3)
    assert sent(profiler.report(stored(program)))["all_reduce", 3] == (1, 25 * 4)
    assert sys.excepthook is hook


@pytest.mark.parametrize(
    ("line", "ranks", "message"),
    [
        ("dist.init_process_group('gloo')", None, "job.py:2: .* --ranks N"),
        ("os.environ['LOCAL_RANK']", None, "job.py:2: .* --ranks N"),
        ("dist.init_process_group(rank=0, world_size=2)", 4, "a world of 2 ranks, but 4 were asked for"),
        ("dist.init_process_group(rank=5, world_size=2)", None, "there is no rank 5"),
        ("dist.init_process_group(); 1 / 0", 4, "ZeroDivisionError"),
        ("", 0, "ranks must be an integer from 1"),
    ],
)
def test_errors(line, ranks, message, tmp_path):
    with pytest.raises(ss.SymshapeError, match=message):
        record_file(script(tmp_path, line), ranks=ranks)
