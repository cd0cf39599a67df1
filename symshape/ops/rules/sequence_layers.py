"""Layers over sequences that PyTorch runs as one call: recurrent layers, and the transformer's fast path."""

from typing import Any

from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import allocate, fresh
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_strides


@rule("gru.input", "rnn_tanh.input", "rnn_relu.input")
def recurrent(
    input: Tensor,
    hx: Tensor,
    params: tuple[Tensor, ...],
    has_biases: bool,
    num_layers: Int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    """The output is stored one step after another, even if its batch dim comes first."""
    require_rank(input, 3, "input")
    require(len(params) >= 2, "params must hold each layer's weights, got {} tensors", len(params))
    for weight in params[:2]:
        require_rank(weight, 2, "a weight")
    require_same_dtype(input=input, hx=hx, params=params[0])
    require_equal(input.shape[2], params[0].shape[1], "input's features and the first weight's columns")
    batch, steps = input.shape[:2] if batch_first else input.shape[1::-1]
    require(steps > 0, "input must have at least one step, got shape {}", input.shape)
    directions, width = 1 + bidirectional, params[1].shape[1]
    require_shape(hx, (num_layers * directions, batch, width), "hx")
    step, sample, _ = contiguous_strides((steps, batch, directions * width))
    strides = (sample, step, 1) if batch_first else (step, sample, 1)
    return allocate((*input.shape[:2], directions * width), strides, input.dtype, input.device), fresh(hx)


@rule("lstm.input")
def lstm(input: Tensor, hx: tuple[Tensor, ...], params: tuple[Tensor, ...], *rest: Any) -> tuple[Tensor, ...]:
    require_length(hx, 2, "hx")
    output, hidden = recurrent(input, hx[0], params, *rest)
    require_shape(hx[1], (*hidden.shape[:2], params[0].shape[0] // 4), "the cell state")
    return output, hidden, fresh(hx[1])


def _require_embedded(sequence: Tensor, name: str, embed_dim: Int, heads: Int) -> None:
    require_rank(sequence, 3, name)
    require_equal(sequence.shape[2], embed_dim, f"{name}'s last size and embed_dim")
    require(heads > 0, "the number of heads must be positive, got {}", heads)
    require(embed_dim % heads == 0, "embed_dim must be a multiple of the {} heads, got {}", heads, embed_dim)


@rule("_native_multi_head_attention")
def multi_head_attention(
    query: Tensor, key: Tensor, value: Tensor, embed_dim: Int, num_head: Int, *rest: Any
) -> tuple[Tensor, Tensor | None]:
    *_, need_weights, average_attn_weights, _mask_type = rest
    _require_embedded(query, "query", embed_dim, num_head)
    require_shape(key, query.shape, "key")
    require_shape(value, query.shape, "value")
    if not need_weights or query.numel() == 0:
        return fresh(query), None
    batch, length, _ = query.shape
    heads = () if average_attn_weights else (num_head,)
    return fresh(query), fresh(query, (batch, *heads, length, length))


@rule("_transformer_encoder_layer_fwd")
def transformer_encoder_layer(src: Tensor, embed_dim: Int, num_heads: Int, *rest: Any) -> Tensor:
    _require_embedded(src, "src", embed_dim, num_heads)
    return fresh(src)
