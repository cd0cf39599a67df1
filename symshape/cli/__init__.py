"""The `symshape` command, and the conventions that it shares with `symprof`."""

from symshape.cli.group import EXIT_FOUND_SOMETHING, Commands
from symshape.cli.options import Bindings, entry_option, json_option, meta_option, set_option, verbose_option
from symshape.cli.output import echo, echo_json, echo_table, note, progress, warn
from symshape.cli.paths import check_paths

__all__ = [
    "EXIT_FOUND_SOMETHING",
    "Bindings",
    "Commands",
    "check_paths",
    "echo",
    "echo_json",
    "echo_table",
    "entry_option",
    "json_option",
    "meta_option",
    "note",
    "progress",
    "set_option",
    "verbose_option",
    "warn",
]
