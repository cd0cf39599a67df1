"""The calls that make up a recurrent layer on the CPU: oneDNN's for a float32 LSTM, or a loop over a cell."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symshape.ops.binding import UNDEFINED
from symshape.ops.mechanisms.checks import expected
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, strided

Cell = Callable[[Callable[[], Tensor], Sequence[Tensor], Tensor, Any], list[Tensor]]
"""Takes a function that gives the input's share of the gates, the states, and their weight and bias."""
ONEDNN_LSTM = 2


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = aten.linear.default(input, weight, UNDEFINED if bias is None else bias)
    return out


def _gru(from_input: Callable[[], Tensor], state: Sequence[Tensor], weight: Tensor, bias: Any) -> Any:
    inputs = aten.unsafe_chunk.default(from_input(), 3, 1)
    states = aten.unsafe_chunk.default(linear(state[0], weight, bias), 3, 1)
    reset, update = (aten.sigmoid_.default(aten.add_.Tensor(states[i], inputs[i])) for i in (0, 1))
    new = aten.tanh_.default(aten.add.Tensor(inputs[2], aten.mul_.Tensor(states[2], reset)))
    return [aten.add_.Tensor(aten.mul_.Tensor(aten.sub.Tensor(state[0], new), update), new)]


def _simple(activation: str) -> Cell:
    def cell(from_input: Callable[[], Tensor], state: Sequence[Tensor], weight: Tensor, bias: Any) -> Any:
        gate = aten.add_.Tensor(linear(state[0], weight, bias), from_input())
        return [getattr(aten, activation).default(gate)]

    return cell


def _lstm(from_input: Callable[[], Tensor], state: Sequence[Tensor], weight: Tensor, bias: Any) -> Any:
    gates = aten.unsafe_chunk.default(aten.add_.Tensor(linear(state[0], weight, bias), from_input()), 4, 1)
    for gate, activation in zip(gates, (aten.sigmoid_, aten.sigmoid_, aten.tanh_, aten.sigmoid_)):
        activation.default(gate)
    memory = aten.add_.Tensor(aten.mul.Tensor(gates[1], state[1]), aten.mul.Tensor(gates[0], gates[2]))
    return [aten.mul.Tensor(gates[3], aten.tanh.default(memory)), memory]


CELLS: dict[str, Cell] = {
    "rnn_tanh": _simple("tanh"),
    "rnn_relu": _simple("relu"),
    "gru": _gru,
    "lstm": _lstm,
}


class Layers(NamedTuple):
    """The arguments of `lstm.input` and its like, after the operator's name."""

    name: str
    input: Tensor
    states: Sequence[Tensor]
    params: Sequence[Tensor]
    has_biases: bool
    depth: int
    dropout: float
    train: bool
    bidirectional: bool
    batch_first: bool

    def _is_projected(self) -> bool:
        return bool(self.states[0].shape[2] != self.states[-1].shape[2])

    def uses_onednn(self) -> bool:
        """Some processors let it run bfloat16 too."""
        is_served = self.name == "lstm" and self.input.dtype is DType.float32 and not self._is_projected()
        return is_served and bool(self.input.numel() != 0)

    def run(self) -> tuple[Tensor, ...]:
        """Without oneDNN, this fixes the number of steps."""
        x = aten.transpose.int(self.input, 0, 1) if self.batch_first else self.input
        if self.uses_onednn():
            x, starts, run_one = _contiguous(x), [*map(_contiguous, self.states)], self._in_onednn
        else:
            starts, run_one = [*map(aten.unbind.int, self.states)], self._step_by_step
        directions, finals = 1 + self.bidirectional, []
        for layer in range(self.depth):
            made = [run_one(x, starts, layer * directions + each) for each in range(directions)]
            finals += [each[1:] for each in made]
            x = aten.cat.default([each[0] for each in made], -1) if self.bidirectional else made[0][0]
            if self.dropout and self.train and layer < self.depth - 1:
                x = aten.dropout.default(x, self.dropout, True)
        stacked = [aten.stack.default(each) for each in zip(*finals)]
        swap = aten.transpose.int if self.name == "lstm" else aten.transpose_.default
        return swap(x, 0, 1) if self.batch_first else x, *stacked

    def _weights(self, index: int) -> Sequence[Tensor]:
        count = len(self.params) // (self.depth * (1 + self.bidirectional))
        return self.params[count * index : count * (index + 1)]

    def _is_reversed(self, index: int) -> bool:
        return self.bidirectional and index % 2 == 1

    def _in_onednn(self, x: Tensor, starts: Sequence[Any], index: int) -> Sequence[Tensor]:
        weights = self._weights(index)
        state = [aten.select.int(each, 0, index) for each in starts]
        biases = weights[2:] or [_zeros_like(each) for each in weights[::-1]][::-1]
        cell = self._is_reversed(index), (), ONEDNN_LSTM, state[0].shape[1], self.depth
        flags = self.has_biases, self.bidirectional, self.batch_first, self.train
        return [*aten.mkldnn_rnn_layer.default(x, *weights[:2], *biases, *state, *cell, *flags)[:3]]

    def _step_by_step(self, x: Tensor, starts: Sequence[Any], index: int) -> Sequence[Tensor]:
        weights, order = self._weights(index), -1 if self._is_reversed(index) else 1
        b_ih, b_hh = weights[2:4] if self.has_biases else (None, None)
        state, outputs = [each[index] for each in starts], []
        for step in aten.unbind.int(linear(x, weights[0], b_ih))[::order]:
            state = CELLS[self.name](lambda step=step: step, state, weights[1], b_hh)  # type: ignore[misc]
            if self._is_projected():
                state[0] = aten.matmul.default(state[0], aten.t.default(weights[-1]))
            outputs.append(state[0])
        return [aten.stack.default(outputs[::order]), *state]


def _contiguous(tensor: Tensor) -> Any:
    return tensor if expected(tensor.impl.sym_is_contiguous()) else aten.contiguous.default(tensor)


def _zeros_like(weight: Tensor) -> Any:
    return aten.zeros.default(weight.shape, dtype=weight.dtype, layout=strided, device=weight.device)
