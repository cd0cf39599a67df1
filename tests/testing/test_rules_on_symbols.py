"""Every rule's answer on symbols is its answer on numbers, wherever its guards and checks hold."""

import os

import pytest

import symshape as ss
from symshape.generation.arguments import draw_call
from symshape.generation.calls import built_in_operators
from symshape.generation.choices import Chooser
from symshape.ops.results import map_values
from symshape.testing import check_soundness
from symshape.testing.symbols import symbolized

IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"
EVERY, CALLS_PER_OPERATOR = (1, 6) if IS_LONG else (5, 1)


def on_symbols(call, hinted):
    """The arguments, with one symbol that may be 0 for each distinct size, in `SymInt` arguments too."""
    env = ss.ShapeEnv()
    for size in sorted({size for tensor in call.tensors for size in tensor.shape}):
        env.symbol(f"s{size}", hint=size if hinted else None)

    def convert(value, is_size):
        if isinstance(value, ss.Tensor):
            return symbolized(value, env, hinted=hinted)
        return env.symbols.get(f"s{value}", value) if is_size and type(value) is int else value

    sizes = {each.name for each in call.op.schema.arguments if each.element_type == "SymInt"}
    return {
        name: map_values(lambda item, name=name: convert(item, name in sizes), value)
        for name, value in call.arguments.items()
    }


def is_checked(call, hinted):
    arguments = on_symbols(call, hinted)
    try:
        check_soundness(lambda given: call.op(**given), arguments, examples=8)
    except ss.InputError as error:
        assert error.code == "nothing-checked"
        return False
    except (ss.UndecidableError, ss.RejectedError, ss.UnsupportedError) as error:
        # With hints, only what the data decides may stay open. Without, sizes need not be those drawn.
        assert not hinted or "no hint for u" in error.message, f"{call} is valid on numbers"
        return False
    return True


@pytest.mark.parametrize("hinted", [True, False], ids=["hinted", "unbacked"])
def test_the_rules_are_sound(hinted):
    operators, checked = built_in_operators()[::EVERY], 0
    for op in operators:
        for index in range(CALLS_PER_OPERATOR):
            call = draw_call(Chooser.seeded(f"{op.name} {index}"), op, nearly_valid=False)
            try:
                checked += call.is_valid() and is_checked(call, hinted)
            except Exception as error:
                error.add_note(repr(call))
                raise
    assert checked > 0.4 * len(operators) * CALLS_PER_OPERATOR
