import click

from profiler.cli.reading import echo_omitted, echo_rows, limit_option, open_trace
from profiler.trace import Node, Trace
from profiler.trace.summary import Summary, signature, summarize, title
from symshape.base import plural, shorten
from symshape.cli import echo, echo_json, json_option, progress

_LINE_WIDTH = 200


@click.command("summary")
@click.argument("path", metavar="TRACE")
@click.option("--tree", "only_tree", is_flag=True, help="Show the whole tree, and nothing else.")
@click.option("--nested", is_flag=True, help="In the tree, show the calls inside top-level calls too.")
@limit_option
@json_option
def command(path: str, only_tree: bool, nested: bool, limit: int | None, as_json: bool) -> None:
    """Show a trace's operators, shapes, dtypes and tree.

    \b
    Example:
      symprof summary trace.json.gz
      symprof summary trace.json.gz --tree --nested
    """
    trace = open_trace(path)
    tree = list(trace.walk(into_calls=nested))
    with trace.locating_errors():
        if only_tree and not as_json:
            _echo_tree(tree, None)
            return
        with progress("Counting"):
            summary = summarize(trace)
        if as_json:
            echo_json(_as_json(trace, summary, tree))
        else:
            _echo_tables(trace, summary, limit)
            echo()
            _echo_tree(tree, limit)


def _as_json(trace: Trace, summary: Summary, tree: list[tuple[int, Node]]) -> dict[str, object]:
    return {
        "schema": trace.schema,
        "nodes": trace.nodes_read,
        "calls": summary.calls.total(),
        "threads": summary.threads,
        "operators": {
            name: {"top_level": calls, "all": count} for name, calls, count in _operator_rows(summary)
        },
        "shapes": dict(summary.shapes.most_common()),
        "dtypes": dict(summary.dtypes.most_common()),
        "devices": dict(summary.devices.most_common()),
        "tree": [
            {"depth": depth, "id": node.id, "name": title(node), "signature": signature(node)}
            for depth, node in tree
        ],
    }


def _operator_rows(summary: Summary) -> list[tuple[str, int, int]]:
    rows = [(name, summary.calls[name], count) for name, count in summary.operators.items()]
    return sorted(rows, key=lambda row: (-row[1], -row[2], row[0]))


def _echo_tables(trace: Trace, summary: Summary, limit: int | None) -> None:
    counts = [
        plural(trace.nodes_read, "node"),
        plural(summary.calls.total(), "top-level call"),
        plural(summary.threads, "thread"),
    ]
    kind = "from torch.profiler" if trace.profiler_facts else f"schema {trace.schema}"
    echo(f"{trace.source}: {kind}, {', '.join(counts)}")
    operators = [(shorten(name), calls, count) for name, calls, count in _operator_rows(summary)]
    echo_rows(["operator", "top level", "all"], operators, limit)
    for heading, tensors in ("shape", summary.shapes), ("dtype", summary.dtypes), ("device", summary.devices):
        echo_rows([heading, "tensors"], [(shorten(name), n) for name, n in tensors.most_common()], limit)


def _echo_tree(tree: list[tuple[int, Node]], limit: int | None) -> None:
    for depth, node in tree[:limit]:
        echo("  " * depth + shorten(signature(node), _LINE_WIDTH))
    echo_omitted(len(tree), limit)
