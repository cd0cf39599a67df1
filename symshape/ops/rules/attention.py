"""Scaled dot-product attention: the choice of a kernel, and the kernels."""

from typing import Any

from symshape.dims import Bool, known, sym_all, sym_any
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
)
from symshape.ops.mechanisms.outputs import allocate, fresh, fresh_like
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_strides, promote_types


@composite("scaled_dot_product_attention")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    require_same_dtype(query=query, key=key, value=value)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        require_min_rank(tensor, 2, name)
    if attn_mask is not None:
        require_dtype(attn_mask, (DType.bool, DType.float32, query.dtype), "attn_mask")
    if sym_any(size == 0 for size in (query.shape[-2], *value.shape)):
        return _attend_to_nothing(query, key, value)
    mask = None if attn_mask is None else _additive(attn_mask, query.dtype)
    if dropout_p == 0 and _suits_flash_kernel(query, key, value, attn_mask, enable_gqa):
        kernel = aten._scaled_dot_product_flash_attention_for_cpu.default
        return kernel(query, key, value, dropout_p, is_causal, attn_mask=mask, scale=scale)[0]
    kernel = aten._scaled_dot_product_attention_math.default
    return kernel(query, key, value, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa)[0]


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


def _suits_flash_kernel(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, enable_gqa: bool
) -> Bool:
    operands = (query, key, value)
    if not query.dtype.is_floating_point or any(each.dim() != 4 for each in operands):
        return False
    batch, heads, length, width = query.shape
    key_heads, key_length = key.shape[1:3]
    conditions = [key_length != 0, key_heads == value.shape[1]]
    conditions.append(heads % key_heads == 0 if enable_gqa else heads == key_heads)
    conditions += [
        (each.shape[0] == batch) & (each.shape[3] == width) & (each.stride(3) == 1) for each in operands
    ]
    if mask is not None:
        sizes = zip(reversed(mask.shape), (key_length, length, heads, batch))
        conditions += [mask.dim() in (2, 4), *[(size == wanted) | (size == 1) for size, wanted in sizes]]
    return sym_all(conditions)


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


@rule("_scaled_dot_product_flash_attention_for_cpu")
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
        require_rank(attn_mask, (2, 4), "attn_mask")
        require_broadcasts_to(attn_mask.shape[-2:], (query.shape[2], value.shape[2]), "attn_mask")
    return fresh_like(query), _heads_second(query, query.shape[:3], promote_types(query.dtype, DType.float32))


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def flash_attention_for_cpu_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, out: Tensor, logsumexp: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    require_same_dtype(grad_out=grad_out, query=query, key=key, value=value, out=out)
    _require_heads(query, key, value)
    require_rank(grad_out, 4, "grad_out")
    require_rank(logsumexp, 3, "logsumexp")
    require_dtype(logsumexp, promote_types(query.dtype, DType.float32), "logsumexp")

    return tuple(_heads_second(each, each.shape, each.dtype) for each in (query, key, value))


@composite("_scaled_dot_product_attention_math")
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
    return aten.to.dtype(tensor, DType.float32) if tensor.dtype in (DType.float16, DType.bfloat16) else tensor


def _with_heads_of(query: Tensor, tensor: Tensor, name: str) -> Tensor:
    require_min_rank(query, 3, "query")
    require_min_rank(tensor, 3, name)
    heads, own = query.shape[-3], tensor.shape[-3]
    message = "{}'s heads must divide query's {} heads, got {}"
    require(own > 0, message, name, heads, own, code="size-mismatch")
    require(heads % own == 0, message, name, heads, own, code="size-mismatch")
    return tensor if known(heads == own) else aten.repeat_interleave.self_int(tensor, heads // own, -3)
