"""Integer semantics. The expectations come from Python's own integers, and not from the model."""

import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from symshape.conformance.chapters.cases import Dice
from symshape.conformance.rules import Chapter, Draft
from symshape.conformance.values import Json
from symshape.tensor import INT64_MAX

CHAPTER = Chapter("integer")

_SMALL = range(-7, 8)
# Above 2**53 a detour through `double` goes wrong, and at the ends so does `a - b + 1` or `a % b + b`.
_LARGE = (2**53 + 1, INT64_MAX - 1, INT64_MAX, -(2**53) - 1, -INT64_MAX)
_DIVISIONS = [*product(_SMALL, (-4, -3, -2, -1, 1, 2, 3, 4)), *product(_LARGE, (-3, 2, 7, *_LARGE))]
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_DIVISION = {"//": operator.floordiv, "%": operator.mod}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">": operator.gt}
_RANGES = ((0, 9), (1, 6), (-6, 6), (-7, -1), (0, 1))


def _call(function: str, a: int, b: int) -> Json:
    return {"kind": "integer", "function": function, "args": [a, b]}


def _computed(function: str, pairs: Iterable[tuple[int, int]]) -> Iterator[Draft]:
    return (Draft(_call(function, a, b), {"result": _FUNCTIONS[function](a, b)}) for a, b in pairs)


@CHAPTER.rule("floordiv", "Division rounds towards minus infinity, not towards zero")
def _floordiv() -> Iterator[Draft]:
    return _computed("floordiv", _DIVISIONS)


@CHAPTER.rule("mod", "A remainder has the sign of the divisor")
def _mod() -> Iterator[Draft]:
    return _computed("mod", _DIVISIONS)


@CHAPTER.rule("zero", "Division by zero is rejected")
def _zero() -> Iterator[Draft]:
    for function, a in product(("floordiv", "mod"), (-3, 0, 1, INT64_MAX)):
        yield Draft(_call(function, a, 0), {"error": True, "code": "division-by-zero"})


@CHAPTER.rule("min-max", "min and max are exact and signed")
def _min_max() -> Iterator[Draft]:
    values = (-2, 0, 1, *_LARGE[1:4])
    for function in ("min", "max"):
        yield from _computed(function, product(values, values))


class _Term(NamedTuple):
    text: str
    value: Callable[[int, int], int]


def _random_term(dice: Dice, depth: int) -> _Term:
    if depth == 0:
        k = dice.pick((0, 1, 2, 3, 8))
        return dice.pick([*[_Term("a", lambda a, b: a), _Term("b", lambda a, b: b)] * 2, _constant(k)])
    functions: dict[str, Callable[[int, int], int]] = {**_ARITHMETIC, **_DIVISION, "min": min, "max": max}
    name, function = dice.pick([*functions.items()])
    left = _random_term(dice, depth - 1)
    right = (
        _constant(dice.pick((-3, -2, 2, 3, 4)))
        if name in _DIVISION
        else _random_term(dice, dice.pick(range(depth)))
    )
    text = f"{name}({left.text}, {right.text})" if name.isalpha() else f"({left.text} {name} {right.text})"
    return _Term(text, lambda a, b: function(left.value(a, b), right.value(a, b)))


def _constant(k: int) -> _Term:
    return _Term(str(k), lambda a, b: k)


def _truth(outcomes: Iterable[bool]) -> str:
    seen = set(outcomes)
    return "unknown" if len(seen) == 2 else "always" if True in seen else "never"


def _claim(text: str, *assume: str, **ranges: tuple[int, int | None]) -> Json:
    symbols = {name: {"min": low, "max": high} for name, (low, high) in ranges.items()}
    return {"symbols": symbols, "assume": list(assume), "claim": text}


@CHAPTER.rule("ranges", "A comparison of a symbol with a constant is decided by the symbol's range")
def _ranges() -> Iterator[Draft]:
    for (low, high), (name, compare), k in product(_RANGES, _COMPARISONS.items(), (-7, 0, 1, 6)):
        truth = _truth(compare(a, k) for a in range(low, high + 1))
        yield Draft(_claim(f"a {name} {k}", a=(low, high)), {"result": truth})


@CHAPTER.rule("sound", "A claim may be left unknown, but is never decided wrongly")
def _sound() -> Iterator[Draft]:
    dice = Dice(8)
    for _ in range(200):
        left, right = _random_term(dice, 2), _random_term(dice, 1)
        name, compare = dice.pick(list(_COMPARISONS.items()))
        first, second = dice.pick(_RANGES), dice.pick(_RANGES)
        points = product(*(range(low, high + 1) for low, high in (first, second)))
        truth = _truth(compare(left.value(*point), right.value(*point)) for point in points)
        allowed = [{"result": each} for each in dict.fromkeys([truth, "unknown"])]
        yield Draft(_claim(f"{left.text} {name} {right.text}", a=first, b=second), {"any_of": allowed})


@CHAPTER.rule("no-assumptions", "Nothing is assumed of a symbol beyond its range: it may be 0, 1 or its twin")
def _no_assumptions() -> Iterator[Draft]:
    texts = ("a >= 1", "a != 1", "a >= 2", "a * b >= a", "max(a, 1) == a", "a == b", "a != b", "a == 4")
    for text in (*texts, "a // b * b <= a", "b // b == 1", "0 % b == 0"):
        for hints in ({}, {"hint": 4}):
            case = _claim(text) | {"symbols": {name: {"min": 0} | hints for name in "ab"}}
            yield Draft(case, {"result": "unknown"})
    yield Draft(
        _claim("a == b", "a * c == b * c", a=(0, None), b=(0, None), c=(0, None)), {"result": "unknown"}
    )


@CHAPTER.rule("lowest", "The lowest integer, -2**63, is an operand like any other")
def _lowest() -> Iterator[Draft]:
    lowest = -INT64_MAX - 1
    others = (1, 2, -2, 3, -3, INT64_MAX, -INT64_MAX, lowest)
    pairs = [*product([lowest], others), *product((0, -1, *others), [lowest])]
    for function in _FUNCTIONS:
        yield from _computed(function, pairs)


@CHAPTER.rule("lowest-mod", "-2**63 % -1 is 0, though the quotient overflows")
def _lowest_mod() -> Iterator[Draft]:
    return _computed("mod", [(-INT64_MAX - 1, -1)])
