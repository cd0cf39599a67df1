"""The ways in which a rule may differ from eager PyTorch. Each id is a row of docs/differences.md.

Every excuse names its operators. One for a rejection also names the error's code, and covers only a
call that was made invalid on purpose.
"""

import re

import torch

import symshape as ss

_NEEDS_MORE_THAN_A_CPU = re.compile(r"cudnn|miopen|thnn_fused|pin_memory|is_pinned|_version$")

_BATCH_NORMS = """native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training
    _batch_norm_with_update native_batch_norm_backward batch_norm_backward"""
_OPTIMIZERS = "_fused_adagrad_ _fused_adam_ _fused_adamw_ _fused_sgd_"
_RECURRENT = "gru lstm rnn_relu rnn_tanh"
_CELLS = "gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell"
_SAMPLERS = "grid_sampler_2d_backward grid_sampler_3d_backward"
_MARGINS = "multi_margin_loss_backward multilabel_margin_loss_backward"

# The model rejects a call that PyTorch lets through: the id, the error's code, and the operators.
REJECTIONS = [
    ("negative-size", "negative-size", "as_strided as_strided_ resize_"),
    ("negative-size", "negative-size", "full normal ones rand randint randn zeros"),  # They resize `out`.
    ("zero-dilation", "bad-argument", "convolution _convolution_mode convolution_backward"),
    ("spare-indices", "rank", "index_put index_put_"),
    ("missing-kernels", "dtype", "addbmm addbmm_ amax amin embedding_renorm_ exponential_ random_"),
    ("missing-kernels", "dtype", "multi_margin_loss multilabel_margin_loss_forward"),
    ("unchecked-empty", "bad-argument", "linalg_lu linalg_lu_factor linalg_lu_factor_ex"),
    ("unchecked-empty", "bad-argument", "_adaptive_avg_pool3d _pad_packed_sequence _native_batch_norm_legit"),
    ("unchecked-empty", "bad-argument", "_pack_padded_sequence_backward"),
    ("unchecked-empty", "dtype", f"{_SAMPLERS} {_MARGINS} _native_batch_norm_legit"),
    ("unchecked-empty", "rank", "_trilinear"),
    ("unchecked-empty", "size-mismatch", "bernoulli_"),
    ("unchecked-operands", "bad-argument", "_ctc_loss_backward fractional_max_pool3d_backward"),
    ("unchecked-operands", "dtype", "_batch_norm_impl_index _embedding_bag_backward"),
    ("unchecked-operands", "dtype", "convolution_backward mkldnn_rnn_layer_backward"),
    ("unchecked-operands", "negative-size", "masked_scatter_backward"),
    ("unchecked-operands", "rank", f"{_BATCH_NORMS} {_SAMPLERS} mkldnn_rnn_layer_backward"),
    ("unchecked-operands", "rank", "_embedding_bag_backward"),
    ("unchecked-operands", "rank", "_scaled_dot_product_flash_attention_for_cpu_backward"),
    ("unchecked-operands", "size-mismatch", f"{_BATCH_NORMS} {_MARGINS} mkldnn_rnn_layer_backward"),
    ("unchecked-operands", "size-mismatch", "adaptive_max_pool2d_backward adaptive_max_pool3d_backward"),
    ("unchecked-operands", "size-mismatch", "fractional_max_pool3d_backward convolution_backward"),
    ("unchecked-operands", "size-mismatch", "_ctc_loss_backward _pack_padded_sequence_backward"),
    ("unchecked-operands", "size-mismatch", "_weight_norm_interface_backward"),
    ("unchecked-private", "bad-argument", f"{_OPTIMIZERS} {_RECURRENT} _fused_rms_norm"),
    ("unchecked-private", "dim-range", "_fft_c2c _fft_c2r"),
    ("unchecked-private", "dtype", f"{_OPTIMIZERS} lstm lstm_cell"),
    ("unchecked-private", "dtype", "_native_multi_head_attention _transformer_encoder_layer_fwd"),
    ("unchecked-private", "negative-stride", "_reshape_alias"),
    ("unchecked-private", "rank", f"{_RECURRENT} {_CELLS} _pad_circular _pdist_forward"),
    ("unchecked-private", "size-mismatch", f"{_OPTIMIZERS} {_RECURRENT} {_CELLS} _fused_rms_norm _fft_c2r"),
    ("unchecked-private", "size-mismatch", "_dirichlet_grad _standard_gamma_grad"),
    (
        "unchecked-private",
        "size-mismatch",
        "_native_multi_head_attention _weight_norm _weight_norm_interface",
    ),
]
_ONLY_IF_EMPTY = ("missing-kernels", "unchecked-empty")

_OVERLAP = "more than one element of the written-to tensor"
_PRODUCTS_IN_PLACE = "addbmm_ addmm_ addmv_ baddbmm_"
_DIVISIONS = "div div_ divide divide_ floor_divide floor_divide_ fmod fmod_ remainder remainder_"
_SOLVERS = """_linalg_check_errors _linalg_solve_ex linalg_solve_ex linalg_inv_ex linalg_cholesky_ex
    linalg_lu_factor_ex linalg_matrix_power matrix_power"""
_BAGS = "_embedding_bag _embedding_bag_forward_only embedding_bag _embedding_bag_backward"

# PyTorch rejects a call that the model accepts: the id, what PyTorch says, and the operators.
ACCEPTANCES = [
    ("element-values", "ZeroDivisionError", _DIVISIONS),
    ("element-values", "matrix is singular|is not positive-definite|is zero and using it", _SOLVERS),
    ("element-values", r"Expected idx >= 0|offsets\[|not in the valid range|index out of range", _BAGS),
    ("element-values", "< number of ones", "masked_scatter masked_scatter_ masked_select_backward"),
    ("element-values", "is invalid for input", "masked_scatter_backward"),
    ("element-values", r"indexing result of shape \[0", "index_put index_put_ _index_put_impl_"),
    ("element-values", "value cannot be converted to type", "mse_loss_backward smooth_l1_loss_backward"),
    ("element-values", r"Target \d+ is out of bounds", "nll_loss_backward nll_loss2d_backward"),
    ("element-values", "lengths along axis to sum", "segment_reduce"),
    ("element-values", "Class values must be smaller", "one_hot"),
    ("element-values", "Expected tensor to have size .* 'targets'", "ctc_loss"),
    ("argument-overlap", "detach views in-place", "detach_"),
    ("late-overlap", _OVERLAP, f"{_PRODUCTS_IN_PLACE} tril_ triu_"),
    ("missing-kernels", "Float can't be cast", f"{_PRODUCTS_IN_PLACE} addbmm"),
    ("missing-kernels", "cannot be converted to type uint8_t", "histc"),
    ("unwrapped-dims", "out_size == signal_size", "_fft_c2c _fft_c2r _fft_r2c"),
    (
        "kernel-strides",
        "index >= 0 && index <",
        "fractional_max_pool2d_backward fractional_max_pool3d_backward",
    ),
    ("kernel-strides", "view size", "isin"),
    ("kernel-strides", "memory descriptor", "gelu_backward"),
    ("kernel-strides", "num_channels == unpacked_output", "upsample_bicubic2d"),
]


def runs_on_cpu(op):
    if not op.name.startswith("aten::") or _NEEDS_MORE_THAN_A_CPU.search(op.name):
        return False
    has_kernel = torch._C._dispatch_has_kernel
    return not has_kernel(op.name) or torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name, "CPU")


def needs_another_cpu(call):
    """The model takes oneDNN to convolve bfloat16 and not float16, which depends on the processor."""
    supported = {
        ss.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        ss.float16: not torch.ops.mkldnn._is_mkldnn_fp16_supported(),
    }
    return "conv" in call.op.name and not supported.get(call.tensors[0].dtype, True)


def excuse(drawn, mismatch):
    if mismatch.aspects == ["strides"] and drawn.call.op.name == "aten::_fft_c2c":
        return "unwrapped-dims" if min(drawn.call.arguments["dim"]) < 0 else None
    if mismatch.aspects != ["rejection"]:
        return None
    if mismatch.expected.error is not None:
        return _excuse_for_rejecting(drawn, mismatch.expected.error.code)
    return excuse_for_accepting(drawn.call.op, str(mismatch.actual.error))


def _names(op, operators):
    return op.base_name.removeprefix("aten::") in operators.split()


def _excuse_for_rejecting(drawn, code):
    is_empty = any(tensor.numel() == 0 for tensor in drawn.call.tensors)
    has_doubtful_dtypes = drawn.mixes_dtypes or (is_empty and drawn.has_unusual_dtype)
    if not (drawn.is_mutated or (code == "dtype" and has_doubtful_dtypes)):
        return None
    for name, excused, operators in REJECTIONS:
        if code == excused and _names(drawn.call.op, operators) and (is_empty or name not in _ONLY_IF_EMPTY):
            return name
    return None


def excuse_for_accepting(op, complaint):
    if op.schema.outs and _OVERLAP in complaint:
        return "out-overlap"
    fitting = (name for name, said, ops in ACCEPTANCES if _names(op, ops) and re.search(said, complaint))
    return next(fitting, None)
