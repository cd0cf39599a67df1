"""What programs can say so that a lifted one gives the real trace."""

import pytest

from profiler.observer.tracing import trace_program
from profiler.trace import format_value
from symshape import InputError, RejectedError
from symshape.program import format_program, parse_program, run_program

TEXT = """\
B = symbol(min=1, hint=3)


def main(x: f32[B, 8]):
    with label("ThingBackward0", inputs=[x, undefined], outputs=[y], scope=1):
        y = aten.linear.default(x, x, undefined)
    with unobserved("saved"):
        t = aten.t.default(x)
    c = if_needed(aten.contiguous.default(t))
    s = if_needed(aten.sum.dim_IntList(y, [0, 1], True))
    return c, s
"""


def outline(batch):
    trace, _ = trace_program(parse_program(TEXT), {"B": batch})
    nodes = [node for _, node in trace.walk(into_calls=False)][2:]
    return [(node.name, format_value(node.arguments()), format_value(node.results())) for node in nodes]


def test_it_prints_as_it_was_written():
    assert format_program(parse_program(TEXT)) == TEXT


def test_labels_show_values_and_unobserved_calls_leave_no_node():
    assert outline(3) == [
        ("ThingBackward0", "[float32[3, 8], undefined]", "[float32[3, 3]]"),
        ("aten::linear", "[float32[3, 8], float32[3, 8], undefined]", "[float32[3, 3]]"),
        ("aten::contiguous", "[float32[8, 3], 0]", "[float32[8, 3]]"),
        ("aten::sum", "[float32[3, 3], [0, 1], True, None]", "[float32[1, 1]]"),
    ]
    steps = []
    run_program(parse_program(TEXT), on_step=steps.append)
    assert [step.op is None for step in steps] == [False, True, False, False]


def test_needless_calls_are_not_made():
    assert [name for name, *_ in outline(1)] == ["ThingBackward0", "aten::linear"]


def test_only_an_opaque_call_takes_an_undefined_tensor_for_a_required_one():
    run_program(parse_program('def main():\n    opaque("aten::relu", undefined, estimate=f32[2])'))
    with pytest.raises(RejectedError, match="self must be Tensor, got undefined"):
        run_program(parse_program("def main():\n    aten.relu(undefined)"))


def test_only_calls_that_pytorch_skips_can_be_optional():
    with pytest.raises(InputError, match="inside if_needed"):
        parse_program("def main(x: f32[2]):\n    return if_needed(aten.relu(x))")
