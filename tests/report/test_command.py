import json

import pytest

from profiler.cli.report_text import with_unit
from tests.report.support import EXAMPLES
from tests.trace.support import MLP, archive, content, odd

EMBEDDING = EXAMPLES / "embedding.sym"


def test_json_has_formulas_and_their_values_at_the_hints(symprof_cli):
    found = json.loads(symprof_cli("report", EMBEDDING, "--json").stdout)
    assert found["transfers"] == [{"source": "cpu", "destination": "cuda:0", "bytes": "512*B*S"}]
    assert found["labels"]["head"]["flops"] == found["flops"] == "131072*B*S + 1024*B"
    assert found["at_hints"]["flops"] == 131072 * 64 * 20 + 1024 * 64
    assert (
        json.loads(symprof_cli("report", EMBEDDING, "--json", "--set", "B=1,S=2").stdout)["flops"] == 263168
    )


def test_the_input_is_known_by_its_content(symprof_cli):
    for data in (MLP.read_bytes(), content(MLP).decode().encode("utf-16"), archive({"t": content(MLP)})):
        assert json.loads(symprof_cli("report", "-", "--json", input=data).stdout)["flops"] == 1_410_048
    assert "512*B*S" in symprof_cli("report", "-", input=EMBEDDING.read_text().encode("utf-16")).stdout


@pytest.mark.parametrize(
    ("options", "status", "answer"),
    [
        (["--fit", "80GB"], 0, "The largest B that fits in 80 GB on cuda:0 is 976,559,"),
        (["--fit", "80 gib"], 0, "is 1,048,572,"),
        (["--fit", "6e9", "--device", "cpu"], 0, "on cpu is 84,615,"),
        (["--fit", "1kB"], 1, "No B fits in 1 kB on cuda:0"),
        (["--fit", "lots"], 2, "expected a size such as 80GB"),
        (["--fit", "1GB", "--vary", "S"], 2, "cannot vary S: it has a value"),
        (["--fit", "1GB", "--device", "xpu"], 2, "nothing is on xpu"),
        (["--vary", "B"], 2, "go with --fit"),
    ],
)
def test_fit(symprof_cli, options, status, answer):
    done = symprof_cli("report", EMBEDDING, "--set", "S=20", *options)
    assert done.exit_code == status
    assert answer in done.output


def test_a_fit_names_the_guard_that_hides_smaller_sizes_and_varies_no_mere_number(symprof_cli):
    text = "B = symbol(min=1, hint=3)\ndef main(x: i64[B, 100]):\n    check(B != 1)\n    x.sum().item()\n"
    answer = symprof_cli("report", "-", "--fit", "1kB", input=text).stdout
    assert "needs 1,608 bytes. A smaller one may fit, but the formulas hold only where B != 1" in answer
    assert (
        "no symbol to vary" in symprof_cli("report", "-", "--fit", "1kB", "--set", "B=2", input=text).stderr
    )


def test_one_option_sets_every_size_from_the_data(symprof_cli):
    text = "def main(x: f32[100]):\n    a = x.nonzero()\n    b = x.nonzero()\n    return a, b\n"
    found = json.loads(
        symprof_cli("report", "-", "--json", "--data-sizes", 7, "--set", "u0=2", input=text).stdout
    )
    assert (found["bindings"], found["peak_memory"]) == ({"u0": 2, "u1": 7}, {"cpu": 400 + 8 * 9})
    assert "none lacks a value" in symprof_cli("report", EMBEDDING, "--data-sizes", 7).stderr


def test_the_totals_are_at_the_size_that_fits(symprof_cli):
    words = " ".join(symprof_cli("report", EMBEDDING, "--set", "S=20", "--fit", "80GB").stdout.split())
    assert "total at B=976559" in words and "peak memory on cuda:0 79,999,977,472 80 GB" in words


@pytest.mark.parametrize("options", [["--fit", "1GB"], ["--set", "B=2"]])
def test_a_real_trace_has_no_symbols_and_the_page_is_kept(symprof_cli, tmp_path, options):
    page = tmp_path / "page.html"
    page.write_text("earlier")
    done = symprof_cli("report", MLP, "-o", page, *options)
    assert (done.exit_code, page.read_text()) == (2, "earlier")
    assert "symprof lift" in done.stderr


def test_damage_and_missing_costs_are_mentioned(symprof_cli):
    assert "damaged" in symprof_cli("report", odd("killed")).stderr
    assert "aten::relu: a shape is unknown" in symprof_cli("report", odd("symbolic-sizes")).stdout


def test_a_label_cannot_steer_the_terminal(symprof_cli):
    text = 'def main(x: f32[2]):\n    with label("\\x1b[2J"):\n        return aten.neg(x)\n'
    assert "\\x1b[2J" in symprof_cli("report", "-", input=text).stdout


def test_units():
    values = 0, 999, 1000, 999_600, 80 * 10**9, 10**25
    assert [with_unit(value, "B") for value in values] == ["0 B", "999 B", "1 kB", "1 MB", "80 GB", "1e+7 EB"]


def test_a_total_that_lacks_a_call_says_so_in_its_formula(symprof_cli):
    text = "B = symbol()\ndef main(x: f32[B, 3]):\n    return aten.cdist(x, {})\n"
    for other, shown in ("x", "unknown"), ("x @ x.new_empty(3, 3)", "18*B + unknown"):
        row = symprof_cli("report", "-", input=text.format(other)).stdout.splitlines()[3]
        assert row.split("  ")[-1] == shown
