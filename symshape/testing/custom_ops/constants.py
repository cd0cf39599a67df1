"""The numbers and words in a kernel's Python code: its tile sizes, thresholds and modes."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from symshape.ops import leaves

_LIBRARIES = {"torch", "symshape", "sympy", "mpmath", "numpy", "attr", "attrs", *sys.stdlib_module_names}


def constants_used(run: Callable[[], object]) -> list[set[int | str]]:
    """For each function of the user's that `run` calls: its literals, and the globals and cells it names."""
    found: dict[Any, set[int | str]] = {}

    def note(frame: FrameType, event: str, _: object) -> None:
        code, package = frame.f_code, frame.f_globals.get("__name__", "torch").partition(".")[0]
        if event == "call" and code not in found and package not in _LIBRARIES:
            named = [*map(frame.f_globals.get, code.co_names), *map(frame.f_locals.get, code.co_freevars)]
            groups = [
                [*each] if isinstance(each, dict | set | frozenset) else each
                for each in (*code.co_consts, *named)
            ]
            found[code] = {each for each in leaves(groups) if type(each) in (int, str)}

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        run()
    finally:
        sys.setprofile(before if callable(before) else None)
    return list(found.values())
