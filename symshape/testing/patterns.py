"""Shape patterns, such as `{"q": "B, S, 2*D", "cos": "S, D"}`, which say how arguments fit together."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

import attrs

from symshape.base import InputError, did_you_mean
from symshape.dims import Expr, evaluate, parse_exprs, symbols_of, symbols_of_all

Shapes = Mapping[str, Sequence[int]]
"""By argument: a tensor's sizes, the items of a list of integers, or one integer."""


@attrs.frozen
class Patterns:
    by_argument: dict[str, list[Expr]]

    @classmethod
    def parse(cls, shapes: Mapping[str, str] | None, arguments: Collection[str]) -> Self:
        if not isinstance(shapes, Mapping | None):
            raise InputError("bad-argument", f"shapes must map argument names to patterns, got {shapes!r}")
        parsed = {}
        for name, text in (shapes or {}).items():
            if name not in arguments:
                problem = f"shapes names {name!r}, which is no argument{did_you_mean(str(name), arguments)}"
                raise InputError("bad-argument", f"{problem}; choose from {', '.join(arguments)}")
            if not isinstance(text, str):
                raise InputError("bad-argument", f"the pattern of {name} must be text, such as 'B, 2*D'")
            parsed[name] = parse_exprs(text)
        return cls(parsed)

    @property
    def symbols(self) -> list[str]:
        return sorted(symbols_of_all(size for sizes in self.by_argument.values() for size in sizes))

    def at(self, point: Mapping[str, int]) -> Shapes | None:
        """The shapes when the symbols have these values, unless a size is then negative or undefined."""
        try:
            shapes = {name: [evaluate(s, point) for s in sizes] for name, sizes in self.by_argument.items()}
        except ZeroDivisionError:
            return None
        return shapes if all(size >= 0 for sizes in shapes.values() for size in sizes) else None

    def match(self, shapes: Shapes) -> dict[str, int] | None:
        """Values of the symbols that give these shapes. An argument that is absent fits any pattern."""
        given = {name: sizes for name, sizes in self.by_argument.items() if name in shapes}
        if any(len(sizes) != len(shapes[name]) for name, sizes in given.items()):
            return None
        pairs = [pair for name, sizes in given.items() for pair in zip(sizes, shapes[name])]
        return _solve(pairs, dict.fromkeys(self.symbols, 1), set())


def _solve(pairs: list[tuple[Expr, int]], point: dict[str, int], fixed: set[str]) -> dict[str, int] | None:
    """Search one symbol at a time, starting from the pattern that leaves the fewest open."""
    try:
        if any(symbols_of(expr) <= fixed and evaluate(expr, point) != size for expr, size in pairs):
            return None
    except ZeroDivisionError:
        return None
    unsettled = [(expr, size) for expr, size in pairs if not symbols_of(expr) <= fixed]
    if not unsettled:
        return point
    expr, size = min(unsettled, key=lambda pair: (len(symbols_of(pair[0]) - fixed), len(str(pair[0]))))
    name = min(symbols_of(expr) - fixed)
    values: Iterable[int] = (size, *range(size + _MAX_EXCESS))
    found = (_solve(unsettled, point | {name: value}, fixed | {name}) for value in values)
    return next((each for each in found if each is not None), None)


_MAX_EXCESS = 64
"""How far a symbol may exceed the size that it is solved from, as `N` does in `N - 1`."""
