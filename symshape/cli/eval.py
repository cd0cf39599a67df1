import sys

import click

from symshape.conformance import answer_file


@click.command("eval")
@click.argument("file", default="-")
def command(file: str) -> None:
    """Answer the cases in FILE, or on standard input, one JSON line each.

    Each answer is written as soon as its case is read. A bad line gets an error answer, and the rest are
    still answered. The format is in docs/case-format.md.

    \b
    Example:
      echo '{"symbols": {"n": {}}, "claim": "n % 8 <= n"}' | symshape eval
    """
    for line in answer_file(file):
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
