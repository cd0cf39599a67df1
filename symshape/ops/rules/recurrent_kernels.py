"""The GPU kernels of recurrent layers: whole layers in cuDNN and MIOpen, and PyTorch's fused cells."""

from itertools import accumulate
from typing import Any, NamedTuple

from symshape.dims import Int
from symshape.ops.mechanisms import backends, flops
from symshape.ops.mechanisms.backends import Library
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import environment_for, fresh, view
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes, contiguous_strides

_MODES = ("rnn_relu", "rnn_tanh", "lstm", "gru")
_GATES = (1, 1, 4, 3)
_LSTM, _GRU = 2, 3


class _Layers(NamedTuple):
    """The settings that cuDNN's operators share, in their order."""

    mode: int
    hidden: Int
    projected: Int
    depth: Int
    batch_first: bool
    dropout: float = 0.0
    train: bool = False
    bidirectional: bool = False
    batch_sizes: Shape = ()

    @property
    def directions(self) -> int:
        return 1 + self.bidirectional

    @property
    def width(self) -> Int:
        return self.projected or self.hidden

    def weight_count(self, features: Int) -> Int:
        """The buffer has room for both biases, even if the layer has none."""
        require(0 <= self.mode < len(_MODES), "mode must be from 0 to 3, got {}", self.mode)
        require(self.depth > 0, "num_layers must be positive, got {}", self.depth)
        rows = _GATES[self.mode] * self.hidden
        inputs = features + (self.depth - 1) * self.directions * self.width
        each_layer = rows * (self.width + 2) + self.projected * self.hidden
        return self.directions * (rows * inputs + self.depth * each_layer)

    def sequence(self, input: Tensor, width: Int) -> Tensor:
        """A new tensor of the input's steps, which is stored one step after another."""
        shape = checked_sizes((*input.shape[:-1], width))
        if self.batch_sizes or not self.batch_first:
            return fresh(input, shape)
        by_step = fresh(input, (shape[1], shape[0], width))
        return view(by_step, shape, (by_step.stride(1), by_step.stride(0), 1))

    def require_states(self, input: Tensor, hx: Tensor, cx: Tensor | None) -> None:
        require_kind(input.dtype, FLOATING, "input")
        require_rank(input, 2 if self.batch_sizes else 3, "input")
        require((cx is not None) == (self.mode == _LSTM), "cx must be given for an LSTM, and only then")
        require_same_dtype(input=input, hx=hx, cx=cx)
        batch = self.batch_sizes[0] if self.batch_sizes else input.shape[not self.batch_first]
        for name, state, width in (("hx", hx, self.width), ("cx", cx, self.hidden)):
            if state is not None:
                require_shape(state, (self.depth * self.directions, batch, width), name)
                require_contiguous(state, name)


def run_in_library(
    name: str, input: Tensor, states: tuple[Tensor, ...], *settings: Any
) -> tuple[Tensor, ...]:
    """A call of `lstm`, `gru` or `rnn_*` on weights that are not yet in one buffer."""
    params, _has_biases, count, dropout, train, bidirectional, batch_first = settings
    hx, cx = (*map(aten.contiguous.default, states), None)[:2]
    width, hidden = states[0].shape[2], states[-1].shape[2]
    weights = params, len(params) // (count * (1 + bidirectional))
    mode, rest = _MODES.index(name), (count, batch_first, dropout, train, bidirectional, (), None)
    if backends.gpu_library(input) is Library.MIOPEN and width == hidden:
        results = aten.miopen_rnn.default(input, *weights, hx, cx, mode, hidden, *rest)
    else:
        projected = 0 if width == hidden else width
        results = aten._cudnn_rnn.default(input, *weights, None, hx, cx, mode, hidden, projected, *rest)
    return tuple(results[: 1 + len(states)])


@rule("_cudnn_rnn", pure=False, flops=flops.recurrent(slice(1, 2)))
def cudnn_layers(
    input: Tensor,
    weight: Any,
    per_layer: int,
    buffer: Tensor | None,
    hx: Tensor,
    cx: Tensor | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    """The library chooses the size of the reserve that it keeps for the backward, so that is a new symbol."""
    layers = _Layers(*rest[:-1])
    layers.require_states(input, hx, cx)
    weight_count = layers.weight_count(input.shape[-1])
    output = layers.sequence(input, layers.directions * layers.width)
    reserve = fresh(input, (environment_for(input, hx).unbacked() if layers.train else 0,), DType.uint8)
    cy = fresh(hx, (0,)) if cx is None else fresh(cx)
    return (
        output,
        fresh(hx),
        cy,
        reserve,
        fresh(input, checked_sizes([weight_count])) if buffer is None else buffer,
    )


@rule("miopen_rnn", pure=False, flops=flops.recurrent(slice(1, 2)))
def miopen_layers(
    input: Tensor, weight: tuple[Tensor, ...], per_layer: int, *rest: Any
) -> tuple[Tensor, ...]:
    buffer = fresh(input, (sum(each.numel() for each in weight),))
    return cudnn_layers(input, weight, per_layer, buffer, *rest[:4], 0, *rest[4:])


@rule("_cudnn_rnn_backward", flops=flops.recurrent(slice(1, 2), passes=2))
def cudnn_layers_backward(
    input: Tensor, weight: tuple[Tensor, ...], per_layer: int, buffer: Tensor, hx: Tensor, *rest: Any
) -> tuple[Any, ...]:
    cx, output, *_gradients = rest[:5]
    layers, output_mask = _Layers(*rest[5:-3]), rest[-1]
    require(layers.train, "the forward call must have been in training")
    layers.require_states(input, hx, cx)
    require_shape(output, (*input.shape[:-1], layers.directions * layers.width), "output")
    grad_weights = _weight_gradients(weight, buffer) if output_mask[3] else []
    return layers.sequence(input, input.shape[-1]), fresh(hx), None if cx is None else fresh(cx), grad_weights


@rule("miopen_rnn_backward", flops=flops.recurrent(slice(1, 2), passes=2))
def miopen_layers_backward(*args: Any) -> tuple[Any, ...]:
    return cudnn_layers_backward(*args[:12], 0, *args[12:])


def _weight_gradients(weights: tuple[Tensor, ...], buffer: Tensor) -> list[Tensor]:
    """Views of one new buffer, in which all the matrices come before the biases. Without biases, copies."""
    if all(each.dim() == 2 for each in weights):
        return [*map(fresh, weights)]
    order = sorted(range(len(weights)), key=lambda index: -weights[index].dim())
    offsets = dict(zip(order, accumulate((weights[index].numel() for index in order), initial=0)))
    flat = fresh(buffer)
    return [
        view(flat, each.shape, contiguous_strides(each.shape), offsets[i]) for i, each in enumerate(weights)
    ]


@rule("_cudnn_rnn_flatten_weight", tags=Tag.COPY)
def flatten_weights(weights: tuple[Tensor, ...], per_layer: int, features: Int, *settings: Any) -> Tensor:
    require(len(weights) > 0, "weight_arr must not be empty")
    layers = _Layers(*settings[:5])._replace(bidirectional=settings[5])
    return fresh(weights[0], checked_sizes([layers.weight_count(features)]))


def _require_gates(mode: int, gates: Tensor, hidden_gates: Tensor, state: Tensor, *biases: Any) -> None:
    require_rank(state, 2, "the state")
    require_kind(state.dtype, FLOATING, "the state")
    batch, hidden = state.shape
    require_shape(gates, (batch, _GATES[mode] * hidden), "input_gates")
    require_shape(hidden_gates, gates.shape, "hidden_gates")
    require_same_dtype(input_gates=gates, hidden_gates=hidden_gates, state=state)
    require((biases[0] is None) == (biases[1] is None), "the two biases must be given together")
    for bias in biases:
        if bias is not None:
            require_shape(bias, gates.shape[1:], "each bias")


@rule("_thnn_fused_lstm_cell", tags=Tag.OTHER)
def fused_lstm_cell(
    input_gates: Tensor, hidden_gates: Tensor, cx: Tensor, *biases: Any
) -> tuple[Tensor, ...]:
    _require_gates(_LSTM, input_gates, hidden_gates, cx, *biases)
    return fresh(cx), fresh(cx), fresh(input_gates)


@rule("_thnn_fused_gru_cell", tags=Tag.OTHER)
def fused_gru_cell(input_gates: Tensor, hidden_gates: Tensor, hx: Tensor, *biases: Any) -> tuple[Tensor, ...]:
    _require_gates(_GRU, input_gates, hidden_gates, hx, *biases)
    return fresh(hx), fresh(hx, (hx.shape[0], 5 * hx.shape[1]))


@rule("_thnn_fused_lstm_cell_backward_impl", tags=Tag.OTHER)
def fused_lstm_cell_gradients(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    if grad_hy is None and grad_cy is None:
        return None, None, None
    _require_gates(_LSTM, workspace, workspace, cx, None, None)
    for name, tensor in (("grad_hy", grad_hy), ("grad_cy", grad_cy), ("cy", cy)):
        if tensor is not None:
            require_shape(tensor, cx.shape, name)
    return fresh(workspace), fresh(cx), fresh(cx, workspace.shape[1:]) if has_bias else None


@composite("_thnn_fused_lstm_cell_backward")
def fused_lstm_cell_backward(*args: Any) -> tuple[Tensor | None, ...]:
    gates, cx, bias = aten._thnn_fused_lstm_cell_backward_impl.default(*args)
    return gates, gates, cx, bias, bias


@rule("_thnn_fused_gru_cell_backward", tags=Tag.OTHER)
def fused_gru_cell_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    require_rank(grad_hy, 2, "grad_hy")
    require_rank(workspace, 2, "workspace")
    batch, hidden = grad_hy.shape
    require_equal(workspace.numel(), 5 * batch * hidden, "workspace's element count and five times grad_hy's")
    gates = [fresh(workspace, (batch, 3 * hidden)) for _ in range(2)]
    return *gates, fresh(grad_hy), *[fresh(each, (3 * hidden,)) if has_bias else None for each in gates]
