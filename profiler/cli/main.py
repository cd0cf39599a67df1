import click

from symshape.cli import Commands

_SUMMARIES = {
    "record": "Run PyTorch code on the model, and write it as a program.",
    "trace": "Run a program under the mock observer.",
    "check": "Validate a trace and re-derive its top-level calls.",
    "summary": "Show a trace's operators, shapes, dtypes and tree.",
    "diff": "Compare two traces by tree, never by id.",
    "lift": "Turn traces at several sizes into one symbolic program.",
    "resize": "Predict the trace at another size.",
    "report": "Count FLOPs, bytes moved and peak memory.",
    "convert": "Write a program or a trace in another format.",
    "ops": "Make or check a selective-build operator list.",
}


@click.group("symprof", cls=Commands, package="profiler.cli", summaries=_SUMMARIES)
@click.version_option(package_name="symshape")
def main() -> None:
    """Write, check, resize and cost PyTorch execution traces.

    Exit status: 0 fine, 1 a check found something, 2 bad input.

    \b
    Example:
      symprof trace model.sym --set B=8 -o trace.json && symprof check trace.json
    """
