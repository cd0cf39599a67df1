"""Views, reshapes, slices, joins, padding and indexing."""

import itertools

import pytest

import symshape as ss
from symshape.dims import evaluate, form_of
from symshape.ops import aten


def geometry(tensor):
    return f"{list(tensor.shape)} {list(tensor.stride())} +{tensor.storage_offset()}"


def assumed(env):
    return [str(each) for each in env.guards + env.checks]


def run(text, **names):
    return eval(text, {"ss": ss, "aten": aten, **names})


def last(*sizes):
    return ss.empty(*sizes, memory_format=ss.channels_last)


@pytest.mark.parametrize(
    ("text", "expected", "is_view"),
    [
        ("x.view(6, -1)", "[6, 4] [4, 1] +0", True),
        ("x[:, :, :2].view(6, 2)", "[6, 2] [4, 1] +0", True),
        ("x.mT.reshape(2, 2, 2, 3)", "[2, 2, 2, 3] [12, 2, 1, 4] +0", True),
        ("x.mT.reshape(2, 12)", "[2, 12] [12, 1] +0", False),
        ("x.view(ss.float64)", "[2, 3, 2] [6, 2, 1] +0", True),
        ("x.movedim(0, -1)", "[3, 4, 2] [4, 1, 12] +0", True),
        ("x.unsqueeze(1)", "[2, 1, 3, 4] [12, 12, 4, 1] +0", True),
        ("x[:, :1].expand(1, 2, 5, -1)", "[1, 2, 5, 4] [24, 12, 0, 1] +0", True),
        ("x[1, 1:, ::3]", "[2, 2] [4, 3] +16", True),
        ("x[:, 5:]", "[2, 0, 4] [12, 4, 1] +12", True),
        ("x.diagonal(1, 1, 2)", "[2, 3] [12, 5] +1", True),
        ("x.diagonal(9, 1, 2)", "[2, 0] [12, 5] +0", True),
        ("x.unfold(2, 2, 2)", "[2, 3, 2, 2] [12, 4, 2, 1] +0", True),
        ("x.chunk(2, 1)[1]", "[2, 1, 4] [12, 4, 1] +8", True),
        ("x.as_strided((2, 2), (1, 9), 3)", "[2, 2] [1, 9] +3", True),
        ("aten.transpose_copy(x, 0, 2)", "[4, 3, 2] [6, 2, 1] +0", False),
        ("x[:, 1:].select_scatter(x[0, 1:], 0, 0)", "[2, 2, 4] [12, 4, 1] +4", False),
        ("ss.cat([x, ss.empty(0), x], -1)", "[2, 3, 8] [24, 8, 1] +0", False),
        ("ss.cat([last(2, 3, 4, 5)] * 2)", "[4, 3, 4, 5] [60, 1, 15, 3] +0", False),
        ("ss.cat([last(2, 3, 4, 5), ss.empty(2, 3, 4, 5)])", "[4, 3, 4, 5] [60, 20, 5, 1] +0", False),
        ("aten.meshgrid([x[0, 0], x[0, :, 0]], indexing='xy')[0]", "[3, 4] [0, 1] +0", True),
        ("aten.vstack([x[0, 0], x[1]])", "[4, 4] [4, 1] +0", False),
        ("aten.hstack([x[0], x[1]])", "[3, 8] [8, 1] +0", False),
        ("aten.diag(x[0, 0], 1)", "[5, 5] [5, 1] +0", False),
        ("x.mT.flip(0)", "[2, 4, 3] [12, 1, 4] +0", False),
        ("x.repeat(2, 1, 1, 2)", "[2, 2, 3, 8] [48, 24, 8, 1] +0", False),
        ("aten.pad(x.mT, [1, 0])", "[2, 4, 4] [16, 4, 1] +0", False),
        ("aten.pad(x.mT, [-1, 0])", "[2, 4, 2] [8, 1, 4] +0", False),
        ("aten.pad(last(2, 3, 4, 5), [1, 1, 0, 0], 'reflect')", "[2, 3, 4, 7] [84, 1, 21, 3] +0", False),
        ("aten.pixel_shuffle(ss.empty(8, 1, 3), 2)", "[2, 2, 6] [12, 6, 1] +0", False),
        ("x[:, i]", "[2, 5, 4] [20, 4, 1] +0", False),
        ("x[i, :, i]", "[5, 3] [3, 1] +0", False),
        ("x.mT[i]", "[5, 4, 3] [12, 1, 4] +0", False),
        ("aten.flatten_dense_tensors([x, x.mT])", "[48] [1] +0", False),
        ("aten.unflatten_dense_tensors(x.view(-1), [x[0], x[1].T])[1]", "[4, 3] [3, 1] +12", True),
    ],
)
def test_concrete(text, expected, is_view):
    x = ss.empty(2, 3, 4)
    result = run(text, x=x, i=ss.empty(5, dtype=ss.long), last=last)
    assert geometry(result) == expected
    assert (result.untyped_storage() is x.untyped_storage()) is is_view


GENERAL = [
    "x.view(B, S, 2, 3)",
    "x.view(-1, 6)",
    "x.flatten(0, 1)",
    "x.unflatten(-1, (2, -1)).permute(0, 2, 1, 3)",
    "x.transpose(0, 1).unsqueeze(1)",
    "x.expand(2, B, S, -1)",
    "x[:, 1:]",
    "x[:, -2:]",
    "x[::2, 1:-1]",
    "x[:, :B]",
    "x.diagonal(1)",
    "x.split([2, 4], -1)[1]",
    "x.tensor_split(3, 1)[1]",
    "ss.empty(3 * S).chunk(3)[2]",
    "ss.cat([x, x[:, 1:]], 1)",
    "ss.stack([x, x], 2)",
    "x.repeat(2, B, 1)",
    "x.tril()",
    "x.roll(1, 1)",
    "x[:, ss.arange(S)]",
    "x.diag_embed()",
    "aten.pad(x, [0, 0, 1, 2])",
    "aten.slice_backward(x[:, 1:], x.shape, 1, 1, 2**63 - 1, 1)",
    "aten.embedding(ss.empty(9, 6), ss.empty(B, S, dtype=ss.long))",
    "x.gather(2, ss.empty(B, S, 1, dtype=ss.long))",
    "x.scatter_add(2, x.long(), x)",
    "x.index_select(2, ss.arange(S))",
]


@pytest.mark.parametrize("text", GENERAL)
@pytest.mark.parametrize(("low", "hint"), [(0, None), (1, 4)])
def test_one_answer_holds_for_all_sizes(text, low, hint):
    env = ss.ShapeEnv()
    B, S = env.symbol("B", min=low, hint=hint), env.symbol("S", min=low, hint=hint)
    general = run(text, x=ss.empty(B, S, 6), B=B, S=S)
    assert assumed(env) == []
    for b, s in itertools.product(range(low, 5), repeat=2):
        concrete = run(text, x=ss.empty(b, s, 6), B=b, S=s)
        numbers = (*general.shape, *general.stride(), general.storage_offset())
        at_point = tuple(evaluate(form_of(number), {"B": b, "S": s}) for number in numbers)
        assert at_point == (*concrete.shape, *concrete.stride(), concrete.storage_offset())


@pytest.mark.parametrize("hint", [4, None])
@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("ss.empty(2, 3, S, 4).transpose(1, 2).reshape(2, S, 12)", ["S != 1"]),
        ("ss.empty(1, 3).expand(S, 3)", ["S != 1"]),
        ("ss.empty(S, 3).squeeze()", ["S != 1"]),
        ("ss.empty(S).view(2, -1)", ["S%2 == 0"]),
        ("ss.empty(S)[2]", ["S >= 3"]),
        ("ss.empty(S).narrow(0, 1, 2)", ["S >= 3"]),
    ],
)
def test_what_changes_the_answer_is_recorded(text, needed, hint):
    env = ss.ShapeEnv()
    run(text, S=env.symbol("S", min=1, hint=hint))
    assert [str(each).replace(" % ", "%") for each in (env.guards if hint else env.checks)] == needed


def test_the_number_of_pieces_is_guarded_or_refused():
    env = ss.ShapeEnv()
    pieces = ss.empty(env.symbol("n", hint=5)).split(2)
    assert [str(piece.shape[0]) for piece in pieces] == ["2", "2", "n - 4"]
    assert [n for n in range(9) if all(guard.holds({"n": n}) for guard in env.guards)] == [5, 6]
    with pytest.raises(ss.UndecidableError):
        ss.empty(env.unbacked()).unbind()
    with pytest.raises(ss.LimitError):
        ss.empty(10**12).split(1)


@pytest.mark.parametrize(("factor", "width"), [(8, 15), (2, 3), (6, 4)])
def test_a_view_uses_a_divisibility_fact(factor, width):
    env = ss.ShapeEnv()
    u = env.symbol("u", max=20)
    env.check(factor * u % width == 0)
    rows, columns = ss.empty(factor * u).view(-1, width).shape
    assert (evaluate(form_of(rows), {"u": width}), columns) == (factor, width)
    assert len(env.checks) == 1


def test_a_view_at_the_same_shape_can_change_the_stride_of_a_size_of_one():
    assert last(1, 5, 2, 3).view(1, 5, 2, 3).stride() == (5, 1, 15, 5)
    env = ss.ShapeEnv()
    C = env.symbol("C", min=2, hint=5)
    assert geometry(last(1, C, 2, 3).view(1, C, 2, 3)) == "[1, C, 2, 3] [C, 1, 3*C, C] +0"


@pytest.mark.parametrize("inner", [(3, 5), (2, 2), (4, 7)])
def test_an_unbacked_batch_is_reshaped_without_a_check(inner):
    env = ss.ShapeEnv()
    width = inner[0] * inner[1]
    result = ss.empty(env.symbol("u"), *inner).transpose(1, 2).reshape(-1, width)
    assert geometry(result) == f"[u, {width}] [{width}, 1] +0"
    assert assumed(env) == []


@pytest.mark.parametrize("dim", range(4))
def test_squeezing_in_place_with_symbols(dim):
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("a", hint=2), 1, env.symbol("b", hint=3), 1)
    expected = geometry(x.squeeze(dim))
    assert x.squeeze_(dim) is x
    assert (geometry(x), x.dim()) == (expected, 3 if dim % 2 else 4)


def test_as_strided_checks_a_storage_of_known_size():
    row = ss.empty(2, 3)[0]
    assert row.as_strided((6,), (1,)).shape == (6,)
    with pytest.raises(ss.RejectedError, match="24 bytes, but the storage has 12"):
        ss.empty(3).as_strided((6,), (1,))
    assert ss.Tensor((3,), storage=ss.Storage()).as_strided((6,), (1,)).shape == (6,)
    assert ss.empty(3).resize_(2, 3).as_strided((6,), (1,)).shape == (6,)


def test_only_the_plain_queries_guard():
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("B", min=1, hint=4), 3)
    assert (
        str([aten.sym_size.int(x, 0), aten.sym_numel(x), aten.dim(x), aten.stride.int(x, 0)])
        == "[B, 3*B, 2, 3]"
    )
    assert str(aten.sym_is_contiguous(x.T)) == "B == 1"
    assert assumed(env) == []
    assert aten.size.default(x) == [4, 3]
    assert assumed(env) == ["B == 4"]
    assert aten.dim(ss.Tensor((2, 3), layout=ss.Layout.sparse_coo)) == 2


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x.view(5, -1)", "size-mismatch"),
        ("x.view(-1, -1)", "negative-size"),
        ("x[:0].view(0, -1)", "size-mismatch"),
        ("x.mT.view(-1)", "not-viewable"),
        ("x.mT.view(ss.float64)", "not-viewable"),
        ("x.permute(0, 0, 1)", "dim-range"),
        ("x.t()", "rank"),
        ("x.expand(2, 4, 4)", "size-mismatch"),
        ("x.expand(-1, 2, 3, 4)", "negative-size"),
        ("x.narrow(1, 2, 2)", "index-range"),
        ("x.split([1, 2])", "size-mismatch"),
        ("x.as_strided((2,), (-1,))", "negative-stride"),
        ("ss.cat([])", "bad-argument"),
        ("ss.cat([x, x.mT])", "size-mismatch"),
        ("ss.cat([x, x[0]])", "rank"),
        ("ss.stack([x, x[:1]])", "size-mismatch"),
        ("aten.pad(x, [4, 0], 'reflect')", "size-mismatch"),
        ("aten.pad(x, [-3, -2])", "negative-size"),
        ("x.gather(0, x)", "dtype"),
        ("x[:, :1].gather(0, x.long())", "size-mismatch"),
        ("x[:0].index_select(0, ss.arange(1))", "index-range"),
        ("x.scatter_reduce(0, x.long(), x, 'median')", "bad-argument"),
        ("x[:1].expand(2, 3, 4).scatter_(0, x.long(), 1)", "overlap"),
        ("x[ss.arange(2), ss.arange(3)]", "size-mismatch"),
        ("x[x[0] > 0]", "size-mismatch"),
        ("x[ss.arange(2, device='cuda')]", "device"),
        ("x.index_put([x > 0], ss.empty(25))", "size-mismatch"),
    ],
)
def test_rejections(text, code):
    with pytest.raises(ss.RejectedError) as caught:
        run(text, x=ss.empty(2, 3, 4))
    assert caught.value.code == code


def test_a_rejection_speaks_in_the_users_symbols():
    B = ss.ShapeEnv().symbol("B", hint=8)
    with pytest.raises(ss.RejectedError, match=r"aten::view: shape \[B, 5\] must .* shape \[B, 6\]"):
        ss.empty(B, 6).view(B, 5)
