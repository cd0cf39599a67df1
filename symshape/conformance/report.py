"""A run's results by rule, as JSON and as JUnit XML."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from xml.etree import ElementTree

from symshape.base import plural, printable, shorten
from symshape.conformance.rules import Vector, chapter_of
from symshape.conformance.runner import Outcome, Run, Verdict, tally
from symshape.conformance.selection import summary_of
from symshape.conformance.values import FORMAT_VERSION, Json


def grouped(outcomes: Iterable[Outcome], key: Callable[[Vector], str]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome.vector)].append(outcome)
    return groups


def failures_by_rule(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    """The rules in the order of the run, each with its smallest vector first."""
    failures = (outcome for outcome in outcomes if outcome.verdict is Verdict.FAILED)
    return {rule: sorted(each, key=_size) for rule, each in grouped(failures, lambda v: v.rule).items()}


def _size(outcome: Outcome) -> tuple[bool, int, int]:
    question = outcome.vector.question()
    digits = sum(int(character) for character in question if character in "0123456789")
    return not outcome.is_shrunk, len(question), digits


def describe_failure(outcome: Outcome) -> list[str]:
    lines = [
        f"vector  {outcome.vector.id}",
        f"case    {outcome.vector.question()}",
        f"expect  {_as_text(outcome.vector.expect)}",
    ]
    if outcome.reply is not None:
        lines.append(f"answer  {_as_text(outcome.reply)}")
    return [*lines, f"fault   {outcome.fault}"]


def _as_text(value: Json) -> str:
    return shorten(json.dumps(value), 600)


def _counts(outcomes: Sequence[Outcome]) -> Json:
    counts = tally(outcomes)
    return {"vectors": len(outcomes)} | {verdict.value: counts[verdict] for verdict in Verdict}


def to_json(run: Run, shown_per_rule: int) -> Json:
    stop = run.stop
    return {
        "format": FORMAT_VERSION,
        "ok": run.is_ok(),
        **_counts(run.outcomes),
        "stopped": stop
        and {"reason": stop.reason, "vector": stop.vector and stop.vector.id, "stderr": stop.stderr},
        "stale_expected_failures": run.stale_entries(),
        "failures": [
            each.vector.to_json() | {"answer": each.reply, "fault": each.fault}
            for failures in failures_by_rule(run.outcomes).values()
            for each in failures[:shown_per_rule]
        ],
        "rules": {rule: _counts(each) for rule, each in grouped(run.outcomes, lambda v: v.rule).items()},
    }


def to_junit(run: Run) -> str:
    """One test for each rule. The document has a failure exactly when the run has."""
    suite = ElementTree.Element("testsuite", name="symshape conform")
    unexcused = grouped(run.unexcused_unsupported(), lambda vector: vector.rule)
    for rule, outcomes in grouped(run.outcomes, lambda vector: vector.rule).items():
        counts = tally(outcomes)
        summary = ", ".join(f"{count} {verdict.value}" for verdict, count in counts.items())
        if failures := failures_by_rule(outcomes).get(rule):
            _add_test(suite, rule, "failure", f"{summary_of(rule)}: {summary}", describe_failure(failures[0]))
        elif rule in unexcused:
            _add_test(suite, rule, "failure", summary)
        else:
            _add_test(suite, rule, None if counts[Verdict.PASSED] == len(outcomes) else "skipped", summary)
    if run.stop:
        _add_test(suite, "run.command", "error", run.stop.reason, run.stop.stderr.splitlines())
    if stale := run.stale_entries():
        _add_test(
            suite, "run.expected-failures", "failure", f"{plural(len(stale), 'line')} now passing", stale
        )
    if not run.is_ok() and suite.find("*/failure") is None and not run.stop:
        _add_test(suite, "run.command", "failure", "no vector was answered")
    counted = {"tests": "*", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for attribute, path in counted.items():
        suite.set(attribute, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_test(
    suite: ElementTree.Element, name: str, problem: str | None, message: str, details: Sequence[str] = ()
) -> None:
    test = ElementTree.SubElement(suite, "testcase", classname=chapter_of(name), name=name)
    if problem:
        ElementTree.SubElement(test, problem, message=_xml_safe(message)).text = "\n".join(
            map(_xml_safe, details)
        )


def _xml_safe(text: str) -> str:
    """XML 1.0 has no way to hold most control characters, or these two."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
