"""The transformer's fast path, in which PyTorch runs a whole layer as one call."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor


def _require_attention(
    sequence: Tensor, name: str, embed_dim: Int, heads: Int, parameters: Sequence[Tensor]
) -> None:
    qkv_weight, qkv_bias, proj_weight, proj_bias = parameters
    require_rank(sequence, 3, name)
    require_equal(sequence.shape[2], embed_dim, f"{name}'s last size and embed_dim")
    require(heads > 0, "the number of heads must be positive, got {}", heads)
    require(embed_dim % heads == 0, "embed_dim must be a multiple of the {} heads, got {}", heads, embed_dim)
    require_shape(qkv_bias, (3 * embed_dim,), "qkv's bias")
    _require_linear(sequence, "qkv", qkv_weight, qkv_bias, embed_dim, 3 * embed_dim)
    _require_linear(sequence, "proj", proj_weight, proj_bias, embed_dim, embed_dim)


def _require_linear(input: Tensor, name: str, weight: Tensor, bias: Tensor, columns: Int, rows: Int) -> None:
    require_shape(weight, (rows, columns), f"{name}'s weight")
    require_broadcasts_to(bias.shape, (input.shape[0] * input.shape[1], rows), f"{name}'s bias")
    require_same_dtype(input=input, weight=weight, bias=bias)


@rule("_native_multi_head_attention", tags=Tag.CONTRACTS)
def multi_head_attention(
    query: Tensor, key: Tensor, value: Tensor, embed_dim: Int, num_head: Int, *rest: Any
) -> tuple[Tensor, Tensor | None]:
    *parameters, _mask, need_weights, average_attn_weights, _mask_type = rest
    _require_attention(query, "query", embed_dim, num_head, parameters)
    require_shape(key, query.shape, "key")
    require_shape(value, query.shape, "value")
    require_same_dtype(query=query, key=key, value=value)
    if query.numel() == 0:
        return fresh_like(query), None
    batch, length, _ = query.shape
    heads = () if average_attn_weights else (num_head,)
    return fresh(query), fresh(query, (batch, *heads, length, length)) if need_weights else None


@rule("_transformer_encoder_layer_fwd", tags=Tag.CONTRACTS)
def transformer_encoder_layer(src: Tensor, embed_dim: Int, num_heads: Int, *rest: Any) -> Tensor:
    if src.numel() == 0:
        return fresh_like(src)
    _require_attention(src, "src", embed_dim, num_heads, rest[:4])
    *norms, up_weight, up_bias, down_weight, down_bias = rest[7:15]
    for parameter in norms:
        require_shape(parameter, (embed_dim,), "a norm's weight or bias")
        require_same_dtype(src=src, norm=parameter)
    require_rank(up_weight, 2, "ffn_weight_1")
    _require_linear(src, "ffn 1", up_weight, up_bias, embed_dim, up_weight.shape[0])
    _require_linear(src, "ffn 2", down_weight, down_bias, up_weight.shape[0], embed_dim)
    return fresh(src)
