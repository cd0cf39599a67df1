"""The calls that a recurrent layer makes on the CPU when a backward follows."""

import itertools

import pytest

import symshape as ss
from symshape.ops import Observer, aten, observing
from symshape.ops.mechanisms.backends import expecting_backward


class Children(Observer):
    def __init__(self):
        self.names, self.depth = [], 0

    def enter_call(self, op, args):
        self.names += [op.base_name] * (self.depth == 1)
        self.depth += 1

    def exit_call(self, token, result, error):
        self.depth -= 1


def run_layer(name, rows, steps):
    state = ss.empty(1, 3, 6)
    args = ss.empty(steps, 3, 5), [state, state] if name == "lstm" else state
    with expecting_backward():
        weights = [ss.empty(rows, 5), ss.empty(rows, 6)]
        return getattr(aten, name).input(*args, weights, False, 1, 0.0, True, False, False)[0]


def test_only_a_layer_that_loops_fixes_the_number_of_steps():
    env = ss.ShapeEnv()
    steps = env.symbol("S", min=1, hint=4)
    assert str(run_layer("lstm", 24, steps).shape) == "(S, 3, 6)"
    assert env.guards == []
    run_layer("gru", 18, steps)
    assert [*map(str, env.guards)] == ["S == 4"]


def layer_arguments(make, steps, batch, features, hidden):
    weights = make(4 * hidden, features), make(4 * hidden, hidden), make(4 * hidden), make(4 * hidden)
    tensors = make(steps, batch, features), *weights, make(batch, hidden), make(batch, hidden)
    return *tensors, False, [], 2, hidden, 1, True, False, False, True


def test_there_is_no_workspace_without_gradients():
    args = layer_arguments(ss.empty, 2, 5, 256, 32)
    assert aten.mkldnn_rnn_layer(*args)[3].shape == (118784,)
    with expecting_backward(False):
        assert aten.mkldnn_rnn_layer(*args)[3] is None


@pytest.mark.torch
def test_the_workspace_is_as_large_as_onednn_makes_it():
    import torch

    for sizes in itertools.product((1, 19), (1, 7), (3, 256, 300), (5, 64, 241)):
        ours = aten.mkldnn_rnn_layer(*layer_arguments(ss.empty, *sizes))[3]
        assert ours.shape == torch.mkldnn_rnn_layer(*layer_arguments(torch.zeros, *sizes))[3].shape


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("name", "module", "settings"),
    [
        ("lstm", "LSTM", {}),
        ("lstm", "LSTM", {"bias": False, "batch_first": True, "bidirectional": True}),
        ("lstm", "LSTM", {"proj_size": 2, "batch_first": True}),
        ("gru", "GRU", {"batch_first": True, "bidirectional": True}),
        ("rnn_tanh", "RNN", {"bias": False}),
    ],
)
def test_the_calls_are_those_of_eager_pytorch(name, module, settings):
    import torch

    layer = getattr(torch.nn, module)(5, 6, 2, dropout=0.5, **settings)
    with torch.profiler.profile() as profile:
        _, final = layer(torch.zeros(3, 3, 5))
    (event,) = [each for each in profile.events() if each.name == f"aten::{name}"]
    state = [ss.empty(*each.shape) for each in final] if name == "lstm" else ss.empty(*final.shape)
    args = ss.empty(3, 3, 5), state, [ss.empty(*each.shape) for each in layer.parameters()]
    with observing(children := Children()), expecting_backward():
        getattr(aten, name).input(*args, layer.bias, 2, 0.5, True, layer.bidirectional, layer.batch_first)
    assert ["aten::cudnn_is_acceptable", *children.names] == [each.name for each in event.cpu_children]


@pytest.mark.torch
@pytest.mark.parametrize("has_gradients", [True, False])
def test_a_trace_of_the_kernel_is_confirmed(tmp_path, symprof_cli, has_gradients):
    import torch

    args, path = layer_arguments(torch.zeros, 2, 3, 4, 5), str(tmp_path / "trace.json")
    observer = torch.profiler.ExecutionTraceObserver().register_callback(path)
    with torch.set_grad_enabled(has_gradients):
        observer.start()
        torch.mkldnn_rnn_layer(*args)
        observer.stop()
    observer.unregister_callback()
    done = symprof_cli("check", path)
    assert done.exit_code == 0, done.output
