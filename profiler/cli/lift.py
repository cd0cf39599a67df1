import click

from profiler.cli.lifting import Recordings, at_option, exit_if_unsettled, lift_files, report
from symshape.base import MIB, LimitError, plural, write_text
from symshape.cli import json_option
from symshape.program import MAX_PROGRAM_BYTES


@click.command("lift")
@at_option
@click.option("-o", "--output", default="-", metavar="PROGRAM", help="Where to write. By default, print it.")
@json_option
def command(recordings: Recordings, output: str, as_json: bool) -> None:
    """Turn traces of one model at two or more sizes into one symbolic program.

    Inputs and integer arguments are fitted, and every result is derived by the operator's rule. If none
    or several formulas fit, or the calls differ, it exits 1 and names a further size to record.

    \b
    Example:
      symprof lift --at B=3,S=17 small.json --at B=5,S=23 larger.json -o model.sym
    """
    with exit_if_unsettled(as_json):
        lifted = lift_files(recordings, output, as_json)
    text = lifted.text()
    if len(text.encode(errors="backslashreplace")) > MAX_PROGRAM_BYTES:
        limit = f"the limit of {MAX_PROGRAM_BYTES // MIB} MiB"
        raise LimitError(f"the program would be past {limit}; record fewer steps, or use `symprof resize`")
    write_text(output, text)
    inputs = plural(len(lifted.program.entry().parameters), "input")
    summary = f"lifted a program with {inputs}, which gives each of the {len(recordings)} traces"
    report(lifted, summary, list(lifted.warnings), as_json)
