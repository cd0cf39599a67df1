"""Operators that have no rule, but whose cost is known when a trace shows them."""

from symshape.ops.mechanisms import flops
from symshape.ops.registry import declare
from symshape.ops.tags import Tag

declare("set_", "requires_grad_", "record_stream", "rename_", tags=Tag.METADATA_ONLY)

declare("_int_mm", "_scaled_mm", flops=flops.contraction(0))
declare("_addmm_activation", flops=flops.contraction(1))

declare(
    *("cudnn_convolution", "cudnn_convolution_relu", "cudnn_convolution_add_relu", "miopen_convolution"),
    *("mkldnn_convolution", "_slow_conv2d_forward", "thnn_conv2d", "_conv_depthwise2d", "_mps_convolution"),
    flops=flops.convolution,
)
declare("cudnn_convolution_transpose", "miopen_convolution_transpose", flops=flops.transposed_convolution)
declare("convolution_overrideable", flops=flops.either_convolution)
declare("convolution_backward_overrideable", flops=flops.convolution_backward(transposed=6))

declare("mkldnn_rnn_layer", flops=flops.recurrent(slice(1, 3)))
declare("_cudnn_rnn", flops=flops.recurrent(slice(1, 2)))
declare("_cudnn_rnn_backward", flops=flops.recurrent(slice(1, 2), passes=2))

for _name, _sequence_dim in [
    ("_scaled_dot_product_fused_attention_overrideable", -2),
    ("_flash_attention_forward", -3),
    ("_efficient_attention_forward", -3),
]:
    declare(_name, tags=Tag.ATTENTION, flops=flops.attention(_sequence_dim))
    declare(
        f"{_name.removesuffix('_forward')}_backward",
        tags=Tag.ATTENTION,
        flops=flops.attention(_sequence_dim, is_backward=True),
    )
