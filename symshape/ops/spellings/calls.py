"""Turn an operator's name into a function or method that takes arguments as PyTorch's Python API does."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

from symshape.dims import SymBool, SymFloat, SymInt
from symshape.ops.namespace import aten
from symshape.ops.subclassing import Overridable

if TYPE_CHECKING:
    from symshape.ops.tensor import Tensor

Spelling: TypeAlias = "Callable[..., Tensor]"
Value = TypeVar("Value", covariant=True)
NUMBERS = (int, float, SymInt, SymFloat, SymBool, numbers.Complex)
_OPERANDS = (Overridable, *NUMBERS)
_SCHEMA_NAMES = {"input": "self", "axis": "dim", "keepdims": "keepdim"}


class Attribute(Protocol[Value]):
    """A `property` whose type is known."""

    def __get__(self, instance: object, owner: type, /) -> Value: ...


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs:
        kwargs.pop("requires_grad", None)  # it changes no metadata
        if kwargs.get("out") is None:
            kwargs.pop("out", None)
        kwargs = {_SCHEMA_NAMES.get(key, key): value for key, value in kwargs.items()}
    return getattr(aten, name)(*args, **kwargs)


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Call the overload of `aten::{name}` that fits the arguments."
    return function


def spelling(name: str) -> Spelling:
    """It serves as a function, or in a class as a method."""
    return _named(lambda *args, **kwargs: call(name, args, kwargs), name)


def with_in_place(name: str) -> tuple[Spelling, Spelling]:
    return spelling(name), spelling(f"{name}_")


def computed(name: str) -> Attribute[Tensor]:
    """An attribute, such as `x.T`, that calls an operator."""
    return cast("Attribute[Tensor]", property(spelling(name)))


def several_results(name: str) -> Callable[..., tuple[Tensor, ...]]:
    return _named(lambda *args, **kwargs: tuple(call(name, args, kwargs)), name)


def with_indices(name: str) -> Callable[..., Any]:
    """A pair of results gets the fields `values` and `indices`."""

    def method(*args: Any, **kwargs: Any) -> Any:
        result = call(name, args, kwargs)
        return ValuesAndIndices(*result) if type(result) is tuple else result

    return _named(method, name)


def spread(name: str, position: int = 1) -> Spelling:
    """The list of integers at `position` may also be spread out: `x.view(2, 3)` for `x.view([2, 3])`."""

    def method(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position and isinstance(args[position], (int, SymInt, numbers.Integral)):
            args = (*args[:position], args[position:])
        return call(name, args, kwargs)

    return _named(method, name)


def binary(operation: str | Callable[[Any, Any], Any]) -> Callable[[Any, Any], Tensor]:
    """A Python operator. It declines an operand that is neither a tensor nor a number."""

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return (getattr(aten, operation) if isinstance(operation, str) else operation)(self, other)

    return method


def reflected(name: str) -> Callable[[Any, Any], Tensor]:
    return binary(lambda self, other: getattr(aten, name)(other, self))
