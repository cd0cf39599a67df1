import contextlib
import re
import sys
from typing import Any

import click

from symshape.base import shorten
from symshape.cli import EXIT_FOUND_SOMETHING, echo, echo_json, json_option, progress
from symshape.pytorch import require_torch
from symshape.pytorch.ranges.results import MAX_RECORDINGS, Regions, SizesError

_RANGE = re.compile(r"([^\W\d]\w*)=(\d{1,19})(?:(?:\.\.|:|-)(\d{1,19}))?")


def _ranges(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, tuple[int, int]]:
    ranges = {}
    for item in filter(None, re.split(r"[,;]", "".join(",".join(texts).split()))):
        if not (found := _RANGE.fullmatch(item)):
            raise click.BadParameter(f"expected NAME=LOW..HIGH, as in S=1..2048, but got {shorten(item)!r}")
        if found[1] in ranges:
            raise click.BadParameter(f"{found[1]} is given twice")
        ranges[found[1]] = int(found[2]), int(found[3] or found[2])
    return ranges


@click.command("sizes")
@click.argument("target", metavar="FILE:FUNCTION")
@click.option(
    "--range",
    "ranges",
    metavar="NAME=LOW..HIGH,...",
    multiple=True,
    required=True,
    callback=_ranges,
    help="The sizes to cover, with both ends, as in B=1..64,S=1..2048.",
)
@click.option("--device", default="cpu", show_default=True, help="cpu, or cuda to answer as a GPU does.")
@click.option(
    "--max-recordings",
    type=click.IntRange(min=1),
    default=MAX_RECORDINGS,
    show_default=True,
    help="Give up after this many runs of the function.",
)
@json_option
def command(
    target: str, ranges: dict[str, tuple[int, int]], device: str, max_recordings: int, as_json: bool
) -> None:
    """Check that PyTorch code runs at every size in some ranges, with no weights and no GPU.

    This command runs FILE as Python, so give it only code that you trust. It needs PyTorch. FUNCTION gets
    each size as a keyword argument. Exit status 1 means that it fails at some sizes, or that the ranges
    were not covered.

    \b
    Example:
      symshape sizes docs/examples/train.py:step --range B=2..64,S=2..8192
    """
    require_torch("symshape sizes")
    from symshape.pytorch.ranges.covering import cover_file

    outcome: Regions | SizesError
    with progress(f"Recording {target}", max_recordings) as advance, contextlib.redirect_stdout(sys.stderr):
        try:
            outcome = cover_file(target, ranges, device, max_recordings, advance)
        except SizesError as error:
            outcome = error
    if as_json:
        echo_json(_as_json(outcome))
    else:
        for line in str(outcome).split("\n"):
            echo(line)
    if isinstance(outcome, SizesError):
        sys.exit(EXIT_FOUND_SOMETHING)


def _as_json(outcome: Regions | SizesError) -> dict[str, Any]:
    error = outcome if isinstance(outcome, SizesError) else None
    regions = outcome.regions if isinstance(outcome, SizesError) else outcome
    return {
        "verdict": "runs" if error is None else "not_covered" if error.sizes is None else "fails",
        "failing_sizes": error and error.sizes,
        "where": error and error.where and str(error.where),
        "message": error and str(error),
        "regions": [
            {
                "conditions": [*map(str, each.conditions)],
                "example": each.example,
                "assumptions": each.assumptions,
            }
            for each in regions
        ],
    }
