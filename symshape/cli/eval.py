import json
import sys

import click

from symshape.conformance import answer


@click.command("eval")
def command() -> None:
    """Answer cases, one JSON line each."""
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
