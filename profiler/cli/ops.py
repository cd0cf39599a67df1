import functools
import operator
import re

import click

from profiler.cli.reading import open_trace_or_text
from profiler.selective import SelectiveBuilder, operators_of_program, operators_of_trace
from profiler.selective.build_info import is_build_info
from profiler.selective.sources import TRACE_CAVEAT
from profiler.selective.tracer import MODEL_CAVEAT, is_phantom
from profiler.trace import Trace
from symshape.base import InputError, did_you_mean, plural, source_name, write_text
from symshape.cli import (
    EXIT_FOUND_SOMETHING,
    check_paths,
    echo,
    echo_json,
    entry_option,
    json_option,
    note,
    set_option,
    warn,
)
from symshape.program import Program, parse_program

# No line of an operator list starts like a definition, an assignment or an import.
_PROGRAM_LINE = re.compile(r"^(?:def\s+\w+\s*\(|\w+[ \t]*=|import\s|from\s+\w)", re.MULTILINE)


@click.command("ops")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OPS.yaml", help="Write the list here.  [default: standard output]")
@click.option("--check", "existing", metavar="LIST", help="Exit 1 if LIST lacks what the inputs need.")
@click.option("--plain", is_flag=True, help="Write names alone, for a build that is not based on tracing.")
@set_option
@entry_option
@json_option
def command(
    paths: tuple[str, ...],
    output: str | None,
    existing: str | None,
    plain: bool,
    bindings: dict[str, int],
    entry: str | None,
    as_json: bool,
) -> None:
    """Merge programs, traces and operator lists into one list for a selective build.

    Each input is known by its content. Their order does not matter. ExecuTorch's lists are merged and
    checked, but a list that is made from a program or a trace is for PyTorch's own build alone.

    \b
    Examples:
      symprof ops model.sym trace.json.gz base.yaml -o ops.yaml
      symprof ops model.sym --check ops.yaml
    """
    check_paths(*paths, existing)
    if output == "-" and (as_json or existing):
        raise click.UsageError("standard output cannot take both the list and a report; give -o a file")
    inputs = _lists(paths, bindings, entry, output)
    needed = functools.reduce(operator.or_, inputs.values())
    missing = SelectiveBuilder.from_yaml_path(existing).missing(needed) if existing else {}
    _advise(needed, inputs)
    if output or not (existing or as_json):
        _write(needed, output or "-", is_plain=plain)
    if as_json:
        phantoms = sorted(filter(is_phantom, needed.operators))
        echo_json({"list": needed.to_dict(), "phantoms": phantoms, "missing": missing})
    elif existing:
        _echo_check(needed, missing, source_name(existing))
    if missing:
        raise SystemExit(EXIT_FOUND_SOMETHING)


def _lists(
    paths: tuple[str, ...], bindings: dict[str, int], entry: str | None, output: str | None
) -> dict[str, SelectiveBuilder]:
    lists = {}
    symbols: set[str] = set()
    for path in dict.fromkeys(paths):
        found = _read(path)
        if not isinstance(found, SelectiveBuilder):  # a list may be extended in place
            check_paths(path, output=output)
        if isinstance(found, Program):
            own = {each.name: bindings[each.name] for each in found.symbols if each.name in bindings}
            symbols.update(each.name for each in found.symbols)
            found = operators_of_program(found, own, entry=entry)
        elif isinstance(found, Trace):
            found = operators_of_trace(found)
        lists[path] = found
    for name in sorted(bindings.keys() - symbols):
        message = f"no program among the inputs has the symbol {name}{did_you_mean(name, symbols)}"
        raise InputError("unknown-symbol", message)
    return lists


def _read(path: str) -> SelectiveBuilder | Program | Trace:
    found, source = open_trace_or_text(path), source_name(path)
    if isinstance(found, Trace):
        return found
    if _PROGRAM_LINE.search(found):
        return parse_program(found, source=source)
    return SelectiveBuilder.from_yaml_str(found, source)


def _write(needed: SelectiveBuilder, output: str, *, is_plain: bool) -> None:
    text = needed.to_plain_yaml() if is_plain else needed.to_yaml()
    # Lists within the limits may add up to one that is past them.
    SelectiveBuilder.from_yaml_str(text, "the merged list")
    write_text(output, text)
    if not is_plain and not needed.et_kernel_metadata:
        _warn_of_a_failing_build(needed)


def _warn_of_a_failing_build(listed: SelectiveBuilder) -> None:
    if listed.debug_info is not None and not any(map(is_build_info, listed.debug_info)):
        warn("PyTorch's gen_oplist.py fails on a top-level debug_info that is not its JSON; delete that key")
    if count := sum(entry.include_all_overloads for entry in listed.operators.values()):
        advice = "PyTorch's gen_oplist.py needs --allow-include-all-overloads"
        note(f"note: the list keeps all overloads of {plural(count, 'operator')}, so {advice}")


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
    operators = missing.keys() & needed.operators.keys()
    verdict = f"lacks {len(operators):,} of" if operators else "has all"
    others = len(missing) - len(operators)
    rest = f", {'and' if operators else 'but'} lacks {plural(others, 'other setting')}" if others else ""
    echo(f"{source} {verdict} the {plural(len(needed.operators), 'operator')} needed{rest}")
