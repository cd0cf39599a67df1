"""Match a call's arguments to a schema, and put them in the one form that rules and observers see.

That form is positional and complete: defaults are filled in, lists are tuples, enums and devices are
objects, and a number that stands for a tensor is a wrapped 0-d tensor.
"""

import enum
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NoReturn, TypeAlias

from symshape.base import InputError, RejectedError, UnsupportedError, did_you_mean, shorten
from symshape.devices import Device, device
from symshape.dims import SymBool, SymFloat, SymInt, from_sympy, is_sympy
from symshape.ops.foreign import foreign_object
from symshape.ops.schema import Argument, Schema
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import INT64_MAX, DType, Layout, MemoryFormat, Storage, make_meta

Converter: TypeAlias = Callable[[Any], Any]
_INT64_MIN = -INT64_MAX - 1
_UINT64_MAX = (1 << 64) - 1
_REQUIRED = object()
# PyTorch's Python API lets a number stand for a tensor in these, rather than pick their Scalar overloads.
_NUMBERS_AS_TENSORS = {
    "add",
    "sub",
    "mul",
    "div",
    "floor_divide",
    "true_divide",
    "divide",
    "multiply",
    "subtract",
}


class Undefined(enum.Enum):
    """PyTorch's undefined tensor, which C++ passes for an absent one. Rules get None for it."""

    TENSOR = "undefined"

    def __str__(self) -> str:
        return "undefined"

    __repr__ = __str__


UNDEFINED = Undefined.TENSOR


class Unreadable:
    """What a rule gets for an undefined tensor where the schema has no `None`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"the undefined {self._name}"

    def __getattr__(self, attribute: str) -> NoReturn:
        raise self.error()

    def __len__(self) -> NoReturn:
        raise self.error()

    def error(self) -> RejectedError:
        return RejectedError("bad-argument", f"{self._name} is undefined, but the operator reads it")


class _Mismatch(Exception):
    pass


def scalar_dtype(value: object) -> DType:
    """The widest dtype of a Python number's kind."""
    if isinstance(value, bool | SymBool):
        return DType.bool
    if isinstance(value, int | SymInt):
        return DType.int64
    if isinstance(value, Unreadable):
        raise value.error()
    return DType.complex128 if isinstance(value, complex) else DType.float64


def wrap_number(value: object) -> Tensor:
    """The 0-d tensor that stands for a Python number. It promotes as weakly as the number does."""
    meta = make_meta((), (), 0, scalar_dtype(value), is_wrapped_number=True)
    return new_tensor(meta, Storage(meta))


def _is_formula(value: object) -> bool:
    return is_sympy(value) and not isinstance(value, numbers.Number)


def _to_exact_int(value: Any) -> Any:
    if isinstance(value, bool) or not (
        isinstance(value, (int, SymInt, numbers.Integral)) or _is_formula(value)
    ):
        raise _Mismatch
    return value


def _to_int(value: Any) -> Any:
    if (type(value) is int and _INT64_MIN <= value <= INT64_MAX) or type(value) is SymInt:
        return value
    if _is_formula(value):
        return _to_int(from_sympy(value))
    if not isinstance(value, numbers.Integral | SymBool):
        raise _Mismatch
    number = int(operator.index(value))
    if not _INT64_MIN <= number <= INT64_MAX:
        raise RejectedError("overflow", f"an integer of {number.bit_length()} bits does not fit in int64")
    return number


def _to_float(value: Any) -> Any:
    if type(value) is float or isinstance(value, SymFloat):
        return value
    if _is_formula(value):
        value = from_sympy(value)
    return value / 1 if isinstance(value, SymInt) else float(_to_real(value))


def _to_real(value: Any) -> Any:
    if isinstance(value, numbers.Integral):
        return int(value) if 0 <= int(value) <= _UINT64_MAX else _to_int(value)
    if not isinstance(value, numbers.Real):
        raise _Mismatch
    return float(value)


def _to_scalar(value: Any) -> Any:
    if _is_formula(value):
        value = from_sympy(value)
    return (
        value if isinstance(value, float | bool | complex | SymInt | SymFloat | SymBool) else _to_real(value)
    )


def _to_bool(value: Any) -> bool:
    if not isinstance(value, int | SymBool):
        raise _Mismatch
    return bool(value)


def _to_tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else wrap_number(_to_scalar(value))


def _to_device(value: Any) -> Device:
    return device(_only(str, Device)(value))


def _only(*kinds: type, unless: Any = ()) -> Converter:
    def convert(value: Any) -> Any:
        if not isinstance(value, kinds) or isinstance(value, unless):
            raise _Mismatch
        return value

    return convert


def _to_member(kind: type[DType | Layout | MemoryFormat]) -> Converter:
    """An enum member, or its c10 number as traces and schemas write it."""
    by_code = {member.code: member for member in kind}

    def convert(value: Any) -> Any:
        if type(value) is int and kind is DType and value not in by_code and 0 <= value < max(by_code):
            raise UnsupportedError("other-dtype", f"PyTorch's dtype number {value} is not modelled")
        return by_code[value] if type(value) is int and value in by_code else _only(kind)(value)

    return convert


_CONVERTERS: dict[str, Converter] = {
    "Tensor": _to_tensor,
    "int": _to_int,
    "SymInt": _to_int,
    "float": _to_float,
    "bool": _to_bool,
    "Scalar": _to_scalar,
    "str": _only(str),
    "Device": _to_device,
    "ScalarType": _to_member(DType),
    "Layout": _to_member(Layout),
    "MemoryFormat": _to_member(MemoryFormat),
}
# Values of these types need no converting.
_READY_TYPES = {
    "Tensor": Tensor,
    "float": float,
    "bool": bool,
    "ScalarType": DType,
    "MemoryFormat": MemoryFormat,
}
# Choosing among overloads is stricter: `x.std(1)` names a dim, and `x.view(4)` no dtype.
_EXACT_CONVERTERS = _CONVERTERS | {
    "Tensor": _only(Tensor),
    "int": _to_exact_int,
    "SymInt": _to_exact_int,
    "bool": _only(bool, SymBool),
    "ScalarType": _only(DType),
    "Layout": _only(Layout),
    "MemoryFormat": _only(MemoryFormat),
}


@cache
def _converter(type_name: str, exact: bool = False) -> Converter:
    if type_name.endswith("?"):
        inner = _converter(type_name[:-1], exact)
        return lambda value: None if value is None or value is UNDEFINED else inner(value)
    if type_name.endswith("]"):
        element, _, length = type_name[:-1].rpartition("[")
        if element == "bool" and length:
            return _to_flags(int(length))
        return _to_list(_converter(element, exact), int(length or 0) if element in ("int", "SymInt") else 0)
    # Generators, process groups and the like are opaque.
    return (_EXACT_CONVERTERS if exact else _CONVERTERS).get(type_name, lambda value: value)


def _to_flags(count: int) -> Converter:
    def convert(value: Any) -> tuple[bool, ...]:
        if not isinstance(value, (list, tuple)) or len(value) != count:
            raise _Mismatch
        return tuple(map(_to_bool, value))

    return convert


def _to_list(element: Converter, repeats: int) -> Converter:
    def convert(value: Any) -> tuple[Any, ...]:
        if isinstance(value, (list, tuple)):
            if element is _to_int:
                for item in value:
                    if type(item) is not int or not _INT64_MIN <= item <= INT64_MAX:
                        break
                else:
                    return tuple(value)
            return tuple(map(element, value))
        if not repeats:
            raise _Mismatch
        return (element(value),) * repeats

    return convert


class Binder:
    def __init__(self, schema: Schema, *, any_may_be_undefined: bool = False) -> None:
        self._any_may_be_undefined = any_may_be_undefined
        self._schema = schema
        self._positions = {argument.name: index for index, argument in enumerate(schema.arguments)}
        self._positional_count = sum(not argument.keyword_only for argument in schema.arguments)
        self._converters = [_converter(argument.type) for argument in schema.arguments]
        self._ready_types = [_READY_TYPES.get(argument.type.rstrip("?")) for argument in schema.arguments]
        self._defaults = [
            convert(argument.default) if argument.has_default else _REQUIRED
            for argument, convert in zip(schema.arguments, self._converters)
        ]
        self._fewest = max((i + 1 for i, each in enumerate(self._defaults) if each is _REQUIRED), default=0)
        """How many arguments by position leave none missing."""

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        if len(args) > self._positional_count:
            raise self._error(f"it takes {self._positional_count} positional arguments, got {len(args)}")
        bound = self._defaults.copy()
        ready_types, converters = self._ready_types, self._converters
        given = [*enumerate(args), *self._by_position(kwargs, len(args))] if kwargs else enumerate(args)
        for index, value in given:
            try:
                bound[index] = value if type(value) is ready_types[index] else converters[index](value)
            except _Mismatch:
                argument = self._schema.arguments[index]
                is_absent = value is UNDEFINED or (value is None and argument.type == "Tensor")
                if not is_absent or not self._any_may_be_undefined:
                    raise self._wrong_type(argument, value) from None
                bound[index] = None
            except InputError as error:
                raise self._error(error.message) from None
        if len(args) < self._fewest:
            for index in range(len(args), self._fewest):
                if bound[index] is _REQUIRED:
                    raise self._error(f"the argument {self._schema.arguments[index].name} is missing")
        return tuple(bound)

    def as_observed(
        self, bound: tuple[Any, ...], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        """Unlike a rule, an observer can tell an undefined tensor from None."""
        given = [*enumerate(args), *self._by_position(kwargs, len(args))]
        undefined = {index for index, value in given if value is UNDEFINED}
        return (
            tuple(UNDEFINED if i in undefined else value for i, value in enumerate(bound))
            if undefined
            else bound
        )

    def fits_exactly(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        """Whether a call that binds also needs no loose conversion."""
        takes_numbers = self._schema.base_name.removeprefix("aten::").rstrip("_") in _NUMBERS_AS_TENSORS
        try:
            for index, value in [*enumerate(args), *self._by_position(kwargs, len(args))]:
                type_name = self._schema.arguments[index].type
                _converter(type_name, not (takes_numbers and type_name == "Tensor"))(value)
        except _Mismatch:
            return False
        return True

    def _by_position(self, kwargs: Mapping[str, Any], taken: int) -> list[tuple[int, Any]]:
        for name in kwargs:
            if name not in self._positions:
                raise self._error(f"it has no argument {shorten(name)}{did_you_mean(name, self._positions)}")
            if self._positions[name] < taken:
                raise self._error(f"the argument {name} is given twice")
        return [(self._positions[name], value) for name, value in kwargs.items()]

    def _wrong_type(self, argument: Argument, value: object) -> RejectedError:
        if problem := foreign_object(value):
            return RejectedError("schema-mismatch", f"{argument.name} {problem}", operator=self._schema.name)
        shown = "a tensor" if isinstance(value, Tensor) else shorten(repr(value))
        return self._error(f"{argument.name} must be {argument.type}, got {shown}")

    def _error(self, problem: str) -> RejectedError:
        message = f"{problem}; the schema is {self._schema}"
        return RejectedError("schema-mismatch", message, operator=self._schema.name)
