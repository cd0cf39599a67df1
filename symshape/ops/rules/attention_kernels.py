"""The fused attention kernels of the CPU and of CUDA, and their backwards."""

from typing import Any

from symshape.base import UnsupportedError
from symshape.dims import Int
from symshape.ops.mechanisms import flops
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.outputs import allocate, dense_strides, fresh, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_strides, promote_types


def _heads_second(like: Tensor, shape: Shape, dtype: DType) -> Tensor:
    """A new tensor of shape (batch, heads, length, ...) that is stored as (batch, length, heads, ...)."""
    batch, length, heads, *rest = contiguous_strides((shape[0], shape[2], shape[1], *shape[3:]))
    return allocate(shape, (batch, heads, length, *rest), dtype, like.device)


def _require_heads(query: Tensor, key: Tensor, value: Tensor) -> None:
    require_kind(query.dtype, FLOATING, "query")
    require_same_dtype(query=query, key=key, value=value)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        require_rank(tensor, 4, name)
        require_equal(query.shape[3], tensor.shape[3], f"the head sizes of query and {name}")


def _require_mask(mask: Tensor, query: Tensor, value: Tensor) -> None:
    require_rank(mask, (2, 4), "attn_mask")
    require_broadcasts_to(mask.shape[-2:], (query.shape[2], value.shape[2]), "attn_mask")
    with trusted():
        require_broadcasts_to(mask.shape[:-2], query.shape[:2], "attn_mask's batch and heads")


@rule("_scaled_dot_product_flash_attention_for_cpu", tags=Tag.ATTENTION, flops=flops.attention())
def flash_attention_for_cpu(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    _require_heads(query, key, value)
    require(dropout_p == 0, "dropout_p must be 0, got {}", dropout_p)
    if attn_mask is not None:
        require_dtype(attn_mask, (DType.float32, query.dtype), "attn_mask")
        _require_mask(attn_mask, query, value)
    return fresh_like(query), _heads_second(query, query.shape[:3], promote_types(query.dtype, DType.float32))


@rule(
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    tags=Tag.ATTENTION,
    flops=flops.attention(is_backward=True),
)
def flash_attention_for_cpu_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, out: Tensor, logsumexp: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    require_same_dtype(grad_out=grad_out, query=query, key=key, value=value, out=out)
    _require_heads(query, key, value)
    require_rank(grad_out, 4, "grad_out")
    require_rank(logsumexp, 3, "logsumexp")
    require_dtype(logsumexp, promote_types(query.dtype, DType.float32), "logsumexp")
    with trusted():
        require_equal(grad_out.shape[0], query.shape[0], "the batch sizes of grad_out and query")
        if (attn_mask := rest[2]) is not None:
            _require_mask(attn_mask, query, value)
    return tuple(_heads_second(each, each.shape, each.dtype) for each in (query, key, value))


@rule("_scaled_dot_product_flash_attention", tags=Tag.ATTENTION, flops=flops.attention())
def flash_attention(query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> tuple[Any, ...]:
    _require_heads(query, key, value)
    _require_same_batch(query, key, value)
    _dropout_p, _is_causal, return_debug_mask, _scale = rest
    _refuse_debug_mask(return_debug_mask)
    logsumexp = fresh(query, query.shape[:3], DType.float32)
    random_state = fresh(query, (2,), DType.uint64), fresh(query, (), DType.uint64)
    return (
        fresh_like(query),
        logsumexp,
        None,
        None,
        query.shape[2],
        key.shape[2],
        *random_state,
        fresh(query, (0,)),
    )


@rule("_scaled_dot_product_cudnn_attention", tags=Tag.ATTENTION, flops=flops.attention())
def cudnn_attention(query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> tuple[Any, ...]:
    _attn_bias, compute_log_sumexp, _dropout_p, _is_causal, return_debug_mask, _scale = rest
    _require_same_batch(query, key, value)
    _refuse_debug_mask(return_debug_mask)
    shape = (*query.shape[:3], value.shape[3])
    output = allocate(
        shape, dense_strides(shape, stride_order(query.shape, [query.stride()])), query.dtype, query.device
    )
    logsumexp = fresh(query, (*shape[:3], 1), DType.float32) if compute_log_sumexp else None
    return output, logsumexp, None, None, query.shape[2], key.shape[2], *_seed_and_offset(query), None


@rule("_scaled_dot_product_efficient_attention", tags=Tag.ATTENTION, flops=flops.attention())
def efficient_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_bias: Tensor | None, compute_log_sumexp: bool, *rest: Any
) -> tuple[Tensor, ...]:
    _require_same_batch(query, key, value)
    batch, heads, length, _ = query.shape
    if attn_bias is not None:
        require_broadcasts_to(attn_bias.shape, (batch, heads, length, key.shape[2]), "attn_bias")
    output = _heads_second(query, (batch, heads, length, value.shape[3]), query.dtype)
    logsumexp = fresh(
        query, (batch, heads, _rounded_up(length, 32) if compute_log_sumexp else 0), DType.float32
    )
    return output, logsumexp, *_seed_and_offset(query)


@rule(
    "_scaled_dot_product_flash_attention_backward",
    "_scaled_dot_product_cudnn_attention_backward",
    tags=Tag.ATTENTION,
    flops=flops.attention(is_backward=True),
)
def attention_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    _require_same_batch(query, key, value)
    return fresh_like(query), fresh_like(key), fresh_like(value)


@rule(
    "_scaled_dot_product_efficient_attention_backward",
    tags=Tag.ATTENTION,
    flops=flops.attention(is_backward=True),
)
def efficient_attention_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, attn_bias: Tensor, *rest: Any
) -> tuple[Tensor | None, ...]:
    *_, grad_input_mask, _is_causal, _scale = rest
    _require_same_batch(query, key, value)
    require_length(grad_input_mask, 4, "grad_input_mask")
    gradients = [_heads_second(each, each.shape, each.dtype) for each in (query, key, value)]
    if not grad_input_mask[3]:
        return *gradients, None
    require_rank(attn_bias, 4, "attn_bias")
    *leading, columns = attn_bias.shape
    padded = contiguous_strides((*leading, _rounded_up(columns, 16)))
    return *gradients, allocate(attn_bias.shape, padded, attn_bias.dtype, attn_bias.device)


def _require_same_batch(query: Tensor, key: Tensor, value: Tensor) -> None:
    require_same_dtype(query=query, key=key, value=value)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        require_rank(tensor, 4, name)
    require_equal(query.shape[0], key.shape[0], "the batch sizes of query and key")
    require_equal(query.shape[3], key.shape[3], "the head sizes of query and key")
    require_shape(value, (*key.shape[:3], value.shape[3]), "value")


def _refuse_debug_mask(return_debug_mask: bool) -> None:
    if return_debug_mask:
        raise UnsupportedError("no-rule", "the debug mask's size depends on the GPU")


def _seed_and_offset(like: Tensor) -> tuple[Tensor, Tensor]:
    return fresh(like, (), DType.int64), fresh(like, (), DType.int64)


def _rounded_up(size: Int, step: int) -> Int:
    return (size + step - 1) // step * step
