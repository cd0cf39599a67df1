"""Check the fields of an operator list, remembering the keys that lead to a bad one."""

from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from symshape.base import InputError, did_you_mean, shorten

KeyPath: TypeAlias = tuple[str | int, ...]

_KINDS = {type(None): "nothing", dict: "a mapping", list: "a list", tuple: "a list"}


class FieldError(InputError):
    """`path` lets a reader that has the text find the line."""

    path: KeyPath = ()


def invalid(code: str, path: KeyPath, message: str) -> FieldError:
    place = " > ".join(shorten(key) for key in path if isinstance(key, str))
    error = FieldError(code, f"{place}: {message}" if place else message)
    error.path = path
    return error


def _expected(what: str, found: object, path: KeyPath) -> FieldError:
    described = _KINDS.get(type(found)) or shorten(repr(found), 60)
    return invalid("wrong-type", path, f"expected {what}, but found {described}")


def mapping(value: object, path: KeyPath, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise _expected("a mapping", value, path)
    for key in value:
        if not isinstance(key, str):
            raise _expected("keys that are strings", key, path)
        if keys is not None and key not in keys:
            advice = did_you_mean(key, keys) or f"; the keys are {', '.join(keys)}"
            raise invalid("unknown-key", (*path, key), f"unknown key{advice}")
    return value


def flag(fields: Mapping[str, Any], key: str, path: KeyPath, *, default: bool) -> bool:
    value = fields.get(key, default)
    if not isinstance(value, bool):
        raise _expected("true or false", value, (*path, key))
    return value


def strings(value: object, path: KeyPath) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise _expected("a list", value, path)
    for index, item in enumerate(value):
        if not isinstance(item, str):
            raise _expected("a list of strings", item, (*path, index))
    return tuple(value)
