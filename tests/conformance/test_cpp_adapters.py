"""Build the adapters of docs/examples, and hold real libc10 to expectations that the model wrote."""

import importlib.util
import json
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.external

DOCS = Path(__file__).parents[2] / "docs"
IN_CPP_ALONE = ("--without", "python,expressions,operators", "--xfail", DOCS / "examples/c10_differences.txt")

# Each fault's first failing rule, the adapter's text, and what stands in for it.
FAULTS = {
    "check.custom-policy": ("!matches(t, Policy::CustomStrides)", "!t.has_symbolic_sizes_strides()"),
    "check.stale-bit": (
        'stores_symbol ? "definitely" : "maybe"',
        't.has_symbolic_sizes_strides() ? "definitely" : "maybe"',
    ),
    "integer.floordiv": ("c10::div_floor_integer(a, b)", "a / b"),
    "integer.mod": ("c10::div_mod(a, b)", "a % b"),
    "integer.lowest-mod": ('function == "mod" && b == -1', "false"),
    "layout.strides-like": (
        "t.is_strides_like(to_format(flag.substr(5)))",
        "t.is_contiguous(to_format(flag.substr(5)))",
    ),
}


def build(source, program, *options):
    subprocess.run(
        ["g++", "-std=c++20", "-x", "c++", "-", "-o", program, *options], input=source.encode(), check=True
    )
    return program


def build_with_c10(source, program):
    torch = Path(importlib.util.find_spec("torch").origin).parent
    return build(source, program, f"-I{torch}/include", f"-L{torch}/lib", "-lc10", f"-Wl,-rpath,{torch}/lib")


@pytest.mark.torch
def test_libc10_passes_but_for_the_listed_differences(symshape_cli, tmp_path):
    adapter = build_with_c10((DOCS / "examples/c10_adapter.cpp").read_text(), tmp_path / "adapter")
    result = symshape_cli("conform", *IN_CPP_ALONE, "--json", "--", adapter)
    report = json.loads(result.stdout)
    assert result.exit_code == 0, (report["failures"], report["stopped"])
    chapters = ("layout.", "policy.", "accessor.", "mutator.")
    assert (
        sum(counts["passed"] for rule, counts in report["rules"].items() if rule.startswith(chapters))
        >= 2_000
    )
    summary = f"{report['passed']:,} passed, {report['expected_failures']} expected failures"
    assert summary in (DOCS / "guide-cpp.md").read_text()


@pytest.mark.torch
def test_faulty_adapters_fail_the_right_rule(symshape_cli, tmp_path, monkeypatch):
    source = (DOCS / "examples/c10_adapter.cpp").read_text()
    for rule, (right, wrong) in FAULTS.items():  # one build holds them all, and a variable picks one
        assert source.count(right) == 1
        source = source.replace(right, f'(std::string(getenv("FAULT")) == "{rule}" ? ({wrong}) : ({right}))')
    adapter = build_with_c10(source, tmp_path / "adapter")
    first_failures = []
    for rule in FAULTS:
        monkeypatch.setenv("FAULT", rule)
        result = symshape_cli("conform", *IN_CPP_ALONE, "--json", "--", adapter)
        assert result.exit_code == 1
        rules = json.loads(result.stdout)["rules"]
        first_failures.append(next(name for name, counts in rules.items() if counts["failed"]))
    assert first_failures == list(FAULTS)


def test_the_guide_shows_the_real_report_and_a_fix_that_works(symshape_cli, tmp_path):
    guide, source = (DOCS / "guide-cpp.md").read_text(), (DOCS / "examples/first_adapter.cpp").read_text()
    options = ("conform", "--chapter", "layout", "--allow-unsupported", "--")
    result = symshape_cli(*options, build(source, tmp_path / "first"))
    assert result.exit_code == 1 and f"```text\n{result.stdout}```" in guide
    fix = re.search(r"```cpp\n(.*?)```", guide, re.DOTALL)[1]
    mended = re.sub(r"^bool is_contiguous.*?^}\n", fix, source, count=1, flags=re.DOTALL | re.MULTILINE)
    assert symshape_cli(*options, build(mended, tmp_path / "mended")).exit_code == 0
