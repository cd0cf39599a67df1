"""What Hypothesis prints of a counterexample builds the same value again."""

import pytest
from hypothesis import example, given, settings
from hypothesis.vendor.pretty import pretty

import symshape as ss
from symshape import testing as sst

NAMES = {"ss": ss, "with_symbols": sst.with_symbols, "wrapped": sst.wrapped}


@given(
    sst.tensors()
    | sst.symbolic_tensors()
    | sst.symbolic_tensors(hinted=False)
    | sst.subclass_tensors()
    | sst.symbolic_ints()
)
@example(sst.with_symbols(lambda a, b: ss.sym_max(ss.sym_max(a, b), 1), a={}, b={}))
@example(sst.with_symbols(lambda a, b: ss.sym_min(ss.sym_min(a, b), 9), a={}, b={}))
def test_a_value_can_be_pasted(value):
    again = eval(pretty(value), NAMES)
    assert (type(again), repr(again), pretty(again)) == (type(value), repr(value), pretty(value))


@settings(max_examples=10)
@given(sst.programs())
def test_a_program_is_shown_as_its_text(program):
    assert "def main(" in pretty(program)
    assert ss.format_program(eval(pretty(program), NAMES)) == ss.format_program(program)


def test_a_counterexample_shows_its_hints():
    @given(sst.symbolic_tensors())
    def all_sizes_are_small(x):
        assert x.shape[0].hint < 2

    with pytest.raises(AssertionError) as caught:
        all_sizes_are_small()
    assert "with_symbols(lambda s2: ss.Tensor([s2], [1]), s2={'min': 1, 'hint': 2})" in "".join(
        caught.value.__notes__
    )
