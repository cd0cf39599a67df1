"""Record a Llama training step, beside FakeTensor on the same step. It needs torch and transformers.

python -m tests.benchmarks.recording          # Llama-3-8B: CPU seconds, and the ratios
python -m tests.benchmarks.recording 70b      # Llama-3-70B: record, save, read and report
"""

import resource
import sys
import time

import torch
import transformers
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

import profiler
import symshape as ss
from symshape.pytorch import record

SIZES = {"B": 3, "S": 17}
_COMMON = {"vocab_size": 128_256, "num_key_value_heads": 8, "max_position_embeddings": 8192}
LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_attention_heads": 32,
    "num_hidden_layers": 32,
}
LLAMA_70B = {
    "hidden_size": 8192,
    "intermediate_size": 28_672,
    "num_attention_heads": 64,
    "num_hidden_layers": 80,
}


def training_step(settings):
    config = transformers.LlamaConfig(**_COMMON, **settings)

    def step(B, S):
        model = transformers.LlamaForCausalLM(config)
        optimizer = torch.optim.AdamW(model.parameters())
        tokens = torch.randint(config.vocab_size, (B, S))
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()

    return step


def fake_concrete(step):
    with FakeTensorMode():
        step(**SIZES)


def fake_symbolic(step):
    env = ShapeEnv()

    def size(name, hint):
        symbol = env.create_symbol(hint, ConstantSource(name), DimDynamic.DYNAMIC)
        return env.create_symintnode(symbol, hint=hint)

    with FakeTensorMode(shape_env=env):
        step(**{name: size(name, hint) for name, hint in SIZES.items()})


def seconds(run, step):
    start = time.process_time()
    run(step)
    return time.process_time() - start


def compare():
    ways = {"record": lambda step: record(step, SIZES), "concrete": fake_concrete, "symbolic": fake_symbolic}
    for run in ways.values():  # so that no side pays for imports
        run(training_step(LLAMA_8B | {"num_hidden_layers": 1}))
    step = training_step(LLAMA_8B)
    rounds = [{name: seconds(run, step) for name, run in ways.items()} for _ in range(2)]
    best = {name: min(each[name] for each in rounds) for name in ways}
    print(f"record: {best['record']:.2f} s")
    for name in ("symbolic", "concrete"):
        print(f"FakeTensor, {name}: {best[name]:.2f} s, {best[name] / best['record']:.1f} times as long")


def largest():
    text = ss.format_program(record(training_step(LLAMA_70B), SIZES))
    fit = profiler.report(ss.parse_program(text), {"S": 8192}).largest(4 * 10**12)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{len(text):,} characters; {fit}")
    print(f"{time.process_time():.0f} s of CPU, imports included; {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    largest() if sys.argv[1:] == ["70b"] else compare()
