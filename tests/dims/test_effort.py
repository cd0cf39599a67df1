"""How much the prover does, counted in steps and not in time."""

import pytest

import profiler
import symshape as ss
from symshape.dims import known
from symshape.dims.prover import search
from symshape.program import parse_program


@pytest.fixture
def searches(monkeypatch):
    """For each search by cases, how many constraints it was given."""
    sizes, is_impossible = [], search._is_impossible

    def counted(facts, goal, constraints):
        sizes.append(len(constraints))
        return is_impossible(facts, goal, constraints)

    monkeypatch.setattr(search, "_is_impossible", counted)
    return sizes


def test_a_layout_flag_of_many_symbolic_dims_needs_no_search(searches):
    env = ss.ShapeEnv()
    x = ss.Tensor([env.symbol(f"s{dim}") for dim in range(24)])
    assert x.impl.is_non_overlapping_and_dense() and x.is_contiguous()
    assert searches == env.guards == env.checks == []


def test_a_chain_of_bounds_is_followed_only_between_the_symbols_in_question(searches):
    env = ss.ShapeEnv()
    sizes = [env.symbol("B")]
    for _ in range(40):
        sizes.append(env.unbacked(max=sizes[-1]))
    assert known(sizes[23] <= sizes[20]) and searches == [3]
    assert env.prove(sizes[20] <= sizes[23]) is None


def test_a_bound_far_up_a_chain_still_counts():
    env = ss.ShapeEnv()
    sizes = [env.symbol("B")]
    for _ in range(6):
        sizes.append(env.unbacked(max=sizes[-1]))
    env.check(sizes[0] <= 7)
    env.check(sizes[6] >= 3)
    assert env.prove((sizes[3] <= 7) & (sizes[3] >= 3)) is True


def test_a_chain_of_masks_has_the_peak_of_its_first_links():
    def peak(count):
        body = "    x = x[x.sum(1) > 0]\n" * count
        program = parse_program(f"B = symbol(min=1)\ndef main(x: f32[B, 4]):\n{body}    return x")
        return str(profiler.report(program).peak_memory)

    assert peak(40) == peak(4)
