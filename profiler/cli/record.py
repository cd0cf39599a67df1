import ast
import contextlib
import sys
from typing import Any

import click

from symshape.base import plural, shorten, write_text
from symshape.cli import Bindings, check_paths, note, progress, warn
from symshape.dims import format_condition
from symshape.program import Assign, Call, Check, Note, OpaqueCall, Program, format_program, statements_in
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
@click.option(
    "--assume",
    metavar="FILE:LINE=VALUE",
    multiple=True,
    callback=_answers,
    help="What reading a tensor's value gives at that line, where it is too dear to compute.",
)
@click.option("-o", "--output", default="-", metavar="PROGRAM", help="By default, standard output.")
def command(
    target: str,
    arguments: tuple[str, ...],
    sizes: dict[str, int] | None,
    device: str,
    steps: int | None,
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
        program = record_file(target, arguments, sizes, device=device, assume=assume, steps=steps)
    write_text(output, format_program(program))
    _summarize(program, output)


def _summarize(program: Program, output: str) -> None:
    statements = [*statements_in(program.entry().body)]
    values = [each.value for each in statements if isinstance(each, Assign)]
    caveats = [
        f"{each.origin}: it holds only where {format_condition(each.condition)}"  # type: ignore[arg-type]
        + (each.message and f", since {each.message}")
        if isinstance(each, Check)
        else f"{each.origin}: it assumes that {each.value.args[0]}"
        for each in statements
        if isinstance(each, Check) or (isinstance(each.value, Note) and each.value.kind == "assume")
    ]
    uncosted = {
        each.operator.partition("(")[0]
        for each in values
        if isinstance(each, OpaqueCall) and each.flops is None
    }
    caveats += [
        f"{name} has no rule, so its fake kernel stands in and it is uncosted" for name in sorted(uncosted)
    ]
    for caveat in caveats[:_MOST_SHOWN]:
        warn(caveat)
    if caveats[_MOST_SHOWN:]:
        warn(f"and {len(caveats) - _MOST_SHOWN:,} more, which `symprof report` lists")
    if output != "-":
        calls = plural(sum(isinstance(each, Call | OpaqueCall) for each in values), "call")
        symbols = ", ".join(symbol.name for symbol in program.symbols) or "no symbols"
        note(f"wrote {output}: {calls} in {symbols}")
