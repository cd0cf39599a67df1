"""What a rule requires: one line for each check that it has been seen to fail."""

import re
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import FrameType

from symshape.base import RejectedError, SymshapeError
from symshape.conformance.statements.notation import show_call
from symshape.conformance.statements.observations import Observation, clarity, plainer
from symshape.conformance.statements.symbolic import SymbolicCall, readable
from symshape.ops import Tensor

_CALLS_PER_CHECK = 2
_RUNS_TO_NAME_A_VALUE = 4
_ITEM = r"(?:\[[^\]]*\]|-?\d[\d.]*|(?:u?int|b?float|complex)\d+|bool\b)"
_VALUE = rf"((?<!\w){_ITEM}(?: or {_ITEM})*)"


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
    """Where the wording holds values, they become formulas or names, or else dots."""
    errors = [each.error for each in runs if each.error]
    demands = list(dict.fromkeys(map(_demand, errors)))
    if errors[0].code == "dim-range" and demands[0].startswith("dim must"):
        return "each dim must be in range (ops.dim)"
    for run in runs[:_CALLS_PER_CHECK] if len(demands) > 1 or re.search(r"\d", demands[0]) else ():
        try:
            SymbolicCall(run.call, least=0).run()
        except RejectedError as error:
            text = readable(_demand(error))
            # A negative integer gets no symbol, and would stand in the text as a number.
            if error.code == errors[0].code and text != _demand(error) and not re.search(r"(\[|, )-\d", text):
                return _shortened(text, run)
        except SymshapeError:
            continue
    columns = zip(*(re.split(_VALUE, _demand(error)) for error in errors))
    text = "".join(texts[0] if len(set(texts)) == 1 else _name_for(texts, runs) for texts in columns)
    # A number must fit in whichever dtype the call has, even if only one was seen.
    return _shortened(re.sub(rf"fit in (…|{_ITEM})", "fit in the dtype", text), runs[0])


def _name_for(values: Sequence[str], runs: Sequence[Observation]) -> str:
    """The property of the arguments that has these values in these runs."""
    known = [dict(_properties(run)) for run in runs]
    fitting = (name for name in known[0] if all(str(a.get(name)) == b for a, b in zip(known, values)))
    return next(fitting, "…") if len(runs) >= _RUNS_TO_NAME_A_VALUE else "…"


def _properties(run: Observation) -> Iterator[tuple[str, object]]:
    for name, value in run.given.items():
        if isinstance(value, Tensor):
            yield f"{name}.dtype", value.dtype
            yield f"{name}.shape", list(value.shape)
            yield f"{name}.stride()", list(value.stride())
            yield f"{name}.dim()", value.dim()
            yield from ((f"{name}.dim() - {less}", value.dim() - less) for less in (1, 2))
            yield from ((f"{name}[{dim}]", size) for dim, size in enumerate(value.shape))
        elif isinstance(value, tuple):
            yield from ((name, list(value)), (f"len({name})", len(value)))
        else:
            yield name, value
    if type(dim := run.given.get("dim")) is int and run.call.tensors:
        yield "dim", dim % max(run.call.tensors[0].dim(), 1)


def _shortened(text: str, run: Observation) -> str:
    """`[x[0], x[1]]` becomes `x.shape` or `x`, and goes if the words before it name x already."""

    def whole(found: re.Match[str]) -> str:
        return found[1] + ".shape" * isinstance(run.given.get(found[1]), Tensor)

    text = re.sub(r"\[(\w+)\[0\](, \1\[\d+\])*\]", whole, text)
    text = re.sub(r"\b(\w+)'s \1\[", r"the \1[", text)
    return re.sub(r"\b(\w+)((?:'s shape| of shape)?)[ =]\1(\.shape|\[\d+\])?(?![\w*\[.])", r"\1\2", text)
