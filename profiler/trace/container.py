"""Get at the JSON of a trace, whatever it is wrapped in. The content decides, never the file's name."""

import glob
import io
import json
import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager

from symshape.base import (
    MIB,
    InputError,
    LimitError,
    PathLike,
    Position,
    decode_text,
    gunzip,
    read_bytes,
    shorten,
)

DEFAULT_LIMIT_MIB = 512
LIMIT_VARIABLE = "SYMPROF_MAX_TRACE_MIB"
MAX_MEMBERS = 10_000
_PICK_ONE = "pick one with `tar -xOf ARCHIVE NAME`"


def read_content(path: PathLike) -> bytes:
    """The bytes of an input that may turn out to be a trace, under a trace's size limit."""
    if os.path.isdir(path) and (names := sorted(glob.glob("*.json*", root_dir=path))):
        message = f"it is a folder; name one of its files ({shorten(', '.join(names), 200)})"
        raise InputError("unreadable-file", message, Position(os.fspath(path)))
    with _within_limit() as limit:
        return read_bytes(path, limit)


@contextmanager
def _within_limit() -> Iterator[int]:
    try:
        yield _size_limit()
    except LimitError as error:
        raise LimitError(f"{error.message}; {LIMIT_VARIABLE} sets the size limit", error.where) from None


def unwrap(data: bytes, source: str) -> bytes:
    """UTF-8 without a byte-order mark, from text in any encoding or from a tar archive."""
    if data[257:262] != b"ustar" or b"\0" not in data[:257]:
        return _as_utf8(data, source)
    try:
        return _trace_in_archive(data, Position(source))
    except (tarfile.TarError, OverflowError, RecursionError) as error:
        raise InputError("damaged-archive", f"the archive is damaged: {error}", Position(source)) from None


def _size_limit() -> int:
    setting = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MIB)
    if not setting.isdecimal() or len(setting) > 9:
        raise InputError("bad-setting", f"{LIMIT_VARIABLE} must be a number of MiB, not {shorten(setting)!r}")
    return int(setting) * MIB


def _as_utf8(data: bytes, source: str) -> bytes:
    return data if json.detect_encoding(data) == "utf-8" else decode_text(data, source).encode()


def _trace_in_archive(data: bytes, where: Position) -> bytes:
    unpacked = 0
    traces: dict[str, bytes] = {}
    profiles: dict[str, bytes] = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for count, member in enumerate(archive):
            if count == MAX_MEMBERS:
                message = f"the archive has more members than the limit of {MAX_MEMBERS:,}"
                raise LimitError(f"{message}; {_PICK_ONE}", where)
            file = archive.extractfile(member) if member.isreg() and not member.issparse() else None
            with _within_limit() as limit:
                content = gunzip(file.read(), limit - unpacked, where) if file else b""
            unpacked += len(content)
            start = content[:4096].decode(json.detect_encoding(content), errors="ignore").lstrip()
            if not start.startswith("{"):
                continue
            if '"nodes"' in start:
                traces[member.name] = content
            elif b'"traceEvents"' in content:
                profiles[member.name] = content
    traces = traces or profiles
    if len(traces) > 1:
        names = shorten(", ".join(traces), 200)
        message = f"the archive holds {len(traces)} traces ({names}); {_PICK_ONE}"
        raise InputError("several-traces", message, where)
    if not traces:
        raise InputError("not-a-trace", "the archive holds no trace", where)
    return _as_utf8(traces.popitem()[1], where.source)
