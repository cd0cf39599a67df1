"""Read an execution trace of any schema from 1.0.1 on, sound or damaged."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from profiler.trace.layouts import node_from_json
from profiler.trace.model import Node, Problem, Trace
from profiler.trace.repair import repair
from profiler.trace.salvage import salvage
from symshape.base import InputError, LimitError, Position, collector_paused, shorten

MAX_BAD_NODES = 10_000


class _UsualFile(msgspec.Struct, forbid_unknown_fields=True):
    """Just what PyTorch writes from schema 1.0.2 on, which one pass can decode."""

    schema: str
    pid: int
    time: str
    start_ts: int
    nodes: list[Node]
    finish_ts: int


_USUAL_FILE = msgspec.json.Decoder(_UsualFile)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NODES = msgspec.json.Decoder(list[Node])
_RECORDS = msgspec.json.Decoder(list[msgspec.Raw])
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"BZh": "bzip2 data",
    b"\xfd7zXZ": "xz data",
    b"\x28\xb5\x2f\xfd": "zstd data",
}


def parse_execution_trace(data: bytes, source: str) -> Trace:
    """From UTF-8 text. Damage is repaired as far as it can be, and listed in the result's `problems`."""
    try:
        with collector_paused():
            try:
                trace = _parse_valid_json(data, source)
            except (msgspec.DecodeError, UnicodeDecodeError):
                trace = _parse_damaged_json(data, source)
            return repair(trace)
    except RecursionError:
        raise LimitError("the JSON is nested too deeply", Position(source)) from None


def _parse_valid_json(data: bytes, source: str) -> Trace:
    try:
        header = msgspec.structs.asdict(_USUAL_FILE.decode(data))
    except msgspec.ValidationError:
        return _parse_unusual_json(data, source)
    _check_schema(header, source)
    return Trace(header.pop("nodes"), header, source)


def _parse_unusual_json(data: bytes, source: str) -> Trace:
    fields = _FIELDS.decode(data)
    raw_nodes = fields.pop("nodes", None)
    if raw_nodes is None:
        raise not_a_trace(data, source)
    header = {key: msgspec.json.decode(value) for key, value in fields.items()}
    _check_schema(header, source)
    try:
        return Trace(_NODES.decode(raw_nodes), header, source)
    except msgspec.ValidationError:
        records = ((None, msgspec.json.decode(raw)) for raw in _RECORDS.decode(raw_nodes))
        return _assemble(header, records, [], source)


def _parse_damaged_json(data: bytes, source: str) -> Trace:
    found = salvage(data)
    if found is None or "schema" not in found.header:
        raise not_a_trace(data, source)
    _check_schema(found.header, source)
    return _assemble(found.header, found.records, found.problems, source)


def _assemble(
    header: dict[str, Any], records: Iterable[tuple[int | None, Any]], problems: list[Problem], source: str
) -> Trace:
    nodes: list[Node] = []
    dropped: list[Problem] = []
    for index, (line, record) in enumerate(records):
        try:
            nodes.append(node_from_json(record))
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            message = f"nodes[{index}] is not a node, and is dropped ({shorten(str(error), 200)})"
            dropped.append(Problem("bad-node", message, "the file was edited", line=line))
        if len(dropped) > MAX_BAD_NODES:
            raise LimitError(f"more than {MAX_BAD_NODES:,} entries are not nodes", Position(source))
    problems = problems + dropped
    if problems and not nodes:
        where = Position(source, problems[0].line)
        raise InputError("not-a-trace", f"no node can be read: {problems[0].message}", where)
    return Trace(nodes, header, source, tuple(problems))


def _check_schema(header: dict[str, Any], source: str) -> None:
    schema = header.get("schema")
    if not isinstance(schema, str):
        raise InputError("not-a-trace", 'not an execution trace: it has no "schema" string', Position(source))
    if not schema.startswith("1."):
        message = f"schema {shorten(schema)!r} is unknown; execution traces have schemas 1.0.1 to 1.1.1"
        raise InputError("unknown-schema", message, Position(source))


def not_a_trace(data: bytes, source: str) -> InputError:
    where = Position(source)
    reason = 'it is JSON, but has neither a "schema" with a list of "nodes", nor a list of "traceEvents"'
    packing = next((name for magic, name in _OTHER_FORMATS.items() if data.startswith(magic)), None)
    if packing:
        reason = f"it is {packing}, which must be unpacked first"
    elif not data or data.isspace():
        reason = "it is empty"
    else:
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except msgspec.DecodeError:
            reason, where = _first_json_fault(data, source)
    return InputError("not-a-trace", f"not a trace: {reason}", where)


def _first_json_fault(data: bytes, source: str) -> tuple[str, Position]:
    """The standard parser gives lines and columns. A fault in a header shows within the first MiB."""
    try:
        json.loads(data[: 1 << 20].decode(errors="replace"))
    except json.JSONDecodeError as error:
        return f"it is not JSON ({error.msg.lower()})", Position(source, error.lineno, error.colno)
    except ValueError:
        pass
    return "it is not JSON", Position(source)
