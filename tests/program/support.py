import re
import textwrap

import pytest

import symshape as ss
from symshape.program import DeviceCopy, describe, statements_in

GPU_FIRST = ss.CompilationConfig(["cpu", "cuda"], default="cuda")


def parse(text, **options):
    """`T` in the text is a small matrix type."""
    return ss.parse_program(re.sub(r": T\b", ": f32[4, 4]", textwrap.dedent(text)), source="p.sym", **options)


def result_of(text, **bindings):
    return describe(ss.run_program(parse(text), bindings).result)


def refusal(action, *args, **options):
    with pytest.raises(ss.SymshapeError) as caught:
        action(*args, **options)
    return caught.value


def assert_round_trip(program):
    text = ss.format_program(program)
    assert ss.parse_program(text) == program, text
    assert ss.format_program(ss.parse_program(text)) == text
    assert ss.parse_program(ss.format_program(program, show_meta=False), meta=program.meta) == program


def plan(text, config=GPU_FIRST):
    """The planned program, once it is seen to read back, to be planned for good, and to hold no hint."""
    planned = ss.plan_program(parse(text), config)
    assert_round_trip(planned)
    printed = ss.format_program(planned)
    assert ss.format_program(ss.plan_program(ss.parse_program(printed), config)) == printed
    assert "on_device" not in printed
    return planned


def signature(program, name="main"):
    """The types of device of each parameter, then of the result."""
    function = program.entry(name)
    devices = [parameter.type.device for parameter in function.parameters] + [function.result_device]
    return " ".join(str(device.type) for device in devices)


def copies(program, name="main"):
    values = [getattr(statement, "value", None) for statement in statements_in(program.entry(name).body)]
    return [
        f"{getattr(copy.value, 'name', 'constant')}: {copy.source.type} -> {copy.destination.type}"
        for copy in values
        if isinstance(copy, DeviceCopy)
    ]
