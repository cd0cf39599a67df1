"""Scaled dot-product attention: the choice of a kernel, and the plain way when none fits."""

from typing import Any

from symshape.devices import CPU
from symshape.dims import Bool, known, sym_all, sym_any, sym_equal
from symshape.ops.mechanisms import flops
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_min_rank,
    require_same_dtype,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.namespace import aten
from symshape.ops.registry import composite
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

_NARROW = (DType.float16, DType.bfloat16)
_MAX_FLASH_WIDTH = 256


@composite("scaled_dot_product_attention", tags=Tag.ATTENTION, flops=flops.attention())
def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, *settings: Any
) -> Tensor:
    require_same_dtype(query=query, key=key, value=value)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        require_min_rank(tensor, 2, name)
    if attn_mask is not None:
        require_dtype(attn_mask, (DType.bool, DType.float32, query.dtype), "attn_mask")
    return _attend(query, key, value, attn_mask, *settings)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    if sym_any(size == 0 for size in (query.shape[-2], *value.shape)):
        return _attend_to_nothing(query, key, value)
    mask = None if attn_mask is None else _additive(attn_mask, query.dtype)
    if query.device == CPU and dropout_p == 0 and _suits_cpu_kernel(query, key, value, mask, enable_gqa):
        kernel = aten._scaled_dot_product_flash_attention_for_cpu.default
        return kernel(query, key, value, dropout_p, is_causal, attn_mask=mask, scale=scale)[0]
    if query.device.type == "cuda":
        if mask is None and _suits_flash_kernel(query, key, value, is_causal, enable_gqa):
            kernel = aten._scaled_dot_product_flash_attention.default
            return kernel(query, key, value, dropout_p, is_causal, scale=scale)[0]
        if _suits_efficient_kernel(query, key, value):
            kernel = aten._scaled_dot_product_efficient_attention.default
            return kernel(query, key, value, mask, False, dropout_p, is_causal, scale=scale)[0]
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


def _is_one_batch(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> Bool:
    if not query.dtype.is_floating_point or any(each.dim() != 4 for each in (query, key, value)):
        return False
    (batch, heads), (value_batch, value_heads) = query.shape[:2], value.shape[:2]
    heads_fit = heads % value_heads == 0 if enable_gqa else heads == value_heads
    return sym_all([batch == value_batch, sym_equal(key.shape[:2], value.shape[:2]), heads_fit])


def _is_fusable(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> Bool:
    """What every fused kernel needs: one batch of heads, whose rows have no gaps."""
    conditions = [
        _is_one_batch(query, key, value, enable_gqa),
        key.shape[-2] != 0,
        key.shape[-1] == query.shape[-1],
    ]
    return sym_all([*conditions, *[each.stride(-1) == 1 for each in (query, key, value)]])


def _suits_cpu_kernel(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, enable_gqa: bool
) -> Bool:
    fusable = _is_fusable(query, key, value, enable_gqa) & (query.shape[-1] == value.shape[-1])
    if mask is None:
        return fusable
    if mask.dim() < 2 and _is_one_batch(query, key, value, enable_gqa):
        require_min_rank(mask, 2, "attn_mask")
    sizes = zip(reversed(mask.shape), (key.shape[-2], *reversed(query.shape[:-1])))
    return sym_all(
        [fusable, mask.dim() in (2, 4), *[(size == wanted) | (size == 1) for size, wanted in sizes]]
    )


def _suits_flash_kernel(query: Tensor, key: Tensor, value: Tensor, is_causal: bool, enable_gqa: bool) -> Bool:
    width = query.shape[-1]
    is_square = not is_causal or query.shape[-2] == key.shape[-2]
    fits = (width == value.shape[-1]) & (width <= _MAX_FLASH_WIDTH) & is_square
    return query.dtype in _NARROW and _is_fusable(query, key, value, enable_gqa) & fits


def _suits_efficient_kernel(query: Tensor, key: Tensor, value: Tensor) -> Bool:
    is_aligned = sym_all(each.shape[-1] * each.dtype.itemsize % 16 == 0 for each in (query, value))
    return query.dtype is not DType.float64 and _is_fusable(query, key, value, False) & is_aligned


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
    return aten.to.dtype(tensor, DType.float32) if tensor.dtype in _NARROW else tensor


def _with_heads_of(query: Tensor, tensor: Tensor, name: str) -> Tensor:
    require_min_rank(query, 3, "query")
    require_min_rank(tensor, 3, name)
    heads, own = query.shape[-3], tensor.shape[-3]
    message = "{}'s heads must divide query's {} heads, got {}"
    require(own > 0, message, name, heads, own, code="size-mismatch")
    require(heads % own == 0, message, name, heads, own, code="size-mismatch")
    return tensor if known(heads == own) else aten.repeat_interleave.self_int(tensor, heads // own, -3)
