import click

from symshape.cli.group import Commands

_SUMMARIES = {
    "explain": "Say whether a tensor has symbolic sizes, and why.",
    "infer": "Print a program with every value's metadata.",
    "plan": "Settle a program's devices and insert the copies.",
    "sizes": "Check that PyTorch code runs at every size.",
    "eval": "Answer cases, one JSON line each.",
    "rule": "State an operator's rule.",
    "vectors": "Print the conformance vectors.",
    "conform": "Run the vectors against any implementation.",
}


@click.group("symshape", cls=Commands, package="symshape.cli", summaries=_SUMMARIES)
@click.version_option(package_name="symshape")
def main() -> None:
    """An executable model of PyTorch's tensor metadata.

    Exit status: 0 fine, 1 a check found something, 2 bad input.

    \b
    Example:
      symshape explain --sizes 4,3 --python-policy sizes
    """
