"""The options with which `vectors` and `conform` choose vectors."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import click

from symshape.cli import progress

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


def split_names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [item for value in values for item in value.replace(",", " ").split()]


def with_progress(items: Sequence[Item], description: str = "Making vectors") -> Iterator[Item]:
    with progress(description, len(items)) as advance:
        for item in items:
            yield item
            advance()


def vector_options(function: Function) -> Function:
    """Adds the parameters `only`, `operators`, `skip` and `without`. Each may be repeated, or hold a list."""
    options = [
        (
            ("--rule", "--chapter", "only"),
            "NAME,...",
            "Only this chapter, rule or vector. `*` is a wildcard.",
        ),
        (
            ("--op", "--ops", "operators"),
            "NAME,...",
            "The vectors of this operator, such as add.Tensor. Also a wildcard, `core` (Core ATen) or `all`.",
        ),
        (("--skip",), "NAME,...", "Leave out this chapter, rule, operator (as aten::NAME) or vector."),
        (
            ("--without",),
            "NEED,...",
            "Leave out symbols, python, expressions, operators or large tensors.",
        ),
    ]
    for names, metavar, text in reversed(options):
        function = click.option(*names, multiple=True, callback=split_names, metavar=metavar, help=text)(
            function
        )
    return function
