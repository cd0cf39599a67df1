"""Record code at the smallest sizes that are not covered yet, until none are left or it fails."""

import traceback
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

import attrs

from symshape.base import (
    InputError,
    LimitError,
    Position,
    RejectedError,
    SymshapeError,
    UndecidableError,
    UnsupportedError,
    plural,
    require_count,
    shorten,
)
from symshape.base.text import format_values
from symshape.dims import Condition, Guard, SymBool, evaluate, form_of, parse_condition, symbols_in
from symshape.program import Assign, Check, Note, statements_in
from symshape.pytorch.ranges.indices import Requirement, index_requirements
from symshape.pytorch.ranges.results import Region, Regions, SizesError
from symshape.pytorch.ranges.search import Point, Ranges, Search, all_hold, without_implied
from symshape.pytorch.recording import scripts
from symshape.pytorch.recording.origins import is_users, short_path
from symshape.pytorch.recording.session import Options, record_function


def cover(
    function: Callable[..., Any],
    ranges: Ranges,
    device: str,
    max_recordings: int,
    name: str,
    on_region: Callable[[], None] = lambda: None,
) -> Regions:
    if not callable(function):
        raise InputError("bad-argument", f"expected a function of the sizes, got {type(function).__name__}")
    require_count("max_recordings", max_recordings)
    ranges = _checked(ranges)
    scripts.require_sizes(function, ranges)
    return _Covering(function, ranges, device, name).run(max_recordings, on_region)


def cover_file(
    target: str, ranges: Ranges, device: str, max_recordings: int, on_region: Callable[[], None]
) -> Regions:
    """For `FILE:FUNCTION`. Each recording imports the file, so that a model that it builds has no weights."""
    path, name = scripts.split_target(target)
    if name is None:
        raise InputError("bad-argument", f"name a function of the sizes, as in {path}:step")

    def function(**sizes: Any) -> Any:
        with scripts.as_python_would_run(path):
            loaded = scripts.load_function(path, name)
        scripts.require_sizes(loaded, sizes)
        return loaded(**sizes)

    with scripts.as_python_would_run(path):
        try:
            return cover(function, ranges, device, max_recordings, name, on_region)
        except SizesError as error:
            verdict = error
    raise verdict


def _checked(ranges: Ranges) -> Ranges:
    if not isinstance(ranges, Mapping) or not ranges:
        raise InputError(
            "bad-argument", f"ranges must be like {{'S': (1, 2048)}}, got {shorten(repr(ranges))}"
        )
    for name, bounds in ranges.items():
        is_pair = isinstance(bounds, tuple | list) and [*map(type, bounds)] == [int, int]
        if not is_pair or not 0 <= bounds[0] <= bounds[1] < 2**63:
            rule = "a pair of integers with 0 <= low <= high < 2**63"
            raise InputError(
                "bad-argument", f"the range of {name} must be {rule}, got {shorten(repr(bounds))}"
            )
    return {name: (low, high) for name, (low, high) in ranges.items()}


@attrs.define
class _Covering:
    function: Callable[..., Any]
    ranges: Ranges
    device: str
    name: str
    regions: list[Region] = attrs.Factory(list)
    _has_read_values: bool = False

    def run(self, max_recordings: int, on_region: Callable[[], None]) -> Regions:
        search = Search(self.ranges)
        while True:
            try:
                point = search.smallest_uncovered()
            except UndecidableError as error:
                raise self._not_covered(error.message) from None
            is_spent = point is not None and len(self.regions) == max_recordings
            if is_spent or (point is None and self._has_read_values):
                self._try_the_largest()
            if point is None:
                return Regions(self.regions)
            if is_spent:
                raise self._not_covered(f"the smallest sizes left are {format_values(point)}")
            self.regions.append(self._region_at(point))
            search.regions.append([each.condition for each in self.regions[-1].conditions])
            on_region()

    def _try_the_largest(self) -> None:
        """Where the regions are not the whole story, try the largest sizes, and bisect from a failure."""
        point = {name: high for name, (_, high) in self.ranges.items()}
        if not self._failure_at(point):
            return
        for name, (low, high) in self.ranges.items():
            fails = partial(self._fails_with, point, name)
            point[name] = low + bisect_left(range(low, high), True, key=fails)
        self.regions = []
        if error := self._failure_at(point):
            error.args = (f"{error}\nThese sizes were found by bisection, so smaller ones may fail too.",)
            raise error

    def _fails_with(self, point: Point, name: str, size: int) -> bool:
        return self._failure_at(point | {name: size}) is not None

    def _failure_at(self, point: Point) -> SizesError | None:
        try:
            self._region_at(point)
        except SizesError as error:
            return error
        except (UndecidableError, UnsupportedError, LimitError):
            pass  # such as a value that is too expensive to compute at these sizes
        return None

    def _region_at(self, point: Point) -> Region:
        """A size of 0 is passed as a number. If the code fails, so is one of 1, and then every size."""
        obstacle = None
        for symbols in dict.fromkeys(tuple(name for name in point if point[name] >= low) for low in (1, 2)):
            try:
                return self._recorded(point, symbols, obstacle)
            except (SizesError, InputError):
                raise
            except Exception as error:
                obstacle = _place_of(error)
        # Plain numbers tell a fault of the code from one that only symbols bring about.
        try:
            return self._recorded(point, [], obstacle)
        except SizesError:
            raise
        except Exception as error:
            if isinstance(error, SymshapeError) and not isinstance(error, RejectedError):
                error.add_note(f"while recording at {format_values(point)}")
                raise
            text = str(error) if isinstance(error, SymshapeError) else f"{type(error).__name__}: {error}"
            where = _place_of(error)
            raise self._failure(point, text.removeprefix(f"{where}: "), where) from error

    def _recorded(self, point: Point, symbols: Collection[str], obstacle: Position | None) -> Region:
        numbers = {name: size for name, size in point.items() if name not in symbols}
        options = Options.of({name: point[name] for name in symbols}, self.device, None, None)
        program = record_function(partial(self.function, **numbers), options)
        statements = [*statements_in(program.entry().body)]
        places = {parse_condition(f"{name} == {size}"): obstacle for name, size in numbers.items()}
        for each in statements:
            if isinstance(each, Check) and symbols_in(each.condition) <= point.keys():  # type: ignore[arg-type]
                places.setdefault(each.condition, each.origin and each.origin.position)  # type: ignore[arg-type]
        requirements, unknown = index_requirements(program)
        for condition, where in self._index_conditions(requirements, point):
            places.setdefault(condition, where)
        conditions = tuple(Guard(each, places[each]) for each in without_implied([*places], self.ranges))
        assumptions = [
            f"{each.origin} that {each.value.args[0]}"
            for each in statements
            if isinstance(each, Assign) and isinstance(each.value, Note) and each.value.kind == "assume"
        ]
        self._has_read_values |= bool(assumptions)
        assumptions += [f"{where} that the indices are in range" for where in unknown]
        return Region(conditions, point, tuple(dict.fromkeys(assumptions)))

    def _index_conditions(
        self, requirements: list[Requirement], point: Point
    ) -> Iterable[tuple[Condition, Position | None]]:
        for each in requirements:
            condition = each.condition.form if isinstance(each.condition, SymBool) else each.condition
            if symbols_in(condition) <= point.keys():
                if not all_hold([condition], point):
                    raise self._failure(point, _out_of_range(each, point), each.where)
                yield condition, each.where

    def _failure(self, point: Point, problem: str, where: Position | None) -> SizesError:
        lines = [
            f"{self.name} fails at {format_values(point)}",
            f"  {where}: {shorten(problem, 1000)}" if where else f"  {shorten(problem, 1000)}",
            *(["It runs where:", *Regions(self.regions).lines()] if self.regions else []),
        ]
        return SizesError("\n".join(lines), point, where, self.regions)

    def _not_covered(self, reason: str) -> SizesError:
        recordings = plural(len(self.regions), "recording")
        lines = [f"{self.name} is not covered after {recordings}; {reason}", "It runs where:"]
        lines += Regions(self.regions).lines()
        if latest := [
            f"{each} comes from {each.origin}" for each in self.regions[-1].conditions if each.where
        ]:
            lines.append(f"In the last region, {', and '.join(latest[-3:])}.")
        lines.append(
            "Narrow the ranges, raise max_recordings, or keep the code from fixing a size, as int() does."
        )
        return SizesError("\n".join(lines), None, None, self.regions)


def _out_of_range(requirement: Requirement, point: Point) -> str:
    least, greatest, size = (
        evaluate(form_of(each), point) for each in (*requirement.extremes, requirement.size)
    )
    index = greatest if greatest >= size else least
    return f"{requirement.operator}: index {index} is out of range for size {size}"


def _place_of(error: Exception) -> Position | None:
    if isinstance(error, SymshapeError) and error.where:
        return error.where
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users(frame)]
    return Position(short_path(frames[-1][0].f_code.co_filename), frames[-1][1]) if frames else None
