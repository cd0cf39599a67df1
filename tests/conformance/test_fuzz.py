import json
import os
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")

ADAPTER = """
import json, os, sys, time
for line in {lines}:
    case = json.loads(line)
    tensor = case["args"][0]["tensor"]
    sizes, strides = tensor["sizes"], tensor["strides"]
    if case["op"] == "aten::t":
        tensor.update(sizes=sizes[::-1], strides=strides[::-1])
    is_valid = case["op"] != "aten::t" or len(sizes) <= 2
    reply = {{"result": {{"tensor": tensor}}}} if is_valid else {{"error": ""}}
    tensor["alias"] = 0
    {fault}
    print(json.dumps(reply), flush=True)
"""


def adapter(fault="", lines="sys.stdin"):
    return [sys.executable, "-S", "-c", ADAPTER.format(fault=fault, lines=lines)]


@pytest.fixture
def fuzz(symshape_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *options, seed=1):
        chosen = ("--op", "alias,t", "--fuzz", "--seed", seed, "--examples", 150)
        result = symshape_cli("conform", *chosen, "--json", *options, "--", *command)
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["ok"] else 1)
        return report

    return run


def saved(tmp_path):
    return [json.loads(line) for line in (tmp_path / "fuzz-failures.jsonl").read_text().splitlines()]


def test_a_right_adapter_passes_and_nothing_is_saved(fuzz, tmp_path):
    report = fuzz(adapter())
    assert report["ok"] and report["passed"] > 200 and (report["seed"], report["saved"]) == (1, None)
    assert list(tmp_path.iterdir()) == []


def test_the_seed_decides_the_cases(fuzz, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fuzz(adapter(f"print(line, file=open({name!r}, 'a'))"), seed=seed)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() != (tmp_path / "c").read_text()


@pytest.mark.parametrize("lines", ["sys.stdin", "sys.stdin.readlines()"])
def test_a_failure_is_shrunk_saved_and_can_be_run_again(fuzz, symshape_cli, tmp_path, lines):
    faulty = adapter("if len(sizes) > 3: tensor['offset'] += 1", lines)
    report = fuzz(faulty)
    (vector,) = saved(tmp_path)
    assert report["failures"][0]["id"] == vector["id"] and report["rules"]["aten::t"]["failed"] == 0
    assert vector["args"][0]["tensor"] == {
        "sizes": [1] * 4,
        "strides": [1] * 4,
        "offset": 0,
        "dtype": "float32",
    }
    again = ("conform", "--vectors", "fuzz-failures.jsonl", "--")
    assert (symshape_cli(*again, *faulty).exit_code, symshape_cli(*again, *adapter()).exit_code) == (1, 0)
    assert fuzz(faulty, "--ignore", "offset")["ok"]


def test_a_crash_is_shrunk_and_the_next_operator_still_runs(fuzz, tmp_path):
    report = fuzz(adapter("if case['op'] == 'aten::alias' and 3 in sizes: sys.exit('bad size')"))
    assert [vector["args"][0]["tensor"]["sizes"] for vector in saved(tmp_path)] == [[3]]
    assert "status 1" in report["failures"][0]["fault"] and "bad size" in report["failures"][0]["fault"]
    assert report["stopped"] is None and report["rules"]["aten::t"]["passed"] > 100


def test_a_crash_at_a_vector_of_one_operator_does_not_stop_the_others(symshape_cli):
    crashing = adapter("if case['op'] == 'aten::alias' and 3 in sizes: sys.exit('bad size')")
    report = json.loads(symshape_cli("conform", "--op", "alias,t", "--json", "--", *crashing).stdout)
    alias, t = report["rules"].values()
    assert not report["ok"] and "bad size" in report["failures"][0]["fault"]
    assert alias["failed"] == 1 and alias["not_run"] > 0 and t["passed"] == t["vectors"]


def test_a_hang_is_saved_beside_earlier_failures(fuzz, tmp_path):
    fuzz(adapter("if case['op'] == 'aten::t': tensor['dtype'] = 'int4'"))
    report = fuzz(adapter("if case['op'] == 'aten::alias' and 0 in sizes: time.sleep(60)"), "--timeout", 3)
    assert "no answer within" in report["failures"][0]["fault"]
    assert [vector["op"] for vector in saved(tmp_path)] == ["aten::t", "aten::alias"]


def test_a_command_that_never_answers_stops_the_run(fuzz, tmp_path):
    report = fuzz(["false"], "--op", "neg,abs")
    assert "exited with status 1" in report["stopped"]["reason"] and report["passed"] == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fuzz"], "draws cases for --op"),
        (["--op", "t", "--seed", "1"], "go with --fuzz"),
        (["--op", "t", "--ignore", "stride"], "did you mean strides?"),
        (["--op", "t", "--fuzz", "-o", "notes.txt"], "notes.txt:1"),
        (["--op", "t", "--fuzz", "-o", "nowhere/saved.jsonl"], "folder does not exist"),
    ],
)
def test_bad_options(symshape_cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("kept")
    result = symshape_cli("conform", *options, "--", "cat")
    assert result.exit_code == 2 and message in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "kept"


def test_details_print_in_the_order_of_the_table(symshape_cli):
    result = symshape_cli("conform", "--op", "t,alias", "--", *adapter("tensor['offset'] += len(sizes) > 1"))
    lines = [line.split() for line in result.stdout.splitlines()]
    details = [line[1].rstrip(":") for line in lines if line[:1] == ["FAILED"]]
    assert details == [line[0] for line in lines if line and "::" in line[0]] == ["aten::t", "aten::alias"]
