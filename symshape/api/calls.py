"""Turn a row of the table into a function, which in a class is a method."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from symshape.api import return_types
from symshape.api.arguments import schema_keywords, unwrapped
from symshape.api.table import Spelling
from symshape.base import RejectedError
from symshape.ops import Argument, OpPacket, Tensor, aten
from symshape.tensor import DType

_NOT_SPREAD = (list, tuple, DType)


def make_function(full_name: str, spelling: Spelling) -> Any:
    form, name = spelling.form, full_name.rpartition(".")[2]
    function = _wrapper(spelling) if form.startswith("(") else _direct(spelling)
    if form in ("spread", "several"):
        function = _spreading(function, int(full_name.startswith("Tensor.")), form == "several")
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Call the overload of `aten::{spelling.operator}` that fits the arguments."
    return property(function) if form == "attribute" else function


def _direct(spelling: Spelling) -> Callable[..., Any]:
    operator, _, results = spelling
    packet = OpPacket(f"aten::{operator}")

    def function(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            kwargs = schema_keywords(operator, kwargs)
        try:
            result = packet(*args, **kwargs)
        except RejectedError as error:
            as_numbers = error.code == "schema-mismatch" and _with_items(packet, args, kwargs)
            if not as_numbers:
                raise
            result = packet(*as_numbers[0], **as_numbers[1])
        if not results or not isinstance(result, (list, tuple)):
            return result
        return tuple(result) if results == "*" else tuple.__new__(_return_type(operator), result)

    return function


@cache
def _return_type(operator: str) -> type[tuple[Tensor, ...]]:
    return getattr(return_types, operator)


def _wrapper(spelling: Spelling) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        operator, named = unwrapped(spelling, args, kwargs)
        return getattr(aten, operator)(**named)

    return function


def _spreading(inner: Callable[..., Any], position: int, needs_several: bool) -> Callable[..., Any]:
    last = position + needs_several

    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) > last and not isinstance(args[position], _NOT_SPREAD) and type(args[-1]) is not bool:
            return inner(*args[:position], args[position:], **kwargs)
        return inner(*args, **kwargs)

    return function


def _with_items(
    packet: OpPacket, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]] | None:
    """The arguments with `item()` called on each 0-d tensor that stands for a number, if that fits."""
    for op in packet.overloads():
        arguments = op.schema.arguments
        by_name = {argument.name: argument for argument in arguments}
        if len(args) > len(arguments) or not kwargs.keys() <= by_name.keys():
            continue
        pairs = [*zip(arguments, args), *((by_name[name], value) for name, value in kwargs.items())]
        trial = [_as_number(argument, value, lambda _: 1) for argument, value in pairs]
        try:
            op.binder.bind(trial[: len(args)], dict(zip(kwargs, trial[len(args) :])))
        except RejectedError:
            continue
        values = [_as_number(argument, value, aten.item.default) for argument, value in pairs]
        return values[: len(args)], dict(zip(kwargs, values[len(args) :]))
    return None


def _as_number(argument: Argument, value: Any, item: Callable[[Tensor], Any]) -> Any:
    if argument.element_type not in ("int", "SymInt", "float", "Scalar"):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    numbers = [item(each) if isinstance(each, Tensor) and not each.dim() else each for each in items]
    return numbers if items is value else numbers[0]
