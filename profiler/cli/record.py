import ast
import contextlib
import sys
from typing import Any

import click

from profiler.cli.reading import warn_of
from symshape.base import plural, shorten, write_text
from symshape.cli import Bindings, check_paths, note, progress
from symshape.dims import format_condition
from symshape.ops import work_of
from symshape.program import (
    Assign,
    Call,
    Check,
    Note,
    OpaqueCall,
    Program,
    Var,
    format_program,
    statements_in,
)
from symshape.pytorch import record_file

_MOST_SHOWN = 8


def _answers(ctx: click.Context, param: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    answers = {}
    for item in items:
        place, _, text = item.rpartition("=")
        with contextlib.suppress(ValueError, SyntaxError):
            answers[place] = ast.literal_eval(text.strip().capitalize())
        if not place.rpartition(":")[2].isdigit() or not isinstance(answers.get(place), int | float):
            raise click.BadParameter(
                f"expected FILE:LINE=VALUE, as in train.py:12=False, got {shorten(item)!r}"
            )
    return answers


@click.command("record")
@click.argument("target", metavar="FILE[:FUNCTION]")
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--at", "sizes", type=Bindings(), help="The sizes to record at, as in B=3,S=17. They become symbols."
)
@click.option("--device", default="cpu", show_default=True, help="cpu, or cuda to answer as a GPU does.")
@click.option("--steps", type=click.IntRange(min=1), help="Stop after this many optimizer steps.")
@click.option("--ranks", type=click.IntRange(min=1), help="Run as one of this many ranks, as torchrun would.")
@click.option(
    "--assume",
    metavar="FILE:LINE=VALUE",
    multiple=True,
    callback=_answers,
    help="What reading a tensor's value gives at that line, where it is too expensive to compute.",
)
@click.option("-o", "--output", default="-", metavar="PROGRAM", help="By default, standard output.")
def command(
    target: str,
    arguments: tuple[str, ...],
    sizes: dict[str, int] | None,
    device: str,
    steps: int | None,
    ranks: int | None,
    assume: dict[str, Any],
    output: str,
) -> None:
    """Run PyTorch code on the model, with no weights and no GPU, and write what it does as a program.

    This command runs FILE as Python, so give it only code that you trust. It needs PyTorch. FUNCTION
    gets each size of --at as a keyword argument. Without one, the file runs as a script, with ARGS.

    \b
    Example:
      symprof record docs/examples/train.py:step --at B=3,S=17 -o step.sym
      symprof report step.sym --set S=8192 --fit 80GB
    """
    check_paths(target, target.rpartition(":")[0], output=output)
    prints = contextlib.redirect_stdout(sys.stderr) if output == "-" else contextlib.nullcontext()
    with progress(f"Recording {target}"), prints:
        program = record_file(
            target, arguments, sizes, device=device, assume=assume, steps=steps, ranks=ranks
        )
    write_text(output, format_program(program))
    _summarize(program, output)


def _summarize(program: Program, output: str) -> None:
    statements = [*statements_in(program.entry().body)]
    symbols = [symbol.name for symbol in program.symbols]
    caveats = [*dict.fromkeys(filter(None, (_caveat(each, symbols) for each in statements)))]
    warn_of(caveats, _MOST_SHOWN, ", which `symprof report` lists")
    if output != "-":
        calls = sum(isinstance(getattr(each, "value", None), Call | OpaqueCall) for each in statements)
        note(f"wrote {output}: {plural(calls, 'call')} in {', '.join(symbols) or 'no symbols'}")


def _caveat(statement: Assign | Check, symbols: list[str]) -> str | None:
    match statement:
        case Check(condition, message) if not isinstance(condition, Var) and statement.reads <= {*symbols}:
            reason = message and f", since {message}"
            return f"{statement.origin}: it holds only where {format_condition(condition)}{reason}"
        case Assign(value=Note("assume", (text,))):
            return f"{statement.origin}: it assumes that {text}"
        case Assign(value=OpaqueCall(operator, flops=None)) if work_of(operator.partition("(")[0]) is None:
            return f"{operator.partition('(')[0]} has no rule, so it is uncosted"
    return None
