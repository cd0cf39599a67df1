"""Values of the case format, to and from the model's own."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from symshape.base import InputError, shorten
from symshape.devices import Device, device
from symshape.dims import Int, SymBool, SymFloat, SymInt, instantiate, parse_expr
from symshape.ops import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, Storage

_ENUMS: dict[str, type[DType | Layout | MemoryFormat]] = {
    "dtype": DType,
    "layout": Layout,
    "memory_format": MemoryFormat,
}


def malformed(what: str, value: object) -> InputError:
    return InputError("bad-case", f"expected {what}, got {shorten(repr(value))}")


def decode_int(value: Any, symbols: Mapping[str, Int]) -> Int:
    if type(value) is int:
        return value
    if not isinstance(value, str):
        raise malformed("an integer or an expression", value)
    return instantiate(parse_expr(value), symbols)


def decode_value(value: Any, symbols: Mapping[str, Int]) -> Any:
    match value:
        case list():
            return [decode_value(item, symbols) for item in value]
        case dict() if len(value) != 1:
            raise malformed("an object with one key", value)
        case {"tensor": fields}:
            return _decode_tensor(fields, symbols)
        case {"sym": text}:
            return decode_int(text, symbols)
        case {"device": str(text)}:
            return device(text)
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case dict():
            return _decode_member(*next(iter(value.items())))
    return value


def _decode_member(kind: str, name: Any) -> Any:
    if kind not in _ENUMS:
        raise malformed("a tensor, sym, dtype, device, layout, memory_format or float", {kind: name})
    if not isinstance(name, str) or name not in _ENUMS[kind].__members__:
        raise malformed(f"a {kind}", name)
    return _ENUMS[kind][name]


def _decode_tensor(fields: Any, symbols: Mapping[str, Int]) -> Tensor:
    match fields:
        case {"sizes": list(sizes), "strides": list(strides), "dtype": dtype}:
            return Tensor(
                [decode_int(size, symbols) for size in sizes],
                [decode_int(stride, symbols) for stride in strides],
                decode_int(fields.get("offset", 0), symbols),
                dtype=_decode_member("dtype", dtype),
                storage=Storage(),
            )
    raise malformed("a tensor with sizes, strides, offset and dtype", fields)


def encode_int(value: Int) -> int | str:
    return value if isinstance(value, int) else str(value)


def encode_value(value: Any, arguments: Sequence[Any] = ()) -> Any:
    """A tensor that shares a storage with one of `arguments` gets that position as its `alias`."""
    match value:
        case Tensor():
            return {"tensor": _encode_tensor(value, arguments)}
        case Device():
            return {"device": str(value)}
        case list() | tuple():
            return [encode_value(item, arguments) for item in value]
        case SymInt() | SymBool() | SymFloat():
            return {"sym": str(value)}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case DType() | Layout() | MemoryFormat():
            return {key: value.name for key, kind in _ENUMS.items() if isinstance(value, kind)}
    return value


def _encode_tensor(tensor: Tensor, arguments: Sequence[Any]) -> dict[str, Any]:
    fields = {
        "sizes": [encode_int(size) for size in tensor.shape],
        "strides": [encode_int(stride) for stride in tensor.stride()],
        "offset": encode_int(tensor.storage_offset()),
        "dtype": tensor.dtype.name,
    }
    for position, argument in enumerate(arguments):
        if isinstance(argument, Tensor) and argument.untyped_storage() is tensor.untyped_storage():
            return fields | {"alias": position}
    return fields
