"""Read a trace of either kind. Its content says which it is."""

import re

from profiler.kineto import parse_profiler_trace
from profiler.trace import Trace
from profiler.trace.chakra import chakra_format_of
from profiler.trace.container import read_content, unwrap
from profiler.trace.read import parse_execution_trace
from symshape.base import InputError, PathLike, Position, source_name

_CHROME_EVENT = re.compile(rb'"traceEvents"|"ph"\s*:')


def read_trace(path: PathLike) -> Trace:
    """Read a plain, gzip or tar file, or standard input for `-`.

    Damage is repaired as far as it can be, and listed in the result's `problems`.
    """
    return parse_trace(read_content(path), source_name(path))


def parse_trace(data: bytes, source: str = "<trace>") -> Trace:
    """As `read_trace`, for content that has already been fetched."""
    _refuse_chakra(data, source)
    text = unwrap(data, source)
    is_profile = not (b'"schema"' in text[:4096] and b'"nodes"' in text[:4096]) and _CHROME_EVENT.search(text)
    return (parse_profiler_trace if is_profile else parse_execution_trace)(text, source)


def _refuse_chakra(data: bytes, source: str) -> None:
    if name := chakra_format_of(data):
        advice = "give the execution trace or the program that it was made from"
        raise InputError(
            "chakra-format", f"it is in {name}, which is for simulators; {advice}", Position(source)
        )


def looks_like_trace(data: bytes) -> bool:
    """Whether content is for the trace reader to read or to turn down, among inputs of several kinds."""
    if chakra_format_of(data):
        return True
    start = data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith((b"{", b"[")):
        return b'"nodes"' in start or _CHROME_EVENT.search(data.replace(b"\0", b"")) is not None
    return data[257:262] == b"ustar"
