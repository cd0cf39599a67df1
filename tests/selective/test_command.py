"""`symprof ops`: what it reads, refuses and writes."""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from profiler.selective import SelectiveBuilder
from symshape import InputError
from tests.trace.support import MLP, TRACES, as_json, odd, places

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "data" / "formats" / "operators.yaml"
TRAINING = TRACES / "models" / "mlp_train.B3.S17.json.gz"
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def test_the_stored_list_opens_and_is_written_back_unchanged():
    stored = SelectiveBuilder.from_yaml_path(STORED)
    assert stored.is_root_operator("aten::add.out")
    assert stored.to_yaml() == STORED.read_text()


@pytest.mark.parametrize("path", [MLP, TRAINING])
def test_a_trace_gives_its_overloads_with_top_level_calls_as_roots(symprof_cli, path):
    nodes = {node["id"]: node for node in as_json(path)["nodes"]}
    expected = {}
    for node in nodes.values():
        schema = next(attr["value"] for attr in node["attrs"] if attr["name"] == "op_schema")
        above = nodes[node["ctrl_deps"]]
        while above["id"] != 1 and not above["name"].startswith("aten::"):
            above = nodes[above["ctrl_deps"]]
        if name := schema.partition("(")[0]:
            expected[name] = expected.get(name) or above["id"] == 1
    result = symprof_cli("ops", path)
    listed = yaml.safe_load(result.stdout)["operators"]
    assert {name: entry["is_root_operator"] for name, entry in listed.items()} == expected
    assert {tuple(entry["debug_info"]) for entry in listed.values()} == {(str(path),)}
    assert {entry["is_used_for_training"] for entry in listed.values()} == {path == TRAINING}
    assert "unobserved list in force" in result.stderr


def test_check_names_what_is_missing(symprof_cli, tmp_path):
    ops = tmp_path / "ops.yaml"
    symprof_cli("ops", MLP, "-o", ops)
    assert symprof_cli("ops", MLP, "--check", ops).exit_code == 0
    result = symprof_cli("ops", TRAINING, "--check", ops)
    assert result.exit_code == 1
    assert f"aten::mm: not listed (needed by {TRAINING})" in result.stdout
    report = json.loads(symprof_cli("ops", TRAINING, "--check", ops, "--json").stdout)
    assert report["missing"]["aten::mm"] == "not listed"


def test_it_warns_of_a_damaged_trace_and_of_a_root_lost_in_merging(symprof_cli):
    result = symprof_cli(
        "ops", odd("killed"), MLP, "-", input="- aten::addmm\n- aten::copy_\n- aten::transpose"
    )
    assert "is damaged" in result.stderr
    assert "aten::transpose.int is a root in <stdin>" in result.stderr


def test_output_is_the_same_under_any_hash_seed_and_order():
    def run(seed, paths):
        command = [sys.executable, "-m", "profiler", "ops", *paths]
        env = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, check=True).stdout

    assert run("1", [MLP, STORED, TRAINING]) == run("2", [TRAINING, MLP, STORED, MLP])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty-file"),
        ("# nothing\n", 1, "empty-file"),
        ("operators: {}\ninclude_all_kernel_dtypes: true", 2, "unknown-key"),
        ("operators:\n  aten::add:\n    is_root: true", 3, "did you mean is_root_operator"),
        ("operators:\n  aten::add: {}\n  'aten::add': {}", 3, "already on line 2"),
        ("operators: {}\ncustom_classes: Foo", 2, "expected a list, but found 'Foo'"),
        ("kernel_metadata:\n  add: Float", 2, "expected a list"),
        ("operators:\n  aten::add:\n    is_root_operator: 1", 3, "expected true or false"),
        ("include_all_operators: 'true'", 1, "expected true or false"),
        ("operators:\n  aten::add:\n", 2, "expected a mapping, but found nothing"),
        ("operators:\n  aten::add:\n    name: aten::sub", 3, "name-mismatch"),
        ("- aten::add\n- [aten::sub]", 2, "a list of strings"),
        ("aten::add\naten::sub", 1, "not-an-operator-list"),
        ("operators:\n\taten::add: {}", 2, "not tabs"),
        ("debug_info: []\nx: \x1b", 2, "control character"),
        ("debug_info: !!python/object/apply:print [hello]", 1, "bad-yaml"),
        ("debug_info: &a [*a]", 1, "finished anchor"),
        ("? [a]\n: b", 1, "a key must be a string"),
        pytest.param("- " * 100_000, 1, "[limit]", id="nesting"),
        pytest.param(ALIAS_BOMB, 16, "[limit]", id="alias-bomb"),
    ],
)
def test_a_bad_list_exits_2_with_line_and_cause_and_keeps_the_output(
    symprof_cli, tmp_path, text, line, cause
):
    output = tmp_path / "ops.yaml"
    output.write_text("old")
    result = symprof_cli("ops", "-", "-o", output, input=text)
    assert (result.exit_code, output.read_text()) == (2, "old")
    assert f"<stdin>:{line}:" in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_saved_on_windows(symprof_cli, encoding):
    saved = STORED.read_text().replace("\n", "\r\n").encode(encoding)
    assert symprof_cli("ops", "-", input=saved).stdout == STORED.read_text()


def test_anchors_and_the_empty_table_of_pytorchs_tracer():
    text = "operators:\n  a::b: &x {is_root_operator: no}\n  a::c: {<<: *x}\nkernel_metadata: []"
    builder = SelectiveBuilder.from_yaml_str(text)
    assert (builder.is_operator_selected("a::c"), builder.is_root_operator("a::c")) == (True, False)


def test_a_list_with_wrong_values_is_refused_or_merges_and_checks():
    rng, stored = random.Random(0), SelectiveBuilder.from_yaml_path(STORED)
    junk = [None, True, 1, "", "default", '{"is_new_style_rule": 1}', [], ["v1/"], [[]], {}, {1: 2}]
    accepted = 0
    for _ in range(400):
        document = stored.to_dict()
        holder, key = rng.choice(list(places(document)))
        holder[key] = rng.choice(junk)
        with suppress(InputError):
            builder = SelectiveBuilder.from_yaml_str(yaml.safe_dump(document))
            assert not builder.missing(builder) and not (builder | stored).missing(builder)
            accepted += 1
    assert accepted > 50


def test_a_mangled_list_is_read_or_refused():
    rng, text = random.Random(0), STORED.read_text()
    pieces = [
        *":-[]{}&*!?|>'\"#\n\t \0\ud800",
        "<<: ",
        "&a ",
        "*a",
        "!!bool ",
        "!!map ",
        "null",
        "---\n",
        "=",
    ]
    accepted = 0
    for _ in range(1500):
        mangled = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mangled))
            mangled = mangled[:at] + rng.choice(pieces) + mangled[at + rng.choice([0, 1, 12]) :]
        with suppress(InputError):
            builder = SelectiveBuilder.from_yaml_str(mangled)
            assert SelectiveBuilder.from_yaml_str(builder.to_yaml()) == builder
            accepted += 1
    assert accepted > 20
