"""Calls on symbols that are valid at some sizes, or whose formulas could grow without need."""

import itertools

import pytest

import symshape as ss
from symshape.dims import evaluate, form_of, run_pruning_guards
from symshape.ops.results import results_agree


def texts(guards):
    return [str(guard) for guard in guards]


def at(values, **point):
    return [evaluate(form_of(value), point) for value in values]


def test_slicing_again_and_again_keeps_one_short_formula():
    x = ss.empty(2, ss.ShapeEnv().symbol("S", min=1))
    for _ in range(17):
        x = x[:, 1:]
    assert str(x.shape[1]) == "max(S - 17, 0)"
    assert [at([x.storage_offset()], S=size) for size in (1, 5, 40)] == [[1], [5], [17]]


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x[1:-1],
        lambda x: x[1::2],
        lambda x: x[1:500],
        lambda x: x[-300:-1],
        lambda x: x[1:] - x[:-1],
        lambda x: x[x.shape[0] // 2 :],
        lambda x: x.tensor_split(2)[0],
        lambda x: x.chunk(2)[1],
    ],
)
def test_no_way_of_cutting_doubles_the_formula(step):
    x, plain = ss.empty(ss.ShapeEnv().symbol("S", min=1, hint=100_003)), ss.empty(100_003)
    for _ in range(8):
        x, plain = step(x), step(plain)
    assert len(str(x.shape[0])) < 300
    assert at([*x.shape, x.storage_offset()], S=100_003) == [*plain.shape, plain.storage_offset()]


def test_every_slice_of_a_symbol_has_pythons_length():
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("S"))
    bounds = (None, -(2**70), -4, -1, 0, 2, 5, 2**70)
    for start, stop, step in itertools.product(bounds, bounds, (1, 2)):
        shape = x[start:stop:step].shape
        for size in range(8):
            assert at(shape, S=size) == [len(range(size)[start:stop:step])], (start, stop, step, size)
    assert env.guards == env.checks == []


@pytest.mark.parametrize("key", [0, (0, slice(None)), ([0, 1], [2, 3]), (1, [0, 1, 2, 3])])
@pytest.mark.parametrize(("hint", "log"), [(1, "guards"), (None, "checks")])
def test_a_value_with_an_extra_dim_requires_it_to_be_one(key, hint, log):
    env, x = ss.ShapeEnv(), ss.empty(3, 4)
    x[key] = ss.empty(env.symbol("B", hint=hint), *x[key].shape)
    assert texts(getattr(env, log)) == ["B == 1"]
    with pytest.raises(ss.RejectedError):
        x[key] = ss.empty(env.symbol("C", hint=2), *x[key].shape)


@pytest.mark.parametrize("key", [slice(None), [0, 1, 2]])
def test_a_value_without_an_extra_dim_is_not_pinned(key):
    env = ss.ShapeEnv()
    ss.empty(3, 4)[key] = ss.empty(env.symbol("B", min=1, hint=1), 4)
    assert all(guard.holds({"B": 3}) for guard in env.guards)


@pytest.mark.parametrize(("least", "valid"), [(2, {2: 2}), (1, {1: 0, 2: 2})])
def test_sizes_that_cannot_be_equal_broadcast_where_one_is_one(least, valid):
    env = ss.ShapeEnv()
    u = env.symbol("u", min=least)
    result = ss.empty(5, u - 1) + ss.empty(5, u)
    allowed = [value for value in range(least, 9) if all(check.holds({"u": value}) for check in env.checks)]
    assert {value: at(result.shape, u=value)[1] for value in allowed} == valid


def test_a_size_that_cannot_be_the_wanted_one_expands_where_it_is_one():
    env = ss.ShapeEnv()
    u = env.symbol("u", min=2)
    assert ss.empty(u - 1).expand(u).stride() == (0,)
    assert [str(check) for check in env.checks] == ["u == 2"]


def test_sizes_that_can_never_broadcast_are_rejected_without_a_condition():
    env = ss.ShapeEnv()
    u = env.symbol("u", min=2)
    with pytest.raises(ss.RejectedError) as caught:
        ss.empty(u) + ss.empty(u + 1)
    assert "assuming" not in str(caught.value) and env.checks == []


@pytest.mark.parametrize(
    ("call", "assumed"),
    [
        (lambda u: ss.empty(u, 3).t().view(-1), "u >= 2"),
        (lambda u: ss.empty(u, u) + ss.empty(3, 4), "u == 3"),
    ],
)
def test_a_rejection_states_what_it_assumed(call, assumed):
    env = ss.ShapeEnv()
    with pytest.raises(ss.RejectedError, match=rf"\(assuming {assumed}\)"):
        call(env.symbol("u"))
    assert texts(env.checks) == [assumed]


@pytest.mark.parametrize(("least", "chunks"), [(2, 2), (5, 3)])
def test_a_count_that_can_be_proved_needs_no_hint(least, chunks):
    env = ss.ShapeEnv()
    assert len(ss.empty(env.symbol("u", min=least)).chunk(chunks)) == chunks
    assert env.guards == env.checks == []
    with pytest.raises(ss.UndecidableError):
        ss.empty(env.symbol("v", min=4)).chunk(3)  # 4 gives two pieces


def test_an_expanded_tensor_may_be_copied_onto_its_own_data_only():
    x = ss.ones(4).expand(3, 4)
    for same in (x, x[:], x.detach()):
        assert x.copy_(same) is x
    x[:] = x
    for other in (x[0], x[:1], x.view(ss.int32), ss.ones(4).expand(3, 4)):
        with pytest.raises(ss.RejectedError, match="overlap"):
            x.copy_(other)


@pytest.mark.parametrize(
    "result",
    [
        lambda x, k: x.as_strided([2], [1], k),
        lambda x, k: x.as_strided([2], [k]),
        lambda x, k: x.as_strided([k], [1]),
        lambda x, k: x.new_empty([2] * k),
        lambda x, k: x.new_empty(2, dtype=ss.int8 if k == 1 else ss.int16),
        lambda x, k: x.new_empty(2, device="cpu" if k == 1 else "meta"),
        lambda x, k: x if k == 1 else x.clone(),
        lambda x, k: [x] * k,
        lambda x, k: (x, k),
        lambda x, k: None if k == 1 else x,
    ],
    ids=["offset", "stride", "size", "rank", "dtype", "device", "alias", "count", "number", "absence"],
)
def test_a_branch_keeps_its_guard_if_any_aspect_of_the_result_differs(result):
    def guards(other):
        env, x = ss.ShapeEnv(), ss.empty(8)
        n = env.symbol("n", hint=5)

        def rule():
            return result(x, 1 if n > 3 else other)

        run_pruning_guards(env, "test", rule, rule, lambda a, b, guessed: results_agree(a, b, [x], guessed))
        return texts(env.guards)

    assert (guards(other=2), guards(other=1)) == (["n >= 4"], [])


def test_a_branch_that_moves_only_the_offset_keeps_its_guard():
    env = ss.ShapeEnv()
    start = env.symbol("start", min=-8, max=6, hint=2)
    moved = ss.empty(8).narrow(0, start, 0)
    for value in range(-8, 7):
        if all(guard.holds({"start": value}) for guard in env.guards):
            assert at([moved.storage_offset()], start=value) == [value % 8]
