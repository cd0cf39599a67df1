"""What is not held against an operator's result: numbers that the data decides, and ignored aspects."""

from collections.abc import Collection
from typing import Any

from symshape.conformance.values import Json

_FIELDS = {"sizes": "sizes", "strides": "strides", "offset": "offset", "dtype": "dtype", "aliasing": "alias"}


def with_data_granted(got: Any, expected: Any) -> Any:
    """The result, in which whatever meets a `from_data` of the expectation is replaced by it."""
    match expected, got:
        case {"from_data": dict(bounds)}, int():
            low, high = (each if type(each := bounds.get(key)) is int else got for key in ("min", "max"))
            return expected if low <= got <= high else got
        case {"from_data": _}, str() | float() | {"sym": _} | {"float": _}:
            return expected
        case list(), list() if len(got) == len(expected):
            return list(map(with_data_granted, got, expected))
        case dict(), dict():
            return {key: with_data_granted(item, expected.get(key)) for key, item in got.items()}
    return got


def comparable(expected: Any, got: Any, ignore: Collection[str]) -> tuple[Any, Any]:
    """The two results, with only what must be equal."""
    match expected, got:
        case list(), list() if len(got) == len(expected):
            pairs = [comparable(*pair, ignore) for pair in zip(expected, got)]
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        case {"tensor": dict(wanted)}, {"tensor": dict(given)}:
            return {"tensor": _compared(wanted, wanted, ignore)}, {"tensor": _compared(given, wanted, ignore)}
    return expected, got


def _compared(fields: Json, wanted: Json, ignore: Collection[str]) -> Json:
    sizes = wanted["sizes"] if isinstance(wanted.get("sizes"), list) else []
    dropped = {field for aspect, field in _FIELDS.items() if aspect in ignore}
    if "empty_aliasing" in ignore and 0 in sizes:
        dropped.add("alias")
    # A key that is not expected is not compared, so a new tensor says that it has no alias.
    kept = {key: value for key, value in ({"alias": None} | fields).items() if key not in dropped}
    strides = kept.get("strides")
    if "unused_strides" in ignore and isinstance(strides, list) and len(strides) == len(sizes):
        kept["strides"] = [None if 0 in sizes or size == 1 else step for size, step in zip(sizes, strides)]
    return {key: kept[key] for key in (*fields, "alias") if key in kept}
