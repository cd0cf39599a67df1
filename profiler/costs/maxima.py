"""The sum and the maximum of thousands of formulas."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from symshape.dims import (
    Expr,
    Int,
    Poly,
    ShapeEnv,
    SymInt,
    env_of,
    evaluate,
    extremum,
    form_of,
    known,
    sym_any,
    symbols_of_all,
)

_SAMPLES = 24
_LONGEST_PERIOD = 128
_LARGEST_EXPONENT = 24
# Past these, a proof is slow and seldom found. Data-dependent sizes get there: each is a symbol.
_MOST_COMPARED = 12
_MOST_SYMBOLS = 8
_MOST_NESTED = 5


def total(values: Iterable[Int]) -> Int:
    """Layers repeat their figures, so each distinct one is added once."""
    result: Int = 0
    counts: Counter[tuple[Poly, ShapeEnv]] = Counter()
    for value in values:
        if isinstance(value, int):
            result += value
        else:
            counts[value.form, value.env] += 1
    for (form, env), count in counts.items():
        result += SymInt(form, env) * count
    return result


def maximum(values: Iterable[Int]) -> Int:
    """Written with the few that can be the largest. One is dropped only if it is proved not to be."""
    distinct = list({form_of(value): value for value in values}.values())
    env = env_of(distinct)
    if env is None:
        return max(distinct, default=0)
    candidates = _without_midpoints(_without_lower_neighbours(distinct))
    winners = _winners(candidates, env)
    kept = [each for index, each in enumerate(candidates) if index in winners]
    others = [each for index, each in enumerate(candidates) if index not in winners]
    kept += [each for each in others if not _is_covered(each, kept)]
    if len(kept) <= _MOST_COMPARED:
        for index in reversed(range(len(kept))):
            if _is_covered(kept[index], kept[:index] + kept[index + 1 :]):
                del kept[index]
    form = extremum("max", *map(form_of, kept))
    return form if isinstance(form, int) else SymInt(form, env)


def _without_lower_neighbours(values: list[Int]) -> list[Int]:
    """Layers repeat the differences between neighbours, so the prover has most of these answers at hand."""
    kept: list[Int] = []
    latest: dict[tuple[int, ...], Int] = {}
    for value in values:
        # A data-dependent size is bounded by the one before it, so the proof against the same level of the
        # step before is short. That level has the same coefficients.
        coefficients = tuple(sorted(value.form.terms.values())) if isinstance(value, SymInt) else ()
        before, latest[coefficients] = latest.get(coefficients), value
        if before is not None and _is_at_most(value, before):
            continue
        while kept and _is_at_most(kept[-1], value):
            kept.pop()
        if not kept or not _is_at_most(value, kept[-1]):
            kept.append(value)
    return kept


def _without_midpoints(values: list[Int]) -> list[Int]:
    """The mean of two others is never above both. Each level of a middle layer is such a mean."""
    chance = random.Random(0)
    point = {name: chance.getrandbits(40) for name in sorted(_symbols_in(values))}
    heights = _heights(values, point)

    def is_midpoint(index: int) -> bool:
        return any(
            heights[index - step] + heights[index + step] == 2 * heights[index]
            and form_of(values[index + step] - values[index]) == form_of(values[index] - values[index - step])
            for step in range(1, min(index, len(values) - 1 - index, _LONGEST_PERIOD) + 1)
        )

    return [value for index, value in enumerate(values) if not is_midpoint(index)]


def _is_at_most(a: Int, b: Int) -> bool:
    gap = b - a
    if isinstance(gap, SymInt) and _is_deep(gap):
        least = gap.env.bounds(gap)[0]
        return least is not None and least >= 0
    return known(gap >= 0)


def _is_deep(value: Int) -> bool:
    return isinstance(value, SymInt) and max(atom.depth for atom in value.form.atoms) > _MOST_NESTED


def _is_covered(value: Int, others: list[Int]) -> bool:
    """A level may lie between two others. That takes one question about them all, which is slow."""
    if len(others) > _MOST_COMPARED or len(_symbols_in([value, *others])) > _MOST_SYMBOLS:
        return False
    if any(_is_at_most(value, other) for other in others):
        return True
    is_worth_asking = len(others) > 1 and not any(_is_deep(other - value) for other in others)
    return is_worth_asking and known(sym_any(value <= other for other in others))


def _winners(values: list[Int], env: ShapeEnv) -> set[int]:
    """The positions of those that are the largest at some small, large or mixed sizes."""
    names = sorted(_symbols_in(values))
    symbols = env.symbols
    ranges = {name: env.bounds(symbols[name]) for name in names}
    chance, winners = random.Random(0), set()
    for sample in range(_SAMPLES if len(values) > 2 else 1):
        exponents = {name: chance.randint(0, sample * _LARGEST_EXPONENT // (_SAMPLES - 1)) for name in names}
        point = {name: _within(ranges[name], 2 ** exponents[name] - 1) for name in names}
        heights = _heights(values, point)
        winners.add(heights.index(max(heights)))
    return winners


def _symbols_in(values: list[Int]) -> frozenset[str]:
    return symbols_of_all(map(form_of, values))


def _within(bounds: tuple[int | None, int | None], distance: int) -> int:
    low, high = bounds
    value = (low or 0) + distance
    return value if high is None else min(value, high)


def _heights(values: list[Int], point: Mapping[str, int]) -> list[int]:
    memo: dict[Any, int] = {}
    return [value_at(form_of(value), point, memo) for value in values]


def value_if_given(figure: Int, sizes: Mapping[str, int]) -> int | None:
    if not isinstance(figure, SymInt):
        return figure
    return value_at(figure.form, sizes) if figure.form.symbols <= sizes.keys() else None


def value_at(form: Expr, point: Mapping[str, int], memo: dict[Any, int] | None = None) -> int:
    try:
        return evaluate(form, point, memo)
    except ZeroDivisionError:
        return 0
