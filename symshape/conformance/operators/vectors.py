"""An operator's vectors: a call in each of its styles, held to the model's answer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from symshape.base import RejectedError, SymshapeError
from symshape.conformance.answers import answer_call
from symshape.conformance.chapters.cases import Dice
from symshape.conformance.operators.accidents import is_accident
from symshape.conformance.rules import Draft, SpecRule
from symshape.conformance.values import Json, encode_call, extents
from symshape.dims import ShapeEnv
from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.generation.styles import styles_for
from symshape.ops import OpOverload, Tensor
from symshape.ops.results import map_values
from symshape.ops.tensor import new_tensor
from symshape.tensor import INT64_MAX, DType, Storage


def operator_rule(op: OpOverload) -> SpecRule:
    return SpecRule(op.name, op.schema.text, partial(_drafts, op))


def _drafts(op: OpOverload) -> Iterator[Draft]:
    return filter(None, map(draft_of, fixed_calls(op)))


def fixed_calls(op: OpOverload) -> Iterator[Call]:
    """Each has a seed of its own, so that a change to one leaves the others, and their ids, alone."""
    for index, style in enumerate(styles_for(op)):
        if call := style.draw(Chooser(Dice(f"{op.name} {index}").below), op):
            yield call


def draft_of(call: Call) -> Draft | None:
    """`None` if the call makes no fair test.

    That is so if the format cannot hold it, if it has a tensor too large to exist, if PyTorch's answer is an
    accident, or if the model has no answer that holds for all data.
    """
    case = encode_call(call.op, call.args, call.kwargs)
    if case is None or not _can_exist(case) or is_accident(call):
        return None
    args, kwargs = map_values(_on_unknown_storage, (call.args, call.kwargs))
    try:
        reply = answer_call(call.op, args, kwargs, ShapeEnv())
    except RejectedError as error:
        # PyTorch has no codes for operators, so a vector asks for none.
        return None if error.code == "schema-mismatch" else Draft(case, {"error": True})
    except SymshapeError:
        return None
    expect = {"result": _left_open(reply["result"], reply.get("symbols", {}))}
    return Draft(case, expect) if not reply["guards"] and _can_exist(expect) else None


def _on_unknown_storage(value: Any) -> Any:
    return new_tensor(value.impl.meta, Storage()) if isinstance(value, Tensor) else value


def _can_exist(value: Json) -> bool:
    return all(extent * DType[dtype].itemsize <= INT64_MAX for extent, dtype in extents(value))


def _left_open(value: Any, symbols: Json) -> Any:
    """The result, with a range in the place of each number that the data decides."""
    match value:
        case list():
            return [_left_open(item, symbols) for item in value]
        case {"tensor": fields}:
            numbers = {key: _left_open(fields[key], symbols) for key in ("sizes", "strides", "offset")}
            return {"tensor": fields | numbers}
        case {"sym": text} | str(text):
            return {"from_data": symbols.get(text, {"min": None, "max": None})}
    return value
