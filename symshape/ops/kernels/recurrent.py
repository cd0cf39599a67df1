"""Recurrent layers. oneDNN runs a float32 LSTM; any other layer is a loop over its cell."""

from typing import Any

from symshape.ops.kernels.common import (
    adds_no_calls,
    call,
    contiguous,
    depends_on_autograd,
    empty,
    kernel,
    passing_on_saving,
    turns,
    zeros,
)
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.rules.recurrent import states_in
from symshape.ops.rules.recurrent_steps import CELLS, Layers, linear
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_format

adds_no_calls("cudnn_is_acceptable")


def _declare(name: str) -> None:
    @kernel(f"{name}_cell")
    def step(result: Any, input: Tensor, state: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Any, b_hh: Any) -> Any:
        depends_on_autograd()
        with passing_on_saving(f"{name}_cell", "mul_"):
            return CELLS[name](lambda: linear(input, w_ih, b_ih), states_in(state), w_hh, b_hh)

    @kernel(f"{name}.input", left_to_rule=lambda *_: backends.expects_backward())
    def layers(result: Any, input: Tensor, state: Any, *settings: Any) -> Any:
        depends_on_autograd()
        call(aten.cudnn_is_acceptable.default, input, gives=False)
        layers = Layers(name, input, states_in(state), *settings)
        if not layers.uses_onednn():
            turns(input.shape[layers.batch_first])
        with backends.expecting_backward(layers.train), passing_on_saving(name, "mul_"):
            return layers.run()


for _name in CELLS:
    _declare(_name)


@kernel("mkldnn_rnn_layer")
def onednn_layer(
    result: Any, input: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor, *rest: Any
) -> Any:
    depends_on_autograd()
    made = [empty(each) for each in result[:3]]
    if rest[-4]:
        aten.add.Tensor(b_ih, b_hh)
    else:
        zeros(input, w_ih.shape[:1])
    return made if result[3] is None else [*made, empty(result[3])]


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
