"""The sizes at which the traces were recorded, and which further size would tell most."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from profiler.analysis.lifting.families import Values
from symshape.base import InputError, LimitError, did_you_mean
from symshape.dims import Expr, ShapeEnv, evaluate

Point: TypeAlias = Mapping[str, int]

MAX_SYMBOLS = 8
MAX_TRACES = 32
_NEARBY = 48


def format_point(point: Point) -> str:
    return ",".join(f"{name}={value}" for name, value in point.items())


def _bad_sizes(message: str) -> InputError:
    return InputError("bad-sizes", message)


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
        self._probes = list(self._unrecorded_points())

    def require_complete(self, point: Point) -> None:
        for name, value in point.items():
            if name not in self.names:
                advice = did_you_mean(name.upper(), self.names)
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
        return tuple(evaluate(formula, point) for point in self.points)

    def behaviour(self, formula: Expr) -> Values:
        """Its values at many larger sizes. Formulas that agree on all of them count as one."""
        return tuple(evaluate(formula, point) for point in self._probes)

    def to_record(self, rivals: Sequence[Expr] = ()) -> Point:
        """A size a little above the recorded ones, at which as many rivals as possible part."""

        def parted(point: Point) -> int:
            return len({evaluate(formula, point) for formula in rivals})

        best = max(self._probes[:_NEARBY], key=parted)
        return best if parted(best) > 1 else max(self._probes, key=parted)

    def _unrecorded_points(self) -> Iterator[Point]:
        """Each symbol takes its own uneven steps, so that no two keep a ratio or a parity."""
        for step in range(_NEARBY + 16):
            scale = 2 ** max(step - _NEARBY + 1, 0)
            point = dict(self.typical)
            for place, name in enumerate(sorted(self.varying, key=lambda name: max(self.of(name)))):
                offset = step // 6 if place == 0 and len(self.varying) > 1 else step + 2 * place
                point[name] = scale * max(self.of(name)) + 1 + offset
            yield point
