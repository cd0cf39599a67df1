"""The statements that a recorded program adds: origins, lifetimes, roles and assumptions."""

from pathlib import Path

import pytest

import symshape as ss
from symshape.program import Note, Origin, statements_in
from tests.program.support import assert_round_trip, parse, plan, refusal

STORED = Path(__file__).parents[1] / "data/formats/program-2.sym"


def test_the_stored_program_opens_whole():
    program = ss.read_program(STORED)
    assert ss.format_program(program) == STORED.read_text()
    assert_round_trip(program)
    steps = []
    assert str(ss.run_program(program, on_step=steps.append).result.shape) == "(B, S, 64)"
    notes = [step for step in steps if isinstance(step.statement.value, Note)]
    assert [step.statement.value.kind for step in notes] == ["mark", "del", "assume", "resize_storage"]
    assert notes[1].statement.origin == Origin("train.py", 12, "fc")
    assert notes[-1].args[0].untyped_storage().nbytes() == 0


def test_a_guard_names_the_users_line_and_the_way_out():
    program = ss.read_program(STORED)
    assert [str(guard.where) for guard in ss.run_program(program).env.guards] == ["train.py:12"]
    error = refusal(ss.run_program, program, {"S": 5000})
    assert str(error.where) == "train.py:12"
    assert error.message.endswith("record it again with --at B=3,S=5000")


def test_an_outer_origin_reaches_into_labels_but_not_past_an_inner_one():
    program = parse("""
        def main(x: T):
            with source("a.py:1"):
                with label("l"):
                    y = aten.relu(x)
                    with source("C:/b.py"):
                        z = aten.relu(y)
    """)
    origins = [each.origin for each in statements_in(program.entry().body)]
    assert origins == [Origin("a.py", 1), Origin("C:/b.py")]
    assert_round_trip(program)


def test_a_function_may_still_be_called_mark():
    program = parse("def mark(x):\n    return aten.relu_(x)\ndef main(x: T):\n    mark(x)")
    steps = []
    ss.run_program(program, on_step=steps.append)
    assert steps[0].op.name == "aten::relu_"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("del x; y = aten.relu(x)", "x is not defined"),
        ("del y", "y is not defined"),
        ("mark(x, 'weight', 'w')", "one of parameter, buffer"),
        ("mark(3, 'buffer', 'w')", "first argument of mark"),
        ("resize_storage(x, x)", "size of a storage"),
        ("resize_storage(x, -1)", "negative"),
        ("assume(3)", "a string"),
        ("y = opaque('a::b', x, estimate=x, estimated_flops=x)", "an integer"),
    ],
)
def test_a_wrong_note_is_refused(body, message):
    assert message in str(refusal(lambda: ss.run_program(parse(f"def main(x: T):\n    {body}"))))


def test_planning_keeps_origins_and_frees_a_copy_with_its_original():
    planned = plan("""
        def main(w: f32[4, 4](device="cuda")):
            with source("a.py:1"):
                x = aten.ones([4, 4], device="cpu")
                y = aten.mm(on_device(x, "cpu"), w)
                del x
            return y
    """)
    last = planned.entry().body[-1]
    assert (ss.format_program(planned).count("del x, x_cuda"), last.origin) == (1, Origin("a.py", 1))
