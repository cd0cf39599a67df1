"""Run the examples in the README and the docs, and check their links."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
NEEDS_TORCH = re.compile(
    r"^(>>> )?(import|from) (torch|transformers)|^\$ .*(symprof record|symshape sizes)", re.MULTILINE
)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    def marks(page):
        return [pytest.mark.torch] if any(map(NEEDS_TORCH.search, blocks(page, language))) else []

    return [pytest.param(page, id=page.name, marks=marks(page)) for page in PAGES if blocks(page, language)]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for folder in ("docs/examples", "tests/data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    commands = tmp_path / "bin"
    commands.mkdir()
    for name, package in (("symshape", "symshape"), ("symprof", "profiler")):
        (commands / name).write_text(
            f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m {package} "$@"\n'
        )
        (commands / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{commands}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, scratch):
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        if not block.startswith(">>>"):
            exec(compile(block, page.name, "exec"), namespace)
            continue
        example = doctest.DocTestParser().get_doctest(block, namespace, page.name, page.name, 0)
        report = []
        result = doctest.DocTestRunner(optionflags=FLAGS).run(example, out=report.append, clear_globs=False)
        assert not result.failed, "".join(report)
        namespace = example.globs


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", pages_with("console"))
def test_console_examples(page, scratch):
    for block in blocks(page, "console"):
        for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, expected = step.partition("\n")
            status = re.search(r"# exit (\d+)$", command)
            done = subprocess.run(
                command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            assert done.returncode == int(status[1] if status else 0), f"{command}\n{done.stdout}"
            assert doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), (
                f"{command}\n{done.stdout}"
            )


@pytest.mark.parametrize("page", pages_with("sym"))
def test_program_examples(page):
    from symshape import parse_program

    for block in blocks(page, "sym"):
        assert parse_program(block).functions


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_shows_the_lost_node_as_it_is():
    example = [sys.executable, ROOT / "docs/examples/lost_node.py"]
    output = subprocess.run(
        example, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )
    assert blocks(ROOT / "README.md", "text") == [output.stdout]


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci/run").read_text()
