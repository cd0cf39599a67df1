"""The shapes that a formula may take, and for each the members that pass through some values.

A template yields Python text. It never yields a formula with as many free constants as it has points to
go by, since that would fit anything.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

Values: TypeAlias = tuple[int, ...]
"""What one number is in each trace."""

MAX_DIVISOR = 1024
_MAX_SHIFT = 64


class Term(NamedTuple):
    text: str
    values: Values


def products(terms: Sequence[Term], degree: int, count: int, *, powers: bool = True) -> list[Term]:
    """Every product of up to `degree` terms, from the empty one on. Each term has `count` values."""
    choose = itertools.combinations_with_replacement if powers else itertools.combinations
    found = []
    for length in range(degree + 1):
        for factors in choose(terms, length):
            values = tuple(math.prod(factor.values[i] for factor in factors) for i in range(count))
            found.append(Term("*".join(factor.text for factor in factors) or "1", values))
    return found


def direction(values: Values) -> tuple[int, Values]:
    """A factor and what it multiplies. Values that are proportional have the same direction."""
    scale = math.gcd(*values) * (-1 if next(filter(None, values), 0) < 0 else 1)
    return scale, tuple(value // (scale or 1) for value in values)


def quotient(values: Values, divisors: Values) -> Values | None:
    if any(divisor == 0 or value % divisor for value, divisor in zip(values, divisors)):
        return None
    return tuple(value // divisor for value, divisor in zip(values, divisors))


def shards(values: Values, terms: Sequence[Term], divisors: Sequence[Term]) -> Iterator[str]:
    """`a*x // w`, where `w` divides `a*x` in every trace. `x` may be 1."""
    for w in divisors:
        whole = tuple(value * size for value, size in zip(values, w.values))
        is_a_difference = len({value + size for value, size in zip(values, w.values)}) == 1
        for x in terms if min(whole) > 0 and not is_a_difference else ():
            if (scale := quotient(whole, x.values)) and len(set(scale)) == 1:
                yield f"{scale[0]}*{x.text}//{w.text}"


def uneven_shards(values: Values, divisors: Sequence[Term]) -> Iterator[str]:
    """`a // w`, rounded down or up. A range of `a` may fit: its two ends stand for it."""
    for w in divisors:
        if len(set(w.values)) < 3 or min(*w.values, *values) < 1:
            continue
        pairs = list(zip(values, w.values))
        low, high = max(v * size for v, size in pairs), min((v + 1) * size - 1 for v, size in pairs)
        yield from (f"{a}//{w.text}" for a in {low, high} if low <= high)
        low, high = max((v - 1) * size + 1 for v, size in pairs), min(v * size for v, size in pairs)
        yield from (f"({a - 1} + {w.text})//{w.text}" for a in {low, high} if low <= high)


def sums(values: Values, terms: Sequence[Term]) -> Iterator[str]:
    """`a*x + b*y`, where `y` may be 1."""
    for x, y in itertools.combinations(terms, 2):
        rows = sorted(set(zip(x.values, y.values, values)))
        if len(rows) < 3:
            continue
        for (x0, y0, v0), (x1, y1, v1) in itertools.combinations(rows, 2):
            if determinant := x0 * y1 - x1 * y0:
                a, b = (v0 * y1 - v1 * y0) // determinant, (x0 * v1 - x1 * v0) // determinant
                if all(a * row[0] + b * row[1] == row[2] for row in rows):
                    yield f"{a}*{x.text} + {b}*{y.text}"
                break


def steps_and_bends(values: Values, terms: Sequence[Term]) -> Iterator[str]:
    """A division, a remainder, a `min` or a `max` of one term, times an integer and another term."""
    varying = [term for term in terms if len(set(term.values)) >= 3]
    for factor in terms:
        rest = quotient(values, factor.values)
        if rest is None or len(set(rest)) == 1:
            continue
        for scale in sorted({1, direction(rest)[0]}):
            core = tuple(value // scale for value in rest)
            for x in varying:
                for text in (*_divisions(core, x), *_remainders(core, x), *_clamps(core, x)):
                    yield f"{scale}*{factor.text}*({text})"
            yield from (f"{scale}*{factor.text}*{text}" for text in _extremes(core, varying))


def _divisions(values: Values, x: Term) -> Iterator[str]:
    """A range of shifts may fit: its two ends stand for it."""
    for divisor in range(2, min(max(x.values), MAX_DIVISOR) + 1):
        shifts = [divisor * value - size for value, size in zip(values, x.values)]
        lowest, highest = max(*shifts, -_MAX_SHIFT), min(min(shifts) + divisor - 1, 2 * divisor)
        if lowest <= highest:
            yield from (f"({x.text} + {shift})//{divisor}" for shift in sorted({lowest, highest}))


def _remainders(values: Values, x: Term) -> Iterator[str]:
    for sign in (1, -1):
        multiple = math.gcd(*(sign * size - value for size, value in zip(x.values, values)))
        for divisor in range(max(values) + 1, min(multiple, MAX_DIVISOR) + 1):
            if min(values) >= 0 and multiple % divisor == 0:
                yield f"({sign}*{x.text}) % {divisor}"


def _clamps(values: Values, x: Term) -> Iterator[str]:
    for clamp in (min, max):
        bound = max(values) if clamp is min else min(values)
        free = sorted({(size, value) for size, value in zip(x.values, values) if value != bound})
        size, value = free[0]
        lines = [(value // size, 0)] if size else []
        if len(free) > 1:
            lines.append((1, value - size))
        for slope, shift in lines:
            if tuple(clamp(slope * size + shift, bound) for size in x.values) == values:
                yield f"{clamp.__name__}({slope}*{x.text} + {shift}, {bound})"


def _extremes(values: Values, terms: Sequence[Term]) -> Iterator[str]:
    for x, y in itertools.combinations(terms, 2):
        for clamp in (min, max):
            if tuple(map(clamp, x.values, y.values)) == values:
                yield f"{clamp.__name__}({x.text}, {y.text})"
