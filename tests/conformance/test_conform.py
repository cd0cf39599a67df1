import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from symshape.conformance.selection import select_vectors

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")

ROOT = Path(__file__).parents[2]
RULES = "integer.floordiv,integer.min-max"
ADAPTER = """
import json, os, sys
for line in {lines}:
    case = json.loads(line)
    function, (a, b) = case["function"], case["args"]
    reply = {{"result": {{"floordiv": lambda a, b: a // b, "min": min, "max": max}}[function](a, b)}}
    {fault}
    print(json.dumps(reply), flush=True)
{end}
"""
TRUNCATES = "if function == 'floordiv' and a % b and reply['result'] < 0: reply['result'] += 1"
LACKS_MIN = "if function == 'min': reply = {'unsupported': 'min'}"


def adapter(fault="", lines="sys.stdin", end=""):
    return [sys.executable, "-S", "-c", ADAPTER.format(fault=fault, lines=lines, end=end)]


@pytest.fixture
def conform(symshape_cli):
    def run(command, *options):
        result = symshape_cli("conform", "--rule", RULES, "--json", *options, "--", *command)
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["ok"] else 1)
        return report

    return run


@pytest.fixture
def listing(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "known.txt").write_text(text, encoding=encoding)
        return "--expected-failures", tmp_path / "known.txt"

    return write


def test_the_model_passes_every_vector(symshape_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = symshape_cli("conform", "--timeout", 120, "--", sys.executable, "-m", "symshape", "eval")
    count = len(select_vectors())
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (
        0,
        f"ok: {count:,} vectors, {count:,} passed",
    )


@pytest.mark.parametrize("lines", ["sys.stdin", "sys.stdin.readlines()"])
def test_a_right_adapter_passes_and_is_not_shown_the_answers(conform, lines):
    report = conform(adapter("assert case.keys() == {'kind', 'function', 'args'}", lines))
    assert report["ok"] and report["passed"] == report["vectors"] > 200


def test_failures_are_reported_by_rule_smallest_first(conform, symshape_cli):
    report = conform(adapter(TRUNCATES), "--show", 1000)
    assert [rule for rule, counts in report["rules"].items() if counts["failed"]] == ["integer.floordiv"]
    assert len(report["failures"]) == report["failed"]
    assert report["failures"][0]["args"] == [-1, 2]
    text = symshape_cli("conform", "--rule", RULES, "--", *adapter(TRUNCATES)).stdout
    assert text.startswith("FAILED integer.floordiv: ")
    assert report["failures"][0]["id"] in text and "result: expected -1, got 0" in text


def test_unsupported_is_never_a_pass(conform, listing):
    report = conform(adapter(LACKS_MIN))
    assert not report["ok"] and report["failed"] == 0
    assert report["unsupported"] == report["vectors"] - report["passed"] == 36
    assert conform(adapter(LACKS_MIN), "--allow-unsupported")["ok"]
    assert conform(adapter(LACKS_MIN), *listing("integer.min-max"))["ok"]
    assert not conform(adapter("reply = {'unsupported': ''}"), "--allow-unsupported")["ok"]


def test_expected_failures(conform, listing):
    known = listing("# ours\r\n\r\n\tinteger.floordiv  # C division\r\nlayout", "utf-16")
    report = conform(adapter(TRUNCATES), *known)
    assert report["ok"] and report["expected_failures"] > 0 == report["failed"]
    mended = conform(adapter(), *known)
    assert not mended["ok"] and mended["stale_expected_failures"] == ["integer.floordiv"]


def test_an_expected_crash_is_stepped_over(conform, listing):
    crashes = adapter("if (function, a, b) == ('floordiv', 7, 2): os._exit(3)")
    stopped = conform(crashes)["stopped"]
    assert "exited with status 3" in stopped["reason"]
    report = conform(crashes, *listing(stopped["vector"]))
    assert report["ok"] and (report["expected_failures"], report["not_run"]) == (1, 0)


def test_bad_input(symshape_cli, listing):
    typo = symshape_cli("conform", *listing("meta\nmeta.rnak"), "--", "cat")
    assert typo.exit_code == 2 and "known.txt:2" in typo.stderr and "did you mean meta.rank?" in typo.stderr
    missing = symshape_cli("conform", "--rule", RULES, "--", "./no such program")
    assert missing.exit_code == 2 and "cannot run ./no such program" in missing.stderr


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("cat", "printed no answer"),
        ("true", "exited without answering"),
        ("kill -KILL $$", "killed by signal 9"),
        ("yes", "not JSON"),
        ("printf '\\377\\033[2J\\n'", "not JSON"),
        ("echo '[1]'", "printed no answer"),
        ("cat /dev/zero", "longer than 1 MiB"),
        ("sleep 60", "no answer within 1 s"),
        ("yes >&2", "no answer within 1 s"),
        ("exec >&-; sleep 60", "closed its output"),
        ("sleep 60 & exit 4", "exited with status 4"),
    ],
)
def test_a_broken_command_fails_at_the_first_vector(conform, script, reason):
    report = conform(["sh", "-c", script], "--timeout", 1 if "within" in reason or "closed" in reason else 30)
    assert reason in report["stopped"]["reason"]
    assert report["stopped"]["vector"] == select_vectors(["integer.floordiv"])[0].id
    assert (report["ok"], report["passed"], report["failed"]) == (False, 0, 1)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        ("print('{}')", "more lines"),
        ("sys.exit('leak found')", "status 1 after its last answer"),
        ("import time; time.sleep(60)", "did not exit"),
    ],
)
def test_a_bad_end_fails_too(conform, end, reason):
    report = conform(adapter(end=end), "--timeout", 4 if "sleep" in end else 30)
    assert not report["ok"] and report["passed"] == report["vectors"]
    assert reason in report["stopped"]["reason"]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="looks for processes in /proc")
@pytest.mark.parametrize(("ending", "status"), [(None, 1), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_nothing_is_left_running(tmp_path, ending, status):
    pids = tmp_path / "pids"
    script = 'trap "" TERM INT; sleep 60 & read -r case; echo $$ $! > "$0.new"; mv "$0.new" "$0"; wait'
    options = ["--rule", RULES, "--timeout", "60" if ending else "2"]
    command = [sys.executable, "-m", "symshape", "conform", *options, "--", "sh", "-c", script, pids]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        assert eventually(pids.exists)
        if ending:
            process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert eventually(lambda: not any(map(is_running, pids.read_text().split())))


def test_junit_has_a_test_for_each_rule(conform, tmp_path):
    conform(
        adapter(f"{TRUNCATES}\n    {LACKS_MIN}"), "--allow-unsupported", "--junit", tmp_path / "junit.xml"
    )
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [(test.get("name"), test[0].tag) for test in suite] == [
        ("integer.floordiv", "failure"),
        ("integer.min-max", "skipped"),
    ]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["2", "1", "1"]


def test_what_a_command_prints_stays_text(symshape_cli, tmp_path):
    script = "printf '<b>\\033[2J\\000\\357\\277\\277' >&2; exit 1"
    result = symshape_cli(
        "conform", "--rule", RULES, "--junit", tmp_path / "junit.xml", "--", "sh", "-c", script
    )
    assert "<b>\\x1b[2J\\x00" in result.stdout
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//error").text == "<b>\\x1b[2J\\x00\\uffff"
