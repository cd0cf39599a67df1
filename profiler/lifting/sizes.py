"""The sizes at which the traces were recorded, and which further size would tell most."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from profiler.lifting.formula_templates import Values
from symshape.base import InputError, LimitError, did_you_mean, format_values
from symshape.dims import Expr, Guard, ShapeEnv, evaluate, symbols_of

Point: TypeAlias = Mapping[str, int]

MAX_SYMBOLS = 8
MAX_TRACES = 32
_NEARBY = 48


def format_point(point: Point) -> str:
    return format_values(point, ",")


def _bad_sizes(message: str) -> InputError:
    return InputError("bad-sizes", message)


class DataSize(NamedTuple):
    """A symbol for a size that depends on the data."""

    values: Values
    scale: Expr
    """What it is taken to be proportional to, where it is neither recorded nor given."""
    place: str


class Sizes:
    def __init__(self, points: Sequence[Point]) -> None:
        if len(points) < 2:
            raise _bad_sizes("give traces at two or more sizes: in one, a size and a constant look alike")
        if len(points) > MAX_TRACES or len(points[0]) > MAX_SYMBOLS:
            raise LimitError(f"at most {MAX_TRACES} traces and {MAX_SYMBOLS} symbols can be lifted")
        self.points = points
        self.names = list(points[0])
        for point in points:
            self.require_complete(point)
        self.varying = [name for name in self.names if len(set(self.of(name))) > 1]
        if not self.varying:
            raise _bad_sizes(f"every trace is at {format_point(points[0])}; give two or more sizes")
        self.typical = max(points, key=lambda point: sorted(point[name] for name in self.varying))
        """The recorded point that is farthest from the special sizes 0 and 1."""
        self.typical_index = points.index(self.typical)
        self.data: dict[str, DataSize] = {}
        self._probes = list(self._unrecorded_points())

    def require_complete(self, point: Point) -> None:
        for name, value in point.items():
            if name not in self.names:
                advice = did_you_mean(name, self.names)
                raise _bad_sizes(f"{name} is not a symbol of {format_point(self.points[0])}{advice}")
            if value < 0:
                raise _bad_sizes(f"{name}={value} is negative")
        for name in self.names:
            if name not in point:
                raise _bad_sizes(
                    f"{format_point(point) or 'an empty list of sizes'} gives no value for {name}"
                )

    def of(self, name: str) -> Values:
        return tuple(point[name] for point in self.points)

    def bounds(self, name: str) -> tuple[int, int | None]:
        """Nothing is known of other values of a symbol that never varies. If it is 0, it means unused."""
        lowest = min(self.of(name))
        return (min(lowest, 1), None) if name in self.varying or lowest == 0 else (lowest, lowest)

    def warnings(self) -> Iterator[str]:
        for name in self.names:
            if name not in self.varying and (value := self.typical[name]):
                yield f"{name} is {value} in every trace, so the program holds for no other {name}"

    def new_env(self) -> ShapeEnv:
        env = ShapeEnv()
        for name in self.names:
            lowest, highest = self.bounds(name)
            env.symbol(name, min=lowest, max=highest, hint=self.typical[name])
        return env

    def values(self, formula: Expr) -> Values:
        used = [name for name in symbols_of(formula) if name in self.data] if self.data else []
        return tuple(
            evaluate(formula, {**point, **{name: self.data[name].values[index] for name in used}})
            for index, point in enumerate(self.points)
        )

    def recorded(self, index: int) -> Point:
        """A trace's point, with the sizes that its data gave."""
        return {**self.points[index], **{name: each.values[index] for name, each in self.data.items()}}

    def with_data(self, point: Point) -> Point:
        """With a value for each size from the data that has none."""
        return {**point, **{name: self._data_size(name, point) for name in self.data}}

    def _at(self, formula: Expr, point: Point) -> int:
        used = {name: self._data_size(name, point) for name in symbols_of(formula) if name in self.data}
        return evaluate(formula, {**point, **used})

    def _data_size(self, name: str, point: Point) -> int:
        if name in point:
            return point[name]
        values, scale, _ = self.data[name]
        index = self.points.index(point) if point in self.points else self.typical_index
        return values[index] * self._at(scale, point) // max(self.values(scale)[index], 1)

    def behaviour(self, formula: Expr) -> Values:
        """Its values at many other sizes. Formulas that agree on all of them count as one."""
        return tuple(self._at(formula, point) for point in self._probes)

    def to_record(self, rivals: Sequence[Expr] = (), guards: Sequence[Guard] = ()) -> Point:
        """A size not far from the recorded ones that parts the most rivals, and is the least like them.

        If possible it satisfies the guards, since the model may not run otherwise.
        """

        def merit(point: Point) -> tuple[bool, bool, int, bool, int]:
            parted = len({self._at(formula, point) for formula in rivals})
            new_remainders = sum(
                all((point[name] - value) % modulus for value in self.of(name))
                for name, modulus in itertools.product(self.varying, (2, 3, 4))
            )
            whole = self.with_data(point)
            can_run = all(guard.holds(whole) for guard in guards)
            return (
                not rivals or parted > 1,
                can_run,
                parted,
                not self._continues_a_line(point),
                new_remainders,
            )

        best = max(self._probes[:_NEARBY], key=merit)
        if not all(merit(best)[:2]):
            best = max([best, *self._multiples()], key=lambda point: merit(point)[:2])
        return best if merit(best)[0] else max(self._probes, key=merit)

    def _multiples(self) -> Iterator[Point]:
        """Points a little above the recorded ones, whose sizes keep the divisors that all those share."""
        for step in range(1, 4):
            yield {**self.typical} | {
                name: max(self.of(name)) + (step + place) * math.gcd(*self.of(name))
                for place, name in enumerate(self.varying)
            }

    def _continues_a_line(self, point: Point) -> bool:
        """Along a line one symbol is a formula in another, so a third point on it confirms little."""
        return any(
            (b[x] - a[x]) * (point[y] - a[y]) == (b[y] - a[y]) * (point[x] - a[x])
            for a, b in itertools.combinations(self.points[-4:], 2)
            for x, y in itertools.combinations(self.varying, 2)
        )

    def _unrecorded_points(self) -> Iterator[Point]:
        """First a little above the recorded points, then beside each, then far above them."""
        highest = {name: max(self.of(name)) for name in self.varying}
        names = sorted(highest, key=highest.__getitem__)
        for step in range(_NEARBY):
            gaps = [step // 12] * (len(names) > 1) + [
                step % 24 + 2 * place + 1 for place in range(len(names))
            ]
            above = {
                name: highest[name] + min(highest[name] // 2, 16) + gap for name, gap in zip(names, gaps)
            }
            yield {**self.typical, **above}
        for point, name in itertools.product(self.points, names):
            yield {**point, name: point[name] + 1}
        for doubling in range(1, 17):
            yield {
                **self.typical,
                **{name: (highest[name] + i) * 2**doubling + 1 for i, name in enumerate(names)},
            }
