"""Flash attention on the CPU, and the transformer's fast path."""

from typing import Any

from symshape.dims import Int, sym_min
from symshape.ops.kernels.common import (
    call,
    contiguous,
    depends_on_values,
    empty,
    into,
    kernel,
    options,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor


def _swap(*tensors: Tensor) -> list[Tensor]:
    """Between heads first and positions first."""
    return [aten.transpose.int(each, 1, 2) for each in tensors]


def _block_sizes(query: Tensor, key: Tensor) -> tuple[Int, Int]:
    """Blocks have 32 queries, or 64 from 192 positions on, or 256 from 768 on."""
    length = query.shape[2]
    rows = 32 + 32 * sym_min(length // 192, 1) + 192 * sym_min(length // 768, 1)
    return sym_min(rows, length), sym_min(key.shape[2], 512)


def _broadcast_mask(mask: Tensor | None, query: Tensor, key: Tensor) -> None:
    if mask is not None:
        sizes = mask.shape if mask.dim() == 4 else (1, 1, *mask.shape)
        mask = aten.expand.default(aten.view.default(mask, sizes), (*sizes[:2], query.shape[2], key.shape[2]))
        if mask.stride(3) != 0 and mask.stride(3) != 1:
            contiguous(mask)


@kernel("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(result: Any, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    batch, heads, length, width = query.shape
    dtype = accumulator(query.dtype)
    (out,) = _swap(aten.empty_like.default(query, **options(query)))
    logsumexp = empty(query, (batch, length, heads), dtype)
    _swap(query, key, value)
    _broadcast_mask(rest[2], query, key)
    rows, columns = _block_sizes(query, key)
    empty(query, (1, rows * (columns + 2 + width)), dtype)
    empty(query, (1, rows, 0 if dtype is query.dtype else columns))
    return _swap(out, logsumexp)


@kernel("_scaled_dot_product_flash_attention_for_cpu_backward")
def flash_attention_backward(result: Any, grad: Tensor, query: Tensor, key: Tensor, *rest: Any) -> Any:
    dtype = accumulator(query.dtype)
    operands = _swap(grad, query, key, *rest[:3])
    gradients = [zeros(each) for each in operands[1:4]]
    contiguous(operands[0])
    _broadcast_mask(rest[5], query, key)
    rows, columns = _block_sizes(query, key)
    empty(query, (1, 2 * rows * columns), dtype)
    empty(query, (1, 0 if dtype is query.dtype else 2 * rows * columns))
    empty(query, (rows,), dtype)
    return _swap(*gradients)


def _linear(x: Tensor, weight: Tensor, bias: Tensor, use_gelu: bool | None = None) -> Tensor:
    rows = aten.view.default(x, (x.shape[0] * x.shape[1], x.shape[2]))
    operands = bias, rows, aten.t.default(weight)
    if use_gelu is None:
        out = aten.addmm.default(*operands)
    else:
        made = unseen(x, (rows.shape[0], weight.shape[0]))
        out = call(aten._addmm_activation.default, *operands, use_gelu=use_gelu, gives=made)
    return aten.view.default(out, (*x.shape[:2], -1))


@kernel("_transform_bias_rescale_qkv")
def split_heads(result: Any, qkv: Tensor, bias: Tensor, heads: Int) -> Any:
    batch, *rest = result[0].shape
    joined = empty(qkv, (3, batch, *rest))
    contiguous(bias)
    joined = aten.view.default(joined, (3 * batch, *rest))
    return [aten.narrow.default(joined, 0, index * batch, batch) for index in range(3)]


@kernel("_native_multi_head_attention")
def multi_head_attention(
    result: Any, query: Tensor, key: Tensor, value: Tensor, width: Int, heads: Int, *rest: Any
) -> Any:
    """Self-attention, as in an encoder layer. The three inputs are taken to be one tensor."""
    qkv_weight, qkv_bias, weight, bias, mask, need_weights, *_ = rest
    if mask is not None or need_weights or query.numel() == 0:
        unmodelled("a mask, or returning the weights")
    if not query.impl.meta is key.impl.meta is value.impl.meta:
        unmodelled("inputs that differ")
    depends_on_values()
    batch, length, _ = query.shape
    transposed = aten.t.default(qkv_weight)
    qkv = aten.mm.default(aten.reshape.default(query, (batch * length, width)), transposed)
    qkv = aten._unsafe_view.default(qkv, (batch, length, 3 * width))
    split = (batch, heads, length, width // heads)
    flat = (batch * heads, *split[2:])
    parts = tuple(unseen(query, split) for _ in range(3))
    q, k, v = call(aten._transform_bias_rescale_qkv.default, qkv, qkv_bias, heads, gives=parts)
    scores = aten.bmm.default(
        aten.view.default(q, flat), aten.transpose.int(aten.view.default(k, flat), 2, 1)
    )
    scores = aten.view.default(scores, (batch, heads, length, length))
    into(aten._softmax.out, scores, scores, scores, 3, False)
    scores, v = aten.view.default(scores, (*flat[:2], length)), aten.view.default(v, flat)
    out = aten.reshape.default(q, flat)
    out = aten.view.default(into(aten.bmm.out, out, out, scores, v), split)
    out = aten.view.default(contiguous(aten.permute.default(out, (0, 2, 1, 3))), query.shape)
    return _linear(out, weight, bias)


@kernel("_transformer_encoder_layer_fwd")
def encoder_layer(result: Tensor, source: Tensor, width: Int, heads: Int, *rest: Any) -> Tensor:
    use_gelu, norm_first, eps = rest[4:7]
    mask, mask_type = rest[15:]

    def attend(x: Tensor) -> Any:
        settings = width, heads, *rest[:4], mask, False, True, mask_type
        return aten._native_multi_head_attention.default(x, x, x, *settings)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return _linear(_linear(x, rest[11], rest[12], use_gelu), rest[13], rest[14])

    x = source
    for block, norm in ((attend, rest[7:9]), (feed_forward, rest[9:11])):
        x = aten.add_.Tensor(block(aten.layer_norm.default(x, (width,), *norm, eps) if norm_first else x), x)
        x = x if norm_first else aten.layer_norm.default(x, (width,), *norm, eps)
    return x
