"""The fused attention kernels of the CPU and of CUDA, and their backwards."""

from typing import Any

from symshape.base import UnsupportedError
from symshape.dims import Int
from symshape.ops.mechanisms import backends, flops
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import allocate, dense_strides, fresh, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes, contiguous_strides, promote_types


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
    return (
        fresh_like(query),
        logsumexp,
        None,
        None,
        query.shape[2],
        key.shape[2],
        *_flash_random_state(query),
        fresh(query, (0,)),
    )


@rule("_scaled_dot_product_cudnn_attention", tags=Tag.ATTENTION, flops=flops.attention())
def cudnn_attention(query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> tuple[Any, ...]:
    _attn_bias, compute_log_sumexp, _dropout_p, _is_causal, return_debug_mask, _scale = rest
    _require_same_batch(query, key, value)
    _refuse_debug_mask(return_debug_mask)
    shape = (*query.shape[:3], value.shape[3])
    if value.shape[3] == query.shape[3]:
        output = fresh_like(query)
    else:
        order = stride_order(query.shape, [query.stride()])
        output = allocate(shape, dense_strides(shape, order), query.dtype, query.device)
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
    logsumexp = _efficient_logsumexp(query, (batch, heads, length), compute_log_sumexp)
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
    return *gradients, _bias_gradient(attn_bias)


def _bias_gradient(bias: Tensor) -> Tensor:
    require_rank(bias, 4, "the bias")
    *leading, columns = bias.shape
    padded = contiguous_strides((*leading, _rounded_up(columns, 16)))
    return allocate(bias.shape, padded, bias.dtype, bias.device)


# The kernels inside those above take (batch, length, heads, width), or sequences packed end to end.


def _heads_first(*tensors: Tensor) -> list[Tensor]:
    """As a batch of (heads, length, width), for the checks."""
    for tensor in tensors:
        require_rank(tensor, (3, 4), "each of query, key and value")
    batched = [(1, *each.shape)[-4:] for each in tensors]
    return [fresh(each, (b, h, n, d)) for each, (b, n, h, d) in zip(tensors, batched)]


@rule("_flash_attention_forward", tags=Tag.ATTENTION, flops=flops.attention(-3))
def inner_flash_attention(
    query: Tensor, key: Tensor, value: Tensor, cum_seq_q: Tensor | None, *rest: Any
) -> tuple[Tensor, ...]:
    return_debug_mask, block_table = rest[5], rest[-2]
    _refuse_debug_mask(return_debug_mask)
    if block_table is not None:
        unmodelled("paged keys")
    require_rank(query, 4 if cum_seq_q is None else 3, "query")
    heads_first = _heads_first(query, key, value)
    _require_same_batch(*heads_first)
    logsumexp = fresh(query, heads_first[0].shape[4 - query.dim() : 3], DType.float32)
    return fresh_like(query), logsumexp, *_flash_random_state(query), fresh(query, (0,))


@rule("_flash_attention_backward", tags=Tag.ATTENTION, flops=flops.attention(-3, is_backward=True))
def inner_flash_attention_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    _require_same_batch(*_heads_first(query, key, value))
    return fresh_like(query), fresh_like(key), fresh_like(value)


@rule("_efficient_attention_forward", tags=Tag.ATTENTION, flops=flops.attention(-3))
def inner_efficient_attention(query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> tuple[Any, ...]:
    _bias, starts, _key_starts, longest, longest_keys, _dropout_p, _mask_type, compute_log_sumexp = rest[:8]
    require_rank(query, 4, "query")
    _require_same_batch(*_heads_first(query, key, value))
    batch, length, heads, _ = query.shape
    if starts is not None:
        require_rank(starts, 1, "cu_seqlens_q")
        require(starts.shape[0] > 0 and longest is not None, "cu_seqlens_q needs a start and max_seqlen_q")
        batch, length = starts.shape[0] - 1, longest
    logsumexp = _efficient_logsumexp(query, (batch, heads, length), compute_log_sumexp)
    output = fresh(query, (*query.shape[:3], value.shape[3]))
    return (
        output,
        logsumexp,
        *_seed_and_offset(query),
        length,
        key.shape[1] if longest_keys is None else longest_keys,
    )


@rule("_efficient_attention_backward", tags=Tag.ATTENTION, flops=flops.attention(-3, is_backward=True))
def inner_efficient_attention_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, *rest: Any
) -> tuple[Tensor | None, ...]:
    *_, bias_requires_grad, _scale, _splits, _window, shares_storage = rest
    if shares_storage:
        unmodelled("gradients in one storage")
    require_rank(query, 4, "query")
    _require_same_batch(*_heads_first(query, key, value))
    grad_bias = _bias_gradient(bias) if bias is not None and bias_requires_grad else None
    return fresh(query), fresh(key), fresh(value), grad_bias


def _efficient_logsumexp(query: Tensor, shape: Shape, is_kept: bool) -> Tensor:
    *leading, length = shape
    padded = length if backends.attends_with_triton(query) else _rounded_up(length, 32)
    return fresh(query, checked_sizes((*leading, padded if is_kept else 0)), DType.float32)


def _flash_random_state(query: Tensor) -> tuple[Tensor, Tensor]:
    if backends.attends_with_triton(query):
        return _seed_and_offset(query)
    return fresh(query, (2,), DType.uint64), fresh(query, (), DType.uint64)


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
