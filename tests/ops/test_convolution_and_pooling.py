"""Convolution, pooling and resampling."""

import itertools

import pytest

import symshape as ss
from symshape.dims import evaluate, form_of
from symshape.ops import aten


def last(*sizes, dtype=ss.float32):
    memory_format = ss.channels_last if len(sizes) == 4 else ss.channels_last_3d
    return ss.empty(*sizes, dtype=dtype, memory_format=memory_format)


def image(env, hint=None, smallest=1):
    return ss.empty(
        env.symbol("B", hint=hint), 4, *(env.symbol(name, min=smallest, hint=hint) for name in "HW")
    )


@pytest.mark.parametrize(
    ("call", "shape", "strides"),
    [
        (
            lambda: aten.conv2d(ss.empty(2, 4, 9, 9), ss.empty(6, 2, 3, 3), None, 2, 1, 1, 2),
            (2, 6, 5, 5),
            (150, 25, 5, 1),
        ),
        (lambda: aten.conv2d(last(2, 4, 5, 5), ss.empty(6, 4, 3, 3)), (2, 6, 3, 3), (54, 1, 18, 6)),
        (lambda: aten.conv2d(ss.empty(4, 5, 5), last(6, 4, 3, 3)), (6, 3, 3), (1, 18, 6)),
        (lambda: aten.conv2d(last(0, 4, 5, 5), last(6, 4, 3, 3)), (0, 6, 3, 3), (54, 9, 3, 1)),
        (lambda: aten.conv1d(ss.empty(2, 4, 7), ss.empty(6, 4, 2), None, 1, "same"), (2, 6, 7), (42, 7, 1)),
        (
            lambda: aten.conv_transpose2d(ss.empty(1, 4, 3, 3), ss.empty(4, 2, 4, 4), None, 2, 1),
            (1, 2, 6, 6),
            (72, 36, 6, 1),
        ),
        (lambda: aten.max_pool2d(last(2, 3, 7, 7), 2, 2, 0, 1, True), (2, 3, 4, 4), (48, 1, 12, 3)),
        (lambda: aten.avg_pool3d(last(2, 3, 4, 4, 4), 2), (2, 3, 2, 2, 2), (24, 8, 4, 2, 1)),
        (lambda: aten.adaptive_avg_pool2d(last(2, 3, 7, 7), 1), (2, 3, 1, 1), (3, 1, 3, 3)),
        (
            lambda: aten.upsample_nearest2d.vec(last(1, 3, 5, 5), None, [2.0, 0.5]),
            (1, 3, 10, 2),
            (60, 1, 6, 3),
        ),
        (lambda: aten.col2im(ss.empty(2, 12, 9), 4, 2, 1, 0, 1), (2, 3, 4, 4), (48, 16, 4, 1)),
    ],
)
def test_sizes_and_strides(call, shape, strides):
    result = call()
    assert (result.shape, result.stride()) == (shape, strides)


@pytest.mark.parametrize(
    ("batch", "dtype", "keeps_format"),
    [(2, ss.float32, True), (1, ss.float32, False), (2, ss.float64, False), (1, ss.bfloat16, True)],
)
def test_in_3d_only_onednn_keeps_channels_last(batch, dtype, keeps_format):
    result = aten.conv3d(last(batch, 4, 5, 5, 5, dtype=dtype), ss.empty(6, 4, 3, 3, 3, dtype=dtype))
    assert result.is_contiguous(ss.channels_last_3d) is keeps_format


@pytest.mark.parametrize(
    ("rank", "memory_format", "guards"),
    [(2, ss.channels_last, 0), (3, ss.contiguous_format, 0), (3, ss.channels_last_3d, 1)],
)
def test_the_back_end_is_guarded_only_where_it_changes_the_strides(rank, memory_format, guards):
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("B", min=1, hint=2), 4, *[5] * rank, memory_format=memory_format)
    aten.convolution(x, ss.empty(6, 4, *[3] * rank), None, [1], [0], [1], False, [0], 1)
    assert len(env.guards) == guards


@pytest.mark.parametrize(
    ("pixel", "weight", "groups", "strides"),
    [
        (ss.Tensor([1, 4, 1], [4, 1, 3]), ss.Tensor([4, 2, 1]), 2, (12, 1, 4)),
        (ss.Tensor([1, 4, 1], [4, 1, 1]), ss.Tensor([4, 2, 1]), 2, (12, 3, 1)),
        (ss.Tensor([1, 3, 1], [7, 1, 2]), ss.Tensor([6, 1, 1], [6, 3, 4]), 3, (18, 1, 6)),
    ],
)
def test_one_group_of_a_pixel_can_look_channels_last(pixel, weight, groups, strides):
    assert aten.conv1d(pixel, weight, None, 1, 1, 1, groups).stride() == strides


def test_the_backward_gives_only_the_gradients_asked_for():
    x, weight = last(2, 4, 5, 5), ss.empty(6, 4, 3, 3)
    gradients = aten.convolution_backward(
        ss.empty(2, 6, 3, 3), x, weight, [6], [1], [0], [1], False, [0], 1, [True, True, False]
    )
    assert [each.stride() for each in gradients[:2]] == [(100, 1, 20, 4), (36, 1, 12, 4)]
    assert gradients[2] is None


def test_2000_stacked_convolutions_need_no_guard():
    env = ss.ShapeEnv()
    x, weight, height = image(env), ss.empty(4, 4, 4, 4), 10**400
    expected = height
    for stride in itertools.islice(itertools.cycle([1, 2, 1]), 2000):
        x = aten.conv2d.default(x, weight, None, [stride], [2])
        expected = expected // stride + 1
    assert evaluate(form_of(x.shape[2]), {"H": height}) == expected
    assert env.guards == env.checks == []


def test_an_unpadded_window_requires_its_size_and_nothing_else():
    env = ss.ShapeEnv()
    aten.conv2d(image(env), ss.empty(4, 4, 3, 5))
    assert [str(check) for check in env.checks] == ["H >= 3", "W >= 5"]


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [(2, 2, 1), (3, 2, 1), (2, 3, 0), (1, 2, 0), (4, 3, 2)]
)
def test_ceil_mode_is_one_formula_for_all_sizes(kernel, stride, padding):
    env = ss.ShapeEnv()
    pooled = aten.max_pool2d(image(env, smallest=2), kernel, stride, padding, 1, True)
    for height in range(2, 20):
        starts = range(-padding, height, stride)
        windows = [
            start for start in starts if start == -padding or start - stride + kernel < height + padding
        ]
        assert evaluate(form_of(pooled.shape[2]), {"H": height}) == len(windows)
    assert env.checks == []


@pytest.mark.parametrize("factor", [2.0, 0.5, 1.5, 1.7, 0.6, 1 / 3, 0.29, 0.57, 2**0.5])
def test_a_scale_factor_rounds_as_floats_do(factor):
    for hint in (7, 100):
        env = ss.ShapeEnv()
        result = aten.upsample_nearest2d.vec(image(env, hint, smallest=4), None, [factor, 1.0])
        for height in range(4, 400):
            if all(eval(str(guard), {"H": height}) for guard in env.guards):
                assert evaluate(form_of(result.shape[2]), {"H": height}) == int(height * factor)
        assert env.guards == [] or factor in (0.29, 0.57, 2**0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: aten.conv2d(x, ss.empty(6, 3, 3, 3)), "channels .* got 4 and 3"),
        (lambda x: aten.conv2d(x, ss.empty(6, 4, 7, 7)), "at least 7, got 5"),
        (lambda x: aten.conv2d(x, ss.empty(6, 4, 3, 3), ss.empty(5)), r"bias must have shape \[6\]"),
        (lambda x: aten.conv2d(x, ss.empty(6, 4, 3, 3), None, 2, "same"), "stride of 1"),
        (lambda x: aten.conv_transpose2d(x, ss.empty(4, 4, 3, 3), None, 2, 0, 2), "output_padding"),
        (lambda x: aten.max_pool2d(x, 2, 2, 2), "half the kernel size 2, got 2"),
        (lambda x: aten.avg_pool2d(x, 2, 0), "stride must be at least 1"),
        (lambda x: aten.upsample_nearest2d.vec(x, None, None), "either output_size or scale_factors"),
        (lambda x: aten.grid_sampler_2d(x, ss.empty(2, 3, 3, 3), 0, 0, False), "got 3 and 2"),
    ],
)
def test_rejections(call, message):
    with pytest.raises(ss.RejectedError, match=message):
        call(ss.empty(2, 4, 5, 5))
