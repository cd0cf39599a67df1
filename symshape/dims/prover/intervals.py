"""Interval arithmetic on integers. An open end is `None`: floats would overflow and round."""

from collections.abc import Sequence
from typing import TypeAlias

Interval: TypeAlias = tuple[int | None, int | None]
EVERYTHING: Interval = (None, None)


def is_empty(a: Interval) -> bool:
    return a[0] is not None and a[1] is not None and a[0] > a[1]


def only_value(a: Interval) -> int | None:
    return a[0] if a[0] == a[1] else None


def all_at_least(a: Interval, bound: int) -> bool:
    return a[0] is not None and a[0] >= bound


def all_at_most(a: Interval, bound: int) -> bool:
    return a[1] is not None and a[1] <= bound


def clamp(value: int, a: Interval) -> int:
    low, high = a
    return low if low is not None and value < low else high if high is not None and value > high else value


def intersect(a: Interval, b: Interval) -> Interval:
    low = a[0] if b[0] is None else b[0] if a[0] is None else max(a[0], b[0])
    high = a[1] if b[1] is None else b[1] if a[1] is None else min(a[1], b[1])
    return low, high


def add(a: Interval, b: Interval) -> Interval:
    low = None if a[0] is None or b[0] is None else a[0] + b[0]
    high = None if a[1] is None or b[1] is None else a[1] + b[1]
    return low, high


def scale(a: Interval, factor: int) -> Interval:
    if factor == 0:
        return 0, 0
    low, high = a if factor > 0 else a[::-1]
    return None if low is None else low * factor, None if high is None else high * factor


def _hull(parts: Sequence[Interval]) -> Interval:
    return minimum(parts)[0], maximum(parts)[1]


def multiply(a: Interval, b: Interval) -> Interval:
    if a[0] is not None and b[0] is not None and a[0] >= 0 and b[0] >= 0:
        unbounded = 0 if 0 in (a[1], b[1]) else None
        return a[0] * b[0], unbounded if a[1] is None or b[1] is None else a[1] * b[1]
    products = [scale(multiply(x, y), s * t) for s, x in _by_sign(a) for t, y in _by_sign(b)]
    return _hull(products) if products else EVERYTHING


def _by_sign(a: Interval) -> list[tuple[int, Interval]]:
    """Each sign that occurs, with the magnitudes that have it."""
    halves = [(sign, intersect(scale(a, sign), (0, None))) for sign in (1, -1)]
    return [(sign, half) for sign, half in halves if not is_empty(half)]


def floordiv(a: Interval, b: Interval) -> Interval:
    if all_at_most(b, -1):
        a, b = scale(a, -1), scale(b, -1)
    (low, high), (least, most) = a, b
    if least is None or least < 1 or is_empty(b):
        return EVERYTHING
    if low is not None:
        low = low // least if low < 0 else 0 if most is None else low // most
    if high is not None:
        high = high // least if high >= 0 else -1 if most is None else high // most
    return low, high


def mod(a: Interval, b: Interval) -> Interval:
    if all_at_least(b, 1):
        return intersect(add((0, b[1]), (0, -1)), (0, a[1]) if all_at_least(a, 0) else EVERYTHING)
    return scale(mod(scale(a, -1), scale(b, -1)), -1) if all_at_most(b, -1) else EVERYTHING


def minimum(parts: Sequence[Interval]) -> Interval:
    lows = [low for low, _ in parts if low is not None]
    highs = [high for _, high in parts if high is not None]
    return min(lows) if len(lows) == len(parts) else None, min(highs, default=None)


def maximum(parts: Sequence[Interval]) -> Interval:
    return scale(minimum([scale(part, -1) for part in parts]), -1)
