"""Remembering calls must change nothing but the time."""

import threading

from hypothesis import given
from hypothesis import strategies as st

import symshape as ss
from symshape.ops import aten, call_cache, memo_disabled

UNARY = [
    aten.t.default,
    aten.t_.default,
    aten.relu.default,
    aten.relu_.default,
    aten.squeeze.default,
    aten.contiguous.default,
    aten.nonzero.default,
    lambda x: aten.reshape(x, [-1, 2]),
    lambda x: aten.slice(x, 0, 1, 3),
    lambda x: aten.as_strided(x, [2, 2], [2, 1], 0),
    lambda x: aten.split(x, 2)[-1],
    *[lambda x, number=number: aten.mul(x, number) for number in (1, 1.0, True)],
]
BINARY = [
    aten.add.Tensor,
    aten.matmul.default,
    aten.view_as.default,
    lambda a, b: aten.broadcast_tensors([a, b])[1],
]
FACTS = [
    lambda n, u: n == 4,
    lambda n, u: u >= 2,
    lambda n, u: u == 1,
    lambda n, u: u == n,
    lambda n, u: u % 2 == 0,
]
INDEX = st.integers(0, 30)
STEPS = st.lists(
    st.tuples(st.sampled_from(UNARY), INDEX)
    | st.tuples(st.sampled_from(BINARY), INDEX, INDEX)
    | st.tuples(st.sampled_from(FACTS)),
    max_size=8,
)


def history(steps):
    """Everything observable about running the steps three times over, with the aliasing between results."""
    env, log = ss.ShapeEnv(), []
    n, u = env.symbol("n", hint=4), env.symbol("u")
    shapes = [(n, 4), (n, 4), (u, 4), (4, n), (4, 4), (4, 4)]
    values = [
        ss.Tensor(shape, dtype=ss.bool if index == 5 else ss.int32) for index, shape in enumerate(shapes)
    ]
    for function, *indices in steps * 3:
        try:
            with env:
                if indices:
                    values.append(function(*(values[index % len(values)] for index in indices)))
                else:
                    env.check(function(n, u))
        except ss.SymshapeError as error:
            log.append(error.code)
        log.append([str(each) for each in env.guards + env.checks])
    storages = [value.untyped_storage() for value in values]
    identities = [[other is value for other in values].index(True) for value in values]
    return log, repr(values), identities, [storages.index(each) for each in storages]


@given(STEPS)
def test_remembered_and_fresh_runs_agree_as_facts_arrive(steps):
    remembered = history(steps)
    with memo_disabled():
        assert history(steps) == remembered


def test_a_remembered_call_shares_neither_tensor_nor_storage():
    x = ss.Tensor([2, 3])
    first, second = aten.relu(x), aten.relu(x)
    aten.t_(first)
    assert second.shape == aten.relu(x).shape == (2, 3)
    assert first.untyped_storage() is not second.untyped_storage()


def test_numbers_of_different_types_are_told_apart():
    mask = ss.Tensor([2], dtype=ss.bool)
    assert [aten.mul(mask, number).dtype for number in (1, 1.0, True) * 2] == [
        ss.int64,
        ss.float32,
        ss.bool,
    ] * 2


def test_each_environment_gets_its_own_guard():
    for _ in range(2):
        env = ss.ShapeEnv()
        aten.mm(ss.Tensor([2, env.symbol("K", hint=3)]), ss.Tensor([3, 2]))
        assert [str(guard) for guard in env.guards] == ["K == 3"]


def test_the_memo_is_bounded():
    for rows in range(10_000):
        aten.t.default(ss.Tensor([rows, 3]))
    assert 0 < len(call_cache.cached_calls) < 10_000


def test_threads_that_share_an_environment_see_no_half_made_assumption():
    env = ss.ShapeEnv()
    u, verdicts = env.symbol("u"), set()

    def work():
        for width in range(2, 40):
            aten.reshape(aten.transpose(ss.Tensor([u, width, 5]), 1, 2), [-1, 5 * width])
            verdicts.add(env.prove(u > 0))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert verdicts == {None} and env.checks == []
