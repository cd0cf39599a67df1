import warnings

import click

from profiler.cli.reading import trace_output_option, warn_of
from profiler.observer import CHECKS, Check, ObserverWarning
from profiler.observer.tracing import trace_program
from profiler.trace import write_trace
from symshape.base import plural
from symshape.cli import check_paths, entry_option, meta_option, note, progress, set_option
from symshape.program import read_meta_table, read_program


@click.command("trace")
@click.argument("path", metavar="PROGRAM")
@trace_output_option
@set_option
@click.option(
    "--check",
    type=click.Choice(CHECKS),
    default="three-state",
    show_default=True,
    help="What the observer asks before it reads a tensor. bit-only has PyTorch's faults.",
)
@entry_option
@meta_option
def command(
    path: str, output: str, bindings: dict[str, int], check: Check, entry: str | None, meta_file: str | None
) -> None:
    """Run a program under the mock observer, and write PyTorch 2.13's execution trace.

    \b
    Example:
      symprof trace docs/examples/ragged.sym -o whole.json
      symprof trace docs/examples/ragged.sym -o damaged.json --check bit-only
    """
    check_paths(path, meta_file, output=output)
    program = read_program(path, meta=read_meta_table(meta_file) if meta_file else None)
    with warnings.catch_warnings(record=True) as caught, progress(f"Running {program.source}"):
        warnings.simplefilter("always", ObserverWarning)
        trace, run = trace_program(program, bindings, check=check, entry=entry)
    write_trace(trace, output)
    warn_of([*run.warnings, *(str(warning.message) for warning in caught)])
    warn_of([f"the trace holds only where {guard} ({guard.origin})" for guard in run.env.guards])
    if output != "-":
        calls = plural(len(trace.top_level_calls()), "top-level call")
        note(f"wrote {output}: {plural(len(trace.nodes), 'node')}, {calls}")
