"""A whole operator list: what it selects, how two merge, and what one lacks of another."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import attrs

from profiler.selective import fields
from profiler.selective.build_info import with_build_info_first
from profiler.selective.operator import (
    SelectiveBuildOperator,
    merge_debug_info,
    merge_operator_dicts,
    read_debug_info,
    strip_operator_overload_name,
)
from profiler.selective.yaml_text import MAX_BYTES, format_yaml, parsed_yaml
from symshape.base import InputError, PathLike, read_text, source_name
from symshape.ops import limited_to

_FLAGS = ("include_all_non_op_selectives", "include_all_operators")
_TABLES = ("kernel_metadata", "et_kernel_metadata")
_SETS = ("custom_classes", "build_features")


def _frozen(names: Iterable[str]) -> frozenset[str]:
    return frozenset(names)


def _table(rows: Mapping[str, Iterable[str]]) -> dict[str, frozenset[str]]:
    return {key: frozenset(rows[key]) for key in sorted(rows)}


@attrs.frozen(kw_only=True)
class SelectiveBuilder:
    """What a selective build keeps. `a | b` keeps what either does."""

    operators: Mapping[str, SelectiveBuildOperator] = attrs.Factory(dict)
    include_all_operators: bool = False
    include_all_non_op_selectives: bool = False
    """Whether every kernel dtype, custom class and build feature is kept, listed or not."""
    debug_info: tuple[str, ...] | None = attrs.field(default=None, converter=with_build_info_first)
    kernel_metadata: dict[str, frozenset[str]] = attrs.field(factory=dict, converter=_table)
    """The dtypes to keep, by kernel tag."""
    et_kernel_metadata: dict[str, frozenset[str]] = attrs.field(factory=dict, converter=_table)
    """ExecuTorch's kernel keys, by operator."""
    custom_classes: frozenset[str] = attrs.field(default=frozenset(), converter=_frozen)
    build_features: frozenset[str] = attrs.field(default=frozenset(), converter=_frozen)

    @classmethod
    def from_yaml_dict(cls, data: Mapping[str, Any]) -> "SelectiveBuilder":
        fields.mapping(data, (), (*_FLAGS, "debug_info", "operators", *_TABLES, *_SETS))
        entries = fields.mapping(data.get("operators", {}), ("operators",))
        values: dict[str, Any] = {key: fields.flag(data, key, (), default=False) for key in _FLAGS}
        values |= {key: _read_table(data.get(key, {}), key) for key in _TABLES}
        values |= {key: fields.strings(data.get(key, ()), (key,)) for key in _SETS}
        operators = {name: SelectiveBuildOperator.from_yaml_dict(name, entries[name]) for name in entries}
        return cls(operators=operators, debug_info=read_debug_info(data, ()), **values)

    @classmethod
    def from_legacy_op_registration_allow_list(
        cls, allow_list: Iterable[str], is_root_operator: bool = True, is_used_for_training: bool = True
    ) -> "SelectiveBuilder":
        operators = {
            name: SelectiveBuildOperator(name, is_root_operator, is_used_for_training, True)
            for name in sorted(allow_list)
        }
        return cls(operators=operators, include_all_non_op_selectives=True)

    @classmethod
    def from_yaml_str(cls, text: str, source: str = "<list>") -> "SelectiveBuilder":
        """A mapping, or the legacy plain list of names. Errors give the line."""
        with parsed_yaml(text, source) as data:
            if isinstance(data, list):
                return cls.from_legacy_op_registration_allow_list(fields.strings(data, ()))
            if not isinstance(data, dict):
                message = "expected a mapping such as `operators: ...`, or names that each follow `- `"
                raise fields.invalid("not-an-operator-list", (), message)
            return cls.from_yaml_dict(data)

    @classmethod
    def from_yaml_path(cls, path: PathLike) -> "SelectiveBuilder":
        return cls.from_yaml_str(read_text(path, MAX_BYTES), source_name(path))

    def to_dict(self) -> dict[str, Any]:
        """Plain data in one fixed order: the sorted roots come before the other operators."""
        data: dict[str, Any] = {key: getattr(self, key) for key in _FLAGS}
        if self.debug_info is not None:
            data["debug_info"] = list(self.debug_info)
        ordered = sorted(self.operators.items(), key=lambda item: (not item[1].is_root_operator, item[0]))
        data["operators"] = {name: entry.to_dict() for name, entry in ordered}
        data |= {key: {tag: sorted(row) for tag, row in getattr(self, key).items()} for key in _TABLES}
        return data | {key: sorted(getattr(self, key)) for key in _SETS}

    def to_yaml(self) -> str:
        return format_yaml(self.to_dict())

    def to_plain_yaml(self) -> str:
        """The legacy form, which has names alone. It keeps all of their overloads, and every dtype."""
        if self.include_all_operators:
            raise InputError("no-plain-form", "a plain list of names cannot say include_all_operators")
        return format_yaml(sorted({strip_operator_overload_name(name) for name in self.operators}))

    def __or__(self, other: "SelectiveBuilder") -> "SelectiveBuilder":
        values = {key: getattr(self, key) | getattr(other, key) for key in (*_FLAGS, *_SETS)}
        values |= {key: _merge_tables(getattr(self, key), getattr(other, key)) for key in _TABLES}
        operators = merge_operator_dicts(self.operators, other.operators)
        debug_info = merge_debug_info(self.debug_info, other.debug_info)
        return SelectiveBuilder(operators=operators, debug_info=debug_info, **values)

    def _entries_for(self, name: str) -> Iterator[SelectiveBuildOperator]:
        """The entry of exactly that name, then the bare name's if it covers every overload."""
        if exact := self.operators.get(name):
            yield exact
        bare = self.operators.get(strip_operator_overload_name(name))
        if bare and bare.include_all_overloads:
            yield bare

    def is_operator_selected(self, name: str) -> bool:
        return self.include_all_operators or any(self._entries_for(name))

    def is_root_operator(self, name: str) -> bool:
        """An exact entry overrides the bare name's."""
        entry = next(self._entries_for(name), None)
        return self.include_all_operators or (entry is not None and entry.is_root_operator)

    def is_operator_selected_for_training(self, name: str) -> bool:
        """Either entry is enough."""
        entries = self._entries_for(name)
        return self.include_all_operators or any(entry.is_used_for_training for entry in entries)

    def is_kernel_dtype_selected(self, kernel_tag: str, dtype: str) -> bool:
        keeps_all = self.include_all_operators or self.include_all_non_op_selectives
        return keeps_all or dtype in self.kernel_metadata.get(kernel_tag, ())

    def limit_dispatcher(self) -> AbstractContextManager[None]:
        """Within the block, this thread's call of any other operator raises `operator-not-selected`."""
        return limited_to(self.is_operator_selected)

    def missing(self, needed: "SelectiveBuilder") -> dict[str, str]:
        """What `needed` keeps and this list does not, each with the reason.

        An operator goes by its name, and all else by its place in the list, as in `custom_classes > NAME`.
        """
        if self.include_all_operators:
            return dict(self._missing_executorch_kernels(needed))
        reasons = {name: self._shortfall(entry) for name, entry in sorted(needed.operators.items())}
        everything = {"*": "not listed with include_all_operators"} if needed.include_all_operators else {}
        operators = {name: reason for name, reason in reasons.items() if reason}
        others = [*self._missing_non_operators(needed), *self._missing_executorch_kernels(needed)]
        return everything | operators | dict(others)

    def _missing_non_operators(self, needed: "SelectiveBuilder") -> Iterator[tuple[str, str]]:
        if self.include_all_non_op_selectives:
            return
        if needed.include_all_non_op_selectives:
            kept = "only some kernel dtypes" if any(self.kernel_metadata.values()) else "no kernel dtype"
            yield "include_all_non_op_selectives", f"not set, so the list keeps {kept}, and any may be needed"
        for tag, dtypes in needed.kernel_metadata.items():
            if lacking := dtypes.difference(self.kernel_metadata.get(tag, ())):
                yield f"kernel_metadata > {tag}", f"not listed for {', '.join(sorted(lacking))}"
        for key in _SETS:
            for name in sorted(getattr(needed, key) - getattr(self, key)):
                yield f"{key} > {name}", "not listed"

    def _missing_executorch_kernels(self, needed: "SelectiveBuilder") -> Iterator[tuple[str, str]]:
        """The key `default` keeps a kernel for every dtype. ExecuTorch ignores the version before a `/`."""
        unlisted = ["default"] * self.include_all_operators
        for name, keys in needed.et_kernel_metadata.items():
            kept = {key.rpartition("/")[2] for key in self.et_kernel_metadata.get(name, unlisted)}
            lacking = sorted(key for key in keys if kept.isdisjoint({"default", key.rpartition("/")[2]}))
            if lacking:
                yield f"et_kernel_metadata > {name}", f"not listed for {', '.join(lacking)}"

    def _shortfall(self, needed: SelectiveBuildOperator) -> str | None:
        name = needed.name
        if not self.is_operator_selected(name):
            return "not listed"
        covers_others = needed.include_all_overloads and name == strip_operator_overload_name(name)
        if covers_others and not self.operators[name].include_all_overloads:
            return "not listed with all its overloads"
        if needed.is_root_operator and not self.is_root_operator(name):
            return "not listed as a root"
        if needed.is_used_for_training and not self.is_operator_selected_for_training(name):
            return "not listed for training"
        return None


def combine_selective_builders(lhs: SelectiveBuilder, rhs: SelectiveBuilder) -> SelectiveBuilder:
    """PyTorch's name for `lhs | rhs`."""
    return lhs | rhs


def _read_table(value: object, key: str) -> dict[str, tuple[str, ...]]:
    # PyTorch's model tracer writes an empty table as an empty list.
    rows = {} if value == [] else fields.mapping(value, (key,))
    return {tag: fields.strings(row, (key, tag)) for tag, row in rows.items()}


def _merge_tables(
    lhs: Mapping[str, frozenset[str]], rhs: Mapping[str, frozenset[str]]
) -> dict[str, frozenset[str]]:
    return {**lhs, **rhs, **{key: lhs[key] | rhs[key] for key in lhs.keys() & rhs.keys()}}
