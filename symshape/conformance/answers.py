"""Answer cases with the model."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from symshape.base import (
    MIB,
    InputError,
    LimitError,
    PathLike,
    Position,
    SymshapeError,
    UnsupportedError,
    read_lines,
    shorten,
    source_name,
)
from symshape.conformance.claims import answer_claim
from symshape.conformance.metadata import answer_kind
from symshape.conformance.values import (
    FORMAT_VERSION,
    Json,
    declare_symbols,
    decode_value,
    encode_value,
    field,
    malformed,
)
from symshape.dims import ShapeEnv
from symshape.ops import OpOverload, find_op

MAX_LINE_LENGTH = MIB


def answer_file(path: PathLike) -> Iterator[str]:
    """One line of JSON for each line of cases, as soon as that line has been read."""
    source = source_name(path)
    for number, line in read_lines(path, MAX_LINE_LENGTH):
        where = Position(source, number)
        try:
            reply = _refusal(line, where) if isinstance(line, InputError) else answer(parse_line(line), where)
            yield _dump(reply)
        except InputError as error:
            yield _dump(_refusal(error, where))


def parse_line(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        message = f"expected one JSON object a line: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError("bad-json", message) from None
    except (RecursionError, ValueError):
        raise LimitError("the line is nested too deeply, or a number in it is too long") from None


def _dump(reply: Json) -> str:
    try:
        return json.dumps(reply)
    except ValueError:
        raise LimitError("a number in the answer is too long to write") from None


def answer(case: Any, where: Position | None = None) -> Json:
    """Never raises: a malformed case and a fault of our own get error answers too."""
    try:
        return _answer(case)
    except SymshapeError as error:
        return _refusal(error, where)
    except ZeroDivisionError as error:
        return _refusal(InputError("division-by-zero", str(error)), where)
    except (RecursionError, MemoryError):
        return _refusal(LimitError("the case is too large, or nested too deeply"), where)
    except Exception as error:
        return {"error": shorten(f"{type(error).__name__}: {error}", 500), "code": "internal"}


def _refusal(error: SymshapeError, where: Position | None) -> Json:
    """A rejection is about the call, and reads the same wherever it stands. A bad case names its line."""
    if isinstance(error, InputError):
        error.where = where
    return {"error": str(error), "code": error.code}


def _answer(case: Any) -> Json:
    match case:
        case {"format": version} if version != FORMAT_VERSION:
            raise malformed(f"format {FORMAT_VERSION}, the newest that this release reads", version)
        case {"op": str(name)}:
            try:
                return _answer_operator(find_op(name), case)
            except UnsupportedError:
                return {"unsupported": name}
        case {"claim": _}:
            return answer_claim(case)
        case {"kind": _}:
            return answer_kind(case)
    raise malformed("an object with an op, a claim or a kind", case)


def _answer_operator(op: OpOverload, case: Json) -> Json:
    if op.rule is None:
        raise UnsupportedError("no-rule", "it has no rule", operator=op.name)
    env = declare_symbols(case)
    symbols = env.symbols
    args = decode_value(field(case, "args", list), symbols)
    kwargs = {key: decode_value(value, symbols) for key, value in field(case, "kwargs", dict).items()}
    return answer_call(op, args, kwargs, env)


def answer_call(op: OpOverload, args: Sequence[Any], kwargs: Json, env: ShapeEnv) -> Json:
    """Unlike `answer`, it raises what the model raises."""
    symbols = env.symbols
    with env:
        result = op(*args, **kwargs)
    by_position = [*args, *(kwargs.get(argument.name) for argument in op.schema.arguments[len(args) :])]
    reply = {
        "result": encode_value(result, by_position),
        "guards": [str(each) for each in env.guards + env.checks],
    }
    if new := {key: env.bounds(value) for key, value in env.symbols.items() if key not in symbols}:
        reply["symbols"] = {key: {"min": low, "max": high} for key, (low, high) in new.items()}
    return reply
