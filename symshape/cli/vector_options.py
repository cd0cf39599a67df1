"""The options with which `vectors` and `conform` choose vectors."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])


def _split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [item for value in values for item in value.replace(",", " ").split()]


def vector_options(function: Function) -> Function:
    """Adds the parameters `only`, `skip` and `without`. Each may be repeated, or hold a list."""
    options = [
        (
            ("--rule", "--chapter", "only"),
            "NAME,...",
            "Only this chapter, rule or vector. `*` is a wildcard.",
        ),
        (("--skip",), "NAME,...", "Leave out this chapter, rule or vector."),
        (("--without",), "NEED,...", "Leave out what needs symbols, python, expressions or operators."),
    ]
    for names, metavar, text in reversed(options):
        function = click.option(*names, multiple=True, callback=_split, metavar=metavar, help=text)(function)
    return function
