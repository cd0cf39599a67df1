"""The GPU kernels that `convolution` calls. Traces show them inside it, and some programs call them."""

from collections.abc import Callable
from typing import Any

from symshape.ops.mechanisms import flops
from symshape.ops.mechanisms.checks import require_rank
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.registry import find_op, rule
from symshape.ops.rules.convolution import convolution
from symshape.ops.tensor import Tensor


def _by_names(name: str) -> Callable[..., Tensor]:
    """The kernels take `convolution`'s arguments under the same names, but each in an order of its own."""

    def convolve(*args: Any) -> Tensor:
        given = {each.name: value for each, value in zip(find_op(name).schema.arguments, args)}
        input, weight = args[:2]
        require_rank(input, (4, 5), "self")
        settings = [given[each] for each in ("stride", "padding", "dilation")]
        settings += ["output_padding" in given, given.get("output_padding", (0,))]
        result = convolution(input, weight, given.get("bias"), *settings, given.get("groups", input.shape[1]))
        # PyTorch's own depthwise kernels, which take no groups, know no channels-last.
        return result if "groups" in given else fresh(result)

    return convolve


for _name in (
    *("cudnn_convolution", "cudnn_convolution_relu", "cudnn_convolution_add_relu"),
    *("miopen_convolution", "miopen_convolution_relu", "miopen_convolution_add_relu"),
    *("miopen_depthwise_convolution", "_conv_depthwise2d", "conv_depthwise3d"),
):
    rule(_name, flops=flops.convolution)(_by_names(_name))
for _name in ("cudnn_convolution_transpose", "miopen_convolution_transpose"):
    rule(_name, flops=flops.transposed_convolution)(_by_names(_name))
