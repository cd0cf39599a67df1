"""Operator schemas in PyTorch's notation, read from `schemas.txt`."""

import ast
import re
from functools import cache, cached_property
from typing import Any

import attrs

from symshape.base import InputError, shorten
from symshape.base.files import bundled_text

_SCHEMA = r"(\w+::\w+)(?:\.(\w+))?\((.*?)\) -> (\(.*\)|[^(].*)"
_ITEM = r'(?:"(?:\\.|[^"\\])*"|\([^)]*\)|\[[^\]]*\]|[^,])+'
_ARGUMENT = r"([\w.]+)(?:\(([^)]*)\))?((?:\?|\[\d*\])*)(?:\([^)]*\))?(?: +(\w+)(?:=(.+))?)?"
_NAMED_DEFAULTS = {"Mean": 1, "contiguous_format": 0, "long": 4}


@attrs.frozen
class Argument:
    name: str
    type: str
    """Without its alias annotation, as in `Tensor?[]` or `int[2]`."""
    is_written: bool = False
    may_alias: bool = False
    keyword_only: bool = False
    has_default: bool = False
    default: Any = None

    @cached_property
    def element_type(self) -> str:
        """The type inside any `?` and `[]`."""
        return re.split(r"[?\[]", self.type)[0]

    @property
    def is_out(self) -> bool:
        return self.keyword_only and self.is_written


@attrs.frozen
class Schema:
    base_name: str
    """As in `aten::add`."""
    overload: str
    """Empty for the default overload."""
    arguments: tuple[Argument, ...]
    returns: tuple[Argument, ...]
    text: str

    @property
    def name(self) -> str:
        return f"{self.base_name}.{self.overload}" if self.overload else self.base_name

    @property
    def outs(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.is_out)

    @property
    def is_backward(self) -> bool:
        return "_backward" in self.base_name

    @property
    def is_in_place(self) -> bool:
        return self.base_name.endswith("_") and bool(self.arguments) and self.arguments[0].is_written

    def results_as_list(self, result: Any) -> list[Any]:
        """What a call gave, as one value for each of `returns`."""
        count = len(self.returns)
        return list(result) if count > 1 else [result] * count

    def __str__(self) -> str:
        return self.text


def parse_schema(text: str) -> Schema:
    found = re.fullmatch(_SCHEMA, text.strip())
    if not found:
        raise _bad_schema(text, "expected namespace::name(arguments) -> results")
    returns = found[4][1:-1] if found[4].startswith("(") else found[4]
    return Schema(
        found[1], found[2] or "", _arguments(found[3], text), _arguments(returns, text), text.strip()
    )


def _arguments(listing: str, text: str) -> tuple[Argument, ...]:
    arguments, keyword_only = [], False
    for item in map(str.strip, re.findall(_ITEM, listing)):
        if item == "*":
            keyword_only = True
            continue
        found = re.fullmatch(_ARGUMENT, item)
        if not found:
            raise _bad_schema(text, f"cannot read {shorten(item)!r}")
        element, alias, suffix, name, default = (group or "" for group in found.groups())
        value = _default(default, text) if default else None
        arguments.append(
            Argument(name, element + suffix, "!" in alias, bool(alias), keyword_only, bool(default), value)
        )
    return tuple(arguments)


def _default(literal: str, text: str) -> Any:
    try:
        value = _NAMED_DEFAULTS[literal] if literal in _NAMED_DEFAULTS else ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        raise _bad_schema(text, f"cannot read the default {shorten(literal)!r}") from None
    return tuple(value) if isinstance(value, list) else value


def _bad_schema(text: str, reason: str) -> InputError:
    return InputError("bad-schema", f"{shorten(text)!r} is no schema: {reason}")


@cache
def pytorch_schemas() -> dict[str, dict[str, str]]:
    """The text of each schema of PyTorch 2.13, by base name and then by overload. Parsed on first use."""
    table: dict[str, dict[str, str]] = {}
    for line in bundled_text("ops", "schemas.txt").splitlines():
        base_name, _, overload = line[: line.index("(")].partition(".")
        table.setdefault(base_name, {})[overload] = line
    return table
