"""Reductions, softmax, sorting and running totals."""

import pytest

import symshape as ss
from symshape.ops import aten

PERMUTED = ([2, 3, 4], [1, 8, 2])


@pytest.mark.parametrize(
    ("call", "shape", "strides"),
    [
        (aten.sum, (), ()),
        (lambda x: aten.sum(x, []), (), ()),
        (lambda x: aten.sum(x, [1]), (2, 4), (4, 1)),
        (lambda x: aten.mean(x, [0, -1], True), (1, 3, 1), (3, 1, 1)),
        (lambda x: aten.any.dims(x, []), (2, 3, 4), (12, 4, 1)),
        (lambda x: aten.argmax(x, None, True), (1, 1, 1), (1, 1, 1)),
        (lambda x: aten.var_mean(x, [2])[1], (2, 3), (3, 1)),
        (lambda x: aten.softmax(x, -1), (2, 3, 4), (12, 4, 1)),
        (lambda x: aten.cumsum(x, 0), (2, 3, 4), (12, 4, 1)),
        (lambda x: aten.topk(x, 2, 1)[1], (2, 2, 4), (8, 4, 1)),
        (aten.argsort, (2, 3, 4), (1, 8, 2)),
    ],
)
def test_only_sorting_keeps_the_layout(call, shape, strides):
    result = call(ss.Tensor(*PERMUTED))
    assert (result.shape, result.stride()) == (shape, strides)


@pytest.mark.parametrize(
    ("call", "given", "dtype"),
    [
        (aten.sum, ss.bool, ss.int64),
        (aten.sum, ss.half, ss.half),
        (aten.amax, ss.int8, ss.int8),
        (aten.all, ss.uint8, ss.uint8),
        (aten.all, ss.float32, ss.bool),
        (aten.std, ss.complex64, ss.float32),
        (lambda x: aten.logsumexp(x, [0]), ss.int32, ss.float32),
        (lambda x: aten.cumsum_(x, 0), ss.int32, ss.int32),
        (lambda x: aten.softmax(x, 0, ss.float32), ss.half, ss.float32),
    ],
)
def test_the_dtype_of_the_result(call, given, dtype):
    assert call(ss.Tensor([3], dtype=given)).dtype is dtype


def test_unbacked_sizes_need_a_check_only_where_there_is_no_identity():
    env = ss.ShapeEnv()
    x = ss.Tensor([env.symbol("u"), env.symbol("v"), 8])
    assert str(aten.mean(aten.softmax(x, 1), [1]).shape) == "(u, 8)"
    assert str(aten.max(x, 2)[1].shape) == "(u, v)"
    assert env.guards + env.checks == []
    aten.amax(x, [1])
    aten.topk(x, 5, 0)
    assert [str(check) for check in env.checks] == ["v >= 1", "u >= 5"]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda x: aten.sum(x, [2]), "dim-range"),
        (lambda x: aten.sum(x, [1, -1]), "dim-range"),
        (lambda x: aten.amax(x, [0]), "size-mismatch"),
        (lambda x: aten.linalg_vector_norm(x, float("inf")), "size-mismatch"),
        (lambda x: aten.mean(x, dtype=ss.int64), "dtype"),
        (lambda x: aten.mean.dtype_out(x * 1j, dtype=ss.float32, out=ss.empty(0)), "dtype"),
        (lambda x: aten.linalg_vector_norm(x, dtype=ss.half), "dtype"),
        (lambda x: aten._softmax(x, 0, True), "dtype"),
        (lambda x: aten.topk(x, 4), "index-range"),
    ],
)
def test_invalid_calls_are_rejected(call, code):
    with pytest.raises(ss.RejectedError) as caught:
        call(ss.Tensor([0, 3]))
    assert caught.value.code == code


def test_a_sum_takes_the_dtype_of_out():
    out = ss.empty(0, dtype=ss.int32)
    assert aten.sum.IntList_out(ss.empty(3, 4), [0], out=out) is out
    assert (out.shape, out.dtype) == ((4,), ss.int32)
