"""Recurrent layers and the transformer's fast path."""

import pytest

import symshape as ss
from symshape.ops import aten

LSTM_WEIGHTS = [ss.empty(24, 5), ss.empty(24, 6)] * 2


def test_a_batch_first_output_is_still_stored_step_by_step():
    env = ss.ShapeEnv()
    batch, steps = env.symbol("B", min=1), env.symbol("S", min=1)
    state = ss.empty(2, batch, 6)
    output, hidden, cell = aten.lstm.input(
        ss.empty(batch, steps, 5), [state, state], LSTM_WEIGHTS, False, 1, 0.0, False, True, True
    )
    assert str((output.shape, output.stride())) == "((B, S, 12), (12, 12*B, 1))"
    assert str(hidden.shape) == str(cell.shape) == "(2, B, 6)"
    assert env.checks == []


def test_the_state_needs_a_row_for_each_layer_and_direction():
    state = ss.empty(1, 3, 6)
    with pytest.raises(ss.RejectedError, match=r"hx must have shape \[2, 3, 6\]"):
        aten.lstm.input(ss.empty(4, 3, 5), [state, state], LSTM_WEIGHTS, False, 1, 0.0, False, True, False)


@pytest.mark.parametrize(("averaged", "shape"), [(True, (3, 4, 4)), (False, (3, 2, 4, 4))])
def test_attention_weights_are_per_head_unless_averaged(averaged, shape):
    x, parameters = ss.empty(3, 4, 8), [ss.empty(24, 8), ss.empty(24), ss.empty(8, 8), ss.empty(8)]
    output, weights = aten._native_multi_head_attention(x, x, x, 8, 2, *parameters, None, True, averaged)
    assert (output.shape, weights.shape) == (x.shape, shape)


def test_packing_gives_sizes_that_the_lengths_decide():
    with ss.ShapeEnv() as env:
        data, batch_sizes = aten._pack_padded_sequence(ss.empty(3, 7, 5), ss.empty(3, dtype=ss.int64), True)
    assert [env.bounds(each.shape[0]) for each in (data, batch_sizes)] == [(3, 21), (1, 7)]


def test_a_cell_gives_states_like_its_own():
    state = ss.empty(3, 6)
    assert [each.shape for each in aten.lstm_cell(ss.empty(3, 5), [state, state], *LSTM_WEIGHTS[:2])] == [
        (3, 6)
    ] * 2
