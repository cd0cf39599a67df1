"""Record the traces in `tests/data/traces/lifting`, and the allocator's peak in each. It needs torch.

python -m tests.tools.record_lifting_traces [NAME ...]
"""

import gzip
import json
import os
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from itertools import accumulate
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn import functional as F
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.checkpoint import checkpoint

from tests.lift.recording import record

FOLDER = Path(__file__).parents[1] / "data" / "traces" / "lifting"
CASES = {}
MEASURED = ("prefill", "real_training", "inductor", "tensor_parallel", "llama_prefill")
MEASURED += ("fsdp", "fsdp_accumulation")


def case(*points, group=None, is_fake=False):
    """The function builds what a step needs, and returns the step."""

    def register(build):
        CASES[build.__name__] = build, points or [{"B": 3}, {"B": 5}], group, is_fake

    return register


@torch.library.custom_op("demo::gate", mutates_args=())
def gate(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.mm(x, weight).relu().sigmoid()


@torch.library.custom_op("demo::kernel", mutates_args=())
def kernel(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)


def mlp(width=64, layers=1):
    return nn.Sequential(
        *(
            nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width))
            for _ in range(layers)
        )
    )


def training(model, x):
    def step():
        model(x).sum().backward()
        model.zero_grad()

    return step


@case()
def prefill(B):
    weights, x = torch.randn(8, 2, 32, 32).unbind(), torch.randn(B, 128, 32)

    def step():
        cache, hidden = [], x
        for weight in weights:
            key, value = hidden @ weight[0], hidden @ weight[1]
            cache.append((key, value))
            hidden = hidden + (key * value).relu()
        return hidden, cache

    return step


@case(is_fake=True)
def fake_linears(B):
    model, x = nn.Sequential(*(nn.Linear(1000, 1000) for _ in range(10))), torch.randn(B, 1000)
    return torch.no_grad()(lambda: model(x))


@case(is_fake=True)
def fake_training(B):
    return training(mlp(layers=2), torch.randn(B, 64))


@case()
def real_training(B):
    return training(mlp(layers=2), torch.randn(B, 64))


@case({"B": 3}, {"B": 5}, {"B": 7}, group="fake")
def tensor_parallel(B):
    plan = {"0.0": ColwiseParallel(), "0.2": RowwiseParallel()}
    return training(parallelize_module(mlp(), init_device_mesh("cpu", (4,)), plan), torch.randn(B, 64))


@case({"B": 5}, {"B": 7}, group="fake", is_fake=True)
def fake_tensor_parallel(B):
    with unset_fake_temporarily():
        mesh = init_device_mesh("cpu", (4,))
    plan = {"0.0": ColwiseParallel(), "0.2": RowwiseParallel()}
    return training(parallelize_module(mlp(), mesh, plan), torch.randn(B, 64))


@case(group="fake")
def fsdp(B):
    model, mesh = mlp(layers=4), init_device_mesh("cpu", (4,))
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return training(model, torch.randn(B, 64))


@case(group="fake")
def fsdp_accumulation(B):
    """Two microbatches, and a root module that has parameters and so does not reshard."""
    model, mesh = nn.Sequential(*mlp(layers=2), nn.Linear(64, 300)), init_device_mesh("cpu", (4,))
    for module in (*model[:-1], model):
        fully_shard(module, mesh=mesh)
    x = torch.randn(B, 64)
    last = training(model, x)
    return lambda: (model(x).sum().backward(), last())


@case({"B": 300}, {"B": 500})
def inductor(B):
    model, x = torch.compile(mlp(layers=3), dynamic=False), torch.randn(B, 64)
    return torch.no_grad()(lambda: model(x))


@case({"B": 3}, {"B": 5}, {"B": 7})
def custom_operators(B):
    x, weight = torch.randn(B, 16), torch.randn(16, 8)
    return lambda: kernel(gate(x, weight)) + 1


@case({"B": 3}, {"B": 5}, {"B": 7}, group="fake")
def collectives(B):
    x = torch.randn(B, 8)

    def step():
        dist.all_reduce(x.relu())
        gathered = x.new_empty(4 * B, 8)
        dist.all_gather_into_tensor(gathered, x)
        dist.reduce_scatter_tensor(torch.empty_like(x), gathered)
        dist.broadcast(x, 0)

    return step


@case(*({"B": B} for B in (3, 4, 5, 6)), group="gloo")
def ddp(B):
    x = torch.randn(B, 64)
    train = training(nn.parallel.DistributedDataParallel(mlp(layers=2), bucket_cap_mb=0.05), x)
    train()

    def step():
        train()
        dist.all_gather([torch.empty_like(x) for _ in range(2)], x)

    return step


@case({"B": 3, "S": 17}, {"B": 5, "S": 23})
def llama_prefill(B, S):
    from transformers import LlamaConfig, LlamaModel

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "vocab_size": 20}
    model, ids = LlamaModel(LlamaConfig(num_hidden_layers=6, **sizes)), torch.randint(20, (B, S))
    return torch.no_grad()(lambda: model(ids, use_cache=True))


@case(group="fake")
def cold_tensor_parallel(B):
    """At a new size, DTensor first runs each call on fake tensors of the global shapes."""
    plan = {"0.0": ColwiseParallel(), "0.2": RowwiseParallel()}
    model = parallelize_module(mlp(), init_device_mesh("cpu", (4,)), plan)
    batches = [torch.randn(B, 2, 64), torch.randn(B + 100, 64)]
    return torch.no_grad()(lambda: model(batches.pop()))


@case(*({"W": W} for W in (2, 4, 8)))
def shard(W):
    x, weight = torch.randn(7, 16), torch.randn(960 // W, 16)
    return lambda: F.linear(x, weight).view(7, 48 // W, 20)


@case({"B": 13}, {"B": 23}, {"B": 37})
def experts(B):
    x, router, weights = torch.randn(B, 16), torch.randn(16, 2), [torch.randn(16, 16) for _ in range(2)]

    def step():
        choice, out = (x @ router).argmax(1), torch.zeros_like(x)
        for expert, weight in enumerate(weights):
            (tokens,) = torch.where(choice == expert)
            out.index_add_(0, tokens, (x[tokens] @ weight).view(len(tokens), 4, 4).flatten(1))

    return step


@case({"B": 13}, {"B": 23}, {"B": 37})
def sorted_experts(B):
    x, router, weights = torch.randn(B, 16), torch.randn(16, 3), [torch.randn(16, 16) for _ in range(3)]

    def step():
        choice = (x @ router).argmax(1)
        parts = x[choice.argsort()].split(choice.bincount(minlength=3).tolist())
        return torch.cat([part @ weight for part, weight in zip(parts, weights)])

    return step


@case()
def checkpointed(B):
    model = mlp()
    x = torch.randn(B, 64, requires_grad=True)
    return lambda: checkpoint(model, x, use_reentrant=False).sum().backward()


@case({"B": 3}, {"B": 5}, {"B": 7})
def sparse_bag(B):
    bag, ids = nn.EmbeddingBag(50, 8, mode="sum", sparse=True), torch.randint(50, (B, 4))
    columns = torch.tensor([0, 2, 5])

    def step():
        x = bag(ids)
        (x[:, columns].sum() + x[:, 1].sum()).backward()
        bag.zero_grad()

    return step


@contextmanager
def process_group(backend, folder, other_rank):
    """On gloo, a forked process calls `other_rank`."""
    if backend == "fake":
        dist.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    elif backend:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        rank = int(os.fork() == 0)
        dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=2)
        if rank:
            other_rank()
            os._exit(0)
    yield
    if backend:
        dist.destroy_process_group()


def allocator_peak(build, point):
    """Of the second step, with what building the model left allocated."""
    with torch.profiler.profile(profile_memory=True) as profile:
        step = build(**point)
        step()
        with torch.profiler.record_function("measured"):
            step()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    start = next(event.start_ns() for event in events if event.name() == "measured")
    changes = [event for event in events if event.name() == "[memory]"]
    levels = accumulate(event.nbytes() for event in changes)
    return max(level for event, level in zip(changes, levels) if event.start_ns() >= start)


def record_case(name, point):
    build, _, group, is_fake = CASES[name]
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:

        def traced(file="other.json"):
            return json.loads(record(build(**point), Path(folder, file)).read_text())

        with (
            process_group(group, folder, traced),
            FakeTensorMode(allow_non_fake_inputs=True) if is_fake else nullcontext(),
        ):
            document = traced("trace.json")
            if name in MEASURED:
                document["allocator_peak"] = allocator_peak(build, point)
    stem = ".".join([name, *(f"{symbol}{value}" for symbol, value in point.items())])
    text = json.dumps(document, separators=(",", ":"))
    (FOLDER / f"{stem}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    print(stem, document.get("allocator_peak", ""), flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        for point in CASES[name][1]:
            record_case(name, point)
