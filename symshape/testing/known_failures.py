"""A file of known failures: on each line an operator, and the kinds of difference that it is allowed."""

from collections.abc import Collection, Mapping

from symshape.base import (
    MIB,
    InputError,
    PathLike,
    Position,
    SymshapeError,
    did_you_mean,
    read_text,
    shorten,
    source_name,
    write_text,
)
from symshape.ops import find_op

KINDS = (
    *("sizes", "strides", "unused_strides", "offset", "dtype", "device", "aliasing", "empty_aliasing"),
    *("rejection", "accepts_more", "specialization", "structure", "value", "mutation", "unchecked"),
)
_HEADER = "# Known failures: an operator, then the kinds of difference that it may show.\n"


def read_known_failures(path: PathLike) -> dict[str, set[str]]:
    """A `#` starts a comment."""
    known: dict[str, set[str]] = {}
    for number, line in enumerate(read_text(path, MIB).split("\n"), start=1):
        if not (words := line.partition("#")[0].split()):
            continue
        where = Position(source_name(path), number)
        try:
            name = find_op(words[0]).name
        except SymshapeError as error:
            raise InputError(error.code, error.message, where) from None
        for kind in words[1:] or [""]:
            if kind not in KINDS:
                problem = f"{shorten(kind)!r} is no kind of difference{did_you_mean(kind, KINDS)}"
                advice = f"follow {name} with some of {', '.join(KINDS)}"
                raise InputError("bad-argument", f"{problem}; {advice}" if kind else advice, where)
            known.setdefault(name, set()).add(kind)
    return known


def write_known_failures(path: PathLike, failures: Mapping[str, Collection[str]]) -> None:
    lines = (f"{name} {' '.join(sorted(kinds))}\n" for name, kinds in sorted(failures.items()) if kinds)
    write_text(path, _HEADER + "".join(lines))
