"""Compare an answer with a vector's expectation. Expressions are compared by value, never as text."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from symshape.base import SymshapeError, shorten
from symshape.base.text import format_values
from symshape.conformance.leniency import comparable, with_data_granted
from symshape.conformance.rules import Vector
from symshape.conformance.values import Json
from symshape.dims import instantiate, instantiate_condition, parse_condition, parse_expr, symbols_in

_ABSENT = object()


def fault_in(vector: Vector, reply: Json, ignore: Collection[str] = ()) -> str | None:
    """What is wrong with the answer, or `None` if it is right. `ignore` holds aspects of operators."""
    if "result" not in reply and "error" not in reply:
        return "the answer has neither a result nor an error"
    try:
        return next(_faults(vector.expect, reply, vector.is_operator, ignore), None)
    except (SymshapeError, ZeroDivisionError) as error:
        return f"an expression in the answer has no value: {error}"
    except RecursionError:
        return "the answer is nested too deeply"


def _faults(expect: Json, reply: Json, is_operator: bool, ignore: Collection[str]) -> Iterator[str]:
    if "any_of" in expect:
        if all(any(_faults(each, reply, is_operator, ignore)) for each in expect["any_of"]):
            yield f"expected one of {_show(expect['any_of'])}"
    elif fault := _outcome_fault(expect, reply):
        if not is_operator or "rejection" not in ignore or reply.get("code") == "internal":
            yield fault
    elif not is_operator:
        for key in expect:
            if key not in ("error", "code"):
                yield from _differences(key, expect[key], reply.get(key, _ABSENT))
    elif "points" in expect:
        for point in expect["points"]:
            yield from _faults_at(point, reply, ignore)
    # Most answers are the expectation to the letter. As text, 1 is not true.
    elif "result" in expect and (reply.get("guards") or repr(expect["result"]) != repr(reply["result"])):
        yield from _faults_at({"at": {}, "required": True} | expect, reply, ignore)


def _outcome_fault(expect: Json, reply: Json) -> str | None:
    """Whether the call was accepted or rejected as it should be. An answer need not give a code."""
    if "error" not in reply:
        return "expected a rejection, but the call was accepted" if "error" in expect else None
    if reply.get("code") == "internal":
        return "the implementation reports a fault of its own"
    if "result" in reply:
        return "the answer has both a result and an error"
    if "error" not in expect:
        return "expected a result, but the call was rejected"
    if "code" in expect and reply.get("code") not in (None, expect["code"]):
        return f"code: expected {_show(expect['code'])}, got {_show(reply['code'])}"
    return None


def _faults_at(point: Json, reply: Json, ignore: Collection[str]) -> Iterator[str]:
    """Wherever an operator's guards hold, its result must be that of the concrete call."""
    values = point["at"]
    place = f"at {format_values(values)}: " if values else ""
    guards = reply.get("guards", [])
    from_data = reply["symbols"] if isinstance(reply.get("symbols"), dict) else {}
    if not isinstance(guards, list) or not all(isinstance(guard, str) for guard in guards):
        yield f"guards: expected a list of strings, got {_show(guards)}"
    elif broken := next((guard for guard in guards if not _holds(guard, values, from_data)), None):
        if point.get("required"):
            yield f"{place}the guard {shorten(broken)} is false, but the answer must hold there"
    elif "error" in point:
        if "rejection" not in ignore:
            yield f"{place}the guards hold, but the call is rejected there"
    else:
        expected = evaluated(point["result"], values)
        got = evaluated(with_data_granted(reply["result"], expected), values)
        yield from (place + each for each in _differences("result", *comparable(expected, got, ignore)))


def _holds(guard: str, values: Mapping[str, int], from_data: Collection[str]) -> bool:
    """A condition on the data holds, since the data is taken to be valid."""
    condition = parse_condition(guard)
    try:
        is_on_data = any(name in from_data and name not in values for name in symbols_in(condition))
        return is_on_data or bool(instantiate_condition(condition, values))
    except ZeroDivisionError:
        return False


def evaluated(value: Any, values: Mapping[str, int], is_number: bool = False) -> Any:
    """A value of the case format, with each expression replaced by its value."""
    match value:
        case str() if is_number:
            return instantiate(parse_expr(value), values)
        case list():
            return [evaluated(item, values, is_number) for item in value]
        case {"sym": text}:
            return evaluated(text, values, is_number=True)
        case {"tensor": dict(fields)}:
            return {"tensor": {key: evaluated(item, values, key != "dtype") for key, item in fields.items()}}
    return value


def _differences(path: str, expected: Any, got: Any) -> Iterator[str]:
    """An object may have more keys than are expected of it."""
    if isinstance(expected, dict) and isinstance(got, dict):
        for key, item in expected.items():
            yield from _differences(f"{path}.{key}", item, got.get(key, _ABSENT))
    elif isinstance(expected, list) and isinstance(got, list) and len(expected) == len(got):
        if any(any(_differences(path, *pair)) for pair in zip(expected, got)):
            yield f"{path}: expected {_show(expected)}, got {_show(got)}"
    elif type(expected) is not type(got) or expected != got:  # in Python, True == 1 == 1.0
        yield f"{path}: expected {_show(expected)}, got {_show(got)}"


def _show(value: Any) -> str:
    return "nothing" if value is _ABSENT else shorten(json.dumps(value), 200)
