"""Every error that symshape raises on purpose. Programs match on `code`, never on the wording."""

from collections.abc import Iterable
from types import TracebackType

import attrs


@attrs.frozen
class Position:
    """A place in a file. Lines and columns count from 1."""

    source: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.source, self.line, self.column) if part is not None)


class SymshapeError(Exception):
    """A stable code, a message with the offending values, and the place and operator if known."""

    def __init__(
        self, code: str, message: str, where: Position | None = None, operator: str | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.where = where
        self.operator = operator
        self.part: str | None = None
        """The operator that failed, if a composite `operator` called it."""

    def __str__(self) -> str:
        places = [
            str(place) for place in (self.where, self.operator, self.part and f"in {self.part}") if place
        ]
        return ": ".join([*places, f"{self.message} [{self.code}]"])


class InputError(SymshapeError, ValueError):
    """A file, an option or a declaration that cannot be used as given."""


class LimitError(InputError):
    """Input past one of the documented limits."""

    def __init__(self, message: str, where: Position | None = None) -> None:
        super().__init__("limit", message, where)

    def __reduce__(self) -> tuple[type["LimitError"], tuple[str, Position | None]]:
        return type(self), (self.message, self.where)


class RejectedError(SymshapeError, RuntimeError):
    """A call that PyTorch rejects too."""


class UndecidableError(SymshapeError, RuntimeError):
    """A question on symbols that can be neither proved nor decided from hints."""


class UnsupportedError(SymshapeError, NotImplementedError):
    """A call that PyTorch may accept, but that the model has no rule for."""


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A suggestion to append to a message, or nothing if no choice is close."""
    import difflib  # on first use, which keeps the package's import short

    known = list(choices)
    close = [each for each in known if each != word and each.casefold() == word.casefold()]
    close = close or difflib.get_close_matches(word[:100], known, n=1, cutoff=cutoff)
    return f" (did you mean {close[0]}?)" if close else ""


def require_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError("bad-argument", f"{name} must be a positive integer, got {value!r}")


def without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept = []
    while traceback is not None:
        if traceback.tb_frame.f_globals.get("__name__", "").partition(".")[0] != "symshape":
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
