"""The `symshape` command, and the conventions that it shares with `symprof`."""

from symshape.cli.group import EXIT_BAD_INPUT, EXIT_FOUND_SOMETHING, Commands
from symshape.cli.options import Bindings, json_option, meta_option, set_option, verbose_option
from symshape.cli.output import echo, echo_json, echo_table, note, progress, warn

__all__ = [
    "EXIT_BAD_INPUT",
    "EXIT_FOUND_SOMETHING",
    "Bindings",
    "Commands",
    "echo",
    "echo_json",
    "echo_table",
    "json_option",
    "meta_option",
    "note",
    "progress",
    "set_option",
    "verbose_option",
    "warn",
]
