"""What `conform` prints."""

from collections.abc import Sequence

from symshape.base import plural
from symshape.cli import echo, echo_table
from symshape.conformance import report
from symshape.conformance.rules import chapter_of
from symshape.conformance.runner import Outcome, Run, Stop, Verdict, tally
from symshape.conformance.selection import summary_of

_RULES_IN_DETAIL = 10
_STDERR_LINES = 10


def print_report(run: Run, show: int, remarks: Sequence[str] = ()) -> None:
    stopped_at = run.stop and run.stop.vector
    failures = report.failures_by_rule(each for each in run.outcomes if each.vector is not stopped_at)
    for rule, outcomes in list(failures.items())[: _RULES_IN_DETAIL if show else 0]:
        echo(f"FAILED {rule}: {summary_of(rule)}")
        for outcome in outcomes[:show]:
            _print_indented(report.describe_failure(outcome))
    if show and len(failures) > _RULES_IN_DETAIL:
        echo(f"{plural(len(failures) - _RULES_IN_DETAIL, 'more rule')} failed; --json has the details of all")
        echo()
    if run.stop:
        _print_stop(run.stop)
    _print_counts(run.outcomes)
    for pattern in run.stale_entries():
        echo(f"{pattern} passes now; take it off the list of expected failures")
    if unsupported := run.unexcused_unsupported():
        echo(f"unsupported is not a pass; the first such vector is {unsupported[0].vector.id}")
        echo("leave them out with --without or --skip, or accept them with --allow-unsupported")
    for remark in remarks:
        echo(remark)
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
    for chapter, in_chapter in report.grouped(outcomes, lambda vector: chapter_of(vector.rule)).items():
        rows.append([chapter, *map(tally(in_chapter).__getitem__, verdicts)])
        for rule, in_rule in report.grouped(in_chapter, lambda vector: vector.rule).items():
            counts = tally(in_rule)
            if counts[Verdict.FAILED] or counts[Verdict.EXPECTED_FAILURE]:
                rows.append([f"  {rule}", *(counts[each] for each in verdicts)])
    echo_table(["rule", *map(_label, verdicts)], rows)
    echo()


def _label(verdict: Verdict) -> str:
    return verdict.value.replace("_", " ")
