import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from symshape.conformance import answer

ROOT = Path(__file__).parents[2]
MATRIX = {"tensor": {"sizes": [2, 3], "strides": [3, 1], "offset": 0, "dtype": "float32"}}
GOOD = json.dumps({"symbols": {"größe": {}}, "claim": "größe % 8 <= größe"}, ensure_ascii=False)
CLEAN = f"{GOOD}\n{json.dumps({'op': 'aten::mm', 'args': [MATRIX, MATRIX]})}\n"


def replies(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\n\ufeff").encode(),
        f"\n \t\n{CLEAN}".replace("\n", "\n\n").encode(),
        CLEAN.rstrip().encode(),
        gzip.compress(CLEAN.encode("utf-16")),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(symshape_cli, tmp_path, saved):
    clean = replies(symshape_cli("eval", input=CLEAN))
    assert [clean[0]["result"], clean[1]["code"]] == ["always", "size-mismatch"]
    path = tmp_path / "my cases.jsonl"
    path.write_bytes(saved)
    assert replies(symshape_cli("eval", path)) == clean
    assert replies(symshape_cli("eval", "-", input=saved)) == clean


BAD_LINES = {
    "json": (b'{"op": ', "bad-json"),
    "utf-8": (b'{"op": "\xff"}', "bad-encoding"),
    "huge": (b"x" * 3_000_000, "limit"),
    "deep": (b"[" * 200_000, "limit"),
    "deep-argument": (b'{"op": "aten::mm", "args": ' + b"[" * 100 + b"]" * 100 + b"}", "limit"),
    "long-list": (b'{"op": "aten::mm", "args": [[' + b"9," * 10_000 + b"9]]}", "limit"),
    "huge-rank": (b'{"kind": "check", "tensor": {"sizes": [' + b"9," * 300_000 + b"9]}}", "limit"),
    "long-number": (b"1" * 10_000, "limit"),
    "power": (b'{"claim": "9**9**9 > 0"}', "limit"),
    "no-object": (b"[]", "bad-case"),
    "no-question": (b"{}", "bad-case"),
    "args": (b'{"op": "aten::mm", "args": 3}', "bad-case"),
    "future": (b'{"format": 2, "claim": "True"}', "bad-case"),
    "code": (b'{"claim": "__import__(\'os\').getpid() > 0"}', "bad-expression"),
    "undeclared": (b'{"claim": "n > 0"}', "unknown-symbol"),
    "typo": (b'{"kind": "check", "tensor": {"sizes": [], "custom_polcy": "sizes"}}', "bad-case"),
    "arity": (b'{"kind": "accessor", "accessor": "size", "tensor": {"sizes": [2]}}', "bad-case"),
    "no-accessor": (b'{"kind": "accessor", "accessor": "__class__", "tensor": {"sizes": []}}', "bad-case"),
}


@pytest.mark.parametrize(("line", "code"), BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_costs_one_answer(symshape_cli, line, code):
    before, bad, after = replies(symshape_cli("eval", input=b"\n".join([GOOD.encode(), line, GOOD.encode()])))
    assert before == after == {"result": "always"}
    assert bad["code"] == code
    assert bad["error"].startswith("<stdin>:2: ")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "unreadable-file"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged-gzip"),
        (gzip.compress(b"\n" * 1_100_000), "limit"),
        (gzip.compress(b"x" * (1 << 20)) * 300, "limit"),
    ],
    ids=["missing", "cut", "blank-bomb", "line-bomb"],
)
def test_a_bad_file_is_bad_input(symshape_cli, tmp_path, content, code):
    path = tmp_path / "cases.gz"
    if content is not None:
        path.write_bytes(content)
    result = symshape_cli("eval", path)
    assert result.exit_code == 2
    assert str(path) in result.stderr and f"[{code}]" in result.stderr


def test_each_answer_comes_before_the_next_case_is_sent():
    command = [sys.executable, "-m", "symshape", "eval"]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for line, key in ((b"1\n", "error"), (GOOD.encode() + b"\r\n", "result")):
            process.stdin.write(line)
            assert key in json.loads(process.stdout.readline())
    assert process.returncode == 0


@pytest.mark.parametrize(
    "case", [{"op": "aten::no_such"}, {"op": "aten::mm.no_such"}, {"op": ""}, {"kind": "new"}]
)
def test_what_is_unknown_is_unsupported(case):
    assert answer(case) == {"unsupported": next(iter(case.values()))}


def test_recorded_claims():
    cases = [json.loads(line) for line in (ROOT / "tests/data/claims.jsonl").read_text().splitlines()]
    truths = [case["truth"].replace("sometimes", "unknown") for case in cases]
    assert [answer(case)["result"] for case in cases] == truths


@pytest.mark.parametrize(
    ("claim", "assume", "verdict"),
    [
        ("b // b == 1", [], "unknown"),
        ("b // b == 1", ["b > 0"], "always"),
        ("a * b % b == 1", [], "unknown"),
        ("a // (b - b) == 0", [], "unknown"),
        ("a // b == 0", ["b == 0"], "unknown"),
        ("a == 0", ["a * b // b == 0"], "unknown"),
        ("a == 0", ["a * b // b == 0", "b >= 1"], "always"),
        ("a == 1", ["a > 3", "a < 2"], "unknown"),
        ("a == 4", [], "unknown"),
        ("a == 5", ["a == 5"], "always"),
    ],
)
def test_claims_use_no_hint_and_no_divisor_that_may_be_zero(claim, assume, verdict):
    case = {"symbols": {"a": {"hint": 4}, "b": {"hint": 2}}, "assume": assume, "claim": claim}
    assert answer(case) == {"result": verdict}


JUNK = [None, True, -1, 0, 2**70, 1.5, "", "s", "u", "1//0", "sizes", [], [[]], ["s"], {}, {"raise": True}]


def damaged(value, rng):
    """The value with one part, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(JUNK)
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.2:
        del copy[key]
    else:
        copy[key] = damaged(value[key], rng)
    return copy


def test_damaged_cases_get_answers_and_never_an_internal_fault():
    lines = (ROOT / "tests/data/formats/vectors-1.jsonl").read_text().splitlines()
    cases = [{key: item for key, item in json.loads(line).items() if key != "expect"} for line in lines]
    rng = random.Random(0)
    for _ in range(3_000):
        case = damaged(rng.choice(cases), rng)
        reply = json.loads(json.dumps(answer(case)))
        assert reply.keys() & {"result", "error", "unsupported"}
        assert reply.get("code") != "internal", (case, reply)
