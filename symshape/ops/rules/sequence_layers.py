"""Layers over sequences that PyTorch runs as one call: recurrent layers, and the transformer's fast path."""

from collections.abc import Sequence
from typing import Any

from symshape.base import UnsupportedError
from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import allocate, fresh, fresh_like
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape, contiguous_strides


@rule("rnn_tanh.input", "rnn_relu.input")
def rnn(input: Tensor, hx: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return _recurrent(1, input, (hx,), *rest)


@rule("gru.input")
def gru(input: Tensor, hx: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return _recurrent(3, input, (hx,), *rest)


@rule("lstm.input")
def lstm(input: Tensor, hx: tuple[Tensor, ...], *rest: Any) -> tuple[Tensor, ...]:
    require_length(hx, 2, "hx")
    return _recurrent(4, input, hx, *rest)


def _recurrent(
    gates: int,
    input: Tensor,
    states: tuple[Tensor, ...],
    params: tuple[Tensor, ...],
    has_biases: bool,
    num_layers: Int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """The output is stored one step after another, even if its batch dim comes first."""
    if not input.dtype.is_floating_point:
        raise UnsupportedError("no-rule", f"its rule is for floating dtypes, not {input.dtype}")
    require_rank(input, 3, "input")
    batch, steps = input.shape[:2] if batch_first else input.shape[1::-1]
    require(steps > 0, "input must have at least one step, got shape {}", input.shape)
    require(num_layers > 0, "num_layers must be positive, got {}", num_layers)
    is_dropped = train and num_layers > 1
    require(not is_dropped or 0 <= dropout <= 1, "dropout must be between 0 and 1, got {}", dropout)
    directions = 1 + bidirectional
    for state in states:
        require_rank(state, 3, "hx")
        require_shape(state, (num_layers * directions, batch, state.shape[2]), "hx")
        require_same_dtype(input=input, hx=state)
    width, hidden = states[0].shape[2], states[-1].shape[2]
    shapes: list[Shape] = []
    for layer in range(num_layers):
        features = directions * width if layer else input.shape[2]
        shapes += _cell_shapes(gates * hidden, features, width, hidden, has_biases) * directions
    require(len(params) == len(shapes), "params must hold {} tensors, got {}", len(shapes), len(params))
    for index, (param, shape) in enumerate(zip(params, shapes)):
        require_shape(param, shape, f"params[{index}]")
        require_same_dtype(input=input, params=param)
    step, sample, _ = contiguous_strides((steps, batch, directions * width))
    strides = (sample, step, 1) if batch_first else (step, sample, 1)
    output = allocate((*input.shape[:2], directions * width), strides, input.dtype, input.device)
    return output, *map(fresh, states)


def _cell_shapes(rows: Int, features: Int, width: Int, hidden: Int, has_biases: bool) -> list[Shape]:
    """An LSTM whose output is narrower than its cell state has one more weight, which projects it."""
    shapes: list[Shape] = [(rows, features), (rows, width), *[(rows,)] * (2 * has_biases)]
    return shapes if width is hidden or width == hidden else [*shapes, (width, hidden)]


def _require_attention(
    sequence: Tensor, name: str, embed_dim: Int, heads: Int, parameters: Sequence[Tensor]
) -> None:
    qkv_weight, qkv_bias, proj_weight, proj_bias = parameters
    require_rank(sequence, 3, name)
    require_equal(sequence.shape[2], embed_dim, f"{name}'s last size and embed_dim")
    require(heads > 0, "the number of heads must be positive, got {}", heads)
    require(embed_dim % heads == 0, "embed_dim must be a multiple of the {} heads, got {}", heads, embed_dim)
    _require_linear(sequence, "qkv", qkv_weight, qkv_bias, embed_dim, 3 * embed_dim)
    _require_linear(sequence, "proj", proj_weight, proj_bias, embed_dim, embed_dim)


def _require_linear(input: Tensor, name: str, weight: Tensor, bias: Tensor, columns: Int, rows: Int) -> None:
    require_shape(weight, (rows, columns), f"{name}'s weight")
    require_shape(bias, (rows,), f"{name}'s bias")
    require_same_dtype(input=input, weight=weight, bias=bias)


@rule("_native_multi_head_attention")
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


@rule("_transformer_encoder_layer_fwd")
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
