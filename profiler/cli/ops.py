import functools
import operator

import click

from profiler.selective import SelectiveBuilder, operators_of_trace
from profiler.selective.sources import TRACE_CAVEAT
from profiler.selective.tracer import MODEL_CAVEAT, is_phantom
from profiler.trace import looks_like_trace, parse_trace
from profiler.trace.container import read_content
from symshape.base import decode_text, plural, source_name, write_text
from symshape.cli import EXIT_FOUND_SOMETHING, echo, echo_json, json_option, note, warn


@click.command("ops")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OPS.yaml", help="Write the list here.  [default: standard output]")
@click.option("--check", "existing", metavar="LIST", help="Exit 1 if LIST lacks what the inputs need.")
@json_option
def command(paths: tuple[str, ...], output: str | None, existing: str | None, as_json: bool) -> None:
    """Merge programs, traces and operator lists into one list for a selective build.

    Each input is known by its content. Their order does not matter.

    \b
    Examples:
      symprof ops model.sym trace.json.gz base.yaml -o ops.yaml
      symprof ops model.sym --check ops.yaml
    """
    if "-" in paths and existing == "-":
        raise click.UsageError("only one file can come from standard input")
    if output == "-" and (as_json or existing):
        raise click.UsageError("standard output cannot take both the list and a report; give -o a file")
    inputs = {path: _read(path) for path in dict.fromkeys(paths)}
    needed = functools.reduce(operator.or_, inputs.values())
    missing = SelectiveBuilder.from_yaml_path(existing).missing(needed) if existing else {}
    _advise(needed, inputs)
    if output or not (existing or as_json):
        write_text(output or "-", needed.to_yaml())
    if as_json:
        phantoms = sorted(filter(is_phantom, needed.operators))
        echo_json({"list": needed.to_dict(), "phantoms": phantoms, "missing": missing})
    elif existing:
        _echo_check(needed, missing, source_name(existing))
    if missing:
        raise SystemExit(EXIT_FOUND_SOMETHING)


def _read(path: str) -> SelectiveBuilder:
    data, source = read_content(path), source_name(path)
    if not looks_like_trace(data):
        return SelectiveBuilder.from_yaml_str(decode_text(data, source), source)
    trace = parse_trace(data, source)
    if trace.problems:
        warn(f"{source} is damaged, so operators may be lost; `symprof check` says where")
    return operators_of_trace(trace)


def _advise(merged: SelectiveBuilder, inputs: dict[str, SelectiveBuilder]) -> None:
    for caveat in (TRACE_CAVEAT, MODEL_CAVEAT):
        if caveat in (merged.debug_info or ()):
            note(f"note: {caveat}")
    if phantoms := sorted(filter(is_phantom, merged.operators)):
        note(f"note: phantom operators, which no execution trace shows: {', '.join(phantoms)}")
    for path in sorted(inputs):
        for name in merged.operators:
            if inputs[path].is_root_operator(name) and not merged.is_root_operator(name):
                warn(
                    f"{name} is a root in {source_name(path)}, but another input's exact entry overrides that"
                )


def _echo_check(needed: SelectiveBuilder, missing: dict[str, str], source: str) -> None:
    for name, reason in missing.items():
        users = needed.operators[name].debug_info if name in needed.operators else None
        echo(f"{name}: {reason}" + (f" (needed by {', '.join(users)})" if users else ""))
    verdict = f"lacks {len(missing):,} of" if missing else "has all"
    echo(f"{source} {verdict} the {plural(len(needed.operators), 'operator')} needed")
