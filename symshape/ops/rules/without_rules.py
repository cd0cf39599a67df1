"""Operators that have no rule, but whose cost is known when a trace shows them."""

from symshape.ops.mechanisms import flops
from symshape.ops.registry import declare
from symshape.ops.tags import Tag

declare("requires_grad_", "rename_", tags=Tag.METADATA_ONLY)
declare("fsdp::split_with_sizes_copy", "fsdp::chunk_cat", tags=Tag.COPY)

declare(
    "mkldnn_convolution", "_slow_conv2d_forward", "thnn_conv2d", "_mps_convolution", flops=flops.convolution
)
declare("convolution_overrideable", flops=flops.either_convolution)
declare("convolution_backward_overrideable", flops=flops.convolution_backward(transposed=6))

_OVERRIDEABLE = "_scaled_dot_product_fused_attention_overrideable"
declare(_OVERRIDEABLE, tags=Tag.ATTENTION, flops=flops.attention())
declare(f"{_OVERRIDEABLE}_backward", tags=Tag.ATTENTION, flops=flops.attention(is_backward=True))
