"""Every rule against eager PyTorch. The long mode is `python -m tests.tools.compare_with_eager`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.torch, pytest.mark.skipif(sys.platform != "linux", reason="it forks workers")]

ROOT = Path(__file__).parents[2]
EXAMPLES = 300 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 12

ROUGH_PYTORCH = """
import os, time
import symshape as ss
from tests.tools.compare_with_eager import verdict, verdicts

def rough(call):
    if call.op.name == "aten::relu":
        os.abort()
    if call.op.name == "aten::neg":
        time.sleep(600)
    if call.op.name == "aten::t":
        call.op.rule = ss.ops.find_op("alias").rule
        call = type(call)(call.op, (ss.Tensor([7, 9]),))
    return verdict(call)

jobs = [(ss.ops.find_op(name), 0) for name in ("relu", "t", "neg", "alias")]
print([kind for kind, _ in verdicts(jobs, 0, rough, timeout=5)])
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


def test_each_excuse_is_a_documented_difference():
    source = (ROOT / "tests/tools/eager_excuses.py").read_text(encoding="utf-8")
    page = (ROOT / "docs/differences.md").read_text(encoding="utf-8")
    ids = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source))
    assert ids
    assert {name for name in ids if f"| `{name}` |" not in page} == set()
