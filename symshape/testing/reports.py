"""What a checker raises: a report and a reproduction, without symshape's own frames."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

from symshape.base import SymshapeError, without_our_frames

P = ParamSpec("P")
T = TypeVar("T")


def labelled(rows: Mapping[str, object]) -> list[str]:
    """Aligned lines for the rows that have a value."""
    width = max(map(len, rows)) + 2
    return [f"  {label + ':':<{width}}{value}" for label, value in rows.items() if value]


def failure(lines: Iterable[str], script: Iterable[str], cause: Exception | None = None) -> AssertionError:
    error = AssertionError("\n".join([*lines, "To reproduce:", *(f"    {line}" for line in script)]))
    error.__cause__ = cause
    return error


def checker(function: Callable[P, T]) -> Callable[P, T]:
    """A verdict or a misuse loses our frames. Any other error is a fault of ours, and keeps them."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except (AssertionError, SymshapeError) as error:
            link: BaseException | None = error
            while link is not None:
                link.__traceback__ = without_our_frames(link.__traceback__)
                link = link.__cause__
            raise

    return wrapper
