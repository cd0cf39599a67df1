"""Files of vectors, one JSON line each."""

import json
from collections.abc import Iterable
from typing import Any

from symshape.base import InputError, PathLike, Position, read_lines, source_name, write_pieces
from symshape.conformance.answers import MAX_LINE_LENGTH, parse_line
from symshape.conformance.rules import Vector
from symshape.conformance.values import FORMAT_VERSION, Json, field, malformed
from symshape.ops import leaves

_HEADER_KEYS = ("format", "id", "rule", "needs", "expect")
_INTEGER_KEYS = ("sizes", "strides", "offset")
_MAX_DEPTH = 32


def write_vectors(path: PathLike, vectors: Iterable[Vector]) -> None:
    write_pieces(path, (json.dumps(vector.to_json()) + "\n" for vector in vectors))


def read_vectors(path: PathLike) -> list[Vector]:
    """An id is made anew from the rule and the case, so one that was edited cannot go stale."""
    vectors = []
    for number, line in read_lines(path, MAX_LINE_LENGTH):
        try:
            if isinstance(line, InputError):
                raise line
            vectors.append(_vector(parse_line(line)))
        except InputError as error:
            error.where = Position(source_name(path), number)
            raise
    if not vectors:
        raise InputError("no-vectors", "the file holds no vector", Position(source_name(path)))
    return vectors


def _vector(record: Any) -> Vector:
    if not isinstance(record, dict) or not record.keys() & {"op", "kind", "claim"}:
        raise malformed("an object with an op, a claim or a kind", record)
    _check_parts(record)
    if record.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise malformed(f"format {FORMAT_VERSION}, the newest that this release reads", record["format"])
    rule = field(record, "rule", str) or field(record, "op", str)
    if not rule or "expect" not in record:
        raise malformed("a vector, which is a case with a rule and what to expect", record)
    if "tensor" in record and not isinstance(record["tensor"], dict):
        raise malformed("an object for tensor", record["tensor"])
    _check_expectation(record["expect"], "op" in record)
    return Vector(rule, {key: record[key] for key in record if key not in _HEADER_KEYS}, record["expect"])


def _check_parts(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise InputError("limit", f"a vector may be nested {_MAX_DEPTH} deep")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_parts(item, depth + 1)
    # A tool that writes 2.0 for 2 would make a right implementation fail.
    if isinstance(value, dict) and float in map(type, leaves(map(value.get, _INTEGER_KEYS))):
        raise malformed("integers for sizes, strides and offset", value)


def _check_expectation(expect: Any, is_operator: bool) -> None:
    """An expectation that asks for nothing would pass any answer."""
    match expect:
        case {"any_of": [_, *_] as options}:
            for option in options:
                _check_expectation(option, is_operator)
        case {"any_of": _}:
            raise malformed("a list of expectations for any_of", expect)
        case {"points": [_, *_] as points} if is_operator and all(map(_is_point, points)):
            pass
        case {"points": _}:
            raise malformed("points of an operator, each with integers `at` and a result or an error", expect)
        case {"error": error} if error is not True:
            raise malformed("true for error", error)
        case dict() if expect and (not is_operator or expect.keys() & {"result", "error"}):
            pass
        case _:
            raise malformed("an expectation with a result or an error", expect)


def _is_point(point: Json) -> bool:
    match point:
        case {"at": dict(values), "result": _} | {"at": dict(values), "error": True}:
            return all(type(value) is int for value in values.values())
    return False
