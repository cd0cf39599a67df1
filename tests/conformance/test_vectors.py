import json
import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from symshape.conformance import answer
from symshape.conformance.chapters import RULES
from symshape.conformance.judge import evaluated, fault_in
from symshape.conformance.rules import Vector
from symshape.conformance.runner import read_expected_failures
from symshape.conformance.selection import select_vectors

ROOT = Path(__file__).parents[2]
SPEC = (ROOT / "docs/spec.md").read_text(encoding="utf-8")


def printed(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_rule_has_vectors_and_every_vector_cites_a_rule(symshape_cli):
    vectors = printed(symshape_cli("vectors"))
    in_spec = re.findall(r"^\*\*\d+\.\d+ `([a-z.-]+)`\.\*\*", SPEC, re.MULTILINE)
    assert list(Counter(vector["rule"] for vector in vectors)) == in_spec == [rule.id for rule in RULES]
    assert len({vector["id"] for vector in vectors}) == len(vectors) >= 5_000
    assert all(vector["expect"] for vector in vectors)
    assert sum("error" in vector["expect"] for vector in vectors) > 500


def test_no_expectation_changes_unseen(symshape_cli):
    """After a deliberate change: symshape vectors --list > tests/data/vector_digests.txt"""
    committed = (ROOT / "tests/data/vector_digests.txt").read_text()
    assert symshape_cli("vectors", "--list").stdout.splitlines() == committed.splitlines()


def test_no_expectation_holds_an_expression():
    def texts(value, key=None):
        if isinstance(value, dict | list):
            for inner, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
                yield from texts(item, inner)
        elif isinstance(value, str):
            yield key

    keys = {key for vector in select_vectors() for key in texts(vector.expect)}
    assert keys == {"code", "virtuals", "queries", "policy", "status", "dtype", "result"}


def test_most_vectors_need_no_parser_and_use_bare_names_only():
    vectors = select_vectors(without=["expressions"])
    assert len(vectors) > 0.9 * len(select_vectors())
    assert all(re.fullmatch(r'("[\w:.]*"|[^"])*', vector.question()) for vector in vectors)


def test_the_check_is_asked_in_every_state():
    def state(tensor):
        stored = json.dumps([tensor[key] for key in ("sizes", "strides", "offset")])
        holds = "symbol" if '"' in stored else "stale" if tensor.get("bit") else "plain"
        return holds, tensor.get("custom_policy"), tensor.get("python_policy"), "overrides" in tensor

    asked = {
        state(vector.case["tensor"]) for vector in select_vectors(["check"]) if vector.case["kind"] == "check"
    }
    requests = (None, "strides", "sizes")
    assert asked == set(product(("symbol", "stale", "plain"), requests, requests, (False, True)))


def test_the_differences_that_are_cited_exist():
    listed = set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/differences.md").read_text(), re.MULTILINE))
    in_spec = set(re.findall(r"\[`([a-z-]+)`\]\(differences.md\)", SPEC))
    notes = re.findall(
        r"^\S+ +# (.+)", (ROOT / "docs/examples/c10_differences.txt").read_text(), re.MULTILINE
    )
    assert notes and {name for note in notes for name in note.split(", ")} <= in_spec <= listed


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        (["--chapter", "policy", "--skip", "policy.re*"], {"policy.order", "policy.bit"}),
        (["--rule", "integer.zero, meta.rank"], {"integer.zero", "meta.rank"}),
        (["--rule", "*.bit", "--without", "python"], {"policy.bit", "override.bit"}),
        (
            ["--chapter", "observer", "--rule", "ops", "--without", "symbols,operators"],
            {"observer.plain", "observer.symbolic", "observer.unknown"},
        ),
    ],
)
def test_choosing(symshape_cli, options, rules):
    assert {vector["rule"] for vector in printed(symshape_cli("vectors", *options))} == rules


def test_one_vector_can_be_chosen_by_id_and_given_to_eval(symshape_cli):
    vector = printed(symshape_cli("vectors", "--rule", "layout.dense"))[7]
    chosen = symshape_cli("vectors", "--rule", vector["id"])
    assert printed(chosen) == [vector]
    assert printed(symshape_cli("eval", input=chosen.stdout))[0]["result"] is vector["expect"]["result"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rule", "layuot"], "did you mean layout?"),
        (["--rule", "meta.rank/00000000"], "names no chapter, rule or vector"),
        (["--without", "pyhton"], "expected symbols, python"),
        (["--rule", "meta", "--skip", "meta"], "leave no vector"),
    ],
)
def test_a_bad_choice_leaves_the_output_alone(symshape_cli, tmp_path, options, message):
    path = tmp_path / "vectors.jsonl"
    path.write_text("kept")
    result = symshape_cli("vectors", *options, "-o", path)
    assert (result.exit_code, path.read_text()) == (2, "kept")
    assert message in result.stderr


def test_files_of_format_1_still_open():
    for line in (ROOT / "tests/data/formats/vectors-1.jsonl").read_text().splitlines():
        stored = json.loads(line)
        assert fault_in(Vector(stored["rule"], stored, stored["expect"]), answer(stored)) is None
    assert len(read_expected_failures(ROOT / "tests/data/formats/expected-failures.txt")) == 4


def call_torch(torch, case):
    """The outcome of a concrete operator case in eager PyTorch, in the form of an expectation."""

    def decode(value):
        match value:
            case list():
                return [decode(item) for item in value]
            case {"tensor": fields}:
                storage = torch.ones(1_000, dtype=getattr(torch, fields["dtype"]))
                return storage.as_strided(fields["sizes"], fields["strides"], fields["offset"])
            case {"memory_format": name}:
                return getattr(torch, name)
        return value

    name, _, overload = case["op"].removeprefix("aten::").partition(".")
    args, kwargs = decode(case["args"]), {key: decode(value) for key, value in case["kwargs"].items()}
    try:
        result = getattr(getattr(torch.ops.aten, name), overload or "default")(*args, **kwargs)
    except (RuntimeError, IndexError):
        return {"error": True}
    fields = {
        "sizes": list(result.shape),
        "strides": list(result.stride()),
        "offset": result.storage_offset(),
    }
    fields["dtype"] = str(result.dtype).removeprefix("torch.")
    for position, argument in enumerate([*args, *kwargs.values()]):
        if isinstance(argument, torch.Tensor) and torch._C._is_alias_of(argument, result):
            return {"result": {"tensor": fields | {"alias": position}}}
    return {"result": {"tensor": fields}}


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", [rule.id for rule in RULES if rule.chapter == "ops"])
def test_operator_expectations_are_eager_pytorchs(rule):
    torch = pytest.importorskip("torch")
    for vector in select_vectors([rule]):
        for point in vector.expect.get("points", [vector.expect]):
            case = vector.case | {"args": evaluated(vector.case["args"], point.get("at", {}))}
            expected = {key: point[key] for key in ("result", "error") if key in point}
            assert call_torch(torch, case) == expected, case
