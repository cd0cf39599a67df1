"""What an answer assumed, where it was assumed, and a way to forbid assuming anything."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING

import attrs

from symshape.base import Position, UndecidableError
from symshape.dims.conditions import Condition, holds
from symshape.dims.printing import format_condition
from symshape.dims.sympy_view import SympyView

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv

_PACKAGES = ("symshape", "profiler", "contextlib")
_forbidden = ContextVar("guards_forbidden", default=False)


@attrs.frozen(repr=False)
class Guard(SympyView):
    """A condition that an answer relies on. `str(guard)` is the condition as Python text."""

    condition: Condition
    where: Position | None
    operator: str | None = None
    env: ShapeEnv | None = attrs.field(default=None, eq=False)

    @property
    def origin(self) -> str:
        """The operator that needed it, if one did, and the line that called it."""
        return " at ".join(str(part) for part in (self.operator, self.where) if part)

    @property
    def form(self) -> Condition:
        return self.condition

    def holds(self, values: Mapping[str, int]) -> bool:
        """Whether the condition is true when the symbols have these values."""
        try:
            return holds(self.condition, values)
        except ZeroDivisionError:
            return False

    def __str__(self) -> str:
        return format_condition(self.condition)

    def __repr__(self) -> str:
        return f"Guard({self}, from {self.origin})"


def calling_line() -> Position | None:
    """The innermost line on the stack that is not ours."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PACKAGES:
        frame = frame.f_back
    return Position(os.path.basename(frame.f_code.co_filename), frame.f_lineno) if frame else None


class ForbiddenGuardError(UndecidableError):
    """Raised under `forbid_guards`. `change` is what was about to happen, such as "assuming B == 3"."""

    def __init__(self, change: str) -> None:
        super().__init__("guard-forbidden", f"{change} is forbidden here; use the sym_* accessors")
        self.change = change

    def __reduce__(self) -> tuple[type[ForbiddenGuardError], tuple[str]]:
        return type(self), (self.change,)


@contextmanager
def forbid_guards() -> Iterator[None]:
    """Within the block, whatever would change a `ShapeEnv` raises `UndecidableError` instead."""
    token = _forbidden.set(True)
    try:
        yield
    finally:
        _forbidden.reset(token)


def refuse_if_forbidden(change: Condition | str) -> None:
    if _forbidden.get():
        text = change if isinstance(change, str) else f"assuming {format_condition(change)}"
        raise ForbiddenGuardError(text)
