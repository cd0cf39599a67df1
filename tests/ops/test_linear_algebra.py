"""Factorisations, linear systems and contractions."""

import pytest

import symshape as ss
from symshape.ops import aten


def layouts(results):
    return [(each.shape, each.stride()) for each in results]


def test_factors_are_stored_by_columns():
    tall = ss.empty(2, 5, 3)
    assert layouts(aten.linalg_qr(tall)) == [((2, 5, 3), (15, 1, 5)), ((2, 3, 3), (9, 1, 3))]
    assert layouts(aten.linalg_svd(tall))[:2] == [((2, 5, 5), (25, 1, 5)), ((2, 3), (3, 1))]
    assert ss.empty(3, 3).inverse().stride() == (1, 3)


@pytest.mark.parametrize(("sides", "shape"), [((3,), (2, 3)), ((2, 3), (2, 3)), ((3, 4), (2, 3, 4))])
def test_solve_takes_vectors_or_matrices(sides, shape):
    assert aten.linalg_solve(ss.empty(2, 3, 3), ss.empty(sides)).shape == shape


def test_a_determinant_needs_square_matrices_of_floats():
    with pytest.raises(ss.RejectedError, match="rows and columns"):
        ss.empty(2, 3).det()
    with pytest.raises(ss.RejectedError, match="must be float32"):
        ss.empty(3, 3, dtype=ss.int64).det()


def test_tensordot_needs_no_guard():
    env = ss.ShapeEnv()
    batch, steps = env.symbol("B", hint=3), env.symbol("S", hint=7)
    assert str(aten.tensordot(ss.empty(batch, steps, 8), ss.empty(8, 4), [2], [0]).shape) == "(B, S, 4)"
    assert list(env.guards) == []


def test_a_grouped_product_pads_its_rows():
    experts, offsets = ss.empty(4, 6, 8).mT, ss.empty(4, dtype=ss.int32)
    assert layouts([aten._grouped_mm(ss.empty(10, 8), experts, offsets)]) == [((10, 6), (8, 1))]
    with pytest.raises(ss.RejectedError, match="16 bytes"):
        aten._grouped_mm(ss.empty(10, 8), experts.contiguous(), offsets)
