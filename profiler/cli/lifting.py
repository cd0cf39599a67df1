"""What `lift` and `resize` have in common."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import click

from profiler.cli.reading import open_trace
from profiler.lifting import Lifted, UnsettledError, lift
from profiler.lifting.lifted import ASSUMPTION
from profiler.lifting.sizes import Sizes
from symshape.base import plural, shorten
from symshape.cli import EXIT_FOUND_SOMETHING, Bindings, check_paths, echo_json, note, progress, warn

Recordings = tuple[tuple[dict[str, int], str], ...]
_MOST_SHOWN = 10

at_option = click.option(
    "--at",
    "recordings",
    type=(Bindings(), str),
    multiple=True,
    required=True,
    metavar="SIZES TRACE",
    help="A trace and the sizes it was recorded at, as in --at B=3,S=17 small.json. Give two or more.",
)


def lift_files(recordings: Recordings, output: str, as_json: bool) -> Lifted:
    check_paths(*(path for _, path in recordings), output=output)
    if as_json and output == "-":
        raise click.UsageError("standard output cannot take both the result and JSON; give -o a file")
    Sizes([point for point, _ in recordings])  # Refuses bad sizes before any file is read.
    traces = [(point, open_trace(path)) for point, path in recordings]
    with progress("Lifting", sum(1 for _ in traces[0][1].walk(into_calls=False))) as step:
        return lift(traces, step)


@contextmanager
def exit_if_unsettled(as_json: bool) -> Iterator[None]:
    try:
        yield
    except UnsettledError as error:
        if as_json:
            echo_json(
                {"settled": False, "code": error.code, "problem": error.message, "record": error.record}
            )
        else:
            note(f"not settled: {error}")
        raise SystemExit(EXIT_FOUND_SOMETHING) from None


def report(lifted: Lifted, summary: str, warnings: list[str], as_json: bool) -> None:
    if as_json:
        estimates: Any = list(map(attrs.asdict, lifted.estimates))
        found = {"formulas": lifted.formulas, "estimates": estimates, "warnings": warnings}
        echo_json({"settled": True, "assumption": ASSUMPTION, **found})
        return
    note(summary)
    note(f"formulas: {shorten(', '.join(lifted.formulas), 400) or 'none, as nothing depends on the sizes'}")
    note(f"assumption: {ASSUMPTION}")
    counts = Counter(estimate.operator for estimate in lifted.estimates)
    reasons = {estimate.operator: estimate.reason for estimate in reversed(lifted.estimates)}
    for operator, count in counts.most_common(_MOST_SHOWN):
        note(f"estimate: the results of {plural(count, 'call')} of {operator}: {reasons[operator]}")
    if len(counts) > _MOST_SHOWN:
        note(f"estimate: also those of {len(counts) - _MOST_SHOWN:,} more operators (--json lists all)")
    for warning in warnings:
        warn(warning)
