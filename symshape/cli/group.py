"""The command group behind both programs: commands load on demand, and errors end alike."""

import importlib
import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from symshape.base import LimitError, SymshapeError, did_you_mean, printable, shorten

EXIT_FOUND_SOMETHING = 1
EXIT_BAD_INPUT = 2
# What a shell reports for a command that SIGINT or SIGPIPE ended.
_EXIT_INTERRUPTED = 130
_EXIT_CLOSED_PIPE = 141
_LONGEST_ERROR = 2000


class Commands(click.Group):
    """Each command is the `command` of the module of its name, imported only when it is run."""

    def __init__(self, *args: Any, package: str, summaries: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **kwargs)
        self._package = package
        self._summaries = summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._summaries:
            command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
            return command
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        advice = did_you_mean(cmd_name, self._summaries)
        raise click.UsageError(f"there is no command {shorten(cmd_name)!r}{advice}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_endings():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with _plain_endings():
            return super().invoke(ctx)


@contextmanager
def _plain_endings() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        _fail(_usage_message(error))
    except SymshapeError as error:
        _fail(error)
    except MemoryError:
        _fail(LimitError("the input needs more memory than is available"))
    except RecursionError:
        _fail(LimitError("the input is nested too deeply"))
    except BrokenPipeError:
        _discard_output()
        sys.exit(_EXIT_CLOSED_PIPE)
    except OSError as error:
        # Named files raise our own errors, so one without a name comes from printing.
        _discard_output()
        _fail(f"{error.filename or '<stdout>: cannot write it'}: {error.strerror} [unwritable-file]")
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.exit(_EXIT_INTERRUPTED)


def _usage_message(error: click.UsageError) -> str:
    message = " ".join(error.format_message().split("\n")).removesuffix(".")
    if "unexpected extra argument" in message:
        message += "; put quotes around a name or a list that has spaces"
    advice = f"; see `{error.ctx.command_path} --help`" if error.ctx else ""
    return message[:1].lower() + message[1:] + advice


def _fail(problem: object) -> NoReturn:
    text = str(problem)
    if len(text) > _LONGEST_ERROR:  # the place is at the start, and the code at the end
        text = f"{text[: _LONGEST_ERROR // 2]} ... {text[-_LONGEST_ERROR // 4 :]}"
    with suppress(OSError):
        click.echo(f"error: {printable(text)}", err=True)
    sys.exit(EXIT_BAD_INPUT)


def _discard_output() -> None:
    """Python flushes standard output as it exits, which would fail again."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
