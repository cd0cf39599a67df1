"""The kit finds each row of docs/torch-differences.md, and eager PyTorch sides with the model."""

import re
import runpy
from pathlib import Path

import pytest

import symshape as ss
from symshape.testing import check_op

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

PAGE = Path(__file__).parents[2] / "docs" / "torch-differences.md"
ROWS = re.findall(
    r"^\| `([\w.]+)` \| (meta|fake) \|.*\| (.*) \|$", PAGE.read_text(encoding="utf-8"), re.MULTILINE
)


def test_the_reproductions_hold():
    runpy.run_path(str(PAGE.parent / "examples" / "torch_differences.py"))


def test_the_page_lists_enough():
    assert len(ROWS) >= 5


@pytest.mark.parametrize(("name", "path", "symptom"), ROWS)
def test_the_kit_finds_it(name, path, symptom):
    from symshape.testing.torch_calls import torch_op

    is_valid = symptom != "accepted"
    with pytest.raises(AssertionError) as caught:
        op = torch_op(ss.ops.find_op(name))
        check_op(name, op, tensors=path, where=lambda call: call.is_valid() is is_valid, examples=300)
    script = "\n".join(line.strip() for line in str(caught.value).partition("To reproduce:")[2].splitlines())
    with pytest.raises(AssertionError):
        exec(script, {"torch": torch})
    exec(script.replace(f"tensors='{path}'", "tensors='real'"), {"torch": torch})
