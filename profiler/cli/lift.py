import click

from profiler.cli.lifting import Recordings, at_option, exit_if_unsettled, lift_files, report
from symshape.base import plural, write_text
from symshape.cli import json_option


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
    write_text(output, lifted.text())
    inputs = plural(len(lifted.program.entry().parameters), "input")
    summary = f"lifted a program with {inputs}, which gives each of the {len(recordings)} traces"
    report(lifted, summary, list(lifted.warnings), as_json)
