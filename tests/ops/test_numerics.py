"""Histograms, calculus, functions of matrices, and what the factorisations cost."""

import pytest

import symshape as ss
from symshape.ops import aten
from tests.report.support import report_of


def test_results_are_formulas_of_the_sizes():
    env = ss.ShapeEnv()
    n = env.symbol("N", min=3)
    x = ss.empty(n)
    assert [str(each.shape) for each in aten.histogram(ss.empty(9), x)] == ["(N - 1,)", "(N,)"]
    assert str(aten.cumulative_trapezoid(x, x).shape) == "(N - 1,)"
    assert str(aten.gradient(x)[0].shape) == "(N,)"
    assert str(aten.cov(ss.empty(n, 5)).shape) == "(N, N)"
    assert env.guards == env.checks == []


@pytest.mark.parametrize(
    ("r", "repeats", "shape"), [(3, False, (10, 3)), (3, True, (35, 3)), (7, False, (0, 7))]
)
def test_combinations_are_counted(r, repeats, shape):
    assert aten.combinations(ss.empty(5), r, repeats).shape == shape


def test_each_operator_admits_its_own_dtypes_for_empty_matrices():
    halves, integers = (ss.empty(2, 0, 0, dtype=dtype) for dtype in (ss.float16, ss.int64))
    assert aten.linalg_det(halves).shape == (2,)
    assert aten.linalg_eigvalsh(integers).shape == (2, 0)
    for refused in (lambda: aten.linalg_inv(halves), lambda: aten.linalg_det(integers)):
        with pytest.raises(ss.RejectedError, match="must be float32"):
            refused()


@pytest.mark.parametrize(
    ("call", "flops_of_one"),
    [
        ("linalg_cholesky(a)", 6**3 // 3),
        ("linalg_lu_factor(a)", 2 * 6**3 // 3),
        ("linalg_lu_factor(tall)", 9 * 6**2 - 6**3 // 3),
        ("linalg_lu_factor(tall.mT)", 9 * 6**2 - 6**3 // 3),
        ("inverse(a)", 2 * 6**3),
        ("linalg_solve(a, b)", 2 * 6**3 // 3 + 2 * 6**2 * 4),
        ("linalg_solve_triangular(a, b, upper=True)", 6**2 * 4),
        ("cholesky_solve(b, a)", 2 * 6**2 * 4),
        ("linalg_qr(tall, 'r')", 2 * 9 * 6**2 - 2 * 6**3 // 3),
        ("linalg_qr(tall)", 4 * 9 * 6**2 - 4 * 6**3 // 3),
        ("linalg_svdvals(tall)", 4 * 9 * 6**2 - 4 * 6**3 // 3),
        ("linalg_svd(tall, False)", 14 * 9 * 6**2 + 8 * 6**3),
        ("linalg_eigh(a)", 9 * 6**3),
        ("linalg_eigvalsh(a)", 4 * 6**3 // 3),
        ("linalg_matrix_power(a, 5)", 3 * 2 * 6**3),
        ("linalg_matrix_power(a, -1)", 2 * 6**3),
    ],
)
def test_factorisations_have_their_textbook_counts(call, flops_of_one):
    report = report_of("a: f32[B, 6, 6], b: f32[B, 6, 4], tall: f32[B, 9, 6]", f"return aten.{call}")
    assert (str(report.flops), report.uncosted) == (f"{flops_of_one}*B", [])
