"""The layout and dtype of elementwise results, on concrete and on symbolic sizes."""

import itertools

import pytest

import symshape as ss
from symshape.ops import aten
from symshape.tensor import DType, promote_types


def heads_first(batch, length, width=64):
    """A (batch, length, 12, 64) tensor seen as (batch, 12, length, width)."""
    return ss.Tensor([batch, 12, length, width], [ss.Tensor([batch, length, 768]).stride(0), 64, 768, 1])


def assumptions(env):
    return [str(each) for each in env.guards + env.checks]


@pytest.mark.parametrize(
    ("first", "second", "strides"),
    [
        (([2, 3], [1, 2]), ([2, 3], [3, 1]), (1, 2)),  # the first operand decides
        (([2, 3], [3, 1]), ([2, 3], [1, 2]), (3, 1)),
        (([3], [1]), ([2, 3], [1, 2]), (1, 2)),  # unless it is broadcast
        (([2, 3], [0, 1]), ([2, 3], [1, 2]), (1, 2)),  # or expanded
        (([2, 3], [2, 8]), ([], []), (1, 2)),  # gaps close
        (([2, 1, 3], [3, 7, 1]), ([2, 1, 3], [3, 9, 1]), (3, 3, 1)),
        (([0, 1, 3], [3, 3, 1]), ([3], [1]), (3, 0, 1)),  # an empty dim sorts past one of size 1
    ],
)
def test_the_result_follows_the_order_of_the_operands_strides(first, second, strides):
    assert aten.add(ss.Tensor(*first), ss.Tensor(*second)).stride() == strides


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda t: aten.add(t(ss.uint8), t(ss.int8)), ss.int16),
        (lambda t: aten.add(t(ss.float16), t(ss.bfloat16)), ss.float32),
        (lambda t: aten.add(t(ss.float16), t(ss.float64, [])), ss.float16),
        (lambda t: aten.add(t(ss.int64), t(ss.float64, [])), ss.float64),
        (lambda t: aten.mul(t(ss.int32), 2), ss.int32),
        (lambda t: aten.mul(t(ss.int32), 2.0), ss.float32),
        (lambda t: aten.mul(t(ss.float64), 1j), ss.complex128),
        (lambda t: aten.div(t(ss.int32), 2), ss.float32),
        (lambda t: aten.div(t(ss.int32), 2, rounding_mode="floor"), ss.int32),
        (lambda t: aten.sin(t(ss.bool)), ss.float32),
        (lambda t: aten.abs(t(ss.complex128)), ss.float64),
        (lambda t: aten.lt(t(ss.float32), 0), ss.bool),
        (lambda t: aten.lt_(t(ss.float32), 0), ss.float32),
        (lambda t: aten.clamp(t(ss.int64), 0.5), ss.float32),
        (lambda t: aten.where(t(ss.bool), t(ss.float16), 0.0), ss.float16),
    ],
)
def test_dtypes_promote(call, dtype):
    assert call(lambda dtype, sizes=(3,): ss.Tensor(sizes, dtype=dtype)).dtype is dtype


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda: aten.add(ss.Tensor([2, 3]), ss.Tensor([4, 5])), "size-mismatch", "2 and 4"),
        (lambda: aten.add_(ss.Tensor([3]), ss.Tensor([2, 3])), "size-mismatch", "[2, 3]"),
        (lambda: aten.add_(ss.Tensor([3], dtype=ss.int64), 0.5), "dtype", "float32"),
        (lambda: aten.add_(ss.Tensor([3], [0]), 1), "overlap", "[0]"),
        (lambda: aten.add(ss.Tensor([3], dtype=ss.int64), 1, alpha=0.5), "dtype", "0.5"),
        (lambda: aten.add(ss.Tensor([3]), ss.Tensor([3], device="cuda")), "device", "cuda:0"),
        (lambda: aten.sub(ss.Tensor([3], dtype=ss.bool), 1), "dtype", "bool"),
        (lambda: aten.pow(ss.Tensor([3], dtype=ss.int64), -1), "bad-argument", "-1"),
        (lambda: aten.gelu(ss.Tensor([3]), approximate="fast"), "bad-argument", "fast"),
        (lambda: aten.clamp(ss.Tensor([3])), "bad-argument", "min or max"),
        (lambda: aten.where(ss.Tensor([3]), ss.Tensor([3]), 0.0), "dtype", "condition"),
        (
            lambda: aten.masked_fill(ss.Tensor([3], dtype=ss.half), ss.Tensor([3], dtype=ss.bool), -1e9),
            "overflow",
            "float16",
        ),
    ],
)
def test_a_rejection_names_the_values(call, code, words):
    with pytest.raises(ss.RejectedError) as caught:
        call()
    assert caught.value.code == code and words in str(caught.value)


def test_out_is_resized_to_the_layout_of_the_result():
    out = ss.Tensor([0], dtype=ss.float64)
    assert aten.add.out(ss.Tensor([2, 3], [1, 2]), 1, out=out) is out
    assert (out.shape, out.stride(), out.dtype) == ((2, 3), (1, 2), ss.float64)


def test_a_cpu_number_goes_along_with_any_device():
    assert aten.mul(ss.Tensor([]), ss.Tensor([3], device="cuda")).device == ss.device("cuda:0")


@pytest.mark.parametrize("hint", [None, 1, 8])
def test_a_transformer_layer_assumes_nothing(hint):
    env = ss.ShapeEnv()
    B, S = env.symbol("B", min=1, hint=hint), env.symbol("S", min=1, hint=hint)
    x, scores, heads = ss.Tensor([B, S, 768]), ss.Tensor([B, 12, S, S]), heads_first(B, S)
    assert aten.gelu(aten.add(x, ss.Tensor([768]))).stride() == x.stride()
    assert aten.add(ss.Tensor([B, 1, 1, S]), aten.mul(scores, 0.125)).stride() == scores.stride()
    assert aten.mul(heads, ss.Tensor([1, 1, S, 64])).stride() == heads.stride()
    assert aten.mul_(heads, heads_first(B, S)) is heads
    assert assumptions(env) == []


@pytest.mark.parametrize("hint", [None, 0, 1, 8])
@pytest.mark.parametrize("call", [lambda x: aten.mul(x, 2), aten.relu, lambda x: aten.add(x, ss.Tensor([3]))])
def test_a_size_that_may_be_zero_or_one_stays_a_symbol(call, hint):
    env = ss.ShapeEnv()
    result = call(ss.Tensor([env.symbol("n", hint=hint), 3]))
    assert (str(result.shape), result.stride(), assumptions(env)) == ("(n, 3)", (3, 1), [])


def test_two_sizes_that_may_be_zero_or_one_guard_only_where_the_strides_change():
    env = ss.ShapeEnv()
    x = ss.Tensor([env.symbol("B", hint=8), env.symbol("S", hint=16), 768])
    aten.add_(aten.gelu(x), ss.Tensor([768]))
    assert assumptions(env) == []
    aten.add(x, ss.Tensor([768]))
    assert assumptions(env) == ["B != 0 or S != 1"]


def test_two_unbacked_sizes_broadcast_under_a_recorded_check():
    env = ss.ShapeEnv()
    aten.add(ss.Tensor([env.symbol("u")]), ss.Tensor([env.symbol("v")]))
    assert env.guards == [] and [str(check) for check in env.checks] == ["u == v"]


def test_equal_hints_do_not_merge_sizes():
    env = ss.ShapeEnv()
    a, b = env.symbol("a", hint=6), env.symbol("b", hint=6)
    assert str(aten.mul(ss.Tensor([a, 1]), ss.Tensor([b])).shape) == "(a, b)"
    assert env.prove(a == b) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda B, S: aten.add(ss.Tensor([B, S, 4]), ss.Tensor([4])),
        lambda B, S: aten.add(ss.Tensor([B, 1, 1]), ss.Tensor([3, S])),
        lambda B, S: aten.neg(heads_first(B, S)),
        lambda B, S: aten.neg(heads_first(B, S, width=32)),
        lambda B, S: aten.mul(heads_first(B, S), ss.Tensor([S, 64], dtype=ss.half)),
    ],
)
@pytest.mark.parametrize("hints", [(3, 5), (1, 1), (0, 1), (2, 0)])
def test_a_symbolic_answer_holds_wherever_its_guards_do(call, hints):
    env = ss.ShapeEnv()
    result = call(env.symbol("B", hint=hints[0]), env.symbol("S", hint=hints[1]))
    for B, S in [hints, *itertools.product(range(4), repeat=2)]:
        values = {"B": B, "S": S}
        if all(eval(guard, values) for guard in assumptions(env)):
            concrete = call(B, S)
            assert eval(str((result.shape, result.stride())), values) == (concrete.shape, concrete.stride())
        else:
            assert hints != (B, S)


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_every_pair_of_dtypes_promotes_as_in_pytorch():
    torch = pytest.importorskip("torch")

    def outcome(function, *args):
        try:
            return str(function(*args)).removeprefix("torch.")
        except (RuntimeError, ss.RejectedError):
            return "rejected"

    for a, b in itertools.product(DType, repeat=2):
        real_a, real_b = getattr(torch, a.name), getattr(torch, b.name)
        assert outcome(promote_types, a, b) == outcome(torch.promote_types, real_a, real_b)
        pairs = [(ss.Tensor([], dtype=b), torch.empty((), dtype=real_b))]
        for weak, real_weak in pairs + [(number, number) for number in (True, 1, 1.0, 1j)]:
            ours = outcome(aten.result_type, ss.Tensor([2], dtype=a), weak)
            assert ours == outcome(torch.result_type, torch.empty(2, dtype=real_a), real_weak), (a, weak)


def test_a_second_name_passes_its_keywords_on():
    x = ss.empty(3, dtype=ss.int64)
    assert aten.divide(x, 2).dtype is ss.float32
    assert aten.divide(x, 2, rounding_mode="floor").dtype is ss.int64
