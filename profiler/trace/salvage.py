"""Recover what can be read from a trace that is not valid JSON, one node at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

import attrs

from profiler.trace.model import Problem
from symshape.base import shorten

_NODES = re.compile(r'"nodes"\s*:\s*\[\s*')
_FIRST_KEY = re.compile(r'\{\s*"\w+"\s*:')
_NAME_START = re.compile(r'"name":\s?"')
_NAME_END = re.compile(r'",\s?"(?:ctrl_deps|id)":\s?\d+,')
_BARE_FLOAT = re.compile(r"(?<=[\[,])(-?(?:inf|nan))(?=[,\]])")
_DECODER = json.JSONDecoder()

_KILLED = "the process was killed, or the file was copied before the observer had finished it"
_EDITED = "the file was edited, or two processes wrote to it"


@attrs.define
class Salvage:
    header: dict[str, Any]
    records: list[tuple[int, Any]] = attrs.Factory(list)
    """The line and the JSON of each node."""
    problems: list[Problem] = attrs.Factory(list)

    def report(self, code: str, message: str, cause: str, line: int, record: Any = None) -> None:
        node = record.get("id") if isinstance(record, dict) else None
        self.problems.append(Problem(code, message, cause, node if type(node) is int else None, line))


def salvage(data: bytes) -> Salvage | None:
    """None if the text does not even begin as a trace does."""
    text = data.decode(errors="replace")
    opening = _NODES.search(text)
    header = _parse(text[: opening.start()] + '"nodes": []}')[0] if opening else None
    if opening is None or not isinstance(header, dict) or header.pop("nodes", None) is None:
        return None
    found = Salvage(header)
    _check_encoding(data, found)
    line, rest = text.count("\n", 0, opening.end()) + 1, text[opening.end() : opening.end() + 4096]
    for piece, is_last in _pieces(text, opening.end()):
        rest = _read_node(piece, line, is_last, found)
        line += piece.count("\n")
        if not is_last and rest.strip() != ",":
            message = f"expected a comma between nodes, but found {shorten(rest.strip(), 30)!r}"
            found.report("bad-json", message, _EDITED, line)
    _read_ending(rest, line, found)
    return found


def _check_encoding(data: bytes, found: Salvage) -> None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        message = f"byte 0x{data[error.start]:02x} is not UTF-8, and is replaced"
        cause = "a label in another encoding, or an editor that saved the file in one"
        found.report("bad-encoding", message, cause, data.count(b"\n", 0, error.start) + 1)


def _pieces(text: str, start: int) -> Iterator[tuple[str, bool]]:
    """The text of each node with what follows it. Every node opens just as the first one does."""
    first = _FIRST_KEY.match(text, start)
    if first is None:
        return
    while (end := text.find(first[0], start + 1)) != -1:
        yield text[start:end], False
        start = end
    yield text[start:], True


def _parse(text: str) -> tuple[Any, str]:
    """The JSON value that the text starts with, or None, and the rest of the text."""
    try:
        value, end = _DECODER.raw_decode(text.lstrip())
    except ValueError:
        return None, text
    return value, text.lstrip()[end:]


def _parse_node(piece: str) -> tuple[dict[str, Any] | None, str]:
    # A label such as `"}` closes the object early.
    record, rest = _parse(piece)
    is_whole = isinstance(record, dict) and ("outputs" in record or '"outputs"' not in rest)
    return (record, rest) if is_whole else (None, piece)


def _read_node(piece: str, line: int, is_last: bool, found: Salvage) -> str:
    """Add the node that the piece starts with, and return the text after it."""
    record, rest = _parse_node(piece)
    if record is None:
        record, rest = _mend_node(piece, line, found)
    if record is not None:
        found.records.append((line, record))
        return rest
    ending = piece.rfind("]", 0, max(piece.rfind('"finish_ts"'), 0))
    if is_last and ending == -1:
        return ""
    found.report("bad-json", "a node is not valid JSON, and is dropped", _EDITED, line)
    return piece[ending:] if is_last else ","


def _mend_node(piece: str, line: int, found: Salvage) -> tuple[dict[str, Any] | None, str]:
    escaped = _escape_name(piece)
    record, rest = _parse_node(escaped)
    if record is not None:
        message = f"the label {shorten(str(record.get('name')))!r} makes the file invalid JSON"
        cause = "PyTorch does not escape quotes, backslashes and line breaks in labels"
        found.report("unescaped-label", message, cause, line + 1, record)
        return record, rest
    record, rest = _parse_node(_BARE_FLOAT.sub(r'"\1"', escaped))
    if record is not None:
        cause = "the writer did not put inf and nan in quotes"
        found.report("bare-float", "a float that JSON cannot spell", cause, line, record)
    return record, rest


def _escape_name(piece: str) -> str:
    start = _NAME_START.search(piece)
    ends = list(_NAME_END.finditer(piece, start.end())) if start else []
    if not start or not ends:
        return piece
    name = piece[start.end() : ends[-1].start()]
    return piece[: start.end()] + json.dumps(name)[1:-1] + piece[ends[-1].start() :]


def _read_ending(rest: str, line: int, found: Salvage) -> None:
    ending, after = _parse('{"nodes": [' + rest)
    if ending is None and "}" in rest and "]" in rest:
        found.report("bad-json", "the end of the file is not valid JSON", _EDITED, line)
    elif ending is None:
        message = f"the file ends early, after {len(found.records):,} whole nodes"
        found.report("truncated", message, _KILLED, line)
    else:
        found.records += [(line, record) for record in ending.pop("nodes")]
        found.header |= ending
        if after.strip():
            found.report("bad-json", "more text follows the end of the trace", _EDITED, line)
