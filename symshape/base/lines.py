"""Read a stream of records, one a line, without waiting for its end or holding it in memory."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, TextIO

from symshape.base.errors import InputError, LimitError, Position
from symshape.base.files import _GZIP_MAGIC, MIB, PathLike, encoding_of, open_input, source_name

_MAX_BLANK_RUN = 1_000_000
_MAX_SKIPPED = 256 * MIB

# No valid text decodes to a lone surrogate, so one can mark the bytes that do not decode.
_UNDECODABLE = "\udcff"
codecs.register_error("symshape-mark", lambda error: (_UNDECODABLE, error.end))


def read_lines(path: PathLike, max_length: int) -> Iterator[tuple[int, str | InputError]]:
    """Each line that is not blank, with its number, as soon as it arrives. `-` is standard input.

    A line that is too long or is not text comes as an error, and the next is read as usual.
    """
    source = source_name(path)
    with open_input(path) as file, ExitStack() as stack:
        try:
            yield from _lines(_as_text(file, stack), max_length, source)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError("damaged-gzip", f"the gzip data is damaged: {error}", Position(source)) from None


def _as_text(stream: Any, stack: ExitStack) -> TextIO:
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(stream)
        stack.callback(stream.detach)
    if stream.peek(2).startswith(_GZIP_MAGIC):
        stream = gzip.GzipFile(fileobj=stream)
    text = io.TextIOWrapper(stream, encoding_of(stream.peek(4)), errors="symshape-mark")
    stack.callback(text.detach)  # standard input is not ours to close
    return text


def _lines(text: TextIO, max_length: int, source: str) -> Iterator[tuple[int, str | InputError]]:
    last_record = 0
    for number, line in enumerate(iter(lambda: text.readline(max_length + 1), ""), start=1):
        if len(line) > max_length and not line.endswith("\n"):
            where = Position(source, number)
            yield number, LimitError(f"the line is longer than {max_length:,} characters", where)
            _skip_rest_of_line(text, where)
        elif _UNDECODABLE in line:
            message = f"the line is not {text.encoding} text; save the file as UTF-8"
            yield number, InputError("bad-encoding", message, Position(source, number))
        # Joining two files leaves the second one's byte-order mark in the middle.
        elif record := line.lstrip("\ufeff").strip():
            yield number, record
        elif number - last_record <= _MAX_BLANK_RUN:
            continue
        else:
            raise LimitError(
                f"more than {_MAX_BLANK_RUN:,} lines in a row are blank", Position(source, number)
            )
        last_record = number


def _skip_rest_of_line(text: TextIO, where: Position) -> None:
    for _ in range(_MAX_SKIPPED // MIB):
        piece = text.readline(MIB)
        if not piece or piece.endswith("\n"):
            return
    raise LimitError(f"the line has not ended after {_MAX_SKIPPED // MIB} MiB", where)
