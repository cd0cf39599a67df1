"""The one way in which lifting fails on sound input."""

from profiler.lifting.sizes import Point, format_point
from symshape.base import SymshapeError


class UnsettledError(SymshapeError):
    """The traces do not settle the answer. The message says where, and `record` which size would help."""

    record: Point | None = None


def unsettled(code: str, problem: str, record: Point, advice: str = "") -> UnsettledError:
    error = UnsettledError(code, f"{problem}; record a further trace at {format_point(record)}{advice}")
    error.record = record
    return error
