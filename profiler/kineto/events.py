"""The file's events, with only the fields that the reader needs. A damaged file is read event by event."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Raw, field

from profiler.trace import Problem
from profiler.trace.read import MAX_BAD_NODES, not_a_trace
from symshape.base import LimitError, Position, plural, shorten

_Microseconds = Annotated[float, msgspec.Meta(ge=-1e18, le=1e18)]
_ABSENT = Raw()


class Args(msgspec.Struct, gc=False):
    """The arguments of a call stay as text: they repeat, so each distinct list is parsed once."""

    dims: Raw = field(default=_ABSENT, name="Input Dims")
    early_dims: Raw = field(default=_ABSENT, name="Input dims")
    types: Raw = field(default=_ABSENT, name="Input type")
    strides: Raw = field(default=_ABSENT, name="Input Strides")
    concrete: Raw = field(default=_ABSENT, name="Concrete Inputs")
    external_id: int = field(default=0, name="External id")
    record_id: int = field(default=0, name="Record function id")
    sequence: int = field(default=-1, name="Sequence number")
    forward_thread: int = field(default=0, name="Fwd thread id")
    kernel_file: str | None = None
    # Of a kernel and of its launch.
    correlation: int | None = None
    device: int | str | None = None
    # Of a memory event.
    nbytes: int = field(default=0, name="Bytes")
    allocated: int | None = field(default=None, name="Total Allocated")
    device_type: int = field(default=0, name="Device Type")
    device_id: int = field(default=0, name="Device Id")
    # Of `record_param_comms`, under the names that an execution trace gives them.
    collective_name: Any = field(default=None, name="Collective name")
    in_msg_nelems: Any = field(default=None, name="In msg nelems")
    out_msg_nelems: Any = field(default=None, name="Out msg nelems")
    pg_name: Any = field(default=None, name="Process Group Name")
    pg_size: Any = field(default=None, name="Group size")
    dtype: Any = None


class Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: _Microseconds = 0.0
    dur: _Microseconds = 0.0
    args: Args = field(default_factory=Args)


class Profile(msgspec.Struct):
    events: list[Event] = field(name="traceEvents")
    devices: Any = field(default=None, name="deviceProperties")
    distributed: Any = field(default=None, name="distributedInfo")


_FILE = msgspec.json.Decoder(Profile | list[Event], strict=False)
_EVENT = msgspec.json.Decoder(Event, strict=False)
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
_OPENING = re.compile(r'"traceEvents"\s*:\s*\[|\A\s*\[')
_BETWEEN_EVENTS = re.compile(r'(?<=\})\s*,[\s,]*(?=\{\s*"\w+"\s*:)')
_NAME = re.compile(r'(?<="name": ").*?(?=",\s*"pid":)', re.DOTALL)
_NO_VALUE = re.compile(r'(?<=":)\s*(?:-?(?:inf|nan))?\s*(?=[,}])')
_UNESCAPED = "PyTorch does not always escape names, or quote inf and nan"
_CUT = "the process was killed, or the file was copied too soon; kernels come last, so times may be lost"


def decode(data: bytes, source: str) -> tuple[Profile, list[Problem]]:
    try:
        found = _FILE.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _salvage(data, source)
    return (Profile(found) if isinstance(found, list) else found), []


def _salvage(data: bytes, source: str) -> tuple[Profile, list[Problem]]:
    text = data.decode(errors="replace")
    opening = _OPENING.search(text)
    if opening is None:
        raise not_a_trace(data, source)
    profile = Profile([])
    with suppress(ValueError):
        profile = msgspec.json.decode(f'{text[: opening.start()]}"traceEvents": []}}', type=Profile)
    dropped: list[Problem] = []
    mended: list[int] = []
    rest, line = "", 1
    for piece, line, is_last in _pieces(text, opening.end()):
        try:
            profile.events.append(_EVENT.decode(piece))
            rest = ""
        except msgspec.DecodeError:
            rest = piece.rpartition("}\n")[2] if '"traceName"' in piece else ""
            try:
                record, rest, was_mended = _mend(piece)
                profile.events.append(_EVENT.decode(json.dumps(record)))
                mended += [line] * was_mended
            except ValueError as error:
                if not is_last or isinstance(error, msgspec.ValidationError):
                    message = f"an event cannot be read, and is dropped ({shorten(str(error), 200)})"
                    dropped.append(Problem("bad-json", message, "the file was edited", line=line))
        if len(dropped) > MAX_BAD_NODES:
            raise LimitError(f"more than {MAX_BAD_NODES:,} entries are not events", Position(source))
    if mended:
        message = f"{plural(len(mended), 'event')} with text that is not valid JSON"
        dropped.append(Problem("unescaped-label", message, _UNESCAPED, line=mended[0]))
    if not rest.lstrip(" \t\r\n,").startswith("]"):
        message = f"the file ends early, after {plural(len(profile.events), 'whole event')}"
        dropped.append(Problem("truncated", message, _CUT, line=line))
    return profile, dropped


def _pieces(text: str, start: int) -> Iterator[tuple[str, int, bool]]:
    """The text of each event and its line. The last piece runs to the end of the file."""
    line = text.count("\n", 0, start) + 1
    for gap in _BETWEEN_EVENTS.finditer(text, start):
        yield text[start : gap.start()], line, False
        line += text.count("\n", start, gap.end())
        start = gap.end()
    yield text[start:], line, True


def _mend(piece: str) -> tuple[Any, str, bool]:
    """The value that the piece starts with, the text after it, and whether it needed mending."""
    piece, was_mended = piece.lstrip(), False
    try:
        record, end = _LENIENT.raw_decode(piece)
    except ValueError:
        piece = _NO_VALUE.sub("null", _NAME.sub(lambda name: json.dumps(name[0])[1:-1], piece, count=1))
        (record, end), was_mended = _LENIENT.raw_decode(piece), True
    return record, piece[end:], was_mended
