import click

from symshape.base import write_text
from symshape.cli import check_paths, meta_option, verbose_option
from symshape.devices import CompilationConfig
from symshape.program import format_program, plan_program, read_meta_table, read_program


@click.command("plan")
@click.argument("program")
@click.option(
    "--target",
    "targets",
    metavar="TARGET",
    multiple=True,
    help="Such as cpu, cuda or 'cuda -arch=sm_80'. Give one for each type of device.",
)
@click.option("--host", metavar="TARGET", help="By default the targets' own, or a listed CPU, or else cpu.")
@click.option(
    "--default",
    metavar="TARGET",
    help="Where a value goes if nothing places it. By default the only type of device, or else cpu.",
)
@meta_option
@click.option("--hide-meta", is_flag=True, help="Leave out the metadata table, and write devices inline.")
@click.option("-o", "--output", metavar="FILE", default="-", help="Write the program here.")
@verbose_option
def command(
    program: str,
    targets: tuple[str, ...],
    host: str | None,
    default: str | None,
    meta_file: str | None,
    hide_meta: bool,
    output: str,
) -> None:
    """Print a program with its devices settled and the copies inserted.

    Without --target, the program's own configuration is used.

    \b
    Example:
      symshape plan docs/examples/embedding.sym --target cpu --target cuda --default cuda
    """
    check_paths(program, meta_file)
    check_paths(meta_file, output=output)  # a program may be planned in place
    parsed = read_program(program, meta=read_meta_table(meta_file) if meta_file else None)
    if targets:
        config = CompilationConfig(targets, host=host, default=default)
    elif parsed.config is not None:
        own = parsed.config
        config = CompilationConfig(own.targets, host=host, default=default or own.default_device.physical)
    else:
        raise click.UsageError("say what to plan for, as in --target cpu --target cuda")
    write_text(output, format_program(plan_program(parsed, config), show_meta=not hide_meta))
