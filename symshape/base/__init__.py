"""What every other folder needs: errors, files and safe text."""

from symshape.base.collector import building_for_good, collector_paused
from symshape.base.errors import (
    InputError,
    LimitError,
    Position,
    RejectedError,
    SymshapeError,
    UndecidableError,
    UnsupportedError,
    did_you_mean,
    require_count,
    without_our_frames,
)
from symshape.base.files import (
    MIB,
    PathLike,
    atomic_output,
    decode_text,
    gunzip,
    read_bytes,
    read_text,
    source_name,
    write_pieces,
    write_text,
)
from symshape.base.lines import read_lines
from symshape.base.text import format_values, plural, printable, shorten

__all__ = [
    "MIB",
    "InputError",
    "LimitError",
    "PathLike",
    "Position",
    "RejectedError",
    "SymshapeError",
    "UndecidableError",
    "UnsupportedError",
    "atomic_output",
    "building_for_good",
    "collector_paused",
    "decode_text",
    "did_you_mean",
    "format_values",
    "gunzip",
    "plural",
    "printable",
    "read_bytes",
    "read_lines",
    "read_text",
    "require_count",
    "shorten",
    "source_name",
    "without_our_frames",
    "write_pieces",
    "write_text",
]
