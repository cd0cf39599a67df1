"""One entry of an operator list, and how entries merge."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from profiler.selective import fields
from symshape.base import InputError, shorten

_FLAGS = ("is_root_operator", "is_used_for_training", "include_all_overloads")


def merge_debug_info(lhs: Iterable[str] | None, rhs: Iterable[str] | None) -> tuple[str, ...] | None:
    """Each entry once, sorted. None if neither side has debug info."""
    if lhs is None and rhs is None:
        return None
    return tuple(sorted({*(lhs or ()), *(rhs or ())}))


def canonical_debug_info(entries: Iterable[str] | None) -> tuple[str, ...] | None:
    return merge_debug_info(entries, None)


@attrs.frozen
class SelectiveBuildOperator:
    name: str
    """`aten::add.Tensor`, or a bare name: the default overload, and with the flag below all others."""
    is_root_operator: bool
    """Whether a model calls it directly, and not only through another operator."""
    is_used_for_training: bool
    include_all_overloads: bool
    debug_info: tuple[str, ...] | None = attrs.field(default=None, converter=canonical_debug_info)
    """Who needs it."""

    @classmethod
    def from_yaml_dict(cls, op_name: str, op_info: Mapping[str, Any]) -> "SelectiveBuildOperator":
        """A flag that is left out is true."""
        path = ("operators", op_name)
        fields.mapping(op_info, path, ("name", *_FLAGS, "debug_info"))
        if op_info.get("name", op_name) != op_name:
            raise fields.invalid("name-mismatch", (*path, "name"), "it differs from the operator's key")
        root, training, overloads = (fields.flag(op_info, key, path, default=True) for key in _FLAGS)
        return cls(op_name, root, training, overloads, read_debug_info(op_info, path))

    @classmethod
    def from_legacy_operator_name_without_overload(cls, name: str) -> "SelectiveBuildOperator":
        """A plain name says nothing of how it is used, so every flag is true."""
        return cls(name, is_root_operator=True, is_used_for_training=True, include_all_overloads=True)

    def to_dict(self) -> dict[str, Any]:
        """Without the name, which is the entry's key."""
        entry: dict[str, Any] = {key: getattr(self, key) for key in _FLAGS}
        if self.debug_info is not None:
            entry["debug_info"] = list(self.debug_info)
        return entry


def read_debug_info(entry: Mapping[str, Any], path: fields.KeyPath) -> tuple[str, ...] | None:
    return fields.strings(entry["debug_info"], (*path, "debug_info")) if "debug_info" in entry else None


def combine_operators(lhs: SelectiveBuildOperator, rhs: SelectiveBuildOperator) -> SelectiveBuildOperator:
    """An entry that serves whoever needed either."""
    if lhs.name != rhs.name:
        message = f"cannot combine different operators, {shorten(lhs.name)} and {shorten(rhs.name)}"
        raise InputError("name-mismatch", message)
    root, training, overloads = (getattr(lhs, key) or getattr(rhs, key) for key in _FLAGS)
    debug_info = merge_debug_info(lhs.debug_info, rhs.debug_info)
    return SelectiveBuildOperator(lhs.name, root, training, overloads, debug_info)


def merge_operator_dicts(
    lhs: Mapping[str, SelectiveBuildOperator], rhs: Mapping[str, SelectiveBuildOperator]
) -> dict[str, SelectiveBuildOperator]:
    """The entries of both, sorted by name."""
    shared = {name: combine_operators(lhs[name], rhs[name]) for name in lhs.keys() & rhs.keys()}
    return dict(sorted({**lhs, **rhs, **shared}.items()))


def strip_operator_overload_name(op_name: str) -> str:
    return op_name.partition(".")[0]
