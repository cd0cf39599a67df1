from collections import Counter

import attrs
import click

from profiler.cli.reading import echo_omitted, limit_option, open_trace
from profiler.trace.diff import Difference, diff_traces
from symshape.base import plural, shorten
from symshape.cli import EXIT_FOUND_SOMETHING, check_paths, echo, echo_json, json_option, progress

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


@click.command("diff")
@click.argument("path_a", metavar="A")
@click.argument("path_b", metavar="B")
@click.option("--top-level", is_flag=True, help="Ignore what happens inside top-level calls.")
@limit_option
@json_option
def command(path_a: str, path_b: str, top_level: bool, limit: int | None, as_json: bool) -> None:
    """Compare two traces by tree, never by id. Exits 1 if they differ.

    Names, overloads, nesting, order, arguments and each tensor's shape, strides, offset, dtype and
    device are compared.

    \b
    Example:
      symprof diff predicted.json real.json.gz --top-level
    """
    check_paths(path_a, path_b)
    a, b = open_trace(path_a), open_trace(path_b)
    with progress("Comparing"):
        differences = diff_traces(a, b, top_level=top_level)
    kinds = Counter(difference.kind for difference in differences)
    counts = {kind: kinds[kind] for kind in ("added", "removed", "changed")}
    if as_json:
        listed = [attrs.asdict(difference, recurse=False) for difference in differences]
        echo_json({"same": not differences, **counts, "differences": listed})
    elif differences:
        for difference in differences[:limit]:
            _echo_difference(difference)
        echo_omitted(len(differences), limit)
        totals = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        echo(f"{plural(len(differences), 'difference')}: {totals}")
    else:
        echo("The traces are the same.")
    if differences:
        raise SystemExit(EXIT_FOUND_SOMETHING)


def _echo_difference(difference: Difference) -> None:
    sides = {"A": difference.a, "B": difference.b}
    ids = ", ".join(f"node {node} in {side}" for side, node in sides.items() if node is not None)
    echo(f"{_MARKS[difference.kind]} {' > '.join(map(shorten, difference.path))} ({ids})")
    for detail in difference.details:
        echo(f"    {detail}")
