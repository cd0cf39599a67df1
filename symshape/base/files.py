"""Read files as people save them, and write files so that a failure loses nothing."""

import errno
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import BinaryIO

from symshape.base.errors import InputError, LimitError, Position

PathLike = str | os.PathLike[str]

MIB = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


def source_name(path: PathLike) -> str:
    """What messages call the file."""
    return "<stdin>" if path == "-" else os.fspath(path) or "''"


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """A file, or standard input for `-`, which stays open. A failure to read it is an `InputError`."""
    try:
        if path != "-":
            with open(path, "rb") as file:
                yield file
        elif sys.stdin is None:
            raise OSError(errno.EBADF, "it is closed")
        else:
            yield sys.stdin.buffer
    except OSError as error:
        where = Position(source_name(path))
        raise InputError("unreadable-file", f"cannot read it: {error.strerror}", where) from None


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The content of a file, or of standard input for `-`, unpacked if it is gzip."""
    where = Position(source_name(path))
    with open_input(path) as file:
        data = _read_at_most(file, limit, where)
    return gunzip(data, limit, where)


def gunzip(data: bytes, limit: int, where: Position) -> bytes:
    """The unpacked content of gzip data. Other data comes back as it is."""
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), limit, where)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError("damaged-gzip", f"the gzip data is damaged: {error}", where) from None


def _read_at_most(file: BinaryIO | gzip.GzipFile, limit: int, where: Position) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(MIB):
        content.write(chunk)
        if content.tell() > limit:
            raise LimitError(f"the content is larger than the limit of {limit // MIB} MiB", where)
    return content.getvalue()


def encoding_of(data: bytes) -> str:
    import json  # on first use, which keeps the package's import short

    return json.detect_encoding(data)


def decode_text(data: bytes, source: str) -> str:
    """Text with `\\n` line ends and no byte-order mark."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        where = Position(source, data.count(b"\n", 0, error.start) + 1)
        message = f"byte 0x{error.object[error.start]:02x} is not {encoding} text; save the file as UTF-8"
        raise InputError("bad-encoding", message, where) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike, limit: int) -> str:
    return decode_text(read_bytes(path, limit), source_name(path))


def bundled_text(folder: str, name: str) -> str:
    """A table in a folder of this package. Importing `pathlib` would take longer than reading it."""
    with open(os.path.join(os.path.dirname(__file__), os.pardir, folder, name), encoding="utf-8") as file:
        return file.read()


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only if the block succeeds. `-` is standard output."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        if os.fspath(path).endswith(os.sep):  # `realpath` drops it, and a file would take the folder's name
            raise OSError(errno.EISDIR, "it names a folder")
        # A device or a pipe must be written to, never replaced.
        target = os.fspath(path) or os.curdir
        is_stream = os.path.exists(target) and not os.path.isfile(target)
        with open(target, "wb") if is_stream else _replacing(os.path.realpath(target)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        where = Position(source_name(path))
        raise InputError("unwritable-file", f"cannot write it: {error.strerror}", where) from None


@contextmanager
def _replacing(target: str) -> Iterator[BinaryIO]:
    if os.path.exists(target) and not os.access(target, os.W_OK):  # a rename would get round its mode
        raise OSError(errno.EACCES, "it is read-only")
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            yield file
        with suppress(FileNotFoundError):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def write_pieces(path: PathLike, pieces: Iterable[str]) -> None:
    """Write all or nothing, each piece as it comes. A name that ends in `.gz` is compressed."""
    with atomic_output(path) as file:
        is_packed = os.fspath(path).endswith(".gz")
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_packed else nullcontext(file) as stream:
            for piece in pieces:
                stream.write(piece.encode(errors="backslashreplace"))


def write_text(path: PathLike, text: str) -> None:
    write_pieces(path, [text])
