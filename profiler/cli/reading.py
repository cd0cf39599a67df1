"""What the commands that read or write a trace have in common."""

import gc

import click

from profiler.trace import Trace, read_trace
from symshape.base import collector_paused, plural, source_name
from symshape.cli import echo, progress, warn

limit_option = click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    callback=lambda ctx, param, value: value or None,
    metavar="N",
    help="Show this many entries of each list, or all for 0. JSON always has all.",
)
trace_output_option = click.option(
    "-o",
    "--output",
    default="-",
    metavar="TRACE",
    help="Where to write; .gz compresses. By default, print it.",
)


def open_trace(path: str, *, warn_of_damage: bool = True) -> Trace:
    with progress(f"Reading {source_name(path)}"), collector_paused():
        trace = read_trace(path)
        gc.freeze()  # The trace lives until the command ends, so the collector need never search it.
    if trace.problems and warn_of_damage:
        found = plural(len(trace.problems), "problem")
        warn(f"{trace.source} is damaged and was read with repairs; `symprof check` lists {found}")
    return trace


def echo_omitted(total: int, limit: int | None) -> None:
    if limit is not None and total > limit:
        echo(f"... and {total - limit:,} more (--limit 0 shows all)")
