"""Recurrent layers. oneDNN runs a float32 LSTM; any other layer is a loop over its cell."""

from collections.abc import Callable, Sequence
from typing import Any

from symshape.ops.kernels.common import (
    adds_no_calls,
    call,
    contiguous,
    depends_on_autograd,
    empty,
    kernel,
    or_undefined,
    turns,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format

Cell = Callable[[Callable[[], Tensor], Any, Tensor, Any], Any]
"""Takes a function that gives the input's share of the gates, the state, and the state's weight and bias."""
_ONEDNN_LSTM = 2

adds_no_calls("cudnn_is_acceptable")


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = aten.linear.default(input, weight, or_undefined(bias))
    return out


def _gru(from_input: Callable[[], Tensor], hidden: Tensor, weight: Tensor, bias: Any) -> Any:
    inputs = aten.unsafe_chunk.default(from_input(), 3, 1)
    states = aten.unsafe_chunk.default(_linear(hidden, weight, bias), 3, 1)
    reset, update = (aten.sigmoid_.default(aten.add_.Tensor(states[i], inputs[i])) for i in (0, 1))
    new = aten.tanh_.default(aten.add.Tensor(inputs[2], aten.mul_.Tensor(states[2], reset)))
    return aten.add_.Tensor(aten.mul_.Tensor(aten.sub.Tensor(hidden, new), update), new)


def _simple(activation: str) -> Cell:
    def cell(from_input: Callable[[], Tensor], hidden: Tensor, weight: Tensor, bias: Any) -> Any:
        return getattr(aten, activation).default(
            aten.add_.Tensor(_linear(hidden, weight, bias), from_input())
        )

    return cell


def _lstm(from_input: Callable[[], Tensor], state: Sequence[Tensor], weight: Tensor, bias: Any) -> Any:
    gates = aten.unsafe_chunk.default(aten.add_.Tensor(_linear(state[0], weight, bias), from_input()), 4, 1)
    for gate, activation in zip(gates, (aten.sigmoid_, aten.sigmoid_, aten.tanh_, aten.sigmoid_)):
        activation.default(gate)
    memory = aten.add_.Tensor(aten.mul.Tensor(gates[1], state[1]), aten.mul.Tensor(gates[0], gates[2]))
    return aten.mul.Tensor(gates[3], aten.tanh.default(memory)), memory


def _declare_cell(name: str, cell: Cell) -> None:
    @kernel(f"{name}_cell")
    def step(result: Any, input: Tensor, state: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Any, b_hh: Any) -> Any:
        depends_on_autograd()
        return cell(lambda: _linear(input, w_ih, b_ih), state, w_hh, b_hh)


def _declare_layers(name: str, cell: Cell) -> None:
    @kernel(f"{name}.input")
    def layers(result: Any, input: Tensor, hidden: Tensor, params: Sequence[Tensor], *settings: Any) -> Any:
        has_biases, count, dropout, train, bidirectional, batch_first = settings
        depends_on_autograd()
        call(aten.cudnn_is_acceptable.default, input, gives=False)
        x = aten.transpose.int(input, 0, 1) if batch_first else input
        turns(x.shape[0])
        states, finals, size = aten.unbind.int(hidden), [], 4 if has_biases else 2

        def run(x: Tensor, index: int, is_reversed: bool) -> Any:
            w_ih, w_hh, b_ih, b_hh = (*params[size * index : size * (index + 1)], None, None)[:4]
            state, outputs = states[index], []
            steps = aten.unbind.int(_linear(x, w_ih, b_ih))
            for step in reversed(steps) if is_reversed else steps:
                state = cell(lambda step=step: step, state, w_hh, b_hh)  # type: ignore[misc]
                outputs.append(state)
            finals.append(state)
            return aten.stack.default(outputs)

        for layer in turns(count):
            if bidirectional:
                x = aten.cat.default([run(x, 2 * layer, False), run(x, 2 * layer + 1, True)], 2)
            else:
                x = run(x, layer, False)
            if dropout and train and layer < count - 1:
                x = aten.dropout.default(x, dropout, True)
        final = aten.stack.default(finals)
        return aten.transpose_.default(x, 0, 1) if batch_first else x, final


for _name, _cell in {"gru": _gru, "rnn_tanh": _simple("tanh"), "rnn_relu": _simple("relu")}.items():
    _declare_cell(_name, _cell)
    _declare_layers(_name, _cell)
_declare_cell("lstm", _lstm)


@kernel("lstm.input")
def lstm(
    result: Any, input: Tensor, state: Sequence[Tensor], params: Sequence[Tensor], *settings: Any
) -> Any:
    has_biases, count, dropout, train, bidirectional, batch_first = settings
    hidden = state[0].shape[2]
    if input.dtype is not DType.float32 or input.numel() == 0 or hidden != state[1].shape[2]:
        unmodelled("an LSTM that oneDNN does not run")
    depends_on_autograd()
    call(aten.cudnn_is_acceptable.default, input, gives=False)
    x = contiguous(aten.transpose.int(input, 0, 1) if batch_first else input)
    state, size, finals = [contiguous(each) for each in state], 4 if has_biases else 2, []
    for layer in turns(count):
        outputs = []
        for direction in range(1 + bidirectional):
            index = layer * (1 + bidirectional) + direction
            weights = params[size * index : size * (index + 1)]
            start = [aten.select.int(each, 0, index) for each in state]
            biases = weights[2:] or [zeros(each) for each in weights[::-1]][::-1]
            made = unseen(x, (*x.shape[:2], hidden)), *map(unseen, start), None
            options = (
                bool(direction),
                (),
                _ONEDNN_LSTM,
                hidden,
                count,
                has_biases,
                bidirectional,
                batch_first,
                train,
            )
            call(aten.mkldnn_rnn_layer.default, x, *weights[:2], *biases, *start, *options, gives=made)
            outputs.append(made[0])
            finals.append(made[1:3])
        x = aten.cat.default(outputs, -1) if bidirectional else outputs[0]
        if dropout and train and layer < count - 1:
            x = aten.dropout.default(x, dropout, True)
    stacked = [aten.stack.default(each) for each in zip(*finals)]
    return aten.transpose.int(x, 0, 1) if batch_first else x, *stacked


@kernel("mkldnn_rnn_layer")
def onednn_layer(
    result: Any, input: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor, *rest: Any
) -> Any:
    """While gradients are on, it also allocates a workspace whose size only oneDNN knows."""
    depends_on_autograd()
    made = [empty(each) for each in result[:3]]
    if rest[-4]:
        aten.add.Tensor(b_ih, b_hh)
    else:
        zeros(input, w_ih.shape[:1])
    return made


@kernel("mkldnn_rnn_layer_backward")
def onednn_layer_backward(result: Any, input: Tensor, *rest: Any) -> Any:
    b_ih, b_hh, _, _, *outputs = rest[2:9]
    if not rest[16]:
        unmodelled("a layer without biases")
    for output, grad in zip(outputs, rest[9:12]):
        if grad is None:
            aten.zeros_like.default(output, memory_format=contiguous_format)
        else:
            contiguous(grad)
    aten.add.Tensor(b_ih, b_hh)
    of_input, of_hidden, of_memory, of_w_ih, of_w_hh, of_bias = (empty(result[i]) for i in (0, 5, 6, 1, 2, 3))
    return of_input, of_w_ih, of_w_hh, of_bias, aten.clone.default(of_bias), of_hidden, of_memory
