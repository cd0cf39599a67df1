"""Recurrent layers and cells."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int, sym_max
from symshape.ops.mechanisms import backends, flops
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
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.outputs import allocate, fresh
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.rules.packed_sequences import require_counts
from symshape.ops.rules.recurrent_kernels import run_in_library
from symshape.ops.rules.recurrent_steps import ONEDNN_LSTM, Layers
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_strides

_GATES = {"rnn_tanh": 1, "rnn_relu": 1, "gru": 3, "lstm": 4}


def states_in(hx: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if isinstance(hx, Tensor):
        return (hx,)
    require_length(hx, 2, "hx")
    return hx


def _register(name: str, gates: int) -> None:
    @composite(f"{name}.input", flops=flops.recurrent(slice(2, 3)))
    def padded(input: Tensor, hx: Any, *rest: Any) -> tuple[Tensor, ...]:
        """The output is stored one step after another, even if its batch dim comes first."""
        *settings, batch_first = rest
        require_rank(input, 3, "input")
        batch, steps = input.shape[:2] if batch_first else input.shape[1::-1]
        require(steps > 0, "input must have at least one step, got shape {}", input.shape)
        width = _output_width(gates, input, batch, states_in(hx), *settings)
        if backends.keeps_for_backward(input):
            return run_in_library(name, input, states_in(hx), *settings, batch_first)
        if not backends.has_fused_cells(input) and backends.expects_backward():
            return Layers(name, input, states_in(hx), *rest).run()
        step, sample, _ = contiguous_strides((steps, batch, width))
        strides = (sample, step, 1) if batch_first else (step, sample, 1)
        output = allocate((*input.shape[:2], width), strides, input.dtype, input.device)
        return output, *map(fresh, states_in(hx))

    @rule(f"{name}.data", mixes_devices=True, flops=flops.recurrent(slice(3, 4)))
    def packed(data: Tensor, batch_sizes: Tensor, hx: Any, *settings: Any) -> tuple[Tensor, ...]:
        require_rank(data, 2, "data")
        require_counts(batch_sizes, data.shape[0], "batch_sizes")
        states = states_in(hx)
        require_rank(states[0], 3, "hx")
        batch = states[0].shape[1]
        rows, steps = data.shape[0], batch_sizes.shape[0]
        fits = (batch + steps - 1 <= rows) & (rows <= steps * batch)
        require(fits, "{} sequences of up to {} steps cannot make data's {} rows", batch, steps, rows)
        return fresh(data, (data.shape[0], _output_width(gates, data, batch, states, *settings))), *map(
            fresh, states
        )

    @rule(f"{name}_cell", flops=flops.recurrent(slice(2, 4)))
    def cell(input: Tensor, hx: Any, *params: Tensor | None) -> Tensor | tuple[Tensor, Tensor]:
        states = states_in(hx)
        _require_cell(gates, input, states, params)
        if gates == 1 or backends.has_fused_cells(input):
            return (fresh(hx[0]), fresh(hx[1])) if len(states) == 2 else fresh(hx)
        gate = aten.narrow.default(
            fresh(input, (input.shape[0], gates * states[0].shape[1])), 1, 0, states[0].shape[1]
        )
        if len(states) == 1:
            return promoted(hx, promoted(gate))
        memory = promoted(gate, hx[1])
        return promoted(gate, promoted(memory)), memory


for _name, _gates in _GATES.items():
    _register(_name, _gates)


def _require_floating(input: Tensor) -> None:
    if not input.dtype.is_floating_point:
        unmodelled(f"a {input.dtype} input")


def _require_cell(
    gates: int, input: Tensor, states: tuple[Tensor, ...], params: Sequence[Tensor | None]
) -> None:
    _require_floating(input)
    require_rank(input, 2, "input")
    require_rank(states[0], 2, "hx")
    hidden = states[0].shape[1]
    for state in states:
        require_shape(state, (input.shape[0], hidden), "hx")
        require_same_dtype(input=input, hx=state)
    _require_params(input, params, _cell_shapes(gates * hidden, input.shape[1], hidden, hidden, True))


def _require_params(input: Tensor, params: Sequence[Tensor | None], shapes: list[Shape]) -> None:
    require(len(params) == len(shapes), "params must hold {} tensors, got {}", len(shapes), len(params))
    for index, (param, shape) in enumerate(zip(params, shapes)):
        if param is not None:
            require_shape(param, shape, f"params[{index}]")
            require_same_dtype(input=input, params=param)


def _output_width(
    gates: int,
    input: Tensor,
    batch: Int,
    states: tuple[Tensor, ...],
    params: tuple[Tensor, ...],
    has_biases: bool,
    num_layers: Int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> Int:
    _require_floating(input)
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
        features = directions * width if layer else input.shape[-1]
        shapes += _cell_shapes(gates * hidden, features, width, hidden, has_biases) * directions
    _require_params(input, params, shapes)
    return directions * width


def _cell_shapes(rows: Int, features: Int, width: Int, hidden: Int, has_biases: bool) -> list[Shape]:
    """An LSTM whose output is narrower than its cell state has one more weight, which projects it."""
    shapes: list[Shape] = [(rows, features), (rows, width), *[(rows,)] * (2 * has_biases)]
    return shapes if width is hidden or width == hidden else [*shapes, (width, hidden)]


def _require_onednn_layer(
    input: Tensor, rest: Sequence[Any], mode: int, hidden: Int, has_biases: bool
) -> None:
    w_ih, w_hh, b_ih, b_hh, hx, cx = rest[:6]
    if input.dtype is not DType.float32 or mode != ONEDNN_LSTM:
        unmodelled("any layer but a float32 LSTM")
    require_rank(input, 3, "input")
    biases = (b_ih, b_hh) if has_biases else (None, None)
    _require_cell(_GATES["lstm"], fresh(input, input.shape[1:]), (hx, cx), (w_ih, w_hh, *biases))
    require_equal(hidden, hx.shape[1], "hidden_size and the width of hx")


@rule("mkldnn_rnn_layer", flops=flops.recurrent(slice(1, 3)))
def lstm_layer(input: Tensor, *rest: Any) -> tuple[Tensor | None, ...]:
    """The steps come first, whatever `batch_first` says. There is a workspace only while gradients are on."""
    hx, cx, _reverse, batch_sizes, mode, hidden, _num_layers, has_biases = rest[4:12]
    if batch_sizes:
        unmodelled("packed sequences")
    with trusted():
        _require_onednn_layer(input, rest, mode, hidden, has_biases)
        require(input.numel() * hidden > 0, "no size may be 0")
    steps, batch, features = input.shape
    size = _workspace_bytes(steps, batch, features, hx.shape[1])
    workspace = fresh(input, (size,), DType.uint8) if backends.allows_backward() else None
    return fresh(input, (input.shape[0], *hx.shape)), fresh(hx), fresh(cx), workspace


def _workspace_bytes(steps: Int, batch: Int, features: Int, hidden: Int) -> Int:
    """oneDNN keeps the gates, the outputs, and the states with their gradients, each on pages of its own."""

    def padded(width: Int) -> Int:
        """A row fills whole cache lines, and one more if their number is a multiple of 16."""
        lines = (width + 15) // 16
        return 16 * (lines + lines // 16 - (lines - 1) // 16)

    rows, state_rows = steps * batch, 2 * (steps + 1) * batch
    parts = [rows * padded(4 * hidden), rows * padded(hidden)]
    parts += [state_rows * padded(sym_max(features, hidden))] * 3 + [state_rows * hidden] * 2
    return 4096 * sum((floats + 1023) // 1024 for floats in parts)


@rule("mkldnn_rnn_layer_backward", flops=flops.recurrent(slice(1, 3), passes=2))
def lstm_layer_backward(input: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """Both biases get the same gradient, even if the layer has none."""
    w_ih, w_hh, _, _, hx, cx, *results = rest[:12]
    mode, hidden_size, _num_layers, has_biases = rest[13:17]
    _require_onednn_layer(input, rest, mode, hidden_size, has_biases)
    require_dtype(rest[-1], DType.uint8, "workspace")
    sequence = (input.shape[0], *hx.shape)
    for saved, shape in zip(results, [sequence, hx.shape, hx.shape] * 2):
        if saved is not None:
            require_shape(saved, shape, "a result or its gradient")
            require_same_dtype(input=input, result=saved)
    bias = fresh(w_ih, w_ih.shape[:1])
    return fresh(input), fresh(w_ih), fresh(w_hh), bias, bias, fresh(hx), fresh(cx)
