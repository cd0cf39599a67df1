import math
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from symshape.base import plural, write_text
from symshape.cli import EXIT_FOUND_SOMETHING, check_paths, echo, echo_json, echo_table, json_option, progress
from symshape.cli.vector_options import vector_options
from symshape.conformance import report
from symshape.conformance.runner import (
    Outcome,
    Run,
    Stop,
    Verdict,
    read_expected_failures,
    run_vectors,
    tally,
)
from symshape.conformance.selection import select_vectors

_RULES_IN_DETAIL = 10
_STDERR_LINES = 10


@click.command("conform", context_settings={"allow_interspersed_args": False})
@vector_options
@click.option(
    "--expected-failures",
    "--xfail",
    metavar="FILE",
    help="Chapters, rules and vectors that are known to fail, one a line.",
)
@click.option("--allow-unsupported", is_flag=True, help="Exit 0 even if some vectors are unsupported.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 86_400),
    default=20.0,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for each answer.",
)
@click.option(
    "--show",
    type=click.IntRange(min=0),
    default=1,
    show_default=True,
    metavar="N",
    help="How many failing vectors to show for each rule.",
)
@click.option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
@json_option
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(
    only: list[str],
    skip: list[str],
    without: list[str],
    expected_failures: str | None,
    allow_unsupported: bool,
    timeout: float,
    show: int,
    junit: str | None,
    as_json: bool,
    words: tuple[str, ...],
) -> None:
    """Run the vectors against COMMAND, and report by rule.

    COMMAND reads one case a line on standard input and prints one answer a line, as in
    docs/case-format.md. Exit status 1 means that a vector failed or was unsupported, that an expected
    failure passed, or that COMMAND crashed, hung or printed something else.

    \b
    Example:
      symshape conform --chapter layout --without symbols -- ./my_adapter
    """
    if junit == "-":
        raise click.UsageError("the report goes to standard output; give --junit the name of a file")
    if math.isnan(timeout):
        raise click.BadParameter("nan is not a number of seconds", param_hint="--timeout")
    check_paths(expected_failures, output=junit)
    run = Run(read_expected_failures(expected_failures) if expected_failures else (), allow_unsupported)
    vectors = select_vectors(only, skip, without)
    with _exit_on_termination(), progress("vectors", len(vectors)) as advance:
        run_vectors(run, words, vectors, timeout, advance)
    if as_json:
        echo_json(report.to_json(run, show))
    else:
        _print_report(run, show)
    if junit:
        write_text(junit, report.to_junit(run))
    if not run.is_ok():
        sys.exit(EXIT_FOUND_SOMETHING)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """The command is in a session of its own, so a signal to us must unwind the stack to reach it."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in signal.Signals if is_main and each.name in ("SIGTERM", "SIGHUP")]
    numbers = [each for each in numbers if signal.getsignal(each) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _print_report(run: Run, show: int) -> None:
    failures = report.failures_by_rule(each for each in run.outcomes if each.reply is not None)
    for rule, outcomes in list(failures.items())[: _RULES_IN_DETAIL if show else 0]:
        echo(f"FAILED {rule}: {report.SUMMARIES[rule]}")
        for outcome in outcomes[:show]:
            _print_indented(report.describe_failure(outcome))
    if run.stop:
        _print_stop(run.stop)
    _print_counts(run.outcomes)
    for pattern in run.stale_entries():
        echo(f"{pattern} passes now; take it off the list of expected failures")
    if unsupported := run.unexcused_unsupported():
        echo(f"unsupported is not a pass; the first such vector is {unsupported[0].vector.id}")
        echo("leave them out with --without or --skip, or accept them with --allow-unsupported")
    counts = tally(run.outcomes)
    parts = [f"{counts[each]:,} {_label(each)}" for each in Verdict if counts[each] or each is Verdict.PASSED]
    echo(f"{'ok' if run.is_ok() else 'FAILED'}: {plural(len(run.outcomes), 'vector')}, {', '.join(parts)}")


def _print_stop(stop: Stop) -> None:
    echo(f"STOPPED{f' at {stop.vector.id}' if stop.vector else ''}: {stop.reason}")
    case = [f"case    {stop.vector.question()}"] if stop.vector else []
    _print_indented([*case, *(f"stderr  {line}" for line in stop.stderr.splitlines()[-_STDERR_LINES:])])


def _print_indented(lines: Sequence[str]) -> None:
    for line in lines:
        echo(f"  {line}")
    echo()


def _print_counts(outcomes: Sequence[Outcome]) -> None:
    """Each chapter, and under it each rule that has a failure. An unsupported chapter stays one row."""
    verdicts = [each for each in Verdict if tally(outcomes)[each] or each in (Verdict.PASSED, Verdict.FAILED)]
    rows = []
    for chapter, in_chapter in report.grouped(outcomes, lambda vector: vector.rule.partition(".")[0]).items():
        rows.append([chapter, *map(tally(in_chapter).__getitem__, verdicts)])
        for rule, in_rule in report.grouped(in_chapter, lambda vector: vector.rule).items():
            counts = tally(in_rule)
            if counts[Verdict.FAILED] or counts[Verdict.EXPECTED_FAILURE]:
                rows.append([f"  {rule}", *(counts[each] for each in verdicts)])
    echo_table(["rule", *map(_label, verdicts)], rows)
    echo()


def _label(verdict: Verdict) -> str:
    return verdict.value.replace("_", " ")
