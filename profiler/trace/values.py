"""A node's arguments and results: four parallel arrays in the file, one tree of values in Python."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, TypeAlias

import msgspec

from symshape.base import InputError, LimitError, shorten
from symshape.ops import leaves
from symshape.tensor import DType

MAX_NESTING = 32
LIST_CAP = 4097  # PyTorch drops the elements of a list after this many.
UNKNOWN = "<Unknown>"

_NO_DTYPE = "nullptr (uninitialized)"
_CPP_TYPES = {dtype.name: dtype.cpp_name for dtype in DType}
# Clang and MSVC spell the integer types differently from GCC.
_DTYPES = {cpp: dtype for dtype, cpp in _CPP_TYPES.items()} | {
    "long": "int64",
    "long long": "int64",
    "__int64": "int64",
    "short": "int16",
    "unsigned short": "uint16",
    "unsigned long": "uint64",
    "unsigned long long": "uint64",
    "unsigned __int64": "uint64",
}
_DIM_TYPES = frozenset({int, str})
_PLAIN_TYPES: dict[str, type[int | str]] = {"Int": int, "Bool": bool, "String": str}
# PyTorch writes each byte of a non-ASCII string argument as a sign-extended `\uffffffc3`.
_MANGLED_BYTES = re.compile("(?:\uffffff[89a-f][0-9a-f])+")

Dim: TypeAlias = int | str
"""An integer, or the text of a symbolic expression."""


class TensorValue(msgspec.Struct, frozen=True):
    """What a trace records of a tensor. A shape or strides of None are unknown."""

    id: int
    storage_id: int = 0
    offset: Dim = 0
    numel: Dim = 0
    itemsize: int = 0
    device: str = ""
    dtype: str | None = None
    """PyTorch's Python name, such as `float32`; None for an undefined tensor."""
    shape: tuple[Dim, ...] | None = ()
    strides: tuple[Dim, ...] | None = ()

    @property
    def is_defined(self) -> bool:
        return self.dtype is not None

    @property
    def has_storage(self) -> bool:
        """False where PyTorch gave up: for sparse and mkldnn tensors, and those with the symbolic bit."""
        return self.device != ""

    @property
    def is_concrete(self) -> bool:
        """Whether the record can be taken at its word, and holds integers alone."""
        if not self.has_storage or self.shape is None:
            return False
        return str not in map(type, (self.offset, *self.shape, *(self.strides or ())))


class DeviceValue(msgspec.Struct, frozen=True):
    name: str


class SymbolicValue(msgspec.Struct, frozen=True):
    """A SymInt, SymBool or SymFloat whose expression the mock observer recorded."""

    expression: str
    kind: str = "SymInt"


class OpaqueValue(msgspec.Struct, frozen=True):
    """A value of which only the kind is recorded, such as `Generator`."""

    kind: str


LOST = OpaqueValue("Unknown")
"""A value that torch.profiler's trace lacks, and that could not be derived."""


def unknown_tensor() -> TensorValue:
    return TensorValue(0, numel=UNKNOWN, device=UNKNOWN, dtype=UNKNOWN, shape=None, strides=None)


def dtype_of_cpp_type(name: str) -> str | None:
    """PyTorch's Python name, or the C++ one if it is not modelled. None is that of an undefined tensor."""
    return None if name == _NO_DTYPE else _DTYPES.get(name.replace("struct ", ""), name)


Value: TypeAlias = (
    "bool | int | float | str | TensorValue | DeviceValue | SymbolicValue | OpaqueValue"
    " | list[Value] | tuple[Value, ...] | None"
)


class Operands(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The inputs or the outputs of a node, as the file holds them. Strides came with schema 1.1.1."""

    values: list[Any]
    shapes: list[Any]
    types: list[str]
    strides: list[Any] | None = None
    extra: dict[str, Any] | None = msgspec.field(default=None, name="<unknown fields>")

    @classmethod
    def of(cls, values: Iterable[Value]) -> "Operands":
        return cls(*_encode_all(values))

    def decode(self) -> list[Value]:
        return _decode_all(self.values, self.shapes, self.types, self.strides, 0)


def tensors_in(values: Iterable[Value]) -> Iterator[TensorValue]:
    """The defined tensors, at any depth, in order."""
    return (value for value in leaves(values) if isinstance(value, TensorValue) and value.is_defined)


def map_tensors(change: Callable[[TensorValue], TensorValue], values: Iterable[Value]) -> list[Value]:
    """The values with each tensor changed, in lists too."""
    return [
        change(each)
        if type(each) is TensorValue
        else map_tensors(change, each)
        if type(each) is list
        else each
        for each in values
    ]


def _malformed(what: str, found: object) -> InputError:
    return InputError("bad-value", f"expected {what}, but found {shorten(repr(found), 60)}")


def _decode_all(values: Any, shapes: Any, types: Any, strides: Any, depth: int) -> list[Value]:
    if depth > MAX_NESTING:
        raise LimitError(f"lists are nested deeper than the limit of {MAX_NESTING}")
    if type(values) is not list or len(values) != len(types):
        raise _malformed(f"one value for each of {len(types)} types", values)
    if type(shapes) is not list or len(shapes) != len(types):
        raise _malformed(f"one shape for each of {len(types)} types", shapes)
    if strides is not None and type(strides) is not list:
        raise _malformed("a list of strides", strides)
    # A Triton kernel's last argument has no entry in the strides.
    all_strides = chain(strides or (), repeat(None))
    return list(map(_decode, values, shapes, types, all_strides, repeat(depth)))


def _decode(value: Any, shape: Any, kind: str, strides: Any, depth: int) -> Value:
    if kind in _PLAIN_TYPES:
        if type(value) is not _PLAIN_TYPES[kind]:
            raise _malformed(f"a value of type {kind}", value)
        return _MANGLED_BYTES.sub(_unmangle, value) if isinstance(value, str) else value
    if kind.startswith("Tensor("):
        return _decode_tensor(value, shape, kind[7:-1], strides)
    if kind == "None":
        return None
    if kind.startswith(("GenericList[", "Tuple[")):
        items = _decode_all(value, shape, _element_types(kind), strides, depth + 1)
        return tuple(items) if kind.startswith("Tuple") else items
    if kind == "Double":
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            raise _malformed("a Double", value) from None
    if type(value) is str and value != f"<{kind}>":
        if kind == "Device":
            return DeviceValue(value)
        if kind.startswith("Sym"):
            return SymbolicValue(value, kind)
    return OpaqueValue(kind)


def _unmangle(found: re.Match[str]) -> str:
    return bytes.fromhex(found[0].replace("\uffffff", "")).decode(errors="replace")


@functools.lru_cache(maxsize=1024)
def _element_types(kind: str) -> list[str]:
    inner = kind[kind.index("[") + 1 : -1]
    elements, start, depth = [], 0, 0
    for found in re.finditer(r"[\[\],]", inner):
        depth += (found[0] == "[") - (found[0] == "]")
        if found[0] == "," and depth == 0:
            elements.append(inner[start : found.start()].strip())
            start = found.end()
    return [*elements, inner[start:].strip()] if inner else []


def _decode_tensor(value: Any, shape: Any, cpp_type: str, strides: Any) -> TensorValue:
    if type(value) is not list or len(value) != 6:
        raise _malformed("a tensor's six fields", value)
    tensor_id, storage_id, offset, numel, itemsize, device = value
    if not (type(tensor_id) is type(storage_id) is type(itemsize) is int and type(device) is str):
        raise _malformed("a tensor's ids, item size and device", value)
    if type(offset) not in _DIM_TYPES or type(numel) not in _DIM_TYPES:
        raise _malformed("a tensor's offset and number of elements", value)
    sizes = _decode_dims(shape, "a shape")
    for size in shape:
        if type(size) is int and size < 0:
            raise _malformed("a shape without negative sizes", shape)
    steps = None if strides is None else _decode_dims(strides, "strides")
    dtype = dtype_of_cpp_type(cpp_type)
    return TensorValue(tensor_id, storage_id, offset, numel, itemsize, device, dtype, sizes, steps)


def _decode_dims(dims: Any, what: str) -> tuple[Dim, ...] | None:
    if type(dims) is not list or not _DIM_TYPES.issuperset(map(type, dims)):
        raise _malformed(what, dims)
    return None if dims == [UNKNOWN] else tuple(dims)


def _encode_all(values: Iterable[Value]) -> tuple[list[Any], list[Any], list[str], list[Any]]:
    written, shapes, types, strides = list(map(list, zip(*map(_encode, values)))) or ([], [], [], [])
    return written, shapes, types, strides


def _encode(value: Value) -> tuple[Any, Any, str, Any]:
    if isinstance(value, TensorValue):
        fields = [value.id, value.storage_id, value.offset, value.numel, value.itemsize, value.device]
        cpp_type = _NO_DTYPE if value.dtype is None else _CPP_TYPES.get(value.dtype, value.dtype)
        return fields, _encode_dims(value.shape), f"Tensor({cpp_type})", _encode_dims(value.strides)
    if isinstance(value, (list, tuple)):
        items, shapes, types, strides = _encode_all(value)
        container = "GenericList" if isinstance(value, list) else "Tuple"
        return items, shapes, f"{container}[{','.join(types)}]", strides
    written, kind = _encode_scalar(value)
    return written, [], kind, []


def _encode_dims(dims: tuple[Dim, ...] | None) -> list[Dim]:
    return [UNKNOWN] if dims is None else list(dims)


def _encode_scalar(value: Value) -> tuple[Any, str]:
    match value:
        case bool():
            return value, "Bool"
        case int():
            return value, "Int"
        case float():
            return round(value, 6) if math.isfinite(value) else str(value), "Double"
        case str():
            return value, "String"
        case DeviceValue():
            return value.name, "Device"
        case SymbolicValue():
            return value.expression, value.kind
        case OpaqueValue():
            return f"<{value.kind}>", value.kind
    return "<None>", "None"


def format_dims(dims: tuple[Dim, ...] | None) -> str:
    return "[?]" if dims is None else f"[{', '.join(map(str, dims))}]"


def format_shape(tensor: TensorValue) -> str:
    """PyTorch gives a symbolic tensor the shape of a scalar, which is not to be believed."""
    return format_dims(tensor.shape if tensor.has_storage or tensor.shape else None)


def format_value(value: Value) -> str:
    """A value for people to read, without ids."""
    match value:
        case TensorValue():
            return f"{value.dtype}{format_shape(value)}" if value.is_defined else "undefined"
        case list() | tuple():
            items = ", ".join(map(format_value, value))
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        case DeviceValue():
            return value.name
        case SymbolicValue():
            return value.expression
        case OpaqueValue():
            return f"<{value.kind}>"
    return repr(value)
