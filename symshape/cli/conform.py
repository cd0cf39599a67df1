import math
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

import click

from symshape.base import InputError, plural, write_text
from symshape.cli import EXIT_FOUND_SOMETHING, check_paths, echo_json, json_option, progress
from symshape.cli.conform_report import print_report
from symshape.cli.vector_options import split_names, vector_options, with_progress
from symshape.conformance import report
from symshape.conformance.operators.fuzz import Fuzzer
from symshape.conformance.operators.names import select_operators
from symshape.conformance.runner import Run, Runner, read_expected_failures
from symshape.conformance.selection import check_name, check_needs, names_rule, select_vectors
from symshape.conformance.vector_files import read_vectors, write_vectors
from symshape.generation.aspects import Aspect, aspects
from symshape.ops import OpOverload

_EXAMPLES = 2_000
_SAVED_FAILURES = "fuzz-failures.jsonl"


@click.command("conform", context_settings={"allow_interspersed_args": False})
@vector_options
@click.option("--vectors", "--file", "file", metavar="FILE", help="Run the vectors in this file instead.")
@click.option("--fuzz", is_flag=True, help="Send fresh cases of the operators, and shrink a failure of each.")
@click.option("--seed", type=int, metavar="N", help="Repeat the --fuzz run that had this seed.")
@click.option(
    "--examples",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help=f"How many cases --fuzz draws for each operator.  [default: {_EXAMPLES}]",
)
@click.option(
    "-o",
    "--output",
    "--save",
    metavar="FILE",
    help=f"The file of vectors to which --fuzz adds its failures.  [default: {_SAVED_FAILURES}]",
)
@click.option(
    "--ignore",
    multiple=True,
    callback=split_names,
    metavar="ASPECT,...",
    help=f"Do not compare this in an operator's answer: {', '.join(get_args(Aspect))}.",
)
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
    operators: list[str],
    skip: list[str],
    without: list[str],
    file: str | None,
    fuzz: bool,
    seed: int | None,
    examples: int | None,
    output: str | None,
    ignore: list[str],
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
      symshape conform --op core --ignore unused_strides -- ./my_adapter
      symshape conform --op 'slice*' --fuzz --seed 1 -- ./my_adapter
    """
    if "-" in (junit, output):
        option = "--junit" if junit == "-" else "--output"
        raise click.UsageError(f"the report goes to standard output; give {option} the name of a file")
    if math.isnan(timeout):
        raise click.BadParameter("nan is not a number of seconds", param_hint="--timeout")
    if not fuzz and (seed, examples, output) != (None, None, None):
        raise click.UsageError("--seed, --examples and --output go with --fuzz")
    if fuzz and (only or file or not operators):
        raise click.UsageError("--fuzz draws cases for --op, and takes no --rule or --vectors")
    output = (output or _SAVED_FAILURES) if fuzz else None
    check_paths(expected_failures, file, output, output=junit)
    known = read_expected_failures(expected_failures) if expected_failures else ()
    run = Run(known, allow_unsupported, aspects(ignore))
    runner = Runner(run, words, timeout, is_fuzzing=fuzz)
    extras: dict[str, object] = {}
    with _exit_on_termination():
        if output:
            seed = random.randrange(1_000_000) if seed is None else seed
            check_needs(without)
            ops = _operators_to_fuzz(operators, skip)
            saved = _fuzz(Fuzzer(runner, without), ops, examples or _EXAMPLES, seed, output)
            extras = {"seed": seed, "saved": output if saved else None}
            remarks = [f"these cases come from --seed {seed}"]
            remarks += [f"saved {plural(saved, 'failure')}; run again with --vectors {output}"] * bool(saved)
        else:
            stored = read_vectors(file) if file else None
            vectors = select_vectors(only, skip, without, operators, stored=stored, track=with_progress)
            with progress("Running vectors", len(vectors)) as advance:
                run.outcomes = runner.ask(vectors, advance)
            remarks = []
    if ignore:
        extras["ignored"] = sorted(run.ignore)
        remarks.append(f"not compared: {', '.join(sorted(run.ignore))}")
    if as_json:
        echo_json(report.to_json(run, show) | extras)
    else:
        print_report(run, show, remarks)
    if junit:
        write_text(junit, report.to_junit(run))
    if not run.is_ok():
        sys.exit(EXIT_FOUND_SOMETHING)


def _operators_to_fuzz(operators: list[str], skip: list[str]) -> list[OpOverload]:
    for pattern in skip:
        check_name(pattern)
    return [op for op in select_operators(operators) if not any(names_rule(each, op.name) for each in skip)]


def _fuzz(fuzzer: Fuzzer, ops: list[OpOverload], examples: int, seed: int, output: str) -> int:
    """Returns how many failures it saved. What the file holds already stays in it."""
    if not os.path.isdir(os.path.dirname(output) or "."):
        raise InputError("unwritable-file", f"cannot write {output}: its folder does not exist")
    if os.path.isdir(output):
        raise InputError("unwritable-file", f"cannot write {output}: it is a folder")
    earlier = read_vectors(output) if os.path.isfile(output) and os.path.getsize(output) else []
    try:
        with progress("Fuzzing operators", len(ops)) as advance:
            fuzzer.fuzz(ops, examples, seed, advance)
    finally:  # an interrupted run keeps what it found
        if found := [each.vector for each in fuzzer.runner.run.outcomes if each.is_shrunk]:
            write_vectors(output, {each.id: each for each in (*earlier, *found)}.values())
    return len(found)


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
