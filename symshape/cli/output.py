"""How commands write: results to standard output, everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from symshape.base import printable


def echo(line: str = "") -> None:
    """Print one line of a result. Text from the user's files is safe to pass."""
    click.echo(printable(line))


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def warn(message: str) -> None:
    click.echo(f"warning: {printable(message)}", err=True)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so they can be searched. Integers align right."""
    from rich.cells import cell_len

    body = list(rows)
    numeric = [
        all(isinstance(row[column], int) or row[column] == "-" for row in body)
        for column in range(len(header))
    ]
    cells = [
        [f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row]
        for row in [header, *body]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    for index, row in enumerate(cells):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        padded = [gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric)]
        click.secho("  ".join(padded).rstrip(), bold=index == 0)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A progress bar, on a terminal only. Call what it yields once for each step done."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda: bar.advance(task)
