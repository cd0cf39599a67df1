"""Scaled dot-product attention: the calls of each kernel, and the plain way when none fits."""

from typing import Any

from symshape.dims import known, sym_all, sym_any
from symshape.ops.mechanisms import backends, flops
from symshape.ops.mechanisms.attention_choice import Attention, choose_kernel
from symshape.ops.mechanisms.backends import AttentionKernel
from symshape.ops.mechanisms.checks import (
    expected,
    require,
    require_dtype,
    require_min_rank,
    require_same_dtype,
    trusted,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import HALF_PRECISION
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

_ALIGNMENT = 8
"""Of a head's width for flash attention, and of the mask's rows for efficient attention."""


@composite("scaled_dot_product_attention", tags=Tag.ATTENTION, flops=flops.attention())
def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, *settings: Any
) -> Tensor:
    require_same_dtype(query=query, key=key, value=value)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        require_min_rank(tensor, 2, name)
    if attn_mask is not None:
        require_dtype(attn_mask, (DType.bool, DType.float32, query.dtype), "attn_mask")
    if sym_any(size == 0 for size in (query.shape[-2], *value.shape)):
        return _attend_to_nothing(query, key, value)
    call = Attention(query, key, value, attn_mask, *settings)
    kernel = choose_kernel(call)
    if attn_mask is not None:
        call = call._replace(mask=_additive(attn_mask, query.dtype))
    result: Tensor = _KERNELS[kernel](call)
    return result


@rule("_fused_sdp_choice", tags=Tag.METADATA_ONLY)
def fused_choice(*args: Any) -> int:
    call = Attention(*args)
    with trusted():
        for name, tensor in zip(Attention._fields[:3], args):
            require_min_rank(tensor, 2, name)
        require_same_dtype(query=call.query, key=call.key, value=call.value)
        require(sym_all(each.numel() > 0 for each in args[:3]), "query, key and value must not be empty")
    return int(choose_kernel(call))


def _by_math(call: Attention) -> Any:
    kernel = aten._scaled_dot_product_attention_math.default
    return kernel(*call[:6], scale=call.scale, enable_gqa=call.enable_gqa)[0]


def _by_flash(call: Attention) -> Any:
    if backends.has_cpu_attention(call.query):
        kernel = aten._scaled_dot_product_flash_attention_for_cpu.default
        return kernel(*call[:3], call.dropout_p, call.is_causal, attn_mask=call.mask, scale=call.scale)[0]
    kernel, width = aten._scaled_dot_product_flash_attention.default, call.query.shape[-1]
    if width % _ALIGNMENT == 0:
        return kernel(*call[:3], call.dropout_p, call.is_causal, scale=call.scale)[0]
    padded = kernel(*map(_padded, call[:3]), call.dropout_p, call.is_causal, scale=call.scale)[0]
    return aten.slice.Tensor(padded, -1, 0, width)


def _by_efficient(call: Attention) -> Any:
    query, key, value, mask = call[:4]
    if mask is not None:
        if not expected(sym_all(stride % _ALIGNMENT == 0 for stride in mask.stride()[:-1])):
            mask = aten.slice.Tensor(_padded(mask), -1, 0, mask.shape[-1])
        mask = aten.expand.default(mask, (*query.shape[:3], key.shape[2]))
    kernel = aten._scaled_dot_product_efficient_attention.default
    keeps = backends.keeps_for_backward(query)
    return kernel(query, key, value, mask, keeps, call.dropout_p, call.is_causal, scale=call.scale)[0]


def _by_cudnn(call: Attention) -> Any:
    kernel, keeps = aten._scaled_dot_product_cudnn_attention.default, backends.keeps_for_backward(call.query)
    return kernel(*call[:4], keeps, call.dropout_p, call.is_causal, scale=call.scale)[0]


_KERNELS = {
    AttentionKernel.MATH: _by_math,
    AttentionKernel.FLASH: _by_flash,
    AttentionKernel.EFFICIENT: _by_efficient,
    AttentionKernel.CUDNN: _by_cudnn,
}


def _padded(tensor: Tensor) -> Tensor:
    return aten.pad.default(tensor, (0, _ALIGNMENT - tensor.shape[-1] % _ALIGNMENT))


def _attend_to_nothing(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Zeros, to which PyTorch adds a multiple of the operands' sums for autograd's sake."""
    dtype = DType.int64 if query.dtype is DType.bool else query.dtype
    zeros = aten.zeros.default((*query.shape[:-1], value.shape[-1]), dtype=dtype, device=query.device)
    return aten.add.Tensor(zeros, fresh(zeros, ()))


def _additive(mask: Tensor, dtype: DType) -> Tensor:
    """A boolean mask as one that is added to the scores."""
    if mask.dtype is not DType.bool:
        return mask
    blocked = aten.scalar_tensor.default(float("-inf"), dtype=dtype, device=mask.device)
    return aten.where.ScalarSelf(mask, 0.0, blocked)


@composite("_scaled_dot_product_attention_math", tags=Tag.ATTENTION, flops=flops.attention())
def attention_by_parts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    dropout_mask: Tensor | None,
    scale: float | None,
    enable_gqa: bool,
) -> tuple[Tensor, Tensor]:
    require(attn_mask is None or not is_causal, "attn_mask must be None when is_causal is set")
    require_min_rank(key, 2, "key")
    require_min_rank(query, 2 if is_causal else 1, "query")
    dtype = query.dtype
    query, key, value = (_widened(each) for each in (query, key, value))
    # PyTorch splits the scale between query and key. Its value changes no metadata.
    query = aten.mul.Scalar(query, 1.0)
    if is_causal:
        allowed = aten.ones.default((query.shape[-2], key.shape[-2]), dtype=DType.bool, device=query.device)
        attn_mask = _additive(aten.tril.default(allowed), query.dtype)
    if enable_gqa:
        key, value = _with_heads_of(query, key, "key"), _with_heads_of(query, value, "value")
    scores = aten.matmul.default(query, aten.mul.Scalar(aten.transpose.int(key, -2, -1), 1.0))
    if attn_mask is not None:
        scores = aten.add_.Tensor(scores, attn_mask)
    weights = aten._safe_softmax.default(scores, -1)
    if dropout_p > 0:
        weights = aten.dropout.default(weights, dropout_p, True)
    returned_weights = aten.to.dtype(weights, dtype)
    return aten.to.dtype(aten.matmul.default(weights, value), dtype), returned_weights


def _widened(tensor: Tensor) -> Tensor:
    return aten.to.dtype(tensor, DType.float32) if tensor.dtype in HALF_PRECISION else tensor


def _with_heads_of(query: Tensor, tensor: Tensor, name: str) -> Tensor:
    require_min_rank(query, 3, "query")
    require_min_rank(tensor, 3, name)
    heads, own = query.shape[-3], tensor.shape[-3]
    message = "{}'s heads must divide query's {} heads, got {}"
    require(own > 0, message, name, heads, own, code="size-mismatch")
    require(heads % own == 0, message, name, heads, own, code="size-mismatch")
    return tensor if known(heads == own) else aten.repeat_interleave.self_int(tensor, heads // own, -3)
