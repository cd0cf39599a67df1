"""The `out=` overloads that are derived from their functional forms."""

import subprocess
import sys

import pytest

import symshape as ss
from symshape.ops import aten
from symshape.ops.out_forms import OutForm, out_forms
from symshape.ops.registry import _rules


def test_no_overload_has_both_a_form_and_a_rule():
    assert len(out_forms()) > 500
    assert not out_forms().keys() & _rules.keys()


def test_an_empty_out_takes_the_sizes_of_the_result():
    env = ss.ShapeEnv()
    x, out = ss.empty(env.symbol("B", min=2), 6), ss.empty(0)
    assert ss.outer(x[:, 0], x[0], out=out) is out
    assert str((out.shape, out.stride(), out.untyped_storage().nbytes())) == "((B, 6), (6, 1), 24*B)"


def test_the_form_decides_which_dtypes_out_may_have():
    x, wide = ss.empty(3), ss.empty(3, dtype=ss.float64)
    assert aten.arcsin.out(x, out=wide).dtype is ss.float64
    assert aten.zeros.out([3], out=wide).dtype is ss.float64
    with pytest.raises(ss.RejectedError, match="float32 result cannot be written to a float64"):
        aten.clone.out(x, out=wide)


def test_the_form_decides_the_strides_of_a_resized_out():
    x = ss.empty(2, 3).t()
    assert aten.arcsin.out(x, out=ss.empty(0)).stride() == (1, 3)
    assert aten.clone.out(x, out=ss.empty(0)).stride() == (2, 1)


@pytest.mark.parametrize("out", [ss.empty(0), ss.empty(3, dtype=ss.float64), ss.empty(6)[::2]])
def test_what_a_form_leaves_unknown_gets_no_answer(out):
    with pytest.raises(ss.UnsupportedError, match="an out= tensor"):
        OutForm("unknown", "unknown", "contiguous").write(ss.empty(3), out)


OWN_RULES = """
import symshape as ss
for name in ("aten::linalg_matrix_exp", "aten::clone.out", "aten::clone"):
    try:
        ss.register_op(name)(lambda self, *rest: ss.empty(7))
        print(ss.ops.find_op(name).tags.name)
    except ss.InputError as error:
        print(error.code)
"""


def test_a_rule_that_a_user_could_once_give_still_applies():
    assert subprocess.check_output([sys.executable, "-c", OWN_RULES], text=True).split() == [
        "CUSTOM",
        "CUSTOM",
        "operator-exists",
    ]


def test_an_out_tensor_takes_a_size_that_depends_on_data():
    x, mask = ss.empty(6), ss.empty(6, dtype=ss.bool)
    with ss.ShapeEnv():
        assert str(ss.ops.aten.masked_select.out(x, mask, out=ss.empty(0)).shape) == "(u0,)"
        with pytest.raises(ss.UnsupportedError, match="depends on data"):
            ss.ops.aten.masked_select.out(x, mask, out=ss.empty(6)[::2])
