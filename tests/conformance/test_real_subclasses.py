"""Hold real Python subclasses and real nested ints to the vectors that have them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from symshape.conformance.selection import select_vectors
from symshape.conformance.vector_files import write_vectors

ADAPTER = [sys.executable, Path(__file__).parents[1] / "tools/subclass_adapter.py"]


@pytest.mark.torch
@pytest.mark.external
@pytest.mark.skipif(os.environ.get("SYMSHAPE_TEST_PROFILE") != "long", reason="compiles for most of a minute")
def test_they_differ_only_as_listed(symshape_cli, tmp_path):
    vectors = [each for each in select_vectors() if "python" in each.needs or '"nested"' in each.question()]
    write_vectors(tmp_path / "vectors.jsonl", vectors)
    subprocess.run([*ADAPTER, "build", tmp_path / "adapter.so"], check=True)
    options = ("--vectors", tmp_path / "vectors.jsonl", "--timeout", 120, "--json")
    report = json.loads(symshape_cli("conform", *options, "--", *ADAPTER, tmp_path / "adapter.so").stdout)
    failed = {rule: counts["failed"] for rule, counts in report["rules"].items() if counts["failed"]}
    assert failed == {"override.python-type": 1}  # strict-flag-override in docs/differences.md
    assert report["passed"] == len(vectors) - 1 > 900
