"""Two training steps of Llama 3 8B under FSDP2, for torchrun. Nothing here knows about symshape."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=128_256,
    hidden_size=4096,
    intermediate_size=14_336,
    num_hidden_layers=int(os.environ.get("LAYERS", "32")),
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
    use_cache=False,
)


def train(B: int, S: int) -> None:
    dist.init_process_group("nccl")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    with torch.device("meta"):
        model = LlamaForCausalLM(CONFIG)
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for module in [*model.model.layers, model]:
        fully_shard(module, mp_policy=policy)
    model.to_empty(device="cuda")  # A real run would load a checkpoint here.
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):  # Only the second step starts with the optimizer's state in memory.
        tokens = torch.randint(CONFIG.vocab_size, (B, S), device="cuda")
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()
