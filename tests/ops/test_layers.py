"""Normalisation, attention, losses, Fourier transforms, distances and embedding bags."""

import pytest

import symshape as ss
from symshape.ops import aten


def described(results):
    return [None if each is None else (each.shape, each.dtype) for each in results]


def labels(*sizes):
    return ss.empty(sizes, dtype=ss.int64)


def batch_norm(x, training, op=aten.native_batch_norm, *flags):
    per_channel = ss.empty(x.shape[1], device=x.device)
    return op(x, per_channel, per_channel, per_channel, per_channel, training, 0.1, 1e-5, *flags)


def test_statistics_follow_float32_parameters_beside_a_narrow_input():
    x = ss.empty(2, 3, 4, dtype=ss.bfloat16)
    statistic = ((2, 3, 1), ss.float32)
    assert described(aten.native_layer_norm(x, [4], ss.empty(4), None, 1e-5)) == [
        (x.shape, x.dtype),
        statistic,
        statistic,
    ]
    assert aten.native_layer_norm(x, [4], None, None, 1e-5)[1].dtype is ss.bfloat16


@pytest.mark.parametrize(
    ("device", "training", "saved"), [("cpu", True, 3), ("cpu", False, 0), ("cuda", False, 3)]
)
def test_batch_norm_keeps_channels_last_and_saves_statistics(device, training, saved):
    x = ss.empty(2, 3, 4, 4, device=device, memory_format=ss.channels_last)
    output, mean, _ = batch_norm(x, training)
    assert (output.stride(), mean.shape, mean.device) == (x.stride(), (saved,), x.device)


@pytest.mark.parametrize(("device", "back_end"), [("cpu", 0), ("cuda", 1)])
def test_batch_norm_uses_cudnn_on_cuda(device, back_end):
    *tensors, index = batch_norm(ss.empty(2, 3, 4, device=device), True, aten._batch_norm_impl_index, True)
    assert index == back_end
    assert described(tensors[1:]) == [((3,), ss.float32), ((3,), ss.float32), ((0,), ss.uint8)]


@pytest.mark.parametrize(
    ("options", "dropout", "follows_query"),
    [
        ({}, 0.0, True),
        ({}, 0.1, False),
        ({"device": "cuda", "dtype": ss.float16}, 0.1, True),
        ({"device": "cuda"}, 0.1, True),
        ({"device": "cuda", "dtype": ss.float64}, 0.0, False),
    ],
)
def test_only_a_fused_attention_kernel_keeps_the_heads_interleaved(options, dropout, follows_query):
    query = ss.empty(2, 5, 3, 8, **options).transpose(1, 2)
    result = aten.scaled_dot_product_attention(query, query, query, None, dropout)
    assert result.stride() == (query.stride() if follows_query else (120, 40, 8, 1))


def test_efficient_attention_pads_its_statistics_and_the_gradient_of_its_bias():
    query, bias = ss.empty(2, 3, 5, 8, device="cuda"), ss.empty(2, 3, 5, 5, device="cuda")
    saved = aten._scaled_dot_product_efficient_attention(query, query, query, bias, True)
    assert saved[1].shape == (2, 3, 32)
    backward = aten._scaled_dot_product_efficient_attention_backward
    assert backward(query, query, query, query, bias, *saved, 0.0, [True] * 4)[3].stride() == (240, 80, 16, 1)


@pytest.mark.parametrize("hint", [None, 1, 6])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: aten.layer_norm(x, [8], ss.empty(8), ss.empty(8)),
        lambda x: aten.rms_norm(x, [8], ss.empty(8)),
        lambda x: aten.group_norm(x, 2),
        lambda x: batch_norm(x, True, aten.batch_norm, True),
        lambda x: aten.scaled_dot_product_attention(x, x, x),
        lambda x: aten.scaled_dot_product_attention(x, x, x, None, 0.1, True),
        lambda x: aten.mse_loss(x, x, 0),
        lambda x: aten.mse_loss_backward(ss.empty(()), x, x, 1),
    ],
)
def test_sizes_that_may_be_0_or_1_need_no_guard(call, hint):
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("B", hint=hint), 4, env.symbol("S", hint=hint), 8)
    result = call(x)
    assert str((result.shape, result.stride())) == str((x.shape, x.stride()))
    assert env.guards == env.checks == []


@pytest.mark.parametrize("shape", [(5,), (2, 5), (2, 5, 3), (2, 5, 3, 4), (2, 5, 3, 4, 2)])
def test_cross_entropy_gives_a_loss_for_each_label(shape):
    scores, samples = ss.empty(shape), shape[:1] + shape[2:] if len(shape) > 1 else ()
    for target in (labels(*samples), scores):
        assert aten.cross_entropy_loss(scores, target, None, 0).shape == samples
        assert aten.cross_entropy_loss(scores, target, ss.empty(5), 1, -100, 0.1).shape == ()


def test_transformed_dims_vary_fastest():
    spectrum = aten._fft_r2c(ss.empty(2, 6, 3), [1], 0, True)
    assert (spectrum.shape, spectrum.stride(), spectrum.dtype) == ((2, 4, 3), (12, 1, 4), ss.complex64)
    assert aten._fft_c2r(spectrum, [1], 0, 6).stride() == (18, 1, 6)


def test_distances_count_the_pairs():
    env = ss.ShapeEnv()
    rows = env.symbol("N")
    points = ss.empty(rows, 3)
    assert env.prove(aten.pdist(points).shape[0] == rows * (rows - 1) // 2)
    assert str(aten.cdist(ss.empty(2, 5, 3), points).shape) == "(2, 5, N)"
    assert env.checks == []


@pytest.mark.parametrize(
    ("mode", "shapes"), [(0, [(0,), (3,), (3,)]), (1, [(7,), (3,), (3,)]), (2, [(7,), (3,), (3, 4)])]
)
def test_an_embedding_bag_saves_what_its_mode_needs(mode, shapes):
    results = aten._embedding_bag(ss.empty(10, 4), labels(7), labels(3), False, mode)
    assert [each.shape for each in results] == [(3, 4), *shapes]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: aten.layer_norm(x, [3]), r"\[2, 3, 4\] must end in normalized_shape \[3\]"),
        (
            lambda x: aten.layer_norm(x, [4], ss.empty(4, dtype=ss.float64)),
            "weight must be float32, got float64",
        ),
        (lambda x: aten.group_norm(x, 2), "multiple of the 2 groups, got 3"),
        (lambda x: aten.batch_norm(x, None, None, None, None, False, 0.1, 1e-5, True), "unless training"),
        (
            lambda x: aten.native_batch_norm(x, ss.empty(2), None, None, None, True, 0.1, 1e-5),
            "3 channels, got 2",
        ),
        (lambda x: aten.scaled_dot_product_attention(x, x, x, ss.empty(3, 3), 0.0, True), "is_causal"),
        (lambda x: aten.cross_entropy_loss(x, labels(2, 3)), r"target must have shape \[2, 4\]"),
        (lambda x: aten.mse_loss(x, x, 3), "reduction must be 0, 1 or 2, got 3"),
        (lambda x: aten._fft_c2r(x, [0], 0, 2), "must be complex"),
    ],
)
def test_rejections(call, message):
    with pytest.raises(ss.RejectedError, match=message):
        call(ss.empty(2, 3, 4))
