import click

from symshape.cli import check_paths, echo_json, entry_option, json_option, meta_option, set_option, warn
from symshape.program import read_meta_table, read_program
from symshape.program.inference import Inference


@click.command("infer")
@click.argument("program")
@set_option
@entry_option
@meta_option
@json_option
def command(
    program: str, bindings: dict[str, int], entry: str | None, meta_file: str | None, as_json: bool
) -> None:
    """Print a program with every value's metadata, then the guards and checks that it relies on.

    \b
    Example:
      symshape infer docs/examples/attention.sym --set B=8
    """
    check_paths(program, meta_file)
    parsed = read_program(program, meta=read_meta_table(meta_file) if meta_file else None)
    inference = Inference(parsed, bindings, entry=entry, as_json=as_json)
    for warning in inference.run.warnings:
        warn(warning)
    if as_json:
        echo_json(inference.json())
    else:
        click.echo(inference.text(), nl=False)
