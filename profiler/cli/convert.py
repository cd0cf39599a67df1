import json
import os
from collections.abc import Callable
from contextlib import ExitStack

import attrs
import click

from profiler.cli.reading import hardware_option, open_program_or_trace
from profiler.cli.report_peak import assignments
from profiler.costs import Report, report
from profiler.costs.chakra import ChakraExport
from profiler.costs.hardware import GPUS, Hardware
from profiler.costs.perfetto import perfetto_trace
from profiler.costs.world import MAX_RANKS
from profiler.observer.tracing import trace_program
from profiler.trace import Trace, write_trace
from profiler.trace.upgrade import upgraded
from symshape.base import atomic_output, plural, source_name, write_text
from symshape.cli import check_paths, entry_option, meta_option, note, progress, set_option, warn
from symshape.program import Program

_DEFAULT_GPU = "h100"


@attrs.frozen
class Job:
    subject: Program | Trace
    bindings: dict[str, int]
    entry: str | None
    hardware: Hardware | None
    ranks: int | None
    output: str

    def timed_report(self) -> Report:
        """With roofline times, unless the trace has measured ones and no hardware is named."""
        is_measured = isinstance(self.subject, Trace) and bool(self.subject.profiler_facts.get("devices"))
        hardware = self.hardware or (None if is_measured else GPUS[_DEFAULT_GPU])
        return report(self.subject, self.bindings, entry=self.entry, hardware=hardware)

    def describe_times(self, costs: Report) -> str:
        times = f"roofline times on {costs.hardware.name}" if costs.hardware else "measured times"
        return times + ("" if self.hardware else "; see --hardware")


def _write_execution_trace(job: Job) -> str:
    if job.hardware:
        raise click.UsageError("an execution trace has no predicted times, so --hardware does not apply")
    if isinstance(job.subject, Program):
        trace, run = trace_program(job.subject, job.bindings, entry=job.entry)
        for guard in run.env.guards:
            warn(f"the trace holds only where {guard} ({guard.origin})")
    elif job.bindings:
        raise click.UsageError("--set is for programs; `symprof resize` gives a trace at other sizes")
    else:
        trace = upgraded(job.subject)
    write_trace(trace, job.output)
    return f"{plural(len(trace.nodes), 'node')}, {plural(len(trace.top_level_calls()), 'top-level call')}"


def _write_perfetto(job: Job) -> str:
    costs = job.timed_report()
    write_text(job.output, json.dumps(perfetto_trace(costs)))
    if costs.uncosted and costs.hardware:
        warn(f"{plural(costs.uncosted_calls, 'call')} could not be fully costed; `symprof report` lists them")
    return f"{plural(costs.calls, 'call')} with their {job.describe_times(costs)}"


def _write_chakra(job: Job) -> str:
    if job.output == "-" or not os.path.basename(job.output):
        raise click.UsageError("chakra is several files, so -o must give the start of their names")
    costs = job.timed_report()
    export = ChakraExport(costs, job.ranks)
    with ExitStack() as drafts:  # No file is replaced until all are written.
        for name, content in export.files(job.output):
            check_paths(job.subject.source, output=name)
            with drafts.enter_context(atomic_output(name)) as file:
                file.write(content)
    hints = assignments(costs.hints)
    for text in export.warnings + [f"the sizes are the hints {hints}; --set gives others"] * bool(hints):
        warn(text)
    ranks = f"{plural(export.groups.size, 'rank')} (.RANK.et) and their groups (.groups.json)"
    nodes = f"{plural(len(export.nodes), 'node')}, of which {export.communications:,} communicate"
    return f"{ranks}. A rank has {nodes}, with {job.describe_times(costs)}"


FORMATS: dict[str, Callable[[Job], str]] = {
    "execution-trace": _write_execution_trace,
    "chakra": _write_chakra,
    "perfetto": _write_perfetto,
}
"""Each writes the output, and says what it holds."""


@click.command("convert")
@click.argument("path", metavar="PROGRAM_OR_TRACE")
@click.option("--to", "target", type=click.Choice(list(FORMATS)), required=True, help="The format to write.")
@click.option("-o", "--output", default="-", metavar="OUT", help="Where to write. By default, print it.")
@click.option(
    "--ranks",
    type=click.IntRange(1, MAX_RANKS),
    metavar="N",
    help="For chakra, write this many ranks. By default, as many as the run had.",
)
@set_option
@hardware_option
@entry_option
@meta_option
def command(
    path: str,
    target: str,
    output: str,
    ranks: int | None,
    bindings: dict[str, int],
    hardware: Hardware | None,
    entry: str | None,
    meta_file: str | None,
) -> None:
    """Write a program or a trace in another format.

    \b
    execution-trace  What PyTorch 2.13's observer writes, also from torch.profiler's trace or an older schema.
    chakra           OUT.0.et, OUT.1.et, ... and OUT.groups.json, with costs and collectives, for ASTRA-sim.
    perfetto         A timeline with a memory track, for ui.perfetto.dev.

    \b
    Examples:
      symprof convert profile.json.gz --to execution-trace -o trace.json
      symprof convert model.sym --set B=8 --hardware a100 --to perfetto -o timeline.json
      symprof convert ddp.json --to chakra --ranks 64 -o workload
    """
    if ranks and target != "chakra":
        raise click.UsageError("--ranks is for --to chakra")
    check_paths(path, meta_file, output=output)
    with progress(f"Converting {source_name(path)}"):
        subject = open_program_or_trace(path, entry, meta_file)
        written = FORMATS[target](Job(subject, bindings, entry, hardware, ranks, output))
    if output != "-":
        note(f"wrote {output}: {written}")
