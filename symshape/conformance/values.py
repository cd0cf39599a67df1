"""Values of the case format, to and from the model's own."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from symshape.base import InputError, LimitError, did_you_mean, shorten
from symshape.devices import Device, device
from symshape.dims import Int, ShapeEnv, SymBool, SymFloat, SymInt, instantiate, parse_expr
from symshape.ops import OpOverload, Tensor, leaves
from symshape.tensor import DType, Layout, MemoryFormat, Storage

Json: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
_MAX_NESTING = 16
_MAX_LIST_LENGTH = 10_000
_MAX_SYMBOLS = 1_000
_TYPE_NAMES = {list: "a list", dict: "an object", str: "a string", bool: "true or false"}
_ENUMS: dict[str, type[DType | Layout | MemoryFormat]] = {
    "dtype": DType,
    "layout": Layout,
    "memory_format": MemoryFormat,
}
_WRITABLE = (Tensor, int, float, str, type(None), Device, *_ENUMS.values())

_parse_expr = lru_cache(1 << 10)(parse_expr)


def malformed(what: str, value: object, advice: str = "") -> InputError:
    return InputError("bad-case", f"expected {what}, got {shorten(json.dumps(value, default=repr))}{advice}")


def field(record: Json, key: str, kind: type) -> Any:
    """An optional field. One that is absent or null is the empty value of its kind."""
    value = record.get(key)
    if value is not None and not isinstance(value, kind):
        raise malformed(f"{_TYPE_NAMES[kind]} for {key}", value)
    return value or kind()


def choice(name: object, choices: Collection[str], what: str) -> str:
    if not isinstance(name, str) or name not in choices:
        raise malformed(what, name, did_you_mean(str(name), choices))
    return name


def declare_symbols(case: Json, *, use_hints: bool = True) -> ShapeEnv:
    declarations = field(case, "symbols", dict)
    if len(declarations) > _MAX_SYMBOLS:
        raise LimitError(f"a case may declare {_MAX_SYMBOLS:,} symbols, got {len(declarations):,}")
    env = ShapeEnv()
    for name, declared in declarations.items():
        if declared == {"nested": True} and name:
            env.nested_int(name)
        elif isinstance(declared, dict) and declared.keys() <= {"min", "max", "hint"}:
            env.symbol(name, **(declared if use_hints else declared | {"hint": None}))
        else:
            raise malformed(f"an object with min, max or hint for the symbol {shorten(name)}", declared)
    return env


def decode_int(value: Any, symbols: Mapping[str, Int]) -> Int:
    if type(value) is int:
        return value
    if not isinstance(value, str):
        raise malformed("an integer or an expression", value)
    return instantiate(_parse_expr(value), symbols)


def decode_value(value: Any, symbols: Mapping[str, Int], depth: int = 0) -> Any:
    match value:
        case list() if depth >= _MAX_NESTING:
            raise LimitError(f"lists are nested more than {_MAX_NESTING} deep")
        case list() if len(value) > _MAX_LIST_LENGTH:
            raise LimitError(f"a list may have {_MAX_LIST_LENGTH:,} items, got {len(value):,}")
        case list():
            return [decode_value(item, symbols, depth + 1) for item in value]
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
    return _ENUMS[kind][choice(name, _ENUMS[kind].__members__, f"a {kind}")]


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


def encode_call(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Json | None:
    """The case of a call on plain tensors, or `None` if the format has no way to write an argument."""
    if not all(isinstance(leaf, _WRITABLE) for leaf in leaves([*args, *kwargs.values()])):
        return None
    types = {each.name: each.element_type for each in op.schema.arguments}

    def encode(name: str, value: Any) -> Any:
        return encode_value(device(value) if types[name] == "Device" and value else value)

    return {
        "op": op.name,
        "args": list(map(encode, types, args)),
        "kwargs": {name: encode(name, value) for name, value in kwargs.items()},
    }


def _encode_tensor(tensor: Tensor, arguments: Sequence[Any]) -> Json:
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


def extents(value: Any) -> Iterator[tuple[int, str]]:
    """For each tensor inside, its dtype and how many elements it has or spans. A size of 0 counts as 1."""
    match value:
        case {"tensor": {"sizes": list(sizes), "strides": list(strides), "offset": offset, "dtype": dtype}}:
            # An expression, or a number that the data decides, counts as little.
            steps = [(max(a, 1), b) for a, b in zip(sizes, strides) if type(a) is int and type(b) is int]
            span = sum((size - 1) * stride for size, stride in steps) + (offset if type(offset) is int else 0)
            yield max(span + 1, math.prod([size for size, _ in steps])), dtype
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, dict | list):
                    yield from extents(item)
