"""Read a trace of either kind. Its content says which it is."""

import re

from profiler.kineto import parse_profiler_trace
from profiler.trace import Trace
from profiler.trace.container import read_content, unwrap
from profiler.trace.read import parse_execution_trace
from symshape.base import PathLike, source_name

_CHROME_EVENT = re.compile(rb'"traceEvents"|"ph"\s*:')


def read_trace(path: PathLike) -> Trace:
    """Read a plain, gzip or tar file, or standard input for `-`.

    Damage is repaired as far as it can be, and listed in the result's `problems`.
    """
    return parse_trace(read_content(path), source_name(path))


def parse_trace(data: bytes, source: str = "<trace>") -> Trace:
    """As `read_trace`, for content that has already been fetched."""
    text = unwrap(data, source)
    is_profile = not (b'"schema"' in text[:4096] and b'"nodes"' in text[:4096]) and _CHROME_EVENT.search(text)
    return (parse_profiler_trace if is_profile else parse_execution_trace)(text, source)


def looks_like_trace(data: bytes) -> bool:
    """Whether content is for the trace reader to read or to turn down, among inputs of several kinds."""
    start = data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith((b"{", b"[")):
        return b'"nodes"' in start or _CHROME_EVENT.search(data.replace(b"\0", b"")) is not None
    return data[257:262] == b"ustar"
