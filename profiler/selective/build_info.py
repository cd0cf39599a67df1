"""PyTorch's `gen_oplist.py` parses the first entry of a list's `debug_info` as JSON, and fails on prose."""

from collections.abc import Iterable

import msgspec

from profiler.selective.operator import canonical_debug_info


class _BuildInfo(msgspec.Struct):
    is_new_style_rule: bool
    """Whether it also has the hashes of the models that the build supports."""


NO_MODEL_HASHES = '{"is_new_style_rule": false}'


def is_build_info(entry: str) -> bool:
    return _priority(entry) > 0


def with_build_info_first(entries: Iterable[str] | None) -> tuple[str, ...] | None:
    """Otherwise sorted, each once."""
    ordered = canonical_debug_info(entries)
    return ordered and tuple(sorted(ordered, key=_priority, reverse=True))


def _priority(entry: str) -> int:
    try:
        return 1 + msgspec.json.decode(entry, type=_BuildInfo).is_new_style_rule
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return 0
