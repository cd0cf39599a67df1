"""Damaged programs end in a result or in one of our own errors."""

import os
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import profiler
import symshape as ss
from symshape.program.inference import Inference
from tests.program.generator import random_program
from tests.program.support import GPU_FIRST, assert_round_trip

SEEDS = range(20_000 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 300)
FORMATS = Path(__file__).parents[1] / "data/formats"
STORED = (FORMATS / "program-1.sym").read_text(encoding="utf-8")
RECORDED = (FORMATS / "program-2.sym").read_text(encoding="utf-8")
SOURCES = {
    "written": lambda rng: STORED if rng.random() < 0.5 else random_program(rng.randrange(50))[0],
    "recorded": lambda rng: RECORDED,
}
TOKEN = re.compile(r'"(?:\\.|[^"\n])*"|\w+|\s+|.')
ATOMS = [
    *(
        "0",
        "-1",
        "2**70",
        "1e999",
        "nan",
        "1j",
        "None",
        "True",
        "...",
        '""',
        '"cuda"',
        "[]",
        "()",
        "{}",
        "b''",
    ),
    *("B", "J", "B // 0", "(B / 2)", "(B < 3)", "f32", "f32[B]", "strided", "undefined", 'target("cpu")'),
    *('device("cuda")', 'meta["Constant"][0]', 'meta["VirtualDevice"][0]', "[[1], B]", "(lambda: 0)"),
]
WRAPPERS = [
    *(
        "{}[0]",
        "{}[::2]",
        "{}.shape",
        "{}.T",
        "{}.item()",
        "(not {})",
        "({} + 1)",
        "({} * [2])",
        "[{}]",
        "len({})",
    ),
    *("({} and B)", "max({}, 1)", 'on_device({}, "cuda")', 'device_copy({}, "cpu", "cuda")', "({} == B)"),
]


def damaged(text, rng):
    tokens = TOKEN.findall(text)
    words = [index for index, token in enumerate(tokens) if token[0].isalnum() or token[0] == '"']
    operands = [index for index in words if tokens[index + 1] in (",", ")", "]", "\n")]
    for _ in range(rng.choice([1, 1, 1, 2])):
        at, roll = rng.choice(rng.choice([words, operands, operands])), rng.random()
        if roll < 0.3:
            tokens[at] = rng.choice(ATOMS)
        elif roll < 0.65:
            tokens[at] = rng.choice(WRAPPERS).format(tokens[at])
        elif roll < 0.9:
            tokens[at] = tokens[rng.choice(words)]
        else:
            tokens[rng.randrange(len(tokens))] = rng.choice(["", *"()[],.=*:\n\t\0é"])
    return "".join(tokens)


def exercise(text):
    try:
        program = ss.parse_program(text)
    except ss.InputError as error:
        assert error.where is not None
        return "refused"
    assert_round_trip(program)
    with suppress(ss.SymshapeError):
        Inference(program, {}).text()
        profiler.report(program).to_dict()
    try:
        planned = ss.plan_program(program, GPU_FIRST)
    except ss.SymshapeError:
        return "read"
    assert_round_trip(planned)
    return "planned"


@pytest.mark.parametrize("source", SOURCES)
def test_damaged_programs(source):
    outcomes = Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        text = damaged(SOURCES[source](rng), rng)
        try:
            outcomes[exercise(text)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}\n{text}")
            raise
    assert len(outcomes) == 3


def test_a_program_chooses_the_kernels_of_attention():
    attend = "aten.scaled_dot_product_attention(x, x, x)"
    lines = ["x = aten.transpose(x, 1, 2)", f"a = {attend}", 'attention_kernels("math")', f"b = {attend}"]
    lines += ['attention_kernels("default")', f"return a, b, {attend}"]
    text = "def main(x: f32[2, 5, 4, 8]):\n    " + "\n    ".join(lines)
    results = ss.run_program(ss.parse_program(text)).result
    assert [each.is_contiguous() for each in results] == [False, True, False]
    with pytest.raises(ss.SymshapeError, match="some of math, flash"):
        ss.parse_program(text.replace("math", "fast"))
