"""What a rule requires: one line for each check that it has been seen to fail."""

import re
import traceback
from collections import defaultdict
from collections.abc import Sequence
from types import FrameType

from symshape.base import RejectedError, SymshapeError
from symshape.conformance.statements.notation import show_call
from symshape.conformance.statements.observations import Observation, clarity, plainer
from symshape.conformance.statements.symbolic import SymbolicCall, readable
from symshape.ops import Tensor

_CALLS_PER_CHECK = 2
_VALUE = r"\[[^\]]*\]|( or )?(-?\d[\d.]*|\b(u?int|b?float|complex)\d+|\bbool)"


def requirements(rejected: Sequence[Observation]) -> dict[str, str]:
    """Each with a call that breaks it. They are in the words of the rule's own errors."""
    by_check = defaultdict(list)
    for each in sorted(rejected, key=clarity):
        assert each.error
        # Every operator rejects a result too large to exist.
        if each.error.code != "overflow" or each.is_typical:
            by_check[_check_of(each.error)].append(each)
    found: dict[str, str] = {}
    for _, runs in sorted(by_check.items(), key=lambda item: item[0][0]):
        found.setdefault(_requirement(runs), show_call(plainer(runs[0]).call))
    return found


def _check_of(error: RejectedError) -> tuple[tuple[int, ...], str]:
    """The lines that led to it, which put checks in the rule's own order, and its wording without values."""
    lines = tuple(line for frame, line in traceback.walk_tb(error.__traceback__) if _is_in_a_rule(frame))
    return lines, re.sub(_VALUE, "", _demand(error))


def _is_in_a_rule(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return bool(module.startswith(("symshape.ops.rules", "symshape.ops.mechanisms", "symshape.ops.derived")))


def _demand(error: RejectedError) -> str:
    return re.split(r",? got | at \w+=-?\d", error.message)[0]


def _requirement(runs: Sequence[Observation]) -> str:
    """Where the wording holds values, they become formulas, or else dots."""
    errors = [each.error for each in runs if each.error]
    demands = list(dict.fromkeys(map(_demand, errors)))
    if errors[0].code == "dim-range" and demands[0].startswith("dim must"):
        return "each dim must be in range (ops.dim)"
    for run in runs[:_CALLS_PER_CHECK] if len(demands) > 1 or re.search(r"\d", demands[0]) else ():
        try:
            SymbolicCall(run.call, least=0).run()
        except RejectedError as error:
            if error.code == errors[0].code and readable(_demand(error)) != _demand(error):
                return _shortened(readable(_demand(error)), run)
        except SymshapeError:
            continue
    return demands[0] if len(demands) == 1 else re.sub("…+", "…", re.sub(_VALUE, "…", demands[0]))


def _shortened(text: str, run: Observation) -> str:
    """`[x[0], x[1]]` becomes `x.shape` or `x`, and goes if the words before it name x already."""

    def whole(found: re.Match[str]) -> str:
        return found[1] + ".shape" * isinstance(run.given.get(found[1]), Tensor)

    text = re.sub(r"\[(\w+)\[0\](, \1\[\d+\])*\]", whole, text)
    return re.sub(r"\b(\w+)((?:'s shape| of shape)?)[ =]\1(\.shape|\[\d+\])?(?![\w*\[])", r"\1\2", text)
