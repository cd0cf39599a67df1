"""An operator that works on whole matrices has a formula for its FLOPs, or is reported as uncounted."""

import pytest

from tests.report.support import report_of


@pytest.mark.parametrize(
    ("parameters", "call", "flops"),
    [
        ("x: f32[B, 8], w: f32[3, 8, 4], o: i32[3]", "_grouped_mm(x, w, o)", "64*B"),
        ("x: f32[B, S, 3], w: f32[3, 5]", "tensordot(x, w, [2], [0])", "30*B*S"),
        ("x: f32[B, 3], h: f32[B, 2], u: f32[6, 3], v: f32[6, 2]", "gru_cell(x, h, u, v)", "60*B"),
        ("x: f32[B, 3], w: f32[5, 3, 3]", "bilinear(x, x, w)", "120*B"),
    ],
)
def test_products_are_counted(parameters, call, flops):
    report = report_of(parameters, f"return aten.{call}")
    assert (str(report.flops), report.uncosted) == (flops, [])


@pytest.mark.parametrize("call", ["inverse(x)", "linalg_svdvals(x)", "linalg_multi_dot([x, x, x])"])
def test_an_operator_without_a_formula_is_not_taken_to_be_free(call):
    assert report_of("x: f32[S, S]", f"return aten.{call}").uncosted
