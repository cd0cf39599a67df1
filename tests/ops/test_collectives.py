"""Collective communication."""

import pytest

import symshape as ss
from symshape.ops import find_op

GROUP = object()


def functional(name, *args, **kwargs):
    return find_op(f"_c10d_functional::{name}")(*args, **kwargs)


def test_an_in_place_collective_returns_its_tensors_and_no_work():
    x = ss.empty(3)
    (result,), work = find_op("c10d::allreduce_")([x], GROUP, object(), None)
    assert (result is x, work) == (True, None)
    ((first, second),), _ = find_op("c10d::allgather_")([[x, x]], [ss.empty(3)], GROUP)
    assert first is second is x
    assert functional("wait_tensor", functional("all_reduce_", x, "sum", "0")) is x
    assert functional("all_reduce_coalesced_", [x], "sum", "0")[0] is x


def test_scattering_undoes_gathering_without_a_check():
    env = ss.ShapeEnv()
    x = ss.empty(env.symbol("B"), 3)
    gathered = functional("all_gather_into_tensor", x, 8, "0")
    (scattered,) = functional("reduce_scatter_tensor_coalesced", [gathered], "sum", 8, "0")
    assert str((gathered.shape, scattered.shape)) == "((8*B, 3), (B, 3))"
    assert env.checks == []


def test_all_to_all_receives_the_sum_of_its_splits():
    assert functional("all_to_all_single", ss.empty(4, 3), [1, 6], [2, 2], "0").shape == (7, 3)


def test_rows_must_divide_among_the_group():
    with pytest.raises(ss.RejectedError, match="multiple of group_size=4, got 6"):
        functional("reduce_scatter_tensor", ss.empty(6), "sum", 4, "0")
