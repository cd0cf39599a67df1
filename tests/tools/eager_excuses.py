"""The ways in which a rule may differ from eager PyTorch. Each id is a row of docs/differences.md.

An excuse covers only whether a call is rejected, unless it names the operator and says otherwise.
"""

import re

import torch

_NEEDS_MORE_THAN_A_CPU = re.compile(r"cudnn|miopen|thnn_fused|pin_memory|is_pinned|_version$")
# What PyTorch says when it objects to the elements, and not to the metadata.
_ABOUT_VALUES = re.compile(
    r"ZeroDivisionError|Number of elements of source < number of ones|value cannot be converted to type"
    r"|Expected idx >= 0|offsets\[-1\] can not be greater|not in the valid range|offsets\[0\] has to be 0"
    r"|matrix is singular|is not positive-definite|is zero and using it|Class values must be smaller"
    r"|Target \d+ is out of bounds|Expected i < index_size"
)
# Operators that compare a size with elements, or with their sum.
_COUNTS_VALUES = {
    "aten::_embedding_bag_backward": "index out of range",
    "aten::masked_scatter_backward": "is invalid for input",
    "aten::ctc_loss.Tensor": "Expected tensor to have size .* 'targets'",
}
_ABOUT_OVERLAP = re.compile(r"more than one element of the written-to tensor")


def runs_on_cpu(op):
    if not op.name.startswith("aten::") or _NEEDS_MORE_THAN_A_CPU.search(op.name):
        return False
    has_kernel = torch._C._dispatch_has_kernel
    return not has_kernel(op.name) or torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name, "CPU")


def excuse(call, mismatch):
    if mismatch.aspects != ["rejection"]:
        return None
    if mismatch.expected.error is not None:
        return _for_rejecting(call, mismatch.expected.error)
    return _for_accepting(call, str(mismatch.actual.error))


def _for_rejecting(call, error):
    """The model rejects a call that PyTorch lets through."""
    if error.code == "negative-size" and re.match("aten::(as_strided|resize_)", call.op.name):
        return "negative-size"
    if "dilation must be at least 1" in error.message and "conv" in call.op.name:
        return "zero-dilation"
    if call.op.name.startswith("aten::index_put") and error.code == "rank" and call.args[1][-1] is None:
        return "spare-indices"
    if "_backward" in call.op.name or "native_batch_norm" in (error.part or call.op.name):
        return "unchecked-operands"
    if re.search(r"aten::_(?!foreach)|rnn_|lstm|gru", call.op.name):
        return "unchecked-private"
    if any(tensor.numel() == 0 for tensor in call.tensors):
        return "missing-kernels" if error.code == "dtype" else "unchecked-empty"
    return None


def _for_accepting(call, complaint):
    if _ABOUT_VALUES.search(complaint):
        return "element-values"
    if call.op.name in _COUNTS_VALUES and re.search(_COUNTS_VALUES[call.op.name], complaint):
        return "element-values"
    if _ABOUT_OVERLAP.search(complaint) and call.op.schema.outs:
        return "out-overlap"
    if _ABOUT_OVERLAP.search(complaint) and re.search(r"(mm|mv|tri[ul])_$", call.op.name):
        return "late-overlap"
    if call.op.name.startswith("aten::_fft") and min(call.arguments["dim"]) < 0:
        return "unwrapped-dims"
    if "can't be cast" in complaint and any(tensor.numel() == 0 for tensor in call.tensors):
        is_integral = all(tensor.dtype.is_integral for tensor in call.tensors)
        return "missing-kernels" if is_integral else None
    fails_inside = {"aten::isin": "view size", "aten::gelu_backward": "memory descriptor"}.get(
        call.op.base_name
    )
    return "kernel-strides" if fails_inside and fails_inside in complaint else None
