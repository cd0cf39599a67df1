"""The table, what is made from it, and its stubs."""

import pickle
import re
import subprocess
import sys

import pytest

import symshape as ss
import symshape.nn.functional as F
from symshape.api import SPELLINGS
from tests.test_package import ROOT, run
from tests.tools.spelling_stubs import stubs


def test_the_stubs_are_current():
    """If not, run `python -m tests.tools.spelling_stubs`."""
    assert [path.name for path, text in stubs().items() if path.read_text() != text] == []


def test_every_row_names_an_operator():
    assert [each for each in SPELLINGS.values() if not ss.ops.overload_names(f"aten::{each.operator}")] == []


def test_a_new_rule_has_its_spellings_at_once():
    script = """
import symshape as ss
try:
    ss.empty(2).int_repr()
except ss.UnsupportedError as error:
    print(error.code)
ss.register_op("aten::int_repr")(lambda x: x.new_empty(7))
print(ss.empty(2).int_repr().shape, ss.int_repr(ss.empty(2)).shape)
"""
    assert run(sys.executable, "-c", script).split() == ["no-rule", "(7,)", "(7,)"]


def test_code_that_turns_gradients_off_runs_as_it_is():
    @ss.inference_mode()
    def project(x):
        with ss.no_grad():
            return x @ ss.empty(3, 5)

    assert project(ss.empty(2, 3)).shape == (2, 5) and project(ss.empty(3)).shape == (5,)


def test_a_missing_name_says_where_to_look():
    for module, name, advice in [
        (ss, "gelu", "nn.functional.gelu"),
        (ss, "gelu_backward", "ops.aten.gelu_backward"),
        (ss.linalg, "nrom", "did you mean norm"),
        (ss, "_check", "env.check"),
        (ss, "autocast", "symprof record"),
        (ss, "jit", "'jit'$"),
    ]:
        with pytest.raises(AttributeError, match=advice):
            getattr(module, name)
    assert {"sum", "Tensor", "uint32"} <= set(dir(ss)) and "linear" in dir(F)


def test_a_star_import_hides_no_builtin():
    names = {}
    exec("from symshape import *", names)
    assert "cat" in names and not {"sum", "max", "abs", "int", "nn"} & names.keys()


def test_tensor_is_a_function_and_still_a_package():
    import symshape.tensor.dtypes as dtypes

    assert ss.tensor([[1, 2]]).shape == (1, 2)
    assert ss.tensor.DType is dtypes.DType is ss.dtype


def test_named_results_can_be_pickled():
    result = type(ss.empty(2, 3).max(1))(1, 2)
    assert pickle.loads(pickle.dumps(result)).indices == 2


def test_a_tensor_of_no_dims_stands_for_a_number():
    with ss.ShapeEnv() as env:
        longest = ss.empty(4, dtype=ss.long).max()
        assert str(ss.arange(longest).shape) == "(u0,)"
        assert str(ss.zeros(2, longest).shape) == "(2, u1)"
        with pytest.raises(ss.RejectedError, match="must be"):
            ss.zeros(longest, "a")
    assert list(env.symbols) == ["u0", "u1"]


def test_tolist_is_bounded():
    with pytest.raises(ss.LimitError):
        ss.empty(10_001, 0).tolist()


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("F.interpolate(image, scale_factor=2)", "(B, 3, 2*S, 16)"),
        ("F.interpolate(image, size=(S + 1, 4), mode='bilinear')", "(B, 3, S + 1, 4)"),
        ("F.interpolate(image, scale_factor=0.5, recompute_scale_factor=True)", "(B, 3, S//2, 4)"),
        ("F.adaptive_avg_pool2d(image, (None, 2))", "(B, 3, S, 2)"),
        ("F.batch_norm(image, None, None, training=True)", "(B, 3, S, 8)"),
        ("F.group_norm(image, 3)", "(B, 3, S, 8)"),
        ("F.pad(image, (0, 0, 1, S))", "(B, 3, 2*S + 1, 8)"),
        ("F.cross_entropy(image, ss.empty(B, S, 8, dtype=ss.long), reduction='none')", "(B, S, 8)"),
        ("F.mse_loss(image, image, reduction='none')", "(B, 3, S, 8)"),
        ("ss.empty(ss.broadcast_shapes((B, 1), S))", "(B, S)"),
        ("ss.tensor([B, S])", "(2,)"),
    ],
)
def test_functions_keep_symbols_and_assume_nothing(text, shape):
    env = ss.ShapeEnv()
    B, S = env.symbol("B", min=2, hint=4), env.symbol("S", min=2, hint=6)
    assert str(eval(text, {"ss": ss, "F": F, "B": B, "S": S, "image": ss.empty(B, 3, S, 8)}).shape) == shape
    assert env.guards == env.checks == []


TYPED = """
from typing import assert_type

import symshape as ss
import symshape.nn.functional as F
from symshape import Tensor, cat

B = ss.ShapeEnv().symbol("B")
x = ss.empty(B, 3, dtype=ss.uint32)
assert_type(x.view(B, -1).transpose(0, 1).float().T, Tensor)
assert_type(x.max(1).values + 2 * x[0], Tensor)
assert_type(ss.sum(cat([x, x], axis=0), dim=1, keepdim=True), Tensor)
assert_type(ss.linalg.qr(ss.tensor([[1.0]])).R, Tensor)
assert_type(F.linear(F.dropout(x, training=False), ss.nn.functional.softmax(x, -1)), Tensor)
assert_type(x.chunk(2), tuple[Tensor, ...])
assert_type(ss.finfo(ss.half).max, float)
x.transpose("a")  # wrong
x.max(1).value  # wrong
ss.sum(x, dims=1)  # wrong
F.interpolate(x, mode=2)  # wrong
ss.fft.ftt(x)  # wrong
x + "a"  # wrong
ss.zeros(int(x.size(0) * 1.25))
ss.zeros(x.size(0) * 1.25)  # wrong
"""


@pytest.mark.external
def test_mypy_types_the_results_and_catches_wrong_calls(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "typed.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(TYPED.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"typed.py:(\d+): error", report))) == wrong, report
