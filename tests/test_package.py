"""What a user gets: the imports, the generated page, and an installed copy outside the checkout."""

import ast
import graphlib
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools import generate_operator_page

ROOT = Path(__file__).parents[1]


def run(*command, cwd=ROOT):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_concrete_work_and_help_load_nothing_heavy():
    script = """
import sys
import profiler, symshape as ss
from profiler.cli.main import main as symprof
from symshape.cli.main import main as symshape
(ss.empty(2, 3) @ ss.empty(3, 4)).relu()
for group in (symshape, symprof):
    for command in group.list_commands(None):
        group([command, "--help"], standalone_mode=False)
print("loaded:", sorted({"sympy", "hypothesis", "torch"} & set(sys.modules)))
"""
    output = run(sys.executable, "-c", script)
    assert output.endswith("loaded: []\n")
    helps = output.split("Usage:")[1:]
    assert len(helps) >= 15 and all("Example" in text for text in helps)


def test_profiler_imports_only_what_a_folder_exports():
    hidden = []
    for path in (ROOT / "profiler").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("symshape."):
                exported = importlib.import_module(node.module).__all__ if node.module.count(".") < 2 else ()
                hidden += [(path.name, alias.name) for alias in node.names if alias.name not in exported]
    assert hidden == []


def test_the_operator_page_is_current():
    page = run(
        sys.executable, "-c", f"import {generate_operator_page.__name__} as p; print(p.page(), end='')"
    )
    assert page == generate_operator_page.TARGET.read_text()


@pytest.mark.external
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    commands = tmp_path / "venv/bin"
    if source == "wheel":
        run(commands / "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
    run(
        commands / "pip",
        "install",
        next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}",
    )
    shutil.copy(ROOT / "docs/examples/ragged.sym", tmp_path)

    assert "DEFINITELY" in run(commands / "symshape", "explain", "--sizes", "B,3", cwd=tmp_path)
    assert "[2, J, 16]" in run(commands / "symshape", "infer", "ragged.sym", cwd=tmp_path)
    run(commands / "symprof", "trace", "ragged.sym", "-o", "trace.json", cwd=tmp_path)
    assert "0 mismatched" in run(commands / "symprof", "check", "trace.json", cwd=tmp_path)


def imports_that_run(node):
    """All but those under `if TYPE_CHECKING:`. An import inside a function counts."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, None) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((node.module, alias.name) for alias in node.names)
    is_for_annotations = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_annotations else ast.iter_child_nodes(node):
        yield from imports_that_run(child)


@pytest.mark.parametrize("package", ["symshape", "profiler"])
def test_no_import_circle_is_left_but_for_annotations(package):
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {
        importer: {
            f"{module}.{name}" if f"{module}.{name}" in paths else module
            for module, name in imports_that_run(ast.parse(path.read_text(encoding="utf-8")))
        }
        for importer, path in paths.items()
    }
    assert f"{package}.cli.main" in graph and graph[package]
    graphlib.TopologicalSorter(graph).prepare()  # its error lists a circle
