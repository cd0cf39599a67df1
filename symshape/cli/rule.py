import attrs
import click

from symshape.cli import echo, echo_json, json_option
from symshape.cli.vector_options import split_names, with_progress
from symshape.conformance.operators.names import select_operators
from symshape.conformance.statements import Statement, state_rule


@click.command("rule")
@click.argument("names", metavar="OPERATOR...", nargs=-1, required=True, callback=split_names)
@json_option
def command(names: list[str], as_json: bool) -> None:
    """State an operator's rule: what it requires, and its results' sizes, layout and dtype.

    OPERATOR is a name such as add.Tensor, a wildcard, `core` or `all`. The statement is found by running
    the rule, and holds for each of the operator's vectors. docs/core-aten.md explains the notation.

    \b
    Example:
      symshape rule mm slice.Tensor
    """
    ops = select_operators(names)
    if as_json:
        echo_json([attrs.asdict(state_rule(op)) for op in with_progress(ops, "Stating rules")])
        return
    for index, statement in enumerate(map(state_rule, ops)):
        for line in [""] * bool(index) + _lines(statement):
            echo(line)


def _lines(statement: Statement) -> list[str]:
    sections = {
        "tags": [", ".join(statement.tags)] * bool(statement.tags),
        "requires": [
            line for text, call in statement.requires.items() for line in (text, f"  so it rejects {call}")
        ],
        **{
            name: [f"{aspect:<9}{text}" for aspect, text in facts.items()]
            for name, facts in statement.results.items()
        },
        "formulas": statement.formulas,
        "example": [statement.example or "none, since no call that it accepts could be drawn"],
        "edge cases": [line for edge, call in statement.edge_cases.items() for line in (edge, f"  {call}")],
    }
    body = [
        line
        for title, lines in sections.items()
        if lines
        for line in (title, *(f"  {each}" for each in lines))
    ]
    return [statement.schema, *body]
