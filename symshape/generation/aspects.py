"""The parts of an operator's answer that a comparison can be told to ignore."""

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

from symshape.base import InputError, did_you_mean

Aspect: TypeAlias = Literal[
    "sizes",
    "strides",
    "unused_strides",
    "offset",
    "dtype",
    "device",
    "aliasing",
    "empty_aliasing",
    "rejection",
]


def aspects(names: str | Collection[str]) -> frozenset[str]:
    """Check a user's `ignore` option."""
    chosen = frozenset([names] if isinstance(names, str) else names)
    allowed = get_args(Aspect)
    for name in sorted(chosen - set(allowed)):
        message = f"cannot ignore {name!r}{did_you_mean(name, allowed)}; choose from {', '.join(allowed)}"
        raise InputError("bad-argument", message)
    return chosen
