"""What a run gave, as plain data, and the ways in which two runs differ."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import attrs

from symshape.base import shorten
from symshape.dims import (
    Guard,
    Int,
    SymBool,
    SymFloat,
    SymInt,
    evaluate,
    format_expr,
    holds,
    known,
    substitute,
    symbols_in,
    symbols_of,
)
from symshape.generation.aspects import Aspect, aspects
from symshape.ops import Tensor, leaves
from symshape.ops.results import map_values
from symshape.tensor import DType, Shape, Snapshot

CODING_MISTAKES = (NameError, AttributeError, ImportError)
"""No code raises these to refuse its input."""
UNKNOWN: Any = object()
"""A number that only the data can settle. It equals any other."""
Ignorable: TypeAlias = Literal[Aspect, "accepts_more", "specialization", "bounds"]


def ignored(names: str | Collection[str]) -> frozenset[str]:
    return aspects(names, get_args(Ignorable))


@attrs.frozen(eq=False, repr=False)
class Seen(Snapshot):
    """A tensor of any library, read in full: an accessor that fails is a finding, not an unknown."""

    if TYPE_CHECKING:
        sizes: Shape
        strides: Shape
        offset: Int
    storages: frozenset[object] = frozenset()
    """Aliases have one in common. A wrapper subclass has its own and those of the tensors in it."""
    aliases: tuple[str, ...] = ()
    """The arguments, and perhaps the earlier results, whose storage it shares."""

    @classmethod
    def of(
        cls, geometry: tuple[Shape, Shape, Int], dtype: DType, device: object, *storages: object
    ) -> "Seen":
        sizes, strides, offset = geometry
        kind = dtype.name, dtype.itemsize, str(device)
        return cls(*kind, sizes=sizes, strides=strides, offset=offset, storages=frozenset(storages))

    def __repr__(self) -> str:
        storage = f"aliases {' and '.join(self.aliases)}" if self.aliases else "new storage"
        place = "" if self.device == "cpu" else f" on {self.device}"
        geometry = f"sizes={list(self.sizes)} strides={list(self.strides)} offset={self.offset}"
        return f"{self.dtype}{place} {geometry}, {storage}"


@attrs.frozen(eq=False)
class Outcome:
    result: Any = None
    """With `Seen` for tensors, and lists for sequences."""
    error: Exception | None = None
    arguments: Mapping[str, Seen] = attrs.Factory(dict)
    """The tensor arguments after the run, which may have changed them."""
    checks: Sequence[Guard] = ()
    """What it assumed of data-dependent sizes. Where one fails, it makes no claim."""

    def __str__(self) -> str:
        if self.error is None:
            return repr(self.result)
        return f"raises {type(self.error).__name__}: {str(self.error).partition(chr(10))[0][:300]}"

    def mapped(self, change: Callable[[Any], Any]) -> "Outcome":
        """With each size, stride, offset and scalar changed."""

        def convert(value: Any) -> Any:
            if not isinstance(value, Seen):
                return change(value)
            sizes, strides, offset = map_values(change, (value.sizes, value.strides, value.offset))
            return attrs.evolve(value, sizes=sizes, strides=strides, offset=offset)

        result, arguments = map_values(convert, (self.result, self.arguments))
        return attrs.evolve(self, result=result, arguments=arguments)


def read_symshape(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    geometry = value.shape, value.stride(), value.storage_offset()
    return Seen.of(geometry, value.dtype, value.device, value.untyped_storage())


def observe(
    run: Callable[[], Any],
    arguments: Mapping[str, Any],
    read: Callable[[Any], Any] = read_symshape,
    among_results: bool = False,
) -> Outcome:
    """Run something that uses the arguments. `read` turns each tensor into a `Seen`.

    `among_results` also notes which results alias each other.
    """
    try:
        result = run()
    except Exception as error:
        return Outcome(error=error)
    after = {name: read(value) for name, value in _flattened(arguments)}
    readings = {name: each for name, each in after.items() if isinstance(each, Seen)}
    earlier = dict(readings)

    def describe(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, Mapping):
            return {key: describe(item) for key, item in value.items()}
        if not isinstance(reading := read(value), Seen):
            return reading
        aliases = tuple(name for name, each in earlier.items() if each.storages & reading.storages)
        if among_results:
            earlier[f"result {len(earlier) - len(readings)}"] = reading
        return attrs.evolve(reading, aliases=aliases)

    return Outcome(describe(result), None, readings)


def _flattened(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from _flattened({f"{name}[{key!r}]": item for key, item in items})
        else:
            yield name, value


def differences(
    expected: Outcome, actual: Outcome, ignore: Collection[str] = (), point: Mapping[str, int] | None = None
) -> list[str]:
    """The aspects in which they differ, when the symbols that `point` names have its values."""
    if expected.error is not None or actual.error is not None:
        agree = expected.error is not None and actual.error is not None
        is_excused = "rejection" in ignore and not isinstance(actual.error, CODING_MISTAKES)
        is_excused |= "accepts_more" in ignore and actual.error is None
        return [] if agree or is_excused else ["rejection"]
    comparison = _Comparison(ignore, dict(point or {}), expected.checks)
    comparison.solve(expected.result, actual.result)
    if comparison.breaks_a_check(comparison.point):
        return []
    found = list(comparison.of_values(expected.result, actual.result))
    for name, before in expected.arguments.items():
        if not found and any(comparison.of_values(before, actual.arguments[name])):
            found.append(f"what becomes of {name} ({before} against {actual.arguments[name]})")
    return list(dict.fromkeys(found))


@attrs.frozen
class _Comparison:
    ignore: Collection[str]
    point: dict[str, int]
    checks: Sequence[Guard]

    def breaks_a_check(self, point: Mapping[str, int]) -> bool:
        return any(
            symbols_in(each.condition) <= point.keys() and not each.holds(point) for each in self.checks
        )

    def solve(self, a: Any, b: Any) -> None:
        """Give each data-dependent symbol of the model the value that a real run found for it."""
        for x, y in zip(sizes_and_scalars(a), sizes_and_scalars(b)):
            unknown = symbols_of(x.form) - self.point.keys() if isinstance(x, SymInt) else ()
            if len(unknown) == 1 and isinstance(y, int):
                (name,) = unknown
                low, high = x.env.bounds(x.env.symbols[name])
                for value in (y, *range(min(y, _MAX_SOLUTION))):
                    in_range = (low is None or low <= value) and (high is None or value <= high)
                    fits = in_range or self.breaks_a_check({name: value})
                    if fits and evaluate(x.form, self.point | {name: value}) == y:
                        self.point[name] = value
                        break

    def of_values(self, a: Any, b: Any) -> Iterator[str]:
        if isinstance(a, Seen) and isinstance(b, Seen):
            yield from (aspect for aspect in self._of_tensors(a, b) if aspect not in self.ignore)
        elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            for x, y in zip(a, b):
                yield from self.of_values(x, y)
        elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            for key in a:
                yield from self.of_values(a[key], b[key])
        elif isinstance(a, Seen | list | dict) or isinstance(b, Seen | list | dict):
            yield "structure"
        elif not self._same([a], [b]):
            yield f"value ({shorten(repr(a))} against {shorten(repr(b))})"

    def _of_tensors(self, a: Seen, b: Seen) -> Iterator[str]:
        if not self._same(a.sizes, b.sizes):
            yield "sizes"
        elif not self._same(self._strides(a), self._strides(b)):
            yield "strides"
        if not self._same([a.offset], [b.offset]):
            yield "offset"
        if a.dtype != b.dtype:
            yield "dtype"
        if a.device != b.device:
            yield "device"
        if a.aliases != b.aliases and not (
            "empty_aliasing" in self.ignore and 0 in map(self._value, a.sizes)
        ):
            yield "aliasing"

    def _strides(self, tensor: Seen) -> Sequence[Int]:
        if "unused_strides" not in self.ignore:
            return tensor.strides
        sizes = [self._value(size) for size in tensor.sizes]
        return [] if 0 in sizes else [stride for size, stride in zip(sizes, tensor.strides) if size != 1]

    def _same(self, a: Sequence[Any], b: Sequence[Any]) -> bool:
        return len(a) == len(b) and all(map(self._are_equal, a, b))

    def _are_equal(self, a: Any, b: Any) -> bool:
        x, y = self._value(a), self._value(b)
        if x == y or x is UNKNOWN or y is UNKNOWN:
            return True
        if not (isinstance(x, str) and isinstance(a, SymInt) and isinstance(b, SymInt)):
            return False
        # The second run may know more of a data-dependent size, and so write `u0` for `max(u0, 1)`.
        rest = substitute(a.form, self.point)
        assert not isinstance(rest, int)
        return symbols_of(rest) <= b.env.symbols.keys() and known(SymInt(rest, b.env) == b)

    def _value(self, value: Any) -> Any:
        """A number if the point settles it. Otherwise text, which is equal for equal expressions."""
        if isinstance(value, SymInt):
            if symbols_of(value.form) <= self.point.keys():
                return evaluate(value.form, self.point)
            rest = substitute(value.form, self.point)
            return rest if isinstance(rest, int) else format_expr(rest)
        if isinstance(value, SymBool):
            return holds(value.form, self.point) if symbols_in(value.form) <= self.point.keys() else UNKNOWN
        return UNKNOWN if isinstance(value, SymFloat) else value


_MAX_SOLUTION = 1000


def sizes_and_scalars(result: Any) -> Iterator[Any]:
    for leaf in leaves([result]):
        yield from leaf.sizes if isinstance(leaf, Seen) else [leaf]
