"""Input past a limit is refused, by a process that may use 1 GiB and 20 seconds of CPU time."""

import gzip
import json
import tarfile

import pytest

from tests.commands.support import command_line, start

resource = pytest.importorskip("resource")

NAMES = "abcdefgh"
EXPLODES = f"({'+'.join(NAMES)})**60"
TRACE_START = b'{"schema": "1.1.1-chakra.0.0.4", "nodes": ['


def program(*statements, size="2"):
    symbols = "".join(f"{name} = symbol(hint=3)\n" for name in NAMES)
    return f"{symbols}def main(x: f32[{size}]):\n    " + "\n    ".join([*statements, "return x\n"])


def claim(text):
    return json.dumps({"symbols": {name: {} for name in NAMES}, "claim": text})


def call(op, sizes, *args):
    tensor = {"sizes": sizes, "strides": [1] * len(sizes), "offset": 0, "dtype": "float32"}
    return json.dumps({"op": op, "args": [{"tensor": tensor}, *args]})


def two_gigabytes(opening):
    return gzip.compress(opening) + gzip.compress(b" " * (1 << 20)) * 2048


def tar_header():
    member = tarfile.TarInfo("../trace.json")
    member.size = 2 << 30
    return member.tobuf()


def aliases():
    return "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


TOO_MUCH = {
    "program, nesting": ("infer", lambda: program(size="(" * 100_000 + "1" + ")" * 100_000)),
    "program, tower": ("trace", lambda: program(size="9**9**9")),
    "program, expansion": ("report-program", lambda: program(size=EXPLODES)),
    "program, squaring": ("infer", lambda: program("n = a + 2", *["n = n * n"] * 100, "aten.empty([n])")),
    "program, rank": ("plan", lambda: program(size="1," * 50_000)),
    "program, long list": ("infer", lambda: program("aten.view(x, [1] * 10**9)")),
    "program, doubling": ("infer", lambda: program("t = (x, x)", *["t = (t, t)"] * 60)),
    "program, gzip": ("infer", lambda: two_gigabytes(b"def main(")),
    "case, nesting": ("eval", lambda: "[" * 500_000),
    "case, tower": ("eval", lambda: claim("a < 9**9**9")),
    "case, expansion": ("eval", lambda: claim(f"{EXPLODES} > 5")),
    "case, rank": ("eval", lambda: call("aten::relu", [1] * 9000)),
    "case, pieces": ("eval", lambda: call("aten::unbind.int", [10**12], 0)),
    "case, gzip": ("eval", lambda: two_gigabytes(b"{")),
    "trace, nesting": ("check", lambda: TRACE_START + b"[" * 5_000_000),
    "trace, gzip": ("summary", lambda: two_gigabytes(TRACE_START)),
    "trace, tar": ("report-trace", lambda: two_gigabytes(tar_header())),
    "profile, nesting": ("convert", lambda: b'{"traceEvents": [{"args": {"Input Dims": ' + b"[" * 5_000_000),
    "list, aliases": ("ops-list", aliases),
    "list, length": ("ops-list", lambda: "operators:\n" + "- aten::add\n" * 300_000),
}


def cap_resources():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def run_capped(reader, content, folder):
    (folder / "input").write_bytes(content.encode() if isinstance(content, str) else content)
    process = start(*command_line(reader, "input"), cwd=folder, text=True, preexec_fn=cap_resources)
    output = "".join(process.communicate())
    assert [path.name for path in folder.iterdir()] == ["input"]
    return process.returncode, output


@pytest.mark.parametrize("name", TOO_MUCH)
def test_it_is_refused_with_the_place(name, tmp_path):
    reader, make = TOO_MUCH[name]
    status, output = run_capped(reader, make(), tmp_path)
    is_answered = reader == "eval" and "gzip" not in name
    assert status == (0 if is_answered else 2), output
    assert "input:" in output and "[limit]" in output and "Traceback" not in output


@pytest.mark.parametrize(
    ("reader", "content"),
    [
        ("infer", program(size="open('made', 'w')")),
        ("trace", program("open('made', 'w')")),
        ("eval", claim("open('made', 'w')")),
        ("ops-list", "operators: !!python/object/apply:builtins.open [made, w]\n"),
    ],
    ids=["size", "statement", "claim", "yaml"],
)
def test_nothing_in_a_file_is_executed(reader, content, tmp_path):
    _, output = run_capped(reader, content, tmp_path)
    assert "error" in output and "Traceback" not in output
