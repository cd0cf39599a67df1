"""Distributed training steps, written as for `torchrun`, and their real peak on one rank. It needs torch.

python -m tests.recording.parallel [NAME ...]   # compare the peaks of a Llama at world size 4
"""

import contextlib
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecisionPolicy, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from symshape.pytorch import private, record
from symshape.pytorch.recording.interception import is_intercepting
from tests.recording.comparison import COMPARED_AT, RECORDED_AT, peak_ratio

VOCABULARY = 512


def llama(width=256):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "vocab_size": VOCABULARY}
    model = LlamaForCausalLM(
        LlamaConfig(num_hidden_layers=2, num_attention_heads=8, use_cache=False, **sizes)
    )
    return model, model.model.layers


def sharded(model, layers, mesh, **options):
    for module in (*layers, model):
        fully_shard(module, mesh=mesh, **options)
    return model


def split(model, layers, mesh):
    for layer in layers:
        linears = [name for name, each in layer.named_modules() if isinstance(each, nn.Linear)]
        plan = {
            name: RowwiseParallel() if name.endswith(("o_proj", "down_proj")) else ColwiseParallel()
            for name in linears
        }
        parallelize_module(layer, mesh, plan)
    return model


def fsdp(model, layers, device):
    return sharded(model, layers, init_device_mesh(device, (4,)))


def fsdp_in_bfloat16(model, layers, device):
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    return sharded(model, layers, init_device_mesh(device, (4,)), mp_policy=policy)


def first_fsdp(model, layers, device):
    policy, gpu = ModuleWrapPolicy({type(layers[0])}), 0 if device == "cuda" else torch.device(device)
    group = init_device_mesh(device, (4,)).get_group()
    return FullyShardedDataParallel(model, group, auto_wrap_policy=policy, device_id=gpu)


def hybrid(model, layers, device):
    return sharded(model, layers, init_device_mesh(device, (2, 2), mesh_dim_names=("replicate", "shard")))


def tensor_parallel(model, layers, device):
    return split(model.to(device), layers, init_device_mesh(device, (4,)))


def both(model, layers, device):
    mesh = init_device_mesh(device, (2, 2), mesh_dim_names=("data", "tensor"))
    return sharded(split(model, layers, mesh["tensor"]), layers, mesh["data"])


def reduce_with_a_result(state, bucket):
    """PyTorch's own reducer fails on the fake group, whose futures hold nothing."""
    dist.all_reduce(bucket.buffer())
    return noop_hook(state, bucket)


def ddp(model, layers, device, **options):
    model = nn.parallel.DistributedDataParallel(model.to(device), bucket_cap_mb=1, **options)
    if not is_intercepting():
        model.register_comm_hook(None, reduce_with_a_result)
    return model


def ddp_with_views(model, layers, device):
    return ddp(model, layers, device, gradient_as_bucket_view=True)


SCHEMES = {
    each.__name__: each
    for each in (fsdp, fsdp_in_bfloat16, first_fsdp, hybrid, tensor_parallel, both, ddp, ddp_with_views)
}


def training(scheme, build=llama, device="cpu"):
    """Two whole steps, with the making of the model."""

    def step(B, S):
        model = scheme(*build(), device)
        optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
        for _ in range(2):
            tokens = torch.randint(VOCABULARY, (B, S), device=device)
            model(tokens, labels=tokens)["loss"].backward()
            optimizer.step()
            optimizer.zero_grad()

    return step


@contextlib.contextmanager
def fake_group(size=4, rank=0):
    dist.init_process_group("fake", rank=rank, world_size=size, store=private.FakeStore())
    try:
        yield
    finally:
        dist.destroy_process_group()
        private.clear_sharding_cache()


def recorded_over_real(step):
    program = record(step, RECORDED_AT, ranks=4)
    with fake_group():
        return peak_ratio(program, step, COMPARED_AT)


if __name__ == "__main__":
    for name in sys.argv[1:] or SCHEMES:
        print(f"{name:18} peak {recorded_over_real(training(SCHEMES[name])):.4f}", flush=True)
