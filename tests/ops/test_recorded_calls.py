"""Six recorded calls of each everyday operator, with the outcome in eager CPU PyTorch 2.13."""

import gzip
import json
import random
from pathlib import Path

import pytest

from symshape.conformance import answer
from symshape.ops import find_op

DATA = Path(__file__).parents[1] / "data/recorded_calls.jsonl.gz"
CASES = [json.loads(line) for line in gzip.decompress(DATA.read_bytes()).splitlines()]


def outcome(reply, point=None):
    if "error" in reply:
        return reply["error"] if reply.get("code") == "internal" else "rejected"
    return at(reply["result"], point or {})


def at(value, point):
    """The value with each expression evaluated."""
    if isinstance(value, list):
        return [at(item, point) for item in value]
    if isinstance(value, dict) and "tensor" in value:
        fields = value["tensor"]
        numbers = {key: [number(item, point) for item in fields[key]] for key in ("sizes", "strides")}
        return {"tensor": fields | numbers | {"offset": number(fields["offset"], point)}}
    return number(value["sym"], point) if isinstance(value, dict) and "sym" in value else value


def number(text, point):
    return eval(text, dict(point)) if isinstance(text, str) else text


def with_symbols(value, hints):
    """Each distinct size becomes a symbol that may be 0 or 1, and contiguous strides follow it."""
    if isinstance(value, list):
        return [with_symbols(item, hints) for item in value]
    if not (isinstance(value, dict) and "tensor" in value):
        return value
    fields = value["tensor"]
    sizes = [f"n{size}" for size in fields["sizes"]]
    hints.update(zip(sizes, fields["sizes"]))
    strides, step, text = list(fields["strides"]), 1, "1"
    for dim in reversed(range(len(sizes))):
        strides[dim] = text if strides[dim] == step else strides[dim]
        step, text = step * max(fields["sizes"][dim], 1), f"{text}*max({sizes[dim]}, 1)"
    return {"tensor": fields | {"sizes": sizes, "strides": strides}}


def test_concrete_calls():
    assert [case for case in CASES if outcome(answer(case)) != outcome(case["expect"])] == []


def test_symbolic_calls_are_right_wherever_their_guards_hold():
    rng, compared = random.Random(0), 0
    for case in CASES[::4]:
        hints = {}
        args = with_symbols(case["args"], hints)
        reply = answer(
            case | {"args": args, "symbols": {name: {"hint": hint} for name, hint in hints.items()}}
        )
        assert outcome(reply, hints) == outcome(case["expect"]), case
        for _ in range(4 if "result" in reply else 0):
            point = {name: rng.choice([hint, hint, hint + 1, 0, 1, 2]) for name, hint in hints.items()}
            if all(number(guard, point) for guard in reply["guards"]):
                compared += 1
                assert outcome(reply, point) == outcome(answer(case | {"args": at(args, point)})), (
                    case,
                    point,
                )
    assert compared > 500


@pytest.mark.torch
def test_every_core_aten_overload_has_a_rule():
    import torch

    from symshape.ops import overload_names, pytorch_schemas

    def is_core(name):
        base, _, overload = name.removeprefix("aten::").partition(".")
        return torch.Tag.core in getattr(getattr(torch.ops.aten, base), overload or "default").tags

    names = [name for base in pytorch_schemas() if base.startswith("aten::") for name in overload_names(base)]
    core = list(filter(is_core, names))
    assert len(core) == 193
    assert [name for name in core if find_op(name).rule is None] == []
