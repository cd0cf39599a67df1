"""Compare every rule on CUDA with PyTorch's fake CUDA tensors, which need no GPU.

    python -m tests.tools.compare_with_fake_cuda [--examples 40] [--seed 0] [--ops REGEX] [--json]

Fake tensors often differ from eager ones. So a call counts only if they agree with the model on the CPU,
or if the operator has no CPU kernel. Each difference that is left was settled from PyTorch's source.
"""

import re
import sys

import symshape as ss
from symshape.generation.calls import Call
from symshape.ops import Tag
from symshape.ops.results import map_values
from symshape.testing.operators import Judge
from symshape.testing.torch_calls import torch_op
from tests.tools.compare_with_eager import difference, main
from tests.tools.eager_excuses import runs_on_cpu

# Where the model follows the kernel and fake tensors do not: the reason, and a pattern of operators.
SETTLED = {
    "a CPU build picks no cuDNN kernel": "_?conv(olution|_transpose|[123]d).*|_batch_norm_impl_index",
    "cudnn/RNN.cpp transposes a batch-first output, and returns the weights' buffer": "_cudnn_rnn|miopen_rnn",
    "cudnn/MHA.cpp keeps a log-sum-exp only if asked": "_scaled_dot_product_cudnn_attention",
    "attention_backward.cu allocates contiguous gradients": "_efficient_attention_backward",
    "the kernels lay the gradient out by the input": "(native|cudnn|miopen)_batch_norm_backward",
    "the kernels allocate contiguous gradients": "(native_group|_fused_rms)_norm_backward",
    "cudnn/BatchNorm.cpp follows the format that the input suggests": "cudnn_batch_norm",
    "attention.cpp returns no weights unless asked": "_native_multi_head_attention",
    "cuda/Dropout.cu always copies": "native_dropout",
    "PixelShuffle.cpp and ChanelShuffle.cpp copy to a contiguous tensor": "pixel_unshuffle|channel_shuffle",
    "UpSample*.cpp has one layout for all devices": "upsample_(nearest|(bi|tri)?linear)[123]d",
    "WeightNorm.cu keeps its norms in float32": "_weight_norm_interface",
}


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
    for reason, pattern in SETTLED.items():
        if re.fullmatch(pattern, call.op.base_name.removeprefix("aten::")):
            return f"settled: {reason}", None
    if (
        call.op.schema.outs
        and Tag.POINTWISE in call.op.tags
        and call.tensors[0].dtype is not call.tensors[-1].dtype
    ):
        return "settled: TensorIterator.cpp copies operands to the common dtype only on the CPU", None
    return "differs", difference(call, mismatch)


if __name__ == "__main__":
    sys.exit(main(__doc__, verdict, lambda op: op.name.startswith("aten::"), examples=40))
