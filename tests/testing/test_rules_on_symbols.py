"""Every rule's answer on symbols is its answer on numbers, wherever its guards and checks hold."""

import os
import re
from itertools import islice

import pytest

import symshape as ss
from symshape.generation.arguments import draw_call
from symshape.generation.calls import built_in_operators
from symshape.generation.choices import Chooser
from symshape.ops.out_forms import out_forms
from symshape.ops.results import leaves, map_values
from symshape.testing import check_soundness
from symshape.testing.symbols import symbolized

IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"
CALLS_PER_OPERATOR = 6 if IS_LONG else 1
# A call of rank 4 or 5 can cost a hundred times as much, so the short run spares most rules one.
LOW_RANK, ANY_RANK_EVERY = 3, 1 if IS_LONG else 25
MAX_DRAWS = 40 * CALLS_PER_OPERATOR
DERIVED_EVERY = 1 if IS_LONG else 8
"""The derived `out=` overloads share one mechanism, so the quick profile takes a sample."""
TAKES_ONLY_0D = re.compile(r"_amp_update_scale_|::(lin|log)space")


def size_arguments(call):
    names = {each.name for each in call.op.schema.arguments if each.element_type == "SymInt"}
    return {name: value for name, value in call.arguments.items() if name in names}


def sizes_in(call):
    """Those of its tensors, or else those that it asks for."""
    asked = {size for size in leaves(size_arguments(call).values()) if type(size) is int and size >= 0}
    return {size for tensor in call.tensors for size in tensor.shape} or asked


def on_symbols(call, hinted):
    """The arguments, with one symbol that may be 0 for each distinct size, in `SymInt` arguments too."""
    env = ss.ShapeEnv()
    for size in sorted(sizes_in(call)):
        env.symbol(f"s{size}", hint=size if hinted else None)

    def convert(value, is_size):
        if isinstance(value, ss.Tensor):
            return symbolized(value, env, hinted=hinted)
        return env.symbols.get(f"s{value}", value) if is_size and type(value) is int else value

    sizes = size_arguments(call)
    return {
        name: map_values(lambda item, name=name: convert(item, name in sizes), value)
        for name, value in call.arguments.items()
    }


def is_checked(call, hinted):
    arguments = on_symbols(call, hinted)
    try:
        check_soundness(lambda given: call.op(**given), arguments, examples=8, min_valid=1)
    except ss.InputError as error:
        assert error.code == "nothing-checked"
        return False
    except (ss.UndecidableError, ss.RejectedError, ss.UnsupportedError) as error:
        # With hints, only what the data decides may stay open. Without, sizes need not be those drawn.
        assert not hinted or "no hint for u" in error.message, f"{call} is valid on numbers"
        return False
    return True


def calls_of(op, max_rank):
    """Valid calls that have a size, with those of a higher rank put last."""
    late = []
    for index in range(MAX_DRAWS):
        call = draw_call(Chooser.seeded(f"{op.name} {index}"), op, nearly_valid=False)
        if any(tensor.dim() > max_rank for tensor in call.tensors):
            late.append(call)
        elif sizes_in(call) and call.is_valid():
            yield call
    yield from (call for call in late if call.is_valid())


@pytest.fixture(scope="module")
def calls():
    """For each rule that takes a size: the calls to check, and spares for those that stay undecided."""
    drawn = {
        op: list(islice(calls_of(op, LOW_RANK if index % ANY_RANK_EVERY else 8), CALLS_PER_OPERATOR + 2))
        for index, op in enumerate(built_in_operators())
        if op.name not in out_forms() or index % DERIVED_EVERY == 0
    }
    sizeless = [op for op, found in drawn.items() if not found and not TAKES_ONLY_0D.search(op.name)]
    assert not [op for op in sizeless if any(each.element_type == "Tensor" for each in op.schema.arguments)]
    return {op: found for op, found in drawn.items() if found}


def count_checked(calls, hinted):
    checked = 0
    for call in calls:
        try:
            checked += checked < CALLS_PER_OPERATOR and is_checked(call, hinted)
        except Exception as error:
            error.add_note(repr(call))
            raise
    return checked


def test_every_rule_is_sound_with_hints(calls):
    assert [op for op in calls if not count_checked(calls[op], hinted=True)] == []


def test_every_rule_is_sound_without_hints(calls):
    """A few, such as `unbind`, have no answer without a hint."""
    undecided = [op for op in calls if not count_checked(calls[op], hinted=False)]
    assert len(undecided) < 0.02 * len(calls), undecided
