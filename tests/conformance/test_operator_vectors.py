import gzip
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from symshape.base import InputError
from symshape.conformance import answer, decode_value
from symshape.conformance.judge import fault_in
from symshape.conformance.operators.names import core_aten, select_operators
from symshape.conformance.operators.vectors import draft_of
from symshape.conformance.rules import Vector
from symshape.conformance.selection import select_vectors
from symshape.conformance.vector_files import read_vectors
from symshape.generation.calls import Call, built_in_operators
from symshape.generation.choices import Chooser
from symshape.generation.styles import styles_for
from symshape.ops import find_op
from tests.tools import mutate_rules

ROOT = Path(__file__).parents[2]
IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"
STORED = ROOT / "tests/data/formats/operator-vectors-1.jsonl"
MODEL = [sys.executable, "-m", "symshape", "eval"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("mm", ["aten::mm"]),
        ("torch.ops.aten.mm.default", ["aten::mm"]),
        ("aten::mv.*", ["aten::mv", "aten::mv.out"]),
        ("aten.select.int", ["aten::select.int"]),
        ("transpose", ["aten::transpose.int"]),
        ("aten::all", ["aten::all"]),
        ("reflection_pad?d", [f"aten::reflection_pad{rank}d" for rank in "123"]),
    ],
)
def test_naming_operators(pattern, expected):
    assert [op.name for op in select_operators([pattern])] == expected


def test_the_sets():
    assert len(select_operators(["core"])) == 193 and all(op.rule for op in core_aten())
    assert set(select_operators(["all"])) >= set(built_in_operators())


@pytest.mark.torch
def test_the_core_set_is_pytorchs():
    import torch

    from symshape.testing.torch_calls import torch_op

    aten = [op for op in built_in_operators() if op.name.startswith("aten::")]
    assert {op for op in aten if torch.Tag.core in torch_op(op).tags} == set(core_aten())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--op", "addmmm"], "did you mean aten::addmm?"),
        (["--op", "mm.Tensor"], "there is one for aten::mm"),
        (["--op", "mm", "--skip", "mm"], "did you mean aten::mm?"),
        (["--op", "mm", "--without", "operators"], "leave no vector"),
    ],
)
def test_a_bad_name(symshape_cli, options, message):
    result = symshape_cli("vectors", *options)
    assert result.exit_code == 2 and message in result.stderr


def test_operators_are_left_out_unless_named():
    assert len({vector.case["op"] for vector in select_vectors(["*"]) if vector.is_operator}) == 16
    assert {vector.rule for vector in select_vectors(["meta.rank"], operators=["t"])} == {
        "meta.rank",
        "aten::t",
    }
    (one,) = select_vectors([select_vectors(operators=["t"])[5].id])
    assert one.rule == "aten::t"


def test_the_vectors_do_not_depend_on_the_process(symshape_cli):
    options = ["vectors", "--op", "einsum,index_put"]
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.check_output([sys.executable, "-m", "symshape", *options], cwd=ROOT, env=environment)
    assert other.decode() == symshape_cli(*options).stdout


def test_an_operators_vectors_reach_the_edges():
    vectors = select_vectors(operators=["slice.Tensor"])
    accepted = [vector.case for vector in vectors if "result" in vector.expect]
    tensors = [case["args"][0]["tensor"] for case in accepted]
    sizes = {size for tensor in tensors for size in tensor["sizes"]}
    assert len({tensor["dtype"] for tensor in tensors}) == 12
    assert {0, 1} <= sizes and max(sizes) >= 2**32 and max(len(each["sizes"]) for each in tensors) > 5
    assert max(tensor["offset"] for tensor in tensors) >= 2**31 - 1
    assert {0} < {stride for tensor in tensors for stride in tensor["strides"] if not 0 < stride < 2**32}
    assert {1, 5} <= {len(case["args"]) for case in accepted}
    assert any(2**63 - 1 in case["args"] for case in accepted)
    assert 0.05 < 1 - len(accepted) / len(vectors) < 0.5
    small = select_vectors(without=["large"], operators=["slice.Tensor"])
    assert 0.8 * len(vectors) < len(small) < len(vectors)


def test_the_model_passes_the_core_vectors():
    names = [op.name for op in core_aten()[:: 1 if IS_LONG else 16]]
    vectors = select_vectors(operators=[*names, "nonzero", "_local_scalar_dense"])
    assert [vector.id for vector in vectors if fault_in(vector, answer(vector.case))] == []


@pytest.mark.parametrize("name", ["multi_margin_loss", "_scaled_dot_product_attention_math"])
def test_rules_that_once_failed_on_a_drawn_call(name):
    assert len(select_vectors(operators=[name])) > 100


def test_every_rule_takes_calls_of_any_style():
    """A rule that fails on one, as by looping over a vast size, would stop `--op all`."""
    without_vectors = []
    ops = built_in_operators()[:: 1 if IS_LONG else 4]
    for op in ops:
        styles, choose = styles_for(op), Chooser.seeded(op.name)
        calls = [
            each.draw(choose, op)
            for each in (styles if IS_LONG else random.Random(op.name).sample(styles, 4))
        ]
        if not [call for call in calls if call and draft_of(call)]:
            without_vectors.append(op.name)
    assert len(without_vectors) < 0.03 * len(ops)


@pytest.mark.parametrize(
    ("sizes", "is_right"), [([3, 1], True), (["n", 1], True), ([7, 1], False), ([3, 2], False), ([3], False)]
)
def test_a_size_from_the_data_may_be_any_in_its_range(sizes, is_right):
    tensor = {"tensor": {"sizes": [6], "strides": [1], "offset": 0, "dtype": "bool"}}
    op = find_op("nonzero")

    vector = Vector(op.name, *draft_of(Call(op, (decode_value(tensor, {}),))))
    result = {"tensor": {"sizes": sizes, "strides": [1, sizes[0]], "offset": 0, "dtype": "int64"}}
    reply = {"result": result, "symbols": {"n": {}}, "guards": ["n <= 6"]}
    assert (fault_in(vector, reply) is None) == is_right


@pytest.mark.parametrize(
    ("sizes", "change", "aspect"),
    [
        ([2, 1], {"strides": [1, 9]}, "unused_strides"),
        ([2, 0], {"strides": [9, 9]}, "unused_strides"),
        ([2, 1], {"strides": [9, 1]}, "strides"),
        ([2, 1], {"sizes": [1, 2]}, "sizes"),
        ([2, 1], {"offset": 3}, "offset"),
        ([2, 1], {"dtype": "int8"}, "dtype"),
        ([2, 1], {"alias": 0}, "aliasing"),
        ([2, 0], {"alias": 0}, "empty_aliasing"),
        ([2, 1], None, "rejection"),
    ],
)
def test_an_ignored_aspect_excuses_only_itself(sizes, change, aspect):
    fields = {"sizes": sizes, "strides": [1, 1], "offset": 0, "dtype": "bool"}
    vector = Vector("aten::neg", {"op": "aten::neg"}, {"result": [{"tensor": fields}]})
    reply = {"result": [{"tensor": fields | change}]} if change else {"error": "no"}
    others = {
        "sizes",
        "strides",
        "unused_strides",
        "offset",
        "dtype",
        "aliasing",
        "empty_aliasing",
        "rejection",
    }
    others -= {aspect, aspect.removeprefix("unused_").removeprefix("empty_")}
    assert fault_in(vector, reply, [aspect]) is None
    assert fault_in(vector, reply, others)


def test_mutants_of_a_rule_are_caught():
    stories = list(mutate_rules.measure(find_op("slice.Tensor"), mutants=30, fuzz=300, seed=0))
    assert len(stories) >= 12 and stories.count(None) >= 0.9 * len(stories), stories


def test_a_stored_file_runs(symshape_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    for path in (STORED, STORED.with_name("vectors-1.jsonl")):
        assert [each.id for each in read_vectors(path)] == [json.loads(line)["id"] for line in path.open()]
    result = symshape_cli("conform", "--vectors", STORED, "--op", "nonzero", "--timeout", 120, "--", *MODEL)
    assert result.stdout.endswith("ok: 3 vectors, 3 passed\n")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.rstrip().encode()),
    ],
)
def test_a_file_as_people_save_it(tmp_path, save):
    (tmp_path / "saved").write_bytes(save(STORED.read_text()))
    assert [each.to_json() for each in read_vectors(tmp_path / "saved")] == [
        each.to_json() for each in read_vectors(STORED)
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "one JSON object a line"),
        ('{"op": "aten::t"}', "what to expect"),
        ('{"op": "aten::t", "expect": {}}', "a result or an error"),
        ('{"op": "aten::t", "expect": {"points": []}}', "points of an operator"),
        ('{"op": "aten::t", "format": 2, "expect": {"error": true}}', "format 1"),
        ('{"op": "aten::t", "expect": {"result": {"tensor": {"sizes": [2.0]}}}}', "integers for sizes"),
    ],
)
def test_a_bad_line_is_named(symshape_cli, line, message):
    result = symshape_cli("conform", "--vectors", "-", "--", "cat", input=f"\n{line}\n")
    assert result.exit_code == 2 and "<stdin>:2" in result.stderr and message in result.stderr


def test_an_empty_file_is_named(symshape_cli):
    result = symshape_cli("conform", "--vectors", "-", "--", "cat", input="\n")
    assert result.exit_code == 2 and "<stdin>: the file holds no vector" in result.stderr


def test_a_compressed_file_is_written(symshape_cli, tmp_path):
    symshape_cli("vectors", "--op", "t", "-o", tmp_path / "t.gz")
    text = gzip.decompress((tmp_path / "t.gz").read_bytes()).decode()
    assert text == symshape_cli("vectors", "--op", "t").stdout != ""


def test_an_integer_argument_is_never_a_boolean():
    assert {type(each.case["args"][1]) for each in select_vectors(operators=["topk", "kthvalue"])} == {int}


def test_an_accident_of_pytorch_makes_no_vector():
    dims = [dim for each in select_vectors(operators=["_fft_r2c"]) for dim in each.case["args"][1]]
    assert min(dims) == 0


def test_a_damaged_vector_is_refused_or_judged(tmp_path):
    def damaged(value, chance):
        if chance.random() < 0.04:
            return chance.choice(
                [None, [], {}, "x", -1, 1.5, True, [[]], {"tensor": 1}, {"from_data": {"min": "x"}}]
            )
        if isinstance(value, dict):
            return {key: damaged(item, chance) for key, item in value.items() if chance.random() > 0.02}
        return [damaged(item, chance) for item in value] if isinstance(value, list) else value

    lines = [
        *STORED.read_text().splitlines(),
        *STORED.with_name("vectors-1.jsonl").read_text().splitlines()[-12:],
    ]
    judged = 0
    for seed in range(600):
        record = json.loads(lines[seed % len(lines)])
        (tmp_path / "one").write_text(json.dumps(damaged(record, random.Random(seed))))
        try:
            (vector,) = read_vectors(tmp_path / "one")
        except InputError:
            continue
        reply = answer(record) if seed % 3 else record["expect"]
        judged += isinstance(vector.needs, list) and bool(fault_in(vector, reply, ["unused_strides"]))
    assert judged > 40


@pytest.mark.torch
def test_operator_vectors_are_eager_pytorchs():
    from tests.tools.confirm_operator_vectors import DIFFERS, confirm

    found = confirm(["add.Tensor", "addmm", "avg_pool2d", "copy", "nonzero", "scatter.value", "slice.Tensor"])
    assert [vector.id for vector, _ in found[DIFFERS]] == []
    assert len(found["confirmed"]) > 0.85 * sum(map(len, found.values()))
