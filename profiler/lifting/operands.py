"""One argument, as each trace has it, becomes one operand of the program."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import attrs

from profiler.lifting.alignment import calls_differ
from profiler.lifting.data_flow import Records, Variable
from profiler.lifting.data_sizes import DataSizes
from profiler.lifting.numbers import Numbers
from profiler.lifting.sizes import Sizes, format_point
from profiler.replay.values import require_recorded
from profiler.trace import DeviceValue, OpaqueValue, TensorValue, Value, format_value
from symshape import program
from symshape.base import shorten
from symshape.dims import Expr
from symshape.ops import UNDEFINED
from symshape.program import Assign, Compute, Names, Operand, Var

Column: TypeAlias = tuple[Any, ...]
"""A value in each trace."""


class Scope(Protocol):
    """The top level of the program, or the inside of one call."""

    @property
    def body(self) -> list[Any]:
        """Where statements go."""

    def knows(self, records: Records) -> bool:
        """Whether the tensor was seen before."""

    def variable_for(self, records: Records, name: str, place: str) -> Variable:
        """An unknown tensor becomes an input of about that name."""


@attrs.frozen
class Use:
    """What is known of the place where a value is used. See `Numbers.integer`."""

    place: str
    name: str = "x"
    own_sizes: Sequence[Expr] = ()
    is_shape: bool = False
    bounds: Expr | None = None
    whole: Expr | None = None
    """The size of the dim that the number, or the list, is a part of."""


def _form(value: Value) -> object:
    """What may not change with the size."""
    match value:
        case list() | tuple():
            return len(value)
        case TensorValue():
            return value.dtype, value.device, len(value.shape or ())
    return type(value) if type(value) in (int, float) else value


def _describe(value: Value) -> str:
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,}"
    device = f" on {value.device}" if isinstance(value, TensorValue) and value.is_defined else ""
    return shorten(format_value(value)) + device


class Operands:
    def __init__(self, sizes: Sizes, numbers: Numbers, data: DataSizes, names: Names) -> None:
        self.values: dict[str, Variable | float] = {}
        """What the names in the operands so far stand for."""
        self._sizes = sizes
        self._numbers = numbers
        self._data = data
        self._names = names

    def require_alike(self, column: Column, place: str) -> None:
        """Raise unless the traces record all of the value, and differ in its numbers alone."""
        for value, point in zip(column, self._sizes.points):
            if _form(value) != _form(column[0]):
                first = f"{_describe(column[0])} at {format_point(self._sizes.points[0])}"
                raise calls_differ(
                    f"{place} is {first} but {_describe(value)} at {format_point(point)}", self._sizes
                )
        if isinstance(column[0], list | tuple):
            require_recorded([None] * len(column[0]))
            for index, items in enumerate(zip(*column)):
                self.require_alike(items, f"item {index} of {place}")
        elif not _can_stand_in(column[0]):
            for value in column:
                require_recorded(value)

    def of(self, column: Column, use: Use, scope: Scope) -> Operand:
        first = column[0]
        match first:
            case list() | tuple():
                return self._of_list(column, use, scope)
            case TensorValue(is_defined=True):
                variable = scope.variable_for(column, use.name, use.place)
                self.values[variable.name] = variable
                return Var(variable.name)
            case int() if type(first) is int:
                cut = use.whole if use.bounds is None else use.bounds
                return self._data.of_argument(column, use.place, use.own_sizes, cut) or self._numbers.integer(
                    column, use.place, use.own_sizes, is_shape=use.is_shape, bounds=use.bounds
                )
            case float() if len(set(map(repr, column))) > 1:
                name = self._names.fresh(use.name)
                scope.body.append(Assign(name, Compute("**", self._numbers.power(column, use.place))))
                self.values[name] = column[self._sizes.points.index(self._sizes.typical)]
                return Var(name)
        return constant(first)

    def _of_list(self, column: Column, use: Use, scope: Scope) -> Operand:
        found: list[Operand] = []
        for index, items in enumerate(zip(*column)):
            is_last = index == len(column[0]) - 1 and type(items[0]) is int
            rest = self._data.rest_of(use.whole, found) if is_last and use.whole is not None else None
            place = f"item {index} of {use.place}"
            found.append(self.of(items, attrs.evolve(use, place=place), scope) if rest is None else rest)
        return tuple(found)

    def symbolic(self, operand: Operand) -> Any:
        """What a rule takes for one that is no list. Raises `LookupError` for a tensor of unknown form."""
        if not isinstance(operand, Var):
            return self._numbers.value(operand)
        value = self.values[operand.name]
        if isinstance(value, Variable) and value.symbolic is None:
            raise LookupError(operand.name)
        return value.symbolic if isinstance(value, Variable) else value


def constant(value: Value) -> Operand:
    match value:
        case TensorValue():
            return UNDEFINED
        case DeviceValue():
            return value.name
        case OpaqueValue():
            return 1j if value.kind == "ComplexDouble" else program.OpaqueValue(value.kind)
    return value


def _can_stand_in(value: Value) -> bool:
    """A program can name an opaque object and a sparse tensor, but not a size that is not recorded."""
    if isinstance(value, TensorValue):
        return not value.has_storage and bool(value.shape) and str not in map(type, value.shape or ())
    return isinstance(value, OpaqueValue) and not value.kind.startswith("Sym")
