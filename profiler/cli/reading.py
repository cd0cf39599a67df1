"""What the commands that read or write a trace have in common."""

import gc
from collections.abc import Sequence

import click

from profiler.costs.hardware import GPUS, find_hardware
from profiler.reading import looks_like_trace, parse_trace, read_trace
from profiler.trace import Trace
from profiler.trace.container import read_content
from profiler.trace.model import RECORD_SHAPES
from symshape.base import MIB, LimitError, Position, collector_paused, decode_text, plural, source_name
from symshape.cli import echo, echo_table, progress, warn
from symshape.program import MAX_PROGRAM_BYTES, Program, parse_program, read_meta_table

limit_option = click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    callback=lambda ctx, param, value: value or None,
    metavar="N",
    help="Show this many entries of each list, or all for 0. JSON always has all.",
)
hardware_option = click.option(
    "--hardware",
    metavar="NAME|FILE",
    callback=lambda ctx, param, value: None if value is None else find_hardware(value),
    help=f"Give roofline times on a GPU: a JSON file, or one of {', '.join(GPUS)}.",
)
trace_output_option = click.option(
    "-o",
    "--output",
    default="-",
    metavar="TRACE",
    help="Where to write; .gz compresses. By default, print it.",
)


def open_trace(path: str, *, warns: bool = True) -> Trace:
    with progress(f"Reading {source_name(path)}"), collector_paused():
        trace = read_trace(path)
        gc.freeze()  # The trace lives until the command ends, so the collector need never search it.
    click.get_current_context().call_on_close(gc.unfreeze)
    if warns and trace.profiler_facts.get("has_shapes") is False:
        warn(f"{trace.source} has no shapes; {RECORD_SHAPES}")
    return _with_warnings(trace) if warns else trace


def open_trace_or_text(path: str, *, is_json_a_trace: bool = False) -> Trace | str:
    """The content decides. The text is a program or an operator list, which have one size limit."""
    data, source = read_content(path), source_name(path)
    if looks_like_trace(data) or (is_json_a_trace and data[:4096].lstrip().startswith((b"{", b"["))):
        return _with_warnings(parse_trace(data, source))
    if len(data) > MAX_PROGRAM_BYTES:
        message = f"it is larger than the limit of {MAX_PROGRAM_BYTES // MIB} MiB for all input but traces"
        raise LimitError(message, Position(source))
    return decode_text(data, source)


def open_program_or_trace(path: str, entry: str | None, meta_file: str | None) -> Program | Trace:
    # No program starts with a bracket, so the trace reader is the one to say what other JSON is.
    found = open_trace_or_text(path, is_json_a_trace=True)
    if isinstance(found, Trace):
        if entry or meta_file:
            raise click.UsageError("--entry and --meta are for programs, and this is a trace")
        return found
    return parse_program(
        found, source=source_name(path), meta=read_meta_table(meta_file) if meta_file else None
    )


def _with_warnings(trace: Trace) -> Trace:
    if trace.problems:
        found = plural(len(trace.problems), "problem")
        warn(f"{trace.source} is damaged, so calls may be lost; `symprof check` lists {found}")
    return trace


def echo_omitted(total: int, limit: int | None) -> None:
    if limit is not None and total > limit:
        echo(f"... and {total - limit:,} more (--limit 0 shows all)")


def echo_rows(header: Sequence[str], rows: Sequence[Sequence[object]], limit: int | None) -> None:
    """A table after a blank line, unless it has no rows."""
    if rows:
        echo()
        echo_table(header, rows[:limit])
        echo_omitted(len(rows), limit)


def warn_of(messages: Sequence[str], most: int = 10, advice: str = "") -> None:
    for message in messages[:most]:
        warn(message)
    if messages[most:]:
        warn(f"and {len(messages) - most:,} more{advice}")
