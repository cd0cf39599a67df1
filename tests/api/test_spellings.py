import pytest

import symshape as ss


@pytest.fixture
def env():
    return ss.ShapeEnv()


def geometry(tensor):
    return str(list(tensor.shape)), str(list(tensor.stride())), str(tensor.storage_offset())


def test_the_three_ways_to_call_an_operator_agree(env):
    B = env.symbol("B", min=1, hint=8)
    x = ss.empty(B, 768)
    views = ss.ops.aten.view.default(x, [B, 12, 64]), ss.ops.aten.view(x, [B, 12, 64]), x.view(B, 12, -1)
    assert {geometry(view) for view in views} == {("[B, 12, 64]", "[768, 64, 1]", "0")}
    assert env.guards == []


@pytest.mark.parametrize("hint", [8, None])
@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("x[:, None, 1:]", "[B, 1, S - 1, 6]"),
        ("x[..., 0]", "[B, S]"),
        ("x[-1, S - 1]", "[6]"),
        ("x[:, : S // 2]", "[B, S//2, 6]"),
        ("x[:, ss.arange(S), [0]]", "[B, S]"),
        ("x @ ss.empty(6, 2)", "[B, S, 2]"),
        ("2 - x * B", "[B, S, 6]"),
        ("B / x", "[B, S, 6]"),
        ("x.mT", "[B, 6, S]"),
        ("x.max(1).indices", "[B, 6]"),
        ("ss.cat([x, x], axis=1)", "[B, 2*S, 6]"),
        ("ss.zeros((B, 3), dtype=ss.long)", "[B, 3]"),
        ("x.new_ones(S)", "[S]"),
    ],
)
def test_symbolic_spellings_assume_nothing(env, text, shape, hint):
    B, S = env.symbol("B", min=1, hint=hint), env.symbol("S", min=1, hint=hint)
    result = eval(text, {"ss": ss, "B": B, "S": S, "x": ss.empty(B, S, 6)})
    assert geometry(result)[0] == shape
    assert env.guards == env.checks == []


def test_assignment_assumes_nothing(env):
    B, S = env.symbol("B", min=1), env.symbol("S", min=1)
    x = ss.empty(B, S, 6)
    x[:, 0] = ss.empty(6)
    x[:, 1:] = x[:, :-1]
    x[x > 0] = 0
    x[0] += 1
    assert env.guards == env.checks == []
    assert list(env.symbols) == ["B", "S"]
    with pytest.raises(ss.RejectedError, match=r"\[5\].*\[B, 6\]"):
        x[:, 0] = ss.empty(5)


def test_in_place_operators_keep_the_object():
    x = before = ss.empty(2, 3)
    x += ss.empty(3)
    assert x is before
    with pytest.raises(ss.RejectedError, match="add_"):
        x += ss.empty(4, 2, 3)


def test_contiguous_makes_no_call_on_a_contiguous_tensor(env):
    x = ss.empty(env.symbol("u"), 3)
    with ss.ops.limited_to(lambda name: False):
        assert x.contiguous() is x


def test_tensors_hash_by_identity_and_compare_elementwise():
    a, b = ss.empty(2), ss.empty(2)
    assert len({a, b, a}) == 2
    assert (a == b).dtype is ss.bool
    assert (a == "text") is False
    with pytest.raises(TypeError):
        a + "text"


def test_len_and_iteration_pin_the_first_size(env):
    x = ss.empty(env.symbol("B", hint=2), 3)
    assert len(x) == 2
    assert [row.storage_offset() for row in x] == [0, 3]
    assert list(map(str, env.guards)) == ["B == 2"]
    with pytest.raises(TypeError, match="0-d"):
        len(ss.empty(()))


@pytest.mark.parametrize("convert", [bool, int, float])
def test_a_value_is_never_made_up(convert):
    with pytest.raises(ss.UndecidableError, match="item"):
        convert(ss.empty(1))
    with pytest.raises(ss.RejectedError, match="one element"):
        convert(ss.empty(2))


def test_assigning_data_takes_the_metadata_and_clears_the_bit(env):
    x, y = ss.empty(env.symbol("B"), 3), ss.empty(4, dtype=ss.half)
    x.data = y
    assert (x.shape, x.dtype, x.untyped_storage()) == ((4,), ss.half, y.untyped_storage())
    assert x.symbolic_status() is ss.SymbolicStatus.DEFINITELY_NOT
    with pytest.raises(ss.InputError, match="tensor"):
        x.data = 3


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ((0, 0, 0), "rank"),
        (2, "index-range"),
        ([0, 2], "index-range"),
        ([True], "size-mismatch"),
        (([[0], [0, 1]],), "size-mismatch"),
        (slice(None, None, -1), "bad-argument"),
        (slice("a"), "schema-mismatch"),
        (1.5, "bad-argument"),
        ("name", "bad-argument"),
    ],
)
def test_bad_subscripts(key, code):
    with pytest.raises(ss.RejectedError) as caught:
        ss.empty(2, 3)[key]
    assert caught.value.code == code


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless += [endless, endless]
    with pytest.raises(ss.LimitError):
        ss.empty(2, 3)[endless, 0]
