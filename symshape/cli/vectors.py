import sys
from collections.abc import Iterable
from itertools import groupby

import click

from symshape.cli import echo_json, echo_table, json_option
from symshape.cli.vector_options import vector_options, with_progress
from symshape.conformance.rules import Vector, digest
from symshape.conformance.selection import stream_vectors, summary_of
from symshape.conformance.vector_files import write_vectors


@click.command("vectors")
@vector_options
@click.option("--list", "list_rules", is_flag=True, help="List the rules, with a count and a digest of each.")
@json_option
@click.option("-o", "--output", default="-", metavar="FILE", help="Write the vectors here. `.gz` compresses.")
def command(
    only: list[str],
    operators: list[str],
    skip: list[str],
    without: list[str],
    list_rules: bool,
    as_json: bool,
    output: str,
) -> None:
    """Print the conformance vectors, one JSON line each.

    Each is a case with the `rule` of docs/spec.md that it tests and what to `expect`. An operator's own
    vectors are made only if --op names it.

    \b
    Example:
      symshape vectors --chapter layout --without symbols -o layout.jsonl
      symshape vectors --op core -o core.jsonl.gz
    """
    if list_rules and output != "-":
        raise click.UsageError("--list prints to standard output, and takes no --output")
    fills_the_screen = output == "-" and not list_rules and sys.stdout.isatty()
    vectors = stream_vectors(
        only, skip, without, operators, track=iter if fills_the_screen else with_progress
    )
    if list_rules:
        _list_rules(vectors, as_json)
    else:
        write_vectors(output, vectors)


def _list_rules(vectors: Iterable[Vector], as_json: bool) -> None:
    header = ("rule", "vectors", "digest", "summary")
    by_rule = ((rule, list(group)) for rule, group in groupby(vectors, key=lambda vector: vector.rule))
    rows = [(rule, len(group), digest(group), summary_of(rule)) for rule, group in by_rule]
    if as_json:
        echo_json([dict(zip(header, row)) for row in rows])
    else:
        echo_table(header, rows)
