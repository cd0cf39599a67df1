"""New tensors: copies, conversions, factories and random ones."""

import pytest

import symshape as ss
from symshape.ops import Observer, aten, observing


class Calls(Observer):
    def __init__(self):
        self.names = []

    def enter_call(self, op, args):
        self.names.append(op.name.removeprefix("aten::"))


def calls_of(function):
    with observing(calls := Calls()):
        function()
    return calls.names


@pytest.mark.parametrize(
    ("strides", "kept"), [((1, 2), (1, 2)), ((2, 8), (1, 2)), ((6, 2), (3, 1)), ((0, 1), (3, 1))]
)
@pytest.mark.parametrize("copy", [aten.clone, aten.empty_like, aten.rand_like, aten._to_copy])
def test_a_copy_keeps_the_order_of_the_strides_and_drops_gaps(copy, strides, kept):
    source = ss.Tensor([2, 3], strides, 5)
    result = copy(source)
    assert (result.stride(), result.storage_offset()) == (kept, 0)
    assert result.untyped_storage() is not source.untyped_storage()


@pytest.mark.parametrize("hint", [None, 0, 1, 8])
def test_a_clone_of_a_permuted_tensor_assumes_nothing(hint):
    env = ss.ShapeEnv()
    n = env.symbol("n", hint=hint)
    permuted = ss.Tensor([n, 5, 3], [15, 1, 5])
    assert aten.clone(permuted, memory_format=ss.contiguous_format).stride() == (15, 3, 1)
    assert aten.clone(permuted).stride() == (15, 1, 5)
    assert env.guards + env.checks == []


def test_a_conversion_that_changes_nothing_returns_self():
    x = ss.Tensor([2, 3], [6, 2], device="cuda")
    assert aten.to(x, ss.float32) is x
    assert aten.to(x, "cuda", ss.float32) is x
    assert aten.to(x, ss.float32, memory_format=ss.contiguous_format) is x
    assert aten.to(x, ss.float32, copy=True) is not x
    assert aten.contiguous(x) is not x
    assert calls_of(lambda: aten.to(x, ss.float32)) == ["to.dtype"]


def test_a_move_to_another_device_is_a_nested_copy():
    x = ss.Tensor([2, 3], [1, 2])
    moved = aten.to.dtype_layout(x, device="cuda:1")
    assert (str(moved.device), moved.stride()) == ("cuda:1", (1, 2))
    assert calls_of(lambda: aten.to(x, "cuda", ss.half)) == [
        "to.device",
        "_to_copy",
        "empty_strided",
        "copy_",
    ]
    assert aten.copy_(moved, ss.Tensor([3], dtype=ss.int64)) is moved
    assert (str(moved.device), moved.dtype) == ("cuda:1", ss.float32)


def test_factories_infer_dtype_and_device():
    assert [aten.full([2], value).dtype for value in (True, 1, 1.0)] == [ss.bool, ss.int64, ss.float32]
    made = aten.new_zeros(ss.Tensor([1], dtype=ss.half, device="cuda"), [2, 3])
    assert (made.shape, made.dtype, str(made.device)) == ((2, 3), ss.half, "cuda:0")
    assert aten.empty([2, 3, 4, 5], memory_format=ss.channels_last).stride() == (60, 1, 15, 3)
    assert aten.empty_permuted([2, 3, 4], [2, 0, 1]).stride() == (3, 1, 6)
    assert aten.randperm(7).dtype is ss.int64


@pytest.mark.parametrize(
    ("args", "dtype", "length"),
    [((5,), None, 5), ((1, 10, 4), None, 3), ((5, 0, -2), None, 3), ((3.1,), None, 4), ((3.1,), ss.int64, 3)],
)
def test_the_length_of_a_range(args, dtype, length):
    assert aten.arange(*args, dtype=dtype).shape == (length,)


def test_a_range_up_to_an_unbacked_size_assumes_nothing():
    env = ss.ShapeEnv()
    u = env.symbol("u")
    assert env.prove(aten.arange(u).shape[0] == u)
    assert env.prove(aten.arange(0.0, u, 2.0).shape[0] == (u + 1) // 2)
    assert env.guards + env.checks == []


@pytest.mark.parametrize("offset", range(-5, 6))
def test_the_indices_of_a_triangle_are_counted(offset):
    diagonals = [column - row for row in range(3) for column in range(4)]
    assert aten.tril_indices(3, 4, offset).shape == (2, sum(each <= offset for each in diagonals))
    assert aten.triu_indices(3, 4, offset).shape == (2, sum(each >= offset for each in diagonals))


def test_dropout_is_the_identity_unless_it_trains():
    x = ss.Tensor([2, 3], [1, 2])
    assert aten.dropout(x, 0.1, False) is x and aten.dropout(x, 0.0, True) is x
    dropped = aten.dropout(x, 0.1, True)
    assert dropped is not x and dropped.stride() == (1, 2)
    on_gpu = ss.Tensor([2, 3], device="cuda")
    assert calls_of(lambda: aten.dropout(on_gpu, 0.1, True)) == ["dropout", "native_dropout"]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda: aten.zeros([2, -1]), "negative-size"),
        (lambda: aten.empty([2**32, 2**31]), "overflow"),
        (lambda: aten.arange(0, 1e300, 1e-300), "overflow"),
        (lambda: aten.full([2], 300, dtype=ss.uint8), "overflow"),
        (lambda: aten.empty_strided([2, 3], [-3, 1]), "negative-stride"),
        (lambda: aten.clone(ss.Tensor([2, 3]), memory_format=ss.channels_last), "memory-format"),
        (lambda: aten.copy_(ss.Tensor([3]), ss.Tensor([2, 3])), "size-mismatch"),
        (lambda: aten.to(ss.Tensor([3], device="meta"), "cpu", ss.float32), "device"),
        (lambda: aten.arange(0, 5, 0), "bad-argument"),
        (lambda: aten.arange(5, 0), "bad-argument"),
        (lambda: aten.randint(3, 3, [2]), "bad-argument"),
        (lambda: aten.randn([2], dtype=ss.int64), "dtype"),
        (lambda: aten.dropout(ss.Tensor([3]), 1.5, False), "bad-argument"),
    ],
)
def test_invalid_calls_are_rejected(call, code):
    with pytest.raises(ss.RejectedError) as caught:
        call()
    assert caught.value.code == code


@pytest.mark.parametrize(("dtype", "guards"), [(ss.uint8, ["V <= 256"]), (ss.int64, [])])
def test_a_symbolic_bound_of_random_integers_must_fit_a_narrow_dtype(dtype, guards):
    env = ss.ShapeEnv()
    aten.randint(env.symbol("V", min=1, hint=9), [2], dtype=dtype)
    assert [str(guard) for guard in env.guards] == guards


def test_dropout_of_unbacked_sizes_assumes_nothing():
    env = ss.ShapeEnv()
    x = ss.Tensor([env.symbol("B"), env.symbol("S"), 8])
    assert str(aten.dropout(x, 0.1, True).shape) == "(B, S, 8)"
    assert env.guards + env.checks == []
