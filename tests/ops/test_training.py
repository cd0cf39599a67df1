"""Fused optimisers, weight norm, losses and the backwards of selections."""

import pytest

import symshape as ss
from symshape.ops import aten

ADAM = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.0, "eps": 1e-8, "maximize": False}


def test_a_fused_step_wants_state_for_each_parameter():
    weights, steps = [ss.empty(3, 4), ss.empty(4)], [ss.empty(())] * 2
    assert aten._fused_adamw_(weights, weights, weights, weights, [], steps, amsgrad=False, **ADAM) is None
    with pytest.raises(ss.RejectedError, match="max_exp_avg_sqs must have 2 values"):
        aten._fused_adamw_(weights, weights, weights, weights, [], steps, amsgrad=True, **ADAM)


@pytest.mark.parametrize(("dim", "lengths"), [(0, (4, 1, 1)), (1, (1, 5, 1)), (2, (1, 1, 6))])
def test_a_normalised_weight_is_contiguous(dim, lengths):
    weight = aten._weight_norm(ss.empty(6, 5, 4).permute(2, 1, 0), ss.empty(lengths), dim)
    assert (weight.shape, weight.stride()) == ((4, 5, 6), (30, 6, 1))


def test_huber_loss_keeps_the_layout_and_its_gradient_does_not():
    x = ss.empty(4, 3).t()
    assert aten.huber_loss(x, x, 0).stride() == (1, 3)
    assert aten.huber_loss_backward(x, x, x, 0, 1.0).stride() == (4, 1)


def test_ctc_saves_a_column_for_each_label_and_blank():
    scores, labels = ss.empty(9, 2, 5), ss.empty(2, 4, dtype=ss.int64)
    assert [each.shape for each in aten._ctc_loss(scores, labels, [9, 7], [3, 1])] == [(2,), (2, 9, 7)]
    with pytest.raises(ss.RejectedError, match="input_lengths must be between 0 and 9"):
        aten.ctc_loss(scores, labels, [10, 7], [3, 1])


def test_a_gradient_that_pytorch_does_not_check_gets_no_answer():
    assert aten.reflection_pad1d_backward(ss.empty(2, 7), ss.empty(2, 5), [1, 1]).shape == (2, 5)
    with pytest.raises(ss.UnsupportedError, match="grad_output must have 2 dims"):
        aten.reflection_pad1d_backward(ss.empty(2, 7, 1), ss.empty(2, 5), [1, 1])


def test_a_sparse_gradient_gets_no_answer():
    x, index = ss.empty(3, 4), ss.empty(3, 1, dtype=ss.int64)
    assert aten.gather_backward(ss.empty(3, 1), x, 1, index, False).shape == (3, 4)
    with pytest.raises(ss.UnsupportedError, match="sparse"):
        aten.gather_backward(ss.empty(3, 1), x, 1, index, True)


def test_a_reflection_in_2d_compares_the_dtypes_even_of_an_empty_gradient():
    empty = ss.empty(0, 3, 3, 3)
    with pytest.raises(ss.RejectedError, match="one dtype"):
        aten.reflection_pad2d_backward(empty, empty.double(), [0, 0, 0, 0])
