"""Where a GPU's answers differ from the CPU's. No GPU gave these values: they are from PyTorch's source."""

from contextlib import nullcontext

import pytest

import symshape as ss
from symshape.generation.arguments import draw_call
from symshape.generation.calls import Call, built_in_operators
from symshape.generation.choices import Chooser
from symshape.ops import UNDEFINED, Observer, aten, observing
from symshape.ops.mechanisms.backends import expecting_backward

V100, A100, RTX, H100 = (f"cuda -arch=sm_{number}" for number in (70, 80, 86, 90))


def gpu(*sizes, dtype=ss.float32, **options):
    return ss.empty(sizes, dtype=dtype, device="cuda", **options)


def images(device="cuda"):
    return ss.empty(2, 4, 6, 6, device=device, memory_format=ss.channels_last)


class Calls(Observer, list):
    def enter_call(self, op, args):
        self.append((op.base_name.removeprefix("aten::"), args))


def inner_calls(op, *args, **kwargs):
    with observing(calls := Calls()):
        op(*args, **kwargs)
    return dict(calls[1:])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: aten.reflection_pad2d(x, [1, 1, 1, 1]),
        lambda x: aten.replication_pad2d(x, [1, 1, 1, 1]),
        lambda x: aten.reflection_pad2d_backward(x, x, [0, 0, 0, 0]),
        lambda x: aten.pixel_shuffle(aten.cat([x, x], 1), 2),
        lambda x: aten.pixel_unshuffle(x, 2),
        lambda x: aten.channel_shuffle(x, 2),
        lambda x: aten.roll(x, [1], [2]),
    ],
)
def test_a_rearranged_image_is_channels_last_only_on_the_cpu(call):
    assert (call(images()).is_contiguous(), call(images("cpu")).is_contiguous()) == (True, False)


@pytest.mark.parametrize(
    ("call", "on_cuda", "on_cpu"),
    [
        (lambda x: aten.log_sigmoid(x.t()), (1, 6), (4, 1)),
        (lambda x: aten.nonzero_static(x, size=5), (1, 5), (2, 1)),
        (lambda x: aten.native_dropout_backward(x.t(), x.t() > 0, 2.0), (4, 1), (1, 6)),
        (lambda x: aten.linalg_svd(x)[2], (6, 1), (1, 6)),
        (lambda x: aten.linalg_eig(x[:, :4])[1], (4, 1), (1, 4)),
        (lambda x: aten._fft_r2c(x, [0, 1], 0, True), (1, 4), (4, 1)),
    ],
)
def test_other_layouts(call, on_cuda, on_cpu):
    assert (call(gpu(4, 6)).stride(), call(ss.empty(4, 6)).stride()) == (on_cuda, on_cpu)


def test_eigenvalues_have_the_complex_dtype_of_the_same_precision():
    values, vectors = aten.linalg_eig(gpu(0, 0).half())
    assert values.dtype is vectors.dtype is ss.complex32


def test_a_shuffle_that_moves_no_channel_is_a_view():
    x = gpu(2, 4, 3)
    shares = [
        aten.channel_shuffle(x, groups).untyped_storage() is x.untyped_storage() for groups in (1, 2, 4)
    ]
    assert shares == [True, False, True]


def test_an_empty_batch_norm_keeps_float32_statistics():
    assert aten._batch_norm_impl_index(gpu(0, 2), *[None] * 4, True, 0.1, 1e-5, True)[1].dtype is ss.float32


def test_a_batch_norms_gradient_is_contiguous_unless_the_input_is_channels_last():
    def gradient(x):
        return aten.native_batch_norm_backward(x, x, *[gpu(4)] * 5, True, 1e-5, [True] * 3)[0]

    assert gradient(gpu(2, 3, 4).transpose(1, 2)).stride() == (12, 3, 1)
    assert gradient(images()).stride() == images().stride()


def test_an_empty_dropout_has_a_bool_mask():
    assert aten.native_dropout(gpu(0), 0.5, True)[1].dtype is ss.bool


@pytest.mark.parametrize("op", [aten.embedding_bag, aten._embedding_bag, aten._embedding_bag_forward_only])
@pytest.mark.parametrize(("mode", "maxima"), [(0, (0,)), (1, (0,)), (2, (3, 8))])
def test_bags_have_a_size_for_each_offset(op, mode, maxima):
    results = op(gpu(10, 8), gpu(7, dtype=ss.int64), gpu(4, dtype=ss.int64), False, mode, False, None, True)
    assert [each.shape for each in results] == [(3, 8), (7,), (4,), maxima]


@pytest.mark.parametrize("dtype", [ss.float16, ss.float32])
def test_group_norm_keeps_statistics_in_its_parameters_dtype(dtype):
    results = aten.native_group_norm(
        gpu(2, 4, 3, dtype=ss.float16), gpu(4, dtype=dtype), None, 2, 4, 3, 2, 1e-5
    )
    assert results[1].dtype is dtype


def test_rms_norm_is_one_kernel_with_a_backward():
    x, weight = gpu(2, 3, 8, dtype=ss.bfloat16), gpu(8, dtype=ss.bfloat16)
    assert [*inner_calls(aten.rms_norm, x, [8], weight)] == ["_fused_rms_norm"]
    _, rstd = aten._fused_rms_norm(x, [8], weight, None)
    assert (rstd.shape, rstd.dtype) == ((2, 3, 1), ss.float32)
    gradients = aten._fused_rms_norm_backward(x, x, [8], rstd, weight, [True, True])
    assert [each.shape for each in gradients] == [(2, 3, 8), (8,)]


@pytest.mark.parametrize(
    ("target", "batch", "training", "library", "saved"),
    [
        (A100, 65_535, False, 1, 0),
        (A100, 65_536, False, 0, 3),
        (A100, 880_801, True, 1, 3),
        (A100, 880_802, True, 0, 3),
        ("rocm", 880_802, True, 2, 3),
    ],
)
def test_the_library_that_runs_a_batch_norm(target, batch, training, library, saved):
    with ss.targeting(target):
        results = aten._batch_norm_impl_index(gpu(batch, 3, 2), *[gpu(3)] * 4, training, 0.1, 1e-5, True)
    assert (results[4], results[1].shape) == (library, (saved,))


def test_that_choice_costs_no_guard():
    batch = ss.ShapeEnv().symbol("B", min=1, hint=8)
    aten.batch_norm(gpu(batch, 3, 2), *[gpu(3)] * 4, True, 0.1, 1e-5, True)
    assert not batch.env.guards


def test_miopen_convolves_into_a_contiguous_result():
    assert not aten.conv2d(images(), gpu(4, 4, 1, 1)).is_contiguous()
    with ss.targeting("rocm"):
        assert aten.conv2d(images(), gpu(4, 4, 1, 1)).is_contiguous()


def test_one_kernel_serves_a_foreach_call_of_like_tensors():
    assert not inner_calls(aten._foreach_add_, [gpu(2, 3), gpu(4)], [gpu(2, 3), gpu(4)])
    assert [*inner_calls(aten._foreach_add_, [gpu(2, 3)], [gpu(3, 2).t()])] == ["add_"]


def attention_kernel(width=64, dtype=ss.float16, key_heads=8, keys=16, has_mask=False, **options):
    query, key = gpu(2, 8, 16, width, dtype=dtype), gpu(2, key_heads, keys, width, dtype=dtype)
    mask = gpu(16, keys, dtype=dtype) if has_mask else None
    calls = inner_calls(
        aten.scaled_dot_product_attention, query, key, key, mask, enable_gqa=key_heads != 8, **options
    )
    kernel = next(name for name in calls if name.startswith("_scaled_dot_product"))
    return kernel.removeprefix("_scaled_dot_product_").replace("attention", "").strip("_")


@pytest.mark.parametrize(
    ("target", "call", "kernel"),
    [
        (None, {"width": 256}, "flash"),
        (None, {"width": 264}, "efficient"),
        (A100, {"has_mask": True}, "efficient"),
        (A100, {"key_heads": 2}, "flash"),
        (A100, {"key_heads": 2, "has_mask": True}, "math"),
        (A100, {"keys": 8, "is_causal": True}, "efficient"),
        (A100, {"dtype": ss.float32, "width": 6}, "math"),
        (H100, {}, "cudnn"),
        (H100, {"key_heads": 2, "has_mask": True}, "cudnn"),
        (H100, {"width": 256}, "flash"),
        (H100, {"width": 20}, "flash"),
        (H100, {"keys": 1}, "flash"),
        (H100, {"dtype": ss.float32}, "efficient"),
        (V100, {}, "efficient"),
        (V100, {"dtype": ss.bfloat16}, "math"),
        (V100, {"dtype": ss.float32, "width": 6}, "efficient"),
        ("rocm", {"width": 512}, "flash"),
    ],
)
def test_the_target_chooses_the_attention_kernel(target, call, kernel):
    with ss.targeting(target) if target else nullcontext():
        assert attention_kernel(**call) == kernel


def test_a_card_with_less_shared_memory_cannot_train_wide_heads_with_flash():
    with ss.targeting(RTX):
        assert attention_kernel(width=200) == "flash"
        with expecting_backward():
            assert attention_kernel(width=200) == "efficient"


def test_an_answer_for_one_card_is_not_remembered_for_another():
    query, mask = gpu(2, 8, 16, 64, dtype=ss.float16), gpu(16, 16, dtype=ss.float16)
    for target in (A100, H100, A100):
        with ss.targeting(target):
            result = aten.scaled_dot_product_attention(query, query, query, mask)
        assert result.is_contiguous() == (target == H100)


def test_a_program_runs_on_its_own_targets():
    text = """
config = compilation_config(["{}"])
def main(q: f16[2, 8, 16, 64](device="cuda"), mask: f16[16, 16](device="cuda")):
    return aten.scaled_dot_product_attention(q, q, q, mask)
"""
    results = [ss.run_program(ss.parse_program(text.format(each))).result for each in (A100, H100)]
    assert [each.is_contiguous() for each in results] == [False, True]


def test_flash_attention_pads_a_head_to_a_multiple_of_8():
    query = gpu(2, 3, 5, 20, dtype=ss.float16)
    result = aten.scaled_dot_product_attention(query, query, query)
    assert (result.shape, result.stride()) == (query.shape, (360, 120, 24, 1))


@pytest.mark.parametrize("is_training", [False, True])
def test_efficient_attention_gets_a_padded_and_expanded_mask(is_training):
    query = gpu(2, 3, 5, 8)
    with expecting_backward(is_training):
        calls = inner_calls(aten.scaled_dot_product_attention, query, query, query, gpu(5, 5))
    mask, keeps_logsumexp = calls["_scaled_dot_product_efficient_attention"][3:5]
    assert (mask.shape, mask.stride(), keeps_logsumexp) == ((2, 3, 5, 5), (0, 0, 8, 1), is_training)


def test_rocm_keeps_other_statistics_of_attention():
    query = gpu(2, 3, 5, 8, dtype=ss.float16)
    with ss.targeting("rocm"):
        assert aten._scaled_dot_product_efficient_attention(query, query, query, None, True)[1].shape == (
            2,
            3,
            5,
        )
        assert aten._scaled_dot_product_flash_attention(query, query, query)[6].dtype is ss.int64


def test_packed_sequences_have_a_logsumexp_by_head():
    query, starts = gpu(11, 3, 8, dtype=ss.float16), gpu(3, dtype=ss.int32)
    results = aten._flash_attention_forward(query, query, query, starts, starts, 6, 6, 0.0, False, False)
    assert [each.shape for each in results[:2]] == [(11, 3, 8), (3, 11)]


@pytest.mark.parametrize("absent", [None, UNDEFINED])
def test_a_backward_takes_undefined_tensors_that_it_does_not_read(absent):
    q = gpu(2, 3, 5, 8, dtype=ss.float16)
    saved = [absent if each is None else each for each in aten._scaled_dot_product_flash_attention(q, q, q)]
    gradients = aten._scaled_dot_product_flash_attention_backward(
        q, q, q, q, *saved[:6], 0.0, False, *saved[6:8]
    )
    assert gradients[0].shape == q.shape
    saved, backward = (
        aten._scaled_dot_product_efficient_attention(q, q, q, None, True),
        aten._scaled_dot_product_efficient_attention_backward,
    )
    assert backward(q, q, q, q, absent, *saved, 0.0, [True, True, True, False])[3] is None
    with pytest.raises(ss.RejectedError, match="attn_bias is undefined"):
        backward(q, q, q, q, absent, *saved, 0.0, [True] * 4)


def test_no_backward_rule_breaks_on_an_undefined_tensor():
    rejected = 0
    for op in (each for each in built_in_operators() if each.schema.is_backward):
        calls = (draw_call(Chooser.seeded(seed), op, nearly_valid=False) for seed in range(100))
        call = next(filter(Call.is_valid, calls))
        for index, argument in enumerate(op.schema.arguments[: len(call.args)]):
            if argument.type == "Tensor":
                rejected += not Call(
                    op, (*call.args[:index], None, *call.args[index + 1 :]), call.kwargs
                ).is_valid()
    assert rejected > 100


@pytest.mark.parametrize(("target", "kernel"), [(A100, "_cudnn_rnn"), ("rocm", "miopen_rnn")])
def test_a_library_runs_a_recurrent_layer_and_its_backward(target, kernel):
    x, state = gpu(3, 5, 7), gpu(2, 3, 4)
    weights = [gpu(16, 7), gpu(16, 4), gpu(16), gpu(16)] * 2
    with ss.targeting(target), expecting_backward():
        args = inner_calls(aten.lstm, x, [state, state], weights, True, 1, 0.0, True, True, True)[kernel]
    output, _, _, reserve, buffer = getattr(aten, kernel)(*args)
    assert (output.shape, output.stride(), buffer.shape) == ((3, 5, 8), (8, 24, 1), (416,))
    assert isinstance(reserve.shape[0], ss.SymInt)
    settings = args[6:] if kernel == "_cudnn_rnn" else args[5:]
    *gradients, of_weights = getattr(aten, f"{kernel}_backward")(
        x, weights, 4, buffer, state, state, output, output, None, None, *settings, reserve, [True] * 4
    )
    assert [each.shape for each in (*gradients, *of_weights)] == [
        each.shape for each in (x, state, state, *weights)
    ]
    assert [each.storage_offset() for each in of_weights] == [0, 112, 352, 368, 176, 288, 384, 400]


def test_fused_cells_keep_a_workspace():
    state = gpu(3, 4)
    assert aten._thnn_fused_lstm_cell(gpu(3, 16), gpu(3, 16), state)[2].shape == (3, 16)
    workspace = aten._thnn_fused_gru_cell(gpu(3, 12), gpu(3, 12), state)[1]
    gradients = aten._thnn_fused_gru_cell_backward(state, workspace, True)
    assert [each.shape for each in (workspace, *gradients)] == [
        (3, 20),
        (3, 12),
        (3, 12),
        (3, 4),
        (12,),
        (12,),
    ]


def test_a_batch_norm_shared_between_gpus():
    x, weight = gpu(2, 3, 4, dtype=ss.float16), gpu(3)
    mean, invstd = aten.batch_norm_stats(x, 1e-5)
    gathered = aten.stack([mean] * 8), aten.stack([invstd] * 8)
    mean, invstd = aten.batch_norm_gather_stats_with_counts(x, *gathered, weight, weight, 0.1, 1e-5, gpu(8))
    assert (mean.shape, mean.dtype) == ((3,), ss.float32)
    assert aten.batch_norm_elemt(x, weight, weight, mean, invstd, 1e-5).dtype is ss.float16
    sums = aten.batch_norm_backward_reduce(x, x, mean, invstd, weight, True, False, True)
    assert [each is None for each in sums] == [False, False, True, False]
    assert aten.batch_norm_backward_elemt(x, x, mean, invstd, weight, *sums[:2], gpu(8)).shape == x.shape


def test_narrow_products_widen():
    a, b = gpu(32, 16, dtype=ss.uint8).view(ss.float4_e2m1fn_x2), gpu(48, 16, dtype=ss.float4_e2m1fn_x2).t()
    scale = gpu(512, dtype=ss.float8_e4m3fn)
    result = aten._scaled_mm(a, b, scale, scale, out_dtype=ss.bfloat16)
    assert (result.shape, result.dtype) == ((32, 48), ss.bfloat16)
    with pytest.raises(ss.RejectedError, match="mat2 by columns"):
        aten._scaled_mm(a, b.contiguous(), scale, scale)
    assert aten._int_mm(a.view(ss.int8), b.view(ss.int8)).dtype is ss.int32
    assert aten.mm(a.to(ss.float16), b.to(ss.float16), ss.float32).dtype is ss.float32


def test_inner_convolutions_take_their_settings_in_their_own_order():
    x, flags = gpu(1, 4, 9, 9), (False, False)
    assert aten.cudnn_convolution(x, gpu(6, 4, 3, 3), [1, 1], [2, 2], [1, 1], 1, *flags, True).shape == (
        1,
        6,
        5,
        5,
    )
    transposed = aten.miopen_convolution_transpose(x, gpu(4, 6, 3, 3), None, [0], [1], [2], [1], 1, *flags)
    assert transposed.shape == (1, 6, 20, 20)
    assert aten._conv_depthwise2d(x, gpu(8, 1, 3, 3), [3, 3], None, 2, 1, 1).shape == (1, 8, 5, 5)


def test_pinning_copies_a_cpu_tensor():
    x = ss.empty(4, 6)[:, ::2]
    pinned = aten.pin_memory(x)
    assert (pinned.stride(), pinned.untyped_storage() is x.untyped_storage()) == ((6, 2), False)
    assert aten.is_pinned(gpu(2)) is False
    with pytest.raises(ss.RejectedError, match="only a CPU tensor"):
        aten.pin_memory(gpu(2))


def test_a_dtype_of_pytorch_that_the_model_lacks_is_not_an_error_in_the_call():
    with pytest.raises(ss.UnsupportedError, match="dtype number 22"):
        aten.view.dtype(gpu(4), 22)
