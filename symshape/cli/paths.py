"""Mistakes in a command's file names, caught before any work is done."""

import os
from contextlib import suppress

import click


def check_paths(*inputs: str | None, output: str | None = None) -> None:
    """Standard input can be read once, and `output` must not destroy an input."""
    if inputs.count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
    if output is None or output == "-" or not os.path.isfile(output):
        return
    for path in inputs:
        with suppress(OSError):  # its reader says what is wrong with it
            if path is not None and path != "-" and os.path.samefile(path, output):
                raise click.UsageError(f"{output} is an input, and would be lost; write to another file")
