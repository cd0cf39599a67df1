import json
import os
import random
from pathlib import Path

import pytest
import z3

import symshape as ss
from symshape.conformance import answer
from tests.dims.trees import PYTHON, SYMSHAPE, Z3, grid, random_claim, read, z3_finds

CLAIMS = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/claims.jsonl").read_text().splitlines()
]
RANDOM_CLAIMS = 10_000 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 600


def verdict_on(ranges, assumptions, claim):
    env = ss.ShapeEnv()
    symbols = {name: env.symbol(name, min=low, max=high) for name, (low, high) in ranges.items()}
    try:
        for assumption in assumptions:
            env.check(read(assumption, SYMSHAPE, symbols))
    except ss.RejectedError:
        return "contradictory"
    return env.prove(read(claim, SYMSHAPE, symbols))


@pytest.mark.parametrize("case", CLAIMS, ids=lambda case: case["claim"])
def test_recorded_claims(case):
    assert answer(case) == {"result": case["truth"].replace("sometimes", "unknown")}


def test_no_verdict_is_contradicted_by_integers_or_z3():
    rng = random.Random(0)
    decided = 0
    for _ in range(RANDOM_CLAIMS):
        case = ranges, assumptions, claim = random_claim(rng)
        verdict = verdict_on(*case)
        if verdict is None:
            continue
        decided += 1
        points = rng.choices(grid(ranges), k=150)
        allowed = [point for point in points if all(read(each, PYTHON, point) for each in assumptions)]
        assert all(read(claim, PYTHON, point) is verdict for point in allowed), case

        def differs(values, claim=claim, verdict=verdict):
            return verdict == "contradictory" or read(claim, Z3, values, z3.IntVal) != verdict

        assert not z3_finds(ranges, assumptions, differs), case
    assert decided > RANDOM_CLAIMS // 3


def test_nearly_all_linear_claims_that_z3_settles_are_decided():
    rng = random.Random(1)
    settled = missed = 0
    for _ in range(RANDOM_CLAIMS // 4):
        case = ranges, assumptions, claim = random_claim(rng, linear=True)
        can_hold = z3_finds(ranges, [*assumptions, claim])
        can_fail = z3_finds(ranges, assumptions, lambda v, claim=claim: z3.Not(read(claim, Z3, v, z3.IntVal)))
        if can_hold != can_fail:
            settled += 1
            missed += verdict_on(*case) is None
    assert missed <= 0.03 * settled


def test_a_value_is_compared_with_its_remainder_and_its_bounds():
    env = ss.ShapeEnv()
    n, small = env.symbol("n"), env.symbol("small", max=9)
    for modulus in (2, 7, 8, 16, 1000):
        assert env.prove(n - n % modulus >= 0)
        assert env.prove(n % modulus <= n)
    assert env.prove(ss.sym_min(small, 9) == small)
    assert env.prove(ss.sym_max(small, 9) == 9)
    assert env.prove(ss.sym_min(small, 8) == small) is None


def test_a_hard_question_is_given_up():
    env = ss.ShapeEnv()
    x, y, z = (env.symbol(name, min=1) for name in "xyz")
    assert env.prove(x**3 + y**3 == z**3) is None
