from collections import defaultdict

import attrs
import click

from profiler.cli.reading import echo_omitted, limit_option, open_trace
from profiler.observer import trace_program
from profiler.replay.calls import CheckReport, Outcome, check_trace
from profiler.trace import write_trace
from symshape.base import plural, shorten
from symshape.cli import (
    EXIT_FOUND_SOMETHING,
    check_paths,
    echo,
    echo_json,
    entry_option,
    json_option,
    meta_option,
    note,
    progress,
    set_option,
)
from symshape.program import read_meta_table, read_program


@click.command("check")
@click.argument("path", metavar="TRACE")
@click.option(
    "-o", "--output", "--repair", "repaired", metavar="FILE", help="Write the repaired trace to FILE."
)
@click.option(
    "--program",
    "program_path",
    metavar="PROGRAM",
    help="The program that was run. Reports each lost node, hidden symbol and specialized size.",
)
@set_option
@entry_option
@meta_option
@limit_option
@json_option
def command(
    path: str,
    repaired: str | None,
    program_path: str | None,
    bindings: dict[str, int],
    entry: str | None,
    meta_file: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Validate a trace, and re-derive the outputs of its top-level calls from their inputs.

    Exits 0 if the trace is sound, 1 if it is damaged or a call mismatches, and 2 if it is no trace.

    \b
    Example:
      symprof check trace.json.gz
      symprof check killed.json --repair repaired.json
      symprof check trace.json --program model.sym --set B=8
    """
    if repaired == "-":
        raise click.UsageError("the report goes to standard output; give --repair the name of a file")
    if program_path is None and (bindings or entry or meta_file):
        raise click.UsageError("--set, --entry and --meta are for the program; name it with --program")
    check_paths(path, program_path, meta_file)
    trace, reference = open_trace(path, warns=False), None
    if program_path is not None:
        program = read_program(program_path, meta=read_meta_table(meta_file) if meta_file else None)
        with progress(f"Running {program.source}"):
            reference, _ = trace_program(program, bindings, entry=entry)
    with progress("Replaying", len(trace.nodes)) as step:
        report = check_trace(trace, step, reference)
    if repaired is not None:
        write_trace(trace, repaired)
    if trace.profiler_facts:
        note("note: torch.profiler records no results, so the check is that each rule accepts its call")
    if as_json:
        echo_json(_as_json(report))
    else:
        _echo_report(trace.source, report, limit)
    if report.problems:
        raise SystemExit(EXIT_FOUND_SOMETHING)


def _counts(report: CheckReport) -> dict[str, int]:
    calls, skipped = len(report.outcomes), len(report.of_kind("skipped"))
    return {"replayed": calls - skipped, "mismatched": len(report.of_kind("mismatch")), "skipped": skipped}


def _as_json(report: CheckReport) -> dict[str, object]:
    def entry(outcome: Outcome) -> dict[str, object]:
        return {"node": outcome.node.id, "operator": outcome.node.overload, "message": outcome.message}

    return {
        "nodes": report.nodes,
        "calls": len(report.outcomes),
        **_counts(report),
        "problems": [attrs.asdict(problem) for problem in report.problems],
        "skips": [{"code": skip.code, **entry(skip)} for skip in report.of_kind("skipped")],
        "notes": [entry(each) for each in report.of_kind("note")],
    }


def _echo_report(source: str, report: CheckReport, limit: int | None) -> None:
    for problem in report.problems[:limit]:
        place = "" if problem.line is None else f"line {problem.line}: "
        echo(f"problem: {place}{problem.message} [{problem.code}]")
        echo(f"  likely cause: {problem.cause}")
    echo_omitted(len(report.problems), limit)
    _echo_groups("note", report.of_kind("note"), limit)
    if all(problem.code != "no-shapes" for problem in report.problems):
        _echo_groups("skipped", report.of_kind("skipped"), limit)
    counts = ", ".join(f"{count:,} {name}" for name, count in _counts(report).items())
    verdict = plural(len(report.problems), "problem") if report.problems else "sound"
    sizes = f"{plural(report.nodes, 'node')}, {plural(len(report.outcomes), 'top-level call')}"
    echo(f"{source}: {verdict}; {sizes}: {counts}")


def _echo_groups(heading: str, outcomes: list[Outcome], limit: int | None) -> None:
    """One line for each operator and reason."""
    groups: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.node.overload, outcome.code].append(outcome)
    for first, *others in list(groups.values())[:limit]:
        more = f" and {len(others):,} more" if others else ""
        echo(f"{heading}: {shorten(first.node.overload)} (node {first.node.id}{more}): {first.message}")
    echo_omitted(len(groups), limit)
