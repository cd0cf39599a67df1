"""The parts of an operator's answer that a comparison can be told to ignore."""

from collections.abc import Collection, Sequence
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


def aspects(names: str | Collection[str], allowed: Sequence[str] = get_args(Aspect)) -> frozenset[str]:
    """Check a user's `ignore` option."""
    if not isinstance(names, Collection):
        raise InputError("bad-argument", f"ignore must be a name or a list of names, got {names!r}")
    chosen = [names] if isinstance(names, str) else list(names)
    for name in chosen:
        if name not in allowed:
            problem = f"cannot ignore {name!r}{did_you_mean(str(name), allowed)}"
            raise InputError("bad-argument", f"{problem}; choose from {', '.join(allowed)}")
    return frozenset(chosen)
