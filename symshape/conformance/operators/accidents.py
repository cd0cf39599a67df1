"""Calls that make no fair vector, since PyTorch answers them by accident or by a check of values."""

import re

from symshape.generation.calls import Call
from symshape.ops import Tensor

_HUGE = 2**62
_ANY_NUMBER = re.compile(r"addr|(hard|soft)shrink|histc|index_add|(lin|log)space|rrelu|_?segment_|threshold")
"""Their rules take a number to fit the dtype, which PyTorch checks on some paths."""


def is_accident(call: Call) -> bool:
    """Each case is named by its id in docs/differences.md."""
    name = call.op.base_name.removeprefix("aten::")
    if _ANY_NUMBER.match(name):  # element-values
        numbers = [call.arguments.get(a.name) for a in call.op.schema.arguments if a.element_type == "Scalar"]
        return any(abs(each or 0) > 127 for each in numbers)
    match call.arguments:
        case {"self": Tensor() as signal, "dim": [*dims]} if name.startswith("_fft_"):  # unwrapped-dims
            return len(set(dims) & set(range(signal.dim()))) < len(dims)
        case {"output_size": [*sizes]} if "adaptive_avg_pool" in name:  # negative-size
            return 0 in sizes and min(sizes) < 0
        case {"step": int(number) | float(number)} | {"offset": int(number)} if name.endswith(
            ("arange", "_indices")
        ):
            return abs(number) > _HUGE  # slice-overflow
        case {"running_mean": Tensor() as mean, "running_var": Tensor() as variance}:  # unchecked-operands
            return variance.dtype is not mean.dtype and not variance.dtype.is_floating_point
        case {"weight": Tensor() as weight, "transposed": True, "output_mask": _}:  # kernel-strides
            return 0 in weight.stride()
        case {"batch_sizes": Tensor() as batch_sizes}:  # kernel-strides
            return not batch_sizes.is_contiguous()
    return False
