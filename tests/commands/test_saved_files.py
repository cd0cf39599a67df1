"""Every command gives the clean file's result for a file as people save it."""

import gzip
import re

import pytest

from tests.commands.support import READERS, SAMPLES, command_line

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-be"),
    "gzip of BOM": lambda text: gzip.compress(text.encode("utf-8-sig")),
    "blank lines": lambda text: f"{text}\n \n\n".encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
}
NAME = "my größe 文件.txt"
# A report gives the line and column of a call, which blank lines and tabs move.
VARIES = re.compile(r'"(pid|time|start_ts|finish_ts)": [^,\n]*|:\d+:\d+')


@pytest.fixture
def run(symshape_cli, symprof_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_on(reader, content, path=NAME):
        (tmp_path / NAME).write_bytes(content)
        program, *arguments = command_line(reader, path)
        return {"symshape": symshape_cli, "symprof": symprof_cli}[program](*arguments, input=content)

    return run_on


@pytest.mark.parametrize("path", [NAME, "-"], ids=["file", "stdin"])
@pytest.mark.parametrize("reader", READERS)
def test_the_result_is_the_clean_files(run, reader, path):
    kind = READERS[reader][0]
    clean = run(reader, SAMPLES[kind].encode(), path)
    assert clean.exit_code == 0 and clean.stdout
    for name, save in SAVED.items():
        result = run(reader, save(SAMPLES[kind]), path)
        if (kind, name) == ("list", "tabs"):  # YAML forbids them
            assert result.exit_code == 2 and "tab" in result.stderr
        else:
            assert (result.exit_code, VARIES.sub("", result.stdout)) == (0, VARIES.sub("", clean.stdout)), (
                name
            )


@pytest.mark.parametrize("reader", READERS)
def test_a_missing_file_is_named(run, reader):
    result = run(reader, b"", "no such file")
    assert result.exit_code == 2 and result.stderr.startswith("error: no such file: cannot read it")


@pytest.mark.parametrize("sizes", ["[B, 3]", "(B, 3)", " B , 3 ", "B,3,"])
def test_sizes_as_people_type_them(symshape_cli, sizes):
    assert (
        symshape_cli("explain", "--sizes", sizes).stdout == symshape_cli("explain", "--sizes", "B,3").stdout
    )


@pytest.mark.parametrize("options", [["b=8, s=16"], ["{b: 8, s: 16}"], ["b = 8", "--set", "s=16"]])
def test_values_as_people_type_them(symshape_cli, options):
    text = "b = symbol()\ns = symbol()\ndef main(x: f32[b, s]):\n    y = aten.t(x)\n    return y\n"
    assert "f32[16, 8]" in symshape_cli("infer", "-", "--set", *options, input=text).stdout
