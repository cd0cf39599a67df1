"""Compare every rule on CUDA with PyTorch's fake CUDA tensors, which need no GPU.

    python -m tests.tools.compare_with_fake_cuda [--examples 40] [--seed 0] [--ops REGEX] [--json]

Fake tensors often differ from eager ones. So a call counts only if they agree with the model on the CPU,
or if the operator has no CPU kernel. Each difference that is left was settled from PyTorch's source.
"""

import sys

import symshape as ss
from symshape.generation.calls import Call
from symshape.ops.results import map_values
from symshape.testing.operators import Judge
from symshape.testing.torch_calls import torch_op
from tests.tools.compare_with_eager import difference, main
from tests.tools.eager_excuses import runs_on_cpu

# Where the model follows the CUDA kernel, and fake tensors do not. docs/backends.md has the sources.
SETTLED = {}


def on_cuda(call):
    def move(value):
        if not isinstance(value, ss.Tensor):
            return "cuda:0" if value == "cpu" else value
        geometry = value.shape, value.stride(), value.storage_offset()
        return ss.Tensor(*geometry, dtype=value.dtype, device="cuda")

    return Call(call.op, *map_values(move, (call.args, call.kwargs)))


def verdict(drawn):
    call = on_cuda(drawn.call)
    if drawn.is_mutated or drawn.mixes_dtypes or not call.tensors or not call.is_valid():
        return "not a valid call on tensors", None
    judge = Judge(torch_op(call.op), "fake", False, frozenset(["unused_strides", "empty_aliasing"]))
    mismatch = judge(call)
    if mismatch is None:
        return "agrees" if judge.compared else "no answer", None
    if mismatch.actual.error is not None:
        return "fake tensors give no answer", None
    if runs_on_cpu(call.op) and drawn.call.is_valid() and judge(drawn.call):
        return "fake tensors differ on the CPU too", None
    if reason := next(
        (why for why, names in SETTLED.items() if call.op.base_name[6:] in names.split()), None
    ):
        return f"settled: {reason}", None
    return "differs", difference(call, mismatch)


if __name__ == "__main__":
    sys.exit(main(__doc__, verdict, lambda op: op.name.startswith("aten::"), examples=40))
