"""Matrix products, the linear layer and einsum."""

import pytest

import symshape as ss
from symshape.ops import aten


@pytest.mark.parametrize(
    ("left", "right", "shape"),
    [
        ([4], [4], ()),
        ([3, 4], [4], (3,)),
        ([4], [4, 5], (5,)),
        ([3, 4], [4, 5], (3, 5)),
        ([2, 3, 4], [4], (2, 3)),
        ([4], [2, 4, 5], (2, 5)),
        ([3, 4], [2, 4, 5], (2, 3, 5)),
        ([7, 1, 3, 4], [2, 4, 5], (7, 2, 3, 5)),
        ([0, 3, 4], [4, 5], (0, 3, 5)),
    ],
)
def test_matmul_broadcasts_into_a_contiguous_result(left, right, shape):
    result = aten.matmul(ss.empty(left), ss.empty(right))
    assert (result.shape, result.stride()) == (shape, ss.empty(shape).stride())


@pytest.mark.parametrize(
    ("equation", "shapes", "shape", "strides"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)], (2, 4), (4, 1)),
        ("bij,bjk->kbi", [(2, 3, 4), (2, 4, 5)], (5, 2, 3), (3, 15, 1)),
        ("ii->i", [(3, 3)], (3,), (4,)),
        ("ba", [(2, 3)], (3, 2), (1, 3)),
        ("...i,...i", [(5, 1, 3), (2, 3)], (5, 2), (2, 1)),
        ("ab,bc,cd->", [(2, 3), (3, 4), (4, 5)], (), ()),
    ],
)
def test_einsum_keeps_the_strides_of_its_steps(equation, shapes, shape, strides):
    result = aten.einsum(equation, [ss.empty(each) for each in shapes])
    assert (result.shape, result.stride()) == (shape, strides)


@pytest.mark.parametrize("hint", [None, 1, 6])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: aten.linear(x, ss.empty(5, 8), ss.empty(5)),
        lambda x: aten.linear(x, ss.empty(5, 8)),
        lambda x: aten.linear(x.transpose(0, 1), ss.empty(5, 8), ss.empty(5)),
        lambda x: aten.matmul(x, x.transpose(1, 2)),
    ],
)
def test_sizes_that_may_be_0_or_1_need_no_guard(call, hint):
    env = ss.ShapeEnv()
    result = call(ss.empty(env.symbol("B", hint=hint), env.symbol("S", hint=hint), 8))
    assert result.is_contiguous()
    assert env.guards == env.checks == []


def test_unrelated_inner_sizes_are_checked_at_run_time():
    env = ss.ShapeEnv()
    aten.mm(ss.empty(2, env.symbol("K")), ss.empty(env.symbol("L"), 3))
    assert [str(check) for check in env.checks] == ["K == L"]


def test_out_is_resized_only_if_its_shape_differs():
    a, b = ss.empty(2, 3), ss.empty(3, 4)
    assert aten.mm.out(a, b, out=ss.empty(4, 2).t()).stride() == (1, 2)
    assert aten.mm.out(a, b, out=ss.empty(0)).stride() == (4, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: aten.mm(ss.empty(2, 3), ss.empty(4, 5)),
            "columns and mat2's rows must be equal, got 3 and 4",
        ),
        (lambda: aten.bmm(ss.empty(2, 3, 3), ss.empty(1, 3, 3)), "batch sizes"),
        (
            lambda: aten.addmm(ss.empty(3), ss.empty(2, 3), ss.empty(3, 4)),
            r"\[3\] must broadcast to \[2, 4\]",
        ),
        (lambda: aten.addmm_(ss.empty(4), ss.empty(2, 3), ss.empty(3, 4)), "must be self's shape"),
        (lambda: aten.dot(ss.empty(2), ss.empty(2, dtype=ss.int64)), "one dtype"),
        (lambda: aten.matmul(ss.empty(()), ss.empty(2)), "at least 1 dims"),
        (lambda: aten.einsum("i.j", [ss.empty(2, 2)]), "letters and one"),
        (lambda: aten.einsum("ij->ik", [ss.empty(2, 2)]), "occur in an operand"),
        (lambda: aten.einsum("i,i", [ss.empty(2), ss.empty(3)]), "got 2 and 3"),
    ],
)
def test_rejections(call, message):
    with pytest.raises(ss.RejectedError, match=message):
        call()
