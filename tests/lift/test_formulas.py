"""Fitting numbers, on traces that are made up."""

import pytest

from profiler import UnsettledError, lift
from profiler.observer.tracing import trace_program
from symshape.program import parse_program
from tests.lift.support import TARGETS, calls_of, lift_following_advice


def recorder(body):
    program = parse_program(f"B = symbol()\nS = symbol()\ndef main(x: f32[B, S, 8]):\n    {body}")
    return lambda B, S: ({"B": B, "S": S}, trace_program(program, {"B": B, "S": S})[0])


def lift_at(body, *points):
    return lift(recorder(body)(*point) for point in points)


def refusal(body, *points):
    with pytest.raises(UnsettledError) as caught:
        lift_at(body, *points)
    return caught.value


@pytest.mark.parametrize("size", ["3", "51", "12*B", "B*S**2", "4*B**2*S"])
def test_two_traces_settle_a_product(size):
    assert f"aten.zeros([{size}])" in lift_at(f"aten.zeros([{size}])", (3, 17), (5, 23)).text()


@pytest.mark.parametrize(
    "size",
    ["S + 1", "2*B + S", "B*S + B", "S//2", "(S + 1)//2", "4*B*(S//3)", "max(S, 20)", "min(S, 20)", "-S % 8"],
)
def test_recording_the_sizes_that_it_asks_for_settles_other_formulas(size):
    record = recorder(f"aten.zeros([{size}])")
    lifted, count = lift_following_advice(record)
    assert count > 2
    for point in TARGETS:
        sizes, real = record(*point)
        assert calls_of(lifted.resize(sizes)) == calls_of(real)


@pytest.mark.parametrize("size", ["S - 8", "min(S, 32)"])
def test_a_third_trace_corrects_a_product_that_fitted_by_chance(size):
    assert size in lift_at(f"aten.zeros([{size}])", (3, 17), (5, 23), (7, 37)).formulas


def test_a_product_that_may_be_chance_is_named():
    (warning,) = lift_at("aten.zeros([S - 8])", (3, 17), (5, 23)).warnings
    assert warning.startswith("3*B might be S - 8")
    assert "(3*B; S - 8)" in refusal("aten.narrow(x, 1, 0, S - 8)", (3, 17), (5, 23)).message


def test_odd_sizes_alone_do_not_settle_a_half():
    error = refusal("aten.zeros([S // 2])", (3, 17), (5, 23), (7, 37))
    assert (error.code, error.record["S"] % 2) == ("several-formulas", 0)
    assert "item 0 of `size` of node 3 (aten::zeros) is 8 at B=3,S=17" in error.message


def test_symbols_that_grow_in_step_are_not_told_apart():
    error = refusal("aten.relu(x)", (2, 16), (4, 32))
    assert error.code == "several-formulas"
    assert error.record["S"] != 8 * error.record["B"]


def test_sizes_that_the_rules_derive_need_no_third_trace():
    body = "y = aten.cat([x, aten.zeros([B, 1, 8])], 1); aten.view(y, [B * (S + 1), 8]); aten.arange(S + 1)"
    assert lift_at(body, (3, 17), (5, 23)).formulas[-2:] == ("B*S + B", "S + 1")


def test_the_size_to_record_is_one_at_which_the_model_runs():
    body = "aten.view(x, [B, -1, 16, 8]); aten.zeros([S + 1])"
    assert refusal(body, (3, 32), (5, 48)).record["S"] % 16 == 0


def test_formulas_that_the_model_requires_to_be_equal_are_one():
    body = (
        "y = aten.max_pool1d_with_indices(x.mT, [2])[0].repeat([1, 1, 2]); aten.cat([x.mT, y], 1); "
        'opaque("lib::op(Tensor a, Tensor b) -> Tensor", x, y, estimate=f32[S]); aten.zeros([S])'
    )
    assert lift_at(body, (3, 32), (5, 56), (7, 100)).formulas == ("B", "S")
