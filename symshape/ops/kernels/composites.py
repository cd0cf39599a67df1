"""Composites whose rules call the very parts that PyTorch calls, and operators that only pass a call on."""

from typing import Any

from symshape.dims import known
from symshape.ops.kernels.common import adds_no_calls, call, kernel
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op, overload_names
from symshape.ops.results import tensors_in
from symshape.ops.schema import pytorch_schemas


def _overloads(names: str, but: str = "") -> list[str]:
    """Of each operator and of its in-place form, all overloads but those that end in `out` or `but`."""
    found = (
        each
        for name in names.split()
        for suffix in ("", "_")
        for each in overload_names(f"aten::{name}{suffix}")
    )
    endings = ("out", *but.split())
    return [each.removeprefix("aten::") for each in found if not each.partition(".")[2].endswith(endings)]


def _is_unusual(*args: Any) -> bool:
    """PyTorch takes other ways for complex and for empty tensors."""
    return any(each.dtype.is_complex or known(each.numel() == 0) for each in tensors_in(args))


adds_no_calls(
    "reshape reshape_as view_as unflatten.int narrow chunk split.sizes",
    "contiguous expand_as meshgrid meshgrid.indexing",
    "broadcast_to broadcast_tensors to.dtype to.device to.dtype_layout to.other type_as mT numpy_T swapaxes",
    "swapdims movedim.intlist tensor_split.indices tensor_split.sections real imag positive",
    "dim numel stride.int storage_offset is_contiguous is_contiguous.memory_format",
    "is_floating_point is_same_size",
    "sym_size.int sym_stride.int sym_numel sym_storage_offset sym_is_contiguous promote_types",
    "result_type.Tensor result_type.Scalar result_type.Scalar_Tensor _local_scalar_dense",
    "size size.int is_leaf output_nr _version is_complex",
    "square square_ concat concatenate where.Scalar where.ScalarSelf where.ScalarOther",
    *_overloads("__and__ __or__ __xor__ __iand__ __ior__ __ixor__ absolute negative subtract"),
    *_overloads("greater greater_equal less less_equal not_equal arcsin arccos arctan arctan2"),
    *_overloads("multiply divide true_divide", but="Scalar Scalar_mode out_mode"),
    any_device=True,
)
adds_no_calls(
    "linear einsum outer tile diff argsort argsort.stable repeat_interleave.self_int sum_to_size pad",
    "softmax.int log_softmax.int layer_norm batch_norm _weight_norm",
    "dropout dropout_ feature_dropout feature_dropout_ relu6 selu selu_ prelu log_sigmoid",
    "max_pool1d_with_indices max_pool2d max_pool3d avg_pool1d grid_sampler",
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d nll_loss nll_loss2d l1_loss",
    "embedding_backward gather_backward index_select_backward value_selecting_reduction_backward",
    "_scaled_dot_product_attention_math _fused_sdp_choice",
    "upsample_linear1d.vec upsample_bilinear2d.vec upsample_bicubic2d.vec upsample_trilinear3d.vec",
    *(f"{name}{rank}d.vec" for name in ("upsample_nearest", "_upsample_nearest_exact") for rank in (1, 2, 3)),
    *_overloads(
        " ".join(
            name[6:] for name in pytorch_schemas() if name.startswith("aten::_foreach_") and name[-1] != "_"
        )
    ),
)
adds_no_calls(
    *_overloads("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"),
    "_convolution_mode _batch_norm_impl_index",
    unless=_is_unusual,
)
adds_no_calls("flatten.using_ints", any_device=True, unless=lambda self, *_: self.dim() == 0)
# A floating mask may require grad, which flash attention does not serve.
adds_no_calls(
    "scaled_dot_product_attention",
    unless=lambda q, k, v, mask, *_: (
        _is_unusual(q, k, v) or (mask is not None and mask.dtype.is_floating_point)
    ),
)
adds_no_calls(
    "group_norm",
    unless=lambda input, groups, *rest: (
        not all(known(each.impl.sym_is_contiguous()) for each in tensors_in(rest))
    ),
)
adds_no_calls("rms_norm _fused_rms_norm", unless=lambda input, *_: not known(input.impl.sym_is_contiguous()))
adds_no_calls(
    *(f"fft_{name}{rank}" for name in ("fft", "ifft", "rfft", "irfft") for rank in ("", "2", "n")),
    "fft_fftshift fft_ifftshift conj pairwise_distance",
)


def _passes_on(name: str, target: str, *extra: Any) -> None:
    @kernel(name, any_device=True)
    def pass_on(result: Any, *args: Any) -> None:
        op = find_op(target)
        positional, keywords = op.split_arguments((*args, *extra))
        call(op, *positional, **keywords, gives=result)


for _name, _target in {
    "max.other": "maximum",
    "min.other": "minimum",
    "_conj": "alias",
    "clip": "clamp",
    "clip_": "clamp_",
    "item": "_local_scalar_dense",
    "is_nonzero": "item",
    "_is_all_true": "all",
    "_is_any_true": "any",
    "_unsafe_index.Tensor": "index.Tensor",
    "_unsafe_index_put": "index_put",
    "floor_divide.Scalar": "floor_divide",
    "div.Scalar_mode": "div.Tensor_mode",
    "div_.Scalar_mode": "div_.Tensor_mode",
}.items():
    _passes_on(_name, _target)
for _base in (
    "add",
    "sub",
    "div",
    "remainder",
    "fmod",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "copysign",
):
    _passes_on(f"{_base}.Scalar", f"{_base}.Tensor")
    _passes_on(f"{_base}_.Scalar", f"{_base}_.Tensor")
_passes_on("mul.Scalar", "mul.Tensor")
_passes_on("relu", "clamp_min", 0)
_passes_on("relu_", "clamp_min_", 0)
_passes_on("index_put_", "_index_put_impl_", False)


@kernel("ger")
def ger(result: Any, *vectors: Any) -> Any:
    return aten.outer.default(*vectors)


@kernel("vdot")
def vdot(result: Any, *vectors: Any) -> Any:
    if result.dtype.is_complex:
        unmodelled("complex vectors")
    return aten.dot.default(*vectors)
