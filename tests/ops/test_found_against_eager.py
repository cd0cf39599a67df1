"""Calls on which the comparison with eager PyTorch once found a rule wrong. Each value is eager's."""

import pytest

import symshape as ss
from symshape import Tensor
from symshape.ops import aten

MASK = Tensor([4], dtype=ss.bool)
STATE = Tensor([1, 3, 2])


def test_a_complex_convolution_is_laid_out_as_three_real_ones():
    x = Tensor([2, 3, 5, 3], [45, 1, 9, 3], dtype=ss.complex128)
    weight, bias = Tensor([1, 3, 1, 1], [3, 1, 3, 1], dtype=x.dtype), Tensor([1], dtype=x.dtype)
    assert aten.conv2d.padding(x, weight, bias, [3, 1], "valid").stride() == (6, 6, 3, 1)


def test_an_empty_1d_convolution_is_laid_out_as_a_2d_one():
    x, weight = Tensor([0, 6, 2], [2, 0, 1]), Tensor([6, 3, 1], [3, 1, 6])
    assert aten.convolution(x, weight, None, [1], [0], [2], True, [0], 2).stride() == (2, 0, 1)


def test_an_empty_batch_norm_gives_statistics_in_the_accumulation_dtype():
    results = aten._batch_norm_impl_index(Tensor([0, 2]), None, None, None, None, True, 0.1, 1e-5, False)
    assert results[1].dtype is ss.float64


def test_copy_keeps_an_offset_only_into_a_storage_that_has_bytes():
    assert aten.copy(Tensor([0], [1], 2), Tensor([0])).storage_offset() == 0
    assert aten.copy(Tensor([9]).as_strided([0], [1], 2), Tensor([0])).storage_offset() == 2


def test_one_value_under_one_mask_is_cast():
    assert aten.index_put(Tensor([4]), [MASK], Tensor([], dtype=ss.uint8)).dtype is ss.float32


def test_a_limit_of_hardtanh_is_truncated_for_integers():
    assert aten.hardtanh(Tensor([3], dtype=ss.uint8), -0.5, 1).dtype is ss.uint8


def test_diff_looks_at_its_dim_only_if_it_uses_it():
    x = Tensor([2, 5])
    assert aten.diff(x, 2, -1, Tensor([2, 1])).shape == (2, 4)
    assert aten.diff(x, 0, 4).shape == (2, 5)


def test_an_lstm_may_project_its_output():
    params = [Tensor([20, 4]), Tensor([20, 2]), Tensor([2, 5])]
    results = aten.lstm.input(
        Tensor([7, 3, 4]), [STATE, Tensor([1, 3, 5])], params, False, 1, 0.0, *[False] * 3
    )
    assert [each.shape for each in results] == [(7, 3, 2), (1, 3, 2), (1, 3, 5)]


@pytest.mark.parametrize(
    "call",
    [
        lambda: aten._unsafe_index.Tensor(Tensor([4]), [MASK]),
        lambda: aten.index_put(Tensor([4]), [MASK], Tensor([1], dtype=ss.uint8), True),
        lambda: aten.fill_.Tensor(Tensor([2, 1], [0, 1]), Tensor([])),
        lambda: aten._fft_c2r(Tensor([1, 2], dtype=ss.complex64), [0], 0, 2),
        lambda: aten.rnn_relu.input(STATE, STATE, [Tensor([2, 2])] * 2, True, 1, 0.0, False, False, False),
        lambda: aten.gru.input(STATE, STATE, [Tensor([6, 2]), Tensor([7, 2])], False, 1, 0.0, *[False] * 3),
    ],
)
def test_rejections(call):
    with pytest.raises(ss.RejectedError):
        call()


def test_an_empty_batch_of_one_channel_convolves_to_a_channel_stride_of_0():
    assert ss.ops.aten.conv1d(ss.empty(0, 1, 3), ss.empty(1, 1, 1)).stride() == (3, 0, 1)
    assert ss.ops.aten.conv1d(ss.empty(0, 1, 3), ss.empty(2, 1, 1)).stride() == (6, 3, 1)


def test_a_bool_pos_weight_cannot_be_subtracted_from():
    with pytest.raises(ss.RejectedError):
        aten.binary_cross_entropy_with_logits(Tensor([4]), Tensor([4]), None, MASK)


def test_the_gradient_of_an_empty_convolution_has_its_rank():
    x, weight = Tensor([0, 4, 2, 3]), Tensor([4, 4, 1, 1])
    with pytest.raises(ss.RejectedError, match="grad_output must have 4 dims"):
        aten.convolution_backward(Tensor([0, 4, 2]), x, weight, [4], [1], [0], [1], False, [0], 1, [True] * 3)


def test_which_numbers_must_fit_the_dtype():
    vector, matrix = Tensor([2], dtype=ss.int8), Tensor([2, 2], dtype=ss.int8)
    assert aten.pow.Tensor_Scalar(Tensor([2]), 1e39).dtype is ss.float32
    assert aten.constant_pad_nd(vector, [0, -1], 300).shape == (1,)
    for call in (
        lambda: aten.constant_pad_nd(vector, [0, 1], 300),
        lambda: aten.addmv(vector, matrix, vector, alpha=128),
        lambda: aten.baddbmm(vector, matrix[None], matrix[None], alpha=128),
    ):
        with pytest.raises(ss.RejectedError, match="must fit in int8"):
            call()


def test_float32_statistics_of_a_narrow_layer_norm_need_a_float32_weight():
    x, mean, mask = Tensor([2, 3], dtype=ss.bfloat16), Tensor([2, 1]), [True, False, False]
    assert aten.native_layer_norm_backward(x, x, [3], mean, mean, Tensor([3]), None, mask)[0].dtype is x.dtype
    with pytest.raises(ss.RejectedError):
        aten.native_layer_norm_backward(x, x, [3], mean, mean, None, Tensor([3]), mask)


def test_the_biases_of_a_transformer_layer_broadcast():
    attention = Tensor([18, 6]), Tensor([18]), Tensor([6, 6]), Tensor([])
    rest = *[Tensor([6])] * 4, Tensor([3, 6]), Tensor([8, 1]), Tensor([6, 3]), Tensor([1, 6])
    result = aten._transformer_encoder_layer_fwd(
        Tensor([2, 4, 6]), 6, 2, *attention, False, False, 1e-5, *rest
    )
    assert result.shape == (2, 4, 6)


def test_an_inverse_by_matrix_power_is_written_to_a_contiguous_out():
    assert aten.matrix_power.out(Tensor([4, 4]), -1, out=Tensor([0])).stride() == (4, 1)


def test_a_split_into_a_list_of_tensors():
    split, whole = aten.split_with_sizes_copy.out, Tensor([4, 3])
    assert split(whole, [1, 3], out=[Tensor([1, 3]), Tensor([3, 3], [1, 3])]) is None
    with pytest.raises(ss.RejectedError, match="lengths of out and split_sizes"):
        split(whole, [1, 3], out=[Tensor([1, 3])])
    with pytest.raises(ss.UnsupportedError):
        split(whole, [1, 3], out=[Tensor([0]), Tensor([0])])


def test_an_out_with_as_many_elements_as_a_range_keeps_its_shape():
    assert aten.linspace.out(0, 1, 4, out=Tensor([2, 2])).shape == (2, 2)
    assert aten.fft_rfftfreq.out(6, out=Tensor([2, 2])).shape == (2, 2)
    assert aten.logspace.out(0, 1, 3, out=Tensor([2, 2])).shape == (3,)
