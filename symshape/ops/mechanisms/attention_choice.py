"""Which kernel PyTorch picks for a call of `scaled_dot_product_attention`."""

from collections.abc import Callable
from typing import NamedTuple

from symshape.dims import Bool, sym_all, sym_equal
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.backends import AttentionKernel
from symshape.ops.mechanisms.checks import require_min_rank
from symshape.ops.tensor import Tensor

_CUDNN_MAX_WIDTH = 128
_CUDNN_MAX_BATCH = 65535


class Attention(NamedTuple):
    """A call's arguments."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    dropout_p: float
    is_causal: bool
    scale: float | None
    enable_gqa: bool


def choose_kernel(call: Attention) -> AttentionKernel:
    suits = {AttentionKernel.FLASH: _suits_cpu} if backends.has_cpu_attention(call.query) else _SUITS_GPU
    kernels = backends.attention_kernels(call.query)
    fitting = (kernel for kernel in kernels if kernel is AttentionKernel.MATH or suits[kernel](call))
    return next(fitting, AttentionKernel.MATH)


def _is_one_batch(call: Attention, shares_heads: bool) -> Bool:
    query, key, value = call[:3]
    if not query.dtype.is_floating_point or any(each.dim() != 4 for each in (query, key, value)):
        return False
    (batch, heads), (value_batch, value_heads) = query.shape[:2], value.shape[:2]
    heads_fit = heads % value_heads == 0 if shares_heads else heads == value_heads
    return sym_all([batch == value_batch, sym_equal(key.shape[:2], value.shape[:2]), heads_fit])


def _is_fusable(call: Attention, shares_heads: bool) -> Bool:
    """What every fused kernel needs: one batch of heads, whose rows have no gaps."""
    query, key, value = call[:3]
    conditions = [_is_one_batch(call, shares_heads), key.shape[-2] != 0, key.shape[-1] == query.shape[-1]]
    return sym_all([*conditions, *[each.stride(-1) == 1 for each in (query, key, value)]])


def _mask_fits(call: Attention) -> Bool:
    """Whether it has two or four dims, and broadcasts to the scores."""
    if call.mask is None:
        return True
    sizes = zip(reversed(call.mask.shape), (call.key.shape[-2], *reversed(call.query.shape[:-1])))
    return sym_all([call.mask.dim() in (2, 4), *[(size == wanted) | (size == 1) for size, wanted in sizes]])


def _mask_has_no_gaps(call: Attention) -> Bool:
    return call.mask is None or (call.mask.dim() > 0 and call.mask.stride(-1) == 1)


def _suits_cpu(call: Attention) -> Bool:
    if call.dropout_p != 0:
        return False
    if call.mask is not None and call.mask.dim() < 2 and _is_one_batch(call, call.enable_gqa):
        require_min_rank(call.mask, 2, "attn_mask")
    has_one_width = call.query.shape[-1] == call.value.shape[-1]
    return sym_all([_is_fusable(call, call.enable_gqa), has_one_width, _mask_fits(call)])


def _suits_flash(call: Attention) -> Bool:
    query, key, value = call[:3]
    width = query.shape[-1]
    conditions = [
        call.mask is None,
        _is_fusable(call, call.enable_gqa),
        width == value.shape[-1],
        width <= backends.flash_width_limit(query),
        not call.is_causal or query.shape[-2] == key.shape[-2],
    ]
    if backends.keeps_for_backward(query) and not backends.flash_trains_wide_heads(query):
        conditions.append((width <= 192) | (call.dropout_p == 0 and width > 224))
    return sym_all(conditions)


def _suits_efficient(call: Attention) -> Bool:
    alignment = backends.efficient_alignment(call.query)
    is_aligned = sym_all(each.shape[-1] % alignment == 0 for each in (call.query, call.value))
    return sym_all([_is_fusable(call, False), is_aligned, _mask_has_no_gaps(call)])


def _suits_cudnn(call: Attention) -> Bool:
    query, key, value = call[:3]
    width, value_width = query.shape[-1], value.shape[-1]
    is_narrow = (width <= _CUDNN_MAX_WIDTH) & (value_width <= _CUDNN_MAX_WIDTH)
    return sym_all(
        [
            _is_fusable(call, call.enable_gqa),
            _mask_fits(call),
            _mask_has_no_gaps(call),
            *[size <= _CUDNN_MAX_BATCH for size in query.shape[:2]],
            is_narrow | ((width == 192) & (value_width == 128)),
            (width % 8 == 0) & (value_width % 8 == 0),
            key.shape[-2] != 1,
            call.dropout_p == 0 or query.shape[-2] != 1,
        ]
    )


_SUITS_GPU: dict[AttentionKernel, Callable[[Attention], Bool]] = {
    AttentionKernel.FLASH: _suits_flash,
    AttentionKernel.EFFICIENT: _suits_efficient,
    AttentionKernel.CUDNN: _suits_cudnn,
}
