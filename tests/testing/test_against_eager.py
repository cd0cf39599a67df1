"""Every rule against eager PyTorch. The long mode is `python -m tests.tools.compare_with_eager`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from symshape.ops import supported_ops

pytestmark = [pytest.mark.torch, pytest.mark.skipif(sys.platform != "linux", reason="it forks workers")]

ROOT = Path(__file__).parents[2]
EXAMPLES = 300 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 12

ROUGH_PYTORCH = """
import os, time
import symshape as ss
from tests.tools.compare_with_eager import verdict, verdicts

def rough(drawn):
    call = drawn.call
    if call.op.name == "aten::relu":
        os.abort()
    if call.op.name == "aten::neg":
        time.sleep(600)
    if call.op.name == "aten::t":
        call.op.rule = ss.ops.find_op("alias").rule
        call = type(call)(call.op, (ss.Tensor([7, 9]),))
    return verdict(drawn._replace(call=call))

jobs = [(ss.ops.find_op(name), 0) for name in ("relu", "t", "neg", "alias")]
print([kind for kind, _ in verdicts(jobs, 0, rough, timeout=5)])
"""

PICKY_RULE = """
import sys, attrs
import symshape as ss
from symshape.ops.mechanisms.checks import require
from tests.tools.compare_with_eager import compare

def make_picky(op, code):
    right = op.rule.function
    def picky(*args):
        require(args[1].dim() != 4, "rank 4 is refused", code=code)
        return right(*args)
    op.rule = attrs.evolve(op.rule, function=picky)
    return op

# The second has an excuse for this very code, which must not cover its valid calls.
ops = [make_picky(ss.ops.find_op(f"native_{kind}_norm_backward"), "rank") for kind in ("layer", "batch")]
print(sorted({each["op"] for each in compare(ops, int(sys.argv[1]), 0)["differences"]}))
"""


def python(*args):
    done = subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


def test_every_rule_agrees_with_eager():
    report = json.loads(python("-m", "tests.tools.compare_with_eager", "--examples", str(EXAMPLES), "--json"))
    assert not report["differences"]
    assert not report["never_agreed"]
    assert report["counts"]["agrees"] > 0.85 * EXAMPLES * report["operators"]


def test_the_comparison_outlives_a_crash_and_a_hang_and_notices_a_wrong_rule():
    died = "PyTorch crashed or hung"
    assert python("-c", ROUGH_PYTORCH).strip() == str([died, "differs", died, "agrees"])


def test_a_rule_that_rejects_every_input_of_rank_4_is_noticed():
    found = python("-c", PICKY_RULE, str(EXAMPLES)).strip()
    assert found == str(["aten::native_batch_norm_backward", "aten::native_layer_norm_backward"])


def test_each_excuse_is_a_documented_difference_of_operators_that_have_rules():
    from tests.tools.eager_excuses import ACCEPTANCES, REJECTIONS

    page = (ROOT / "docs/differences.md").read_text(encoding="utf-8")
    with_rules = {op.base_name.removeprefix("aten::") for op in supported_ops()}
    for name, _, operators in [*ACCEPTANCES, *REJECTIONS]:
        assert f"| `{name}` |" in page
        assert set(operators.split()) <= with_rules


def test_the_rules_that_ask_for_the_device_agree_with_fake_cuda_tensors():
    ops = "::_fft_|::_linalg_svd|eig$|_pad2d$|pixel_shuffle|::roll|nonzero_static"
    ops += "|::_embedding_bag$|sigmoid_forward|::convolution$|::native_(group|layer)_norm$"
    tool = "tests.tools.compare_with_fake_cuda"
    report = json.loads(python("-m", tool, "--ops", ops, "--examples", str(2 * EXAMPLES), "--json"))
    assert not report["differences"]
    assert not report["crashes"]
    assert report["counts"]["agrees"] > 0.5 * EXAMPLES * report["operators"]
