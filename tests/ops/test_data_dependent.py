import random

import pytest

import symshape as ss
from symshape.dims import evaluate, form_of
from symshape.ops import aten, tensors_in


@pytest.fixture
def env():
    with ss.ShapeEnv() as entered:
        yield entered


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("x.nonzero()", (0, 300)),
        ("x[x > 0]", (0, 300)),
        ("x[x[:, 0] > 0]", (0, 3)),
        ("x.masked_select(x[0] > 0)", (0, 300)),
        ("x.unique()", (1, 300)),
        ("x.bool().unique()", (1, 2)),
        ("x.byte().unique()", (1, 256)),
        ("x.bool().unique_consecutive()", (1, 300)),
        ("x.T.bool().unique(dim=0)", (1, 8)),
        ("x[:0].unique()", (0, 0)),
        ("x[0].long().bincount()", (1, None)),
        ("x[0].char().bincount(minlength=7)", (7, 128)),
        ("x[0, :0].long().bincount(minlength=7)", (7, 7)),
        ("x.repeat_interleave(ss.arange(3), dim=0)", (0, None)),
        ("x.repeat_interleave(ss.arange(3), dim=0, output_size=9)", (9, 9)),
    ],
)
def test_ranges(env, text, bounds):
    assert env.bounds(eval(text, {"ss": ss, "x": ss.empty(3, 100)}).shape[0]) == bounds
    assert env.guards == env.checks == []


@pytest.mark.parametrize("hint", [4, None])
def test_a_symbolic_limit_is_known_but_not_assumed(hint):
    env = ss.ShapeEnv()
    B = env.symbol("B", min=1, hint=hint)
    x = ss.empty(B, 3)
    count = x[x[:, 0] > 0].shape[0]
    assert env.prove(count <= B) is True
    assert env.prove(count < B) is None
    assert x.narrow(0, 0, count).shape[0] == count
    assert env.guards == env.checks == []


def test_a_limit_is_not_narrowed_by_a_branch_that_was_dropped():
    @ss.register_op("test_data::some_rows(Tensor x) -> Tensor")
    def some_rows(x):
        bool(x.shape[0] < 5)
        return x.new_empty(x.shape[0].env.unbacked(max=x.shape[0]))

    env = ss.ShapeEnv()
    n = env.symbol("n", hint=2)
    count = ss.ops.test_data.some_rows(ss.empty(n)).shape[0]
    assert env.guards == env.checks == []
    assert (env.prove(count <= n), env.prove(count < 5)) == (True, None)
    assert list(env.symbols) == ["n", "u0"]


def test_each_call_makes_its_own_symbol(env):
    x = ss.empty(4)
    mask = x > 0
    assert [str(x[mask].shape[0]) for _ in range(3)] == ["u0", "u1", "u2"]


def test_a_broadcast_mask_or_count_gives_a_multiple(env):
    x = ss.empty(3, 5)
    assert env.prove(x.masked_select(x[0] > 0).shape[0] % 3 == 0)
    assert env.prove(x.repeat_interleave(ss.arange(1), dim=1).shape[1] % 5 == 0)


def test_item(env):
    assert env.bounds(ss.empty(1, dtype=ss.int8).item()) == (-128, 127)
    assert env.bounds(ss.empty((), dtype=ss.long).item()) == (None, None)
    assert isinstance(ss.empty(1, dtype=ss.bool).item(), ss.SymBool)
    scale = ss.empty(1, 1).item()
    assert isinstance(scale, ss.SymFloat)
    assert (ss.empty(2, dtype=ss.long) * scale).dtype is ss.float32


def test_an_item_as_a_size_is_checked(env):
    n = ss.empty((), dtype=ss.long).item()
    assert ss.zeros(n, 2).shape[0] is n
    assert list(map(str, env.checks)) == ["u0 >= 0"]


def test_a_0d_tensor_as_an_index_selects(env):
    x = ss.empty(4, 3)
    row = x[ss.empty((), dtype=ss.long)]
    assert (row.shape, row.untyped_storage()) == ((3,), x.untyped_storage())
    assert [evaluate(form_of(row.storage_offset()), {"u0": index}) for index in (-1, 1)] == [9, 3]
    assert [n for n in range(-9, 9) if all(check.holds({"u0": n}) for check in env.checks)] == [*range(-4, 4)]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x.item()", "size-mismatch"),
        ("x.to('meta').nonzero()", "device"),
        ("x.to('meta').sum().item()", "device"),
        ("x.masked_select(x)", "dtype"),
        ("x[0].bincount()", "dtype"),
        ("x.long().bincount()", "rank"),
        ("x.repeat_interleave(ss.arange(4), dim=0)", "size-mismatch"),
    ],
)
def test_rejections(env, text, code):
    with pytest.raises(ss.RejectedError) as caught:
        eval(text, {"ss": ss, "x": ss.empty(2, 3)})
    assert caught.value.code == code


CALLS = [
    "aten.nonzero(x)",
    "aten.nonzero_numpy(x)",
    "aten.masked_select(x, y > 0)",
    "aten.index.Tensor(x, [None] * (x.dim() - y.dim()) + [y > 0])",
    "x[x > 0]",
    "aten._unique(x, True, a)",
    "aten._unique2(x, True, a, b)",
    "aten.unique_consecutive(x, a, b)",
    "aten.unique_consecutive(x, a, b, dim)",
    "aten.unique_dim(x, dim, True, a, b)",
    "aten.unique_dim_consecutive(x, dim, a, b)",
    "aten.bincount(x, None, 2 * a)",
    "aten.bincount(y, y.float() if b else y, 2 * a)",
    "aten.repeat_interleave.Tensor(y)",
    "aten.repeat_interleave.self_Tensor(x, y, dim)",
    "aten.repeat_interleave.self_Tensor(x, y)",
]


def generated(torch, generator, sizes):
    order = generator.sample(range(len(sizes)), len(sizes))
    dtype = generator.choice([torch.int64, torch.int64, torch.int32, torch.int8, torch.bool, torch.float32])
    values = torch.randint(generator.choice([0, 0, 1]), generator.choice([2, 3, 100]), sizes)
    return torch.empty_permuted(sizes, order, dtype=dtype).copy_(values)


def modelled(real):
    return ss.Tensor(real.shape, real.stride(), dtype=ss.DType[str(real.dtype).removeprefix("torch.")])


def numbers(tensors):
    return [n for each in tensors for n in (each.dim(), *each.shape, *each.stride(), each.storage_offset())]


def values_that_explain(env, ours, theirs):
    """The values of the new symbol, within its range, at which our answer is the real one."""
    low, high = env.bounds(env.symbols["u0"]) if env.symbols else (0, 0)
    candidates = {size // part for size in theirs for part in range(1, 65)}
    return [
        u
        for u in candidates
        if low <= u <= (u if high is None else high)
        and [evaluate(form_of(number), {"u0": u}) for number in ours] == theirs
    ]


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", CALLS)
def test_real_results_lie_within_the_ranges(text):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    generator, compared = random.Random(0), 0
    for _ in range(250):
        sizes = generator.choices([0, 1, 2, 2, 3, 3, 4], k=generator.choice([0, 1, 1, 2, 2, 3]))
        trailing = [generator.choice([size] * 5 + [1]) for size in sizes[generator.randint(0, 1) :]]
        real = {"x": generated(torch, generator, sizes), "y": generated(torch, generator, trailing)}
        options = {
            "a": generator.random() < 0.5,
            "b": generator.random() < 0.5,
            "dim": generator.randint(-1, 1),
        }
        try:
            want = eval(text, {"aten": torch.ops.aten, **real, **options})
        except (RuntimeError, IndexError):
            continue
        want = [want] if torch.is_tensor(want) else want
        ours = {name: modelled(each) for name, each in real.items()}
        with ss.ShapeEnv() as env:
            got = tensors_in(eval(text, {"aten": aten, **ours, **options}))
        case = f"{ours} {options}: {got} {env.checks}, but really {numbers(want)}"
        assert [str(each.dtype) for each in want] == [f"torch.{each.dtype}" for each in got], case
        if all(check.holds({"u0": u}) for check in env.checks for u in (0, 1)):
            assert values_that_explain(env, numbers(got), numbers(want)), case
            compared += 1
    assert compared >= 25


def test_equal_is_unknown_only_where_the_values_matter():
    with ss.ShapeEnv():
        assert aten.equal(ss.empty(2), ss.empty(3)) is False
        assert aten.equal(ss.empty(0), ss.empty(0)) is True
        assert isinstance(aten.equal(ss.empty(2), ss.empty(2)), ss.SymBool)


def test_one_hot_counts_the_classes_unless_told():
    labels = ss.empty(4, dtype=ss.int64)
    assert aten.one_hot(labels, 7).shape == (4, 7)
    with ss.ShapeEnv() as env:
        assert env.bounds(aten.one_hot(labels).shape[1]) == (1, None)
