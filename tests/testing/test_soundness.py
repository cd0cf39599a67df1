import pytest

import symshape as ss
from symshape.testing import check_soundness


def batch(**declaration):
    return ss.Tensor([ss.ShapeEnv().symbol("B", **declaration), 6])


def hint(size):
    return getattr(size, "hint", size)


def test_a_sound_function_is_compared_at_many_sizes_with_the_edges():
    points = check_soundness(lambda x: (x.t().reshape(-1), {"rows": x.shape[0]}), batch(min=2, hint=4))
    assert len(points) > 20
    assert points[0] == {"B": 2}


def test_only_sizes_that_satisfy_the_guards_are_tried():
    points = check_soundness(lambda x: x.t() if x.shape[0] % 64 == 0 else x, batch(min=1, hint=128))
    assert len(points) > 5
    assert all(point["B"] % 64 == 0 for point in points)


def test_symbols_that_must_be_equal_are_tried_together():
    env = ss.ShapeEnv()
    a, b = ss.Tensor([2, env.symbol("K", hint=3)]), ss.Tensor([env.symbol("L", hint=3), 2])
    points = check_soundness(lambda pair: pair[0] @ pair[1], [a, b])
    assert len(points) > 5
    assert all(point["K"] == point["L"] for point in points)


def test_a_stride_that_is_only_written_more_simply_on_numbers_is_the_same():
    def distinct_rows(x):
        return x.new_empty(3, ss.ops.aten._unique2(x)[0].shape[0])

    assert len(check_soundness(distinct_rows, batch(hint=4))) > 20
    with pytest.raises(AssertionError, match="unsound in sizes"):
        check_soundness(lambda x: distinct_rows(x).repeat(1, hint(x.shape[0])), batch(min=2, hint=4))


def test_a_branch_on_a_hint_is_caught_at_the_smallest_size():
    with pytest.raises(AssertionError, match=r"unsound in sizes\n  at: +B=1\n  guards: +none"):
        check_soundness(lambda x: x[0] if hint(x.shape[0]) == 1 else x, batch(hint=4))


def test_a_rejection_that_no_guard_excludes_is_caught():
    def assumes_rows(x):
        if isinstance(x.shape[0], int) and x.shape[0] == 0:
            raise ValueError("no rows")
        return x

    with pytest.raises(AssertionError, match=r"rejection\n  at: +B=0"):
        check_soundness(assumes_rows, batch())


def test_a_wrong_number_is_caught():
    with pytest.raises(AssertionError, match="unsound in value"):
        check_soundness(lambda n: hint(n) + 1, ss.ShapeEnv().symbol("n", hint=3))


def test_data_dependent_sizes_are_no_false_alarm():
    assert check_soundness(lambda x: x.nonzero(), batch(min=1, hint=4), examples=10)


def test_concrete_arguments_check_nothing():
    with pytest.raises(ss.InputError, match="no argument holds a symbol"):
        check_soundness(lambda x: x, ss.Tensor([2]))


def test_a_size_of_both_symbols_and_data_is_no_false_alarm():
    assert check_soundness(lambda x: x.new_empty(x.size(0) * x.nonzero().size(0)), batch(min=2, hint=4))


def test_the_hints_alone_prove_nothing():
    def pins(x):
        return ss.empty(int(x.shape[0]))

    with pytest.raises(ss.InputError, match="found 1 point"):
        check_soundness(pins, batch(hint=4))
    assert check_soundness(pins, batch(hint=4), min_valid=1) == [{"B": 4}]
