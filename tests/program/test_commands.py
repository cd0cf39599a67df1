import json
from pathlib import Path

import pytest

import symshape as ss

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
TARGETS = ("--target", "cpu", "--target", "cuda")
PROGRAM = """\
B = symbol(min=1, hint=768)
def main(x: f32[B, 768], w: f32[768, 768]):
    größe = aten.mm(w, x)
    c = on_device(aten.nonzero(größe), "cpu")
    return aten.add(c, device_copy(c, "cpu", "cpu"), alpha=2)
"""


def test_infer_prints_the_same_program_with_metadata_and_guards(symshape_cli):
    output = symshape_cli("infer", "-", input=PROGRAM).stdout
    assert ss.parse_program(output) == ss.parse_program(PROGRAM)
    assert "größe = aten.mm(w, x)  # f32[768, 768]" in output
    assert "#   B == 768    from aten::mm at <stdin>:3:13" in output
    assert "# u0 depends on data: at least " in output


def test_infer_with_a_binding_prints_a_concrete_program(symshape_cli):
    output = symshape_cli("infer", EXAMPLES / "attention.sym", "--set", "B=3, S=5").stdout
    assert "x: f32[B, S, 768],  # f32[3, 5, 768]" in output
    assert ss.run_program(ss.parse_program(output)).result.shape == (3, 5, 768)


def test_infer_as_json(symshape_cli):
    report = json.loads(symshape_cli("infer", "-", "--json", input=PROGRAM).stdout)
    assert [value["name"] for value in report["values"]][:3] == ["x", "w", "größe"]
    assert report["values"][0]["value"]["sizes"] == ["B", 768]
    assert report["guards"] == [{"condition": "B == 768", "operator": "aten::mm", "where": "<stdin>:3:13"}]
    assert report["result"]["dtype"] == "int64"


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        (["infer", "-", "--set", "S=1"], "no symbol S"),
        (["infer", "-", "--set", "B=0"], "min=1"),
        (["infer", "-", "--set", "B=5"], "<stdin>:3:13: aten::mm"),
        (["infer", "absent.sym"], "absent.sym"),
        (["plan", "-"], "--target"),
        (["plan", "-", "--target", "gpu"], "did you mean cuda"),
        (["plan", "-", "--target", "cuda"], "no target for cpu"),
        (["plan", "-", *TARGETS, "--default", "xpu"], "no target for xpu"),
    ],
)
def test_bad_input_exits_2_and_prints_no_result(symshape_cli, options, mentions):
    result = symshape_cli(*options, input=PROGRAM)
    assert (result.exit_code, result.stdout) == (2, "")
    assert mentions in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_people_save_them(symshape_cli, tmp_path, encoding):
    path = tmp_path / "my program.sym"
    path.write_bytes(PROGRAM.replace("    ", "\t").replace("\n", "\r\n\r\n").rstrip().encode(encoding))
    assert (
        symshape_cli("plan", path, *TARGETS).stdout
        == symshape_cli("plan", "-", *TARGETS, input=PROGRAM).stdout
    )


def test_the_plan_is_all_that_goes_to_standard_output(symshape_cli):
    quiet, verbose, wordy = (
        symshape_cli("plan", EXAMPLES / "embedding.sym", *TARGETS, *flags) for flags in ([], ["-v"], ["-vv"])
    )
    assert quiet.stdout == verbose.stdout == wordy.stdout
    assert 0 == len(quiet.stderr) < len(verbose.stderr) < len(wordy.stderr)
    assert symshape_cli("plan", "-", input=quiet.stdout).stdout == quiet.stdout
    result = json.loads(symshape_cli("infer", "-", "--json", input=quiet.stdout).stdout)["result"]
    assert (result["device"], result["sizes"]) == ("cuda:0", ["B", 1])


def test_a_planned_program_traces_with_its_copy(symshape_cli, symprof_cli, tmp_path):
    planned, trace = tmp_path / "planned.sym", tmp_path / "trace.json"
    symshape_cli("plan", EXAMPLES / "embedding.sym", *TARGETS, "-o", planned)
    assert symprof_cli("trace", planned, "-o", trace, "--set", "B=2,S=3").exit_code == 0
    [copy] = [node for node in json.loads(trace.read_text())["nodes"] if node["name"] == "aten::_to_copy"]
    assert [copy[side]["values"][0][5] for side in ("inputs", "outputs")] == ["cpu", "cuda:0"]


def test_the_embedding_examples_report_shows_the_transfer_as_a_formula(symshape_cli, symprof_cli):
    planned = symshape_cli("plan", EXAMPLES / "embedding.sym", *TARGETS).stdout
    lines = symprof_cli("report", "-", input=planned).stdout.splitlines()
    [transfer] = [line for line in lines if line.startswith("transferred")]
    assert "cpu -> cuda:0" in transfer and transfer.endswith(" 512*B*S")


def test_a_failed_plan_leaves_the_output_file_as_it_was(symshape_cli, tmp_path):
    output = tmp_path / "planned.sym"
    output.write_text("earlier")
    assert symshape_cli("plan", "-", "--target", "cuda", "-o", output, input=PROGRAM).exit_code == 2
    assert output.read_text() == "earlier"


def test_an_initial_table_on_the_command_line(symshape_cli, tmp_path):
    table = tmp_path / "table.sym"
    table.write_text('meta = {"Constant": [i64[7]]}')
    program = 'meta = {"Constant": [f32[1]]}\ndef main():\n    return meta["Constant"][1]'
    assert "# i64[7]" in symshape_cli("infer", "-", "--meta", table, input=program).stdout
    options = ["plan", "-", "--target", "cuda", "--meta", table]
    assert 'i64[7](device="cuda:0")' in symshape_cli(*options, input=program).stdout
    assert "i64" not in symshape_cli(*options, "--hide-meta", input=program).stdout
    assert symshape_cli("infer", "-", input=program).exit_code == 2


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("y = aten.max(x, 1).values", "[0] or [1]"),
        ("y = x.max(1).value", "values, indices"),
        ("y = x.to('gpu')", "did you mean cuda?"),
        ("y = torch.gelu(x)", "it is nn.functional.gelu"),
        ("y = aten.zeros(2, 8)", "size is one list"),
        ("y: f32[] = x.sum()", "f32[()]"),
    ],
)
def test_a_habit_from_python_gets_advice(symshape_cli, line, advice):
    result = symshape_cli("infer", "-", input=f"def main(x: f32[2, 8]):\n    {line}\n")
    assert result.exit_code == 2 and advice in result.stderr
