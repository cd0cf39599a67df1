"""Options that mean the same in every command."""

import logging
import re
import unicodedata
from typing import Any

import click

from symshape.base import printable, shorten

_BINDING = re.compile(r"(\w+)=([+-]?\d+(?:_\d+)*)")
_INT64_DIGITS = 19


class Bindings(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Values for symbols, as people type them: `B=8,S=16`, `b=8, s=16` or `{B: 8}`."""

    name = "NAME=INT,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dict[str, int]:
        if isinstance(value, dict):
            return value
        text = re.sub(r"\s*[=:]\s*", "=", unicodedata.normalize("NFKC", value).strip().strip("()[]{}"))
        bindings: dict[str, int] = {}
        for item in filter(None, re.split(r"[,;\s]+", text)):
            found = _BINDING.fullmatch(item)
            if not found or not found[1].isidentifier():
                self.fail(f"expected NAME=INTEGER, as in B=8, but got {shorten(item)!r}", param, ctx)
            if len(found[2]) > 2 * _INT64_DIGITS or int(found[2]).bit_length() > 63:
                self.fail(f"the value of {found[1]} does not fit in 64 bits", param, ctx)
            if found[1] in bindings:
                self.fail(f"{found[1]} is given twice", param, ctx)
            bindings[found[1]] = int(found[2])
        return bindings


def _merge_bindings(ctx: click.Context, param: click.Parameter, groups: Any) -> dict[str, int]:
    merged: dict[str, int] = {}
    for group in groups:
        if repeated := merged.keys() & group.keys():
            raise click.BadParameter(f"{min(repeated)} is given twice", ctx, param)
        merged |= group
    return merged


class _EchoHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(self.format(record)), err=True)


def _start_logging(ctx: click.Context, param: click.Parameter, verbosity: int) -> None:
    if not verbosity:
        return
    logger, handler = logging.getLogger("symshape"), _EchoHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    ctx.call_on_close(lambda: logger.removeHandler(handler))
    ctx.call_on_close(lambda: logger.setLevel(logging.NOTSET))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
set_option = click.option(
    "--set",
    "bindings",
    type=Bindings(),
    multiple=True,
    callback=_merge_bindings,
    help="Give symbols a value, as in B=8,S=16. The others stay symbolic.",
)
verbose_option = click.option(
    "-v",
    "--verbose",
    count=True,
    expose_value=False,
    callback=_start_logging,
    help="Say why, on standard error. Repeat for more.",
)
entry_option = click.option(
    "--entry", metavar="FUNCTION", help="The function to run. By default main, or the only one."
)
meta_option = click.option(
    "--meta",
    "meta_file",
    metavar="FILE",
    help='A metadata table such as {"Constant": [f32[3]]}, appended to the program\'s own.',
)
