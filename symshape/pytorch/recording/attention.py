"""Which kernels attention may use, where more than its operands' metadata decides."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from symshape.devices import CPU
from symshape.ops import AttentionKernel, allowing_attention
from symshape.pytorch import private
from symshape.pytorch.recording.values import Call
from symshape.pytorch.recording.writer import Writer

OPERATOR = "aten::scaled_dot_product_attention"
_BY_DEFAULT = (AttentionKernel.FLASH, AttentionKernel.EFFICIENT, AttentionKernel.MATH, AttentionKernel.CUDNN)


@contextmanager
def choosing_as_pytorch_does(call: Call, writer: Writer) -> Iterator[None]:
    """Within the block the model follows `sdpa_kernel`, and the program is told to as well."""
    enabled = map(int, private.enabled_attention_kernels(with_priority=True))
    kernels = tuple(AttentionKernel(number) for number in enabled if number in _BY_DEFAULT)
    masks: list[torch.Tensor] = call.tensors[3:]
    if call.inputs[0].buffer.device == CPU and any(mask.requires_grad for mask in masks):
        kernels = (AttentionKernel.MATH,)  # the CPU's flash kernel gives a mask no gradient
    is_default = kernels == _BY_DEFAULT
    writer.use_attention("default" if is_default else ", ".join(each.name.lower() for each in kernels))
    with nullcontext() if is_default else allowing_attention(kernels):
        yield
