"""Predicted peak memory against real runs on the CPU.

    python -m tests.benchmarks.report_memory

Each model is traced at two small sizes and lifted, and the program is costed at a size that it has
not seen. The model then runs at that size: once under PyTorch's memory profiler, and once traced.
"""

import tempfile
from pathlib import Path

import torch
import transformers

import profiler
from tests.lift.recording import record
from tests.report.real_memory import make_step, measured_peak

TEXT = {"vocab_size": 1000, "hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4}
TEXT_SIZES = [{"B": 3, "S": 17}, {"B": 5, "S": 23}, {"B": 8, "S": 256}]
IMAGE_SIZES = [{"B": 3}, {"B": 5}, {"B": 32}]


def tokens(B, S):
    return torch.randint(1000, (B, S))


def images(B):
    return torch.randn(B, 3, 96, 96)


def llama():
    config = transformers.LlamaConfig(**TEXT, intermediate_size=688, use_cache=False)
    return transformers.LlamaForCausalLM(config)


def gpt2():
    config = transformers.GPT2Config(**TEXT, use_cache=False, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config)


def resnet():
    config = transformers.ResNetConfig(hidden_sizes=[64, 128, 256], depths=[2, 2, 2], layer_type="basic")
    return transformers.ResNetModel(config)


def compare(build, make_inputs, sizes, is_training, folder):
    torch.manual_seed(0)
    model, traces = build(), []
    for size in sizes:
        step, resident = make_step(model, make_inputs(**size), is_training)
        traces.append((size, profiler.read_trace(record(step, Path(folder) / "trace.json"))))
    real = measured_peak(step, resident())
    *small, (size, trace) = traces
    reports = profiler.report(profiler.lift(small).program, size), profiler.report(trace)
    peaks = [report.peak_memory["cpu"] for report in reports]
    lifted, traced = (f"{peak / 1e6:.1f} MB ({peak / real - 1:+.1%})" for peak in peaks)
    title = f"{build.__name__}, {'training' if is_training else 'inference'}"
    print(f"{title} at {size}: real {real / 1e6:.1f} MB, lifted {lifted}, from its own trace {traced}")


if __name__ == "__main__":
    models = [(llama, tokens, TEXT_SIZES), (gpt2, tokens, TEXT_SIZES), (resnet, images, IMAGE_SIZES)]
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            for is_training in (False, True):
                compare(*model, is_training, folder)
