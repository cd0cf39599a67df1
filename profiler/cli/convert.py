import json
from collections.abc import Callable

import attrs
import click

from profiler.cli.reading import hardware_option, open_program_or_trace
from profiler.costs import Report, report
from profiler.costs.hardware import GPUS, Hardware
from profiler.costs.perfetto import perfetto_trace
from profiler.observer.tracing import trace_program
from profiler.trace import Trace, write_trace
from profiler.trace.upgrade import upgraded
from symshape.base import plural, source_name, write_text
from symshape.cli import check_paths, entry_option, meta_option, note, progress, set_option, warn
from symshape.program import Program

_DEFAULT_GPU = "h100"


@attrs.frozen
class Job:
    subject: Program | Trace
    bindings: dict[str, int]
    entry: str | None
    hardware: Hardware | None
    output: str

    def report(self, hardware: Hardware | None = None) -> Report:
        return report(self.subject, self.bindings, entry=self.entry, hardware=hardware or self.hardware)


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
    is_measured = isinstance(job.subject, Trace) and bool(job.subject.profiler_facts.get("devices"))
    costs = job.report(None if job.hardware or is_measured else GPUS[_DEFAULT_GPU])
    write_text(job.output, json.dumps(perfetto_trace(costs)))
    if costs.uncosted and costs.hardware:
        warn(f"{plural(costs.uncosted_calls, 'call')} could not be fully costed; `symprof report` lists them")
    times = f"roofline times on {costs.hardware.name}" if costs.hardware else "measured times"
    return f"{plural(costs.calls, 'call')} with their {times}" + ("" if job.hardware else "; see --hardware")


FORMATS: dict[str, Callable[[Job], str]] = {
    "execution-trace": _write_execution_trace,
    "perfetto": _write_perfetto,
}
"""Each writes the output, and says what it holds."""


@click.command("convert")
@click.argument("path", metavar="PROGRAM_OR_TRACE")
@click.option("--to", "target", type=click.Choice(list(FORMATS)), required=True, help="The format to write.")
@click.option("-o", "--output", default="-", metavar="OUT", help="Where to write. By default, print it.")
@set_option
@hardware_option
@entry_option
@meta_option
def command(
    path: str,
    target: str,
    output: str,
    bindings: dict[str, int],
    hardware: Hardware | None,
    entry: str | None,
    meta_file: str | None,
) -> None:
    """Write a program or a trace in another format.

    \b
    execution-trace  What PyTorch 2.13's observer writes, also from torch.profiler's trace or an older schema.
    perfetto         A timeline with a memory track, for ui.perfetto.dev.

    \b
    Examples:
      symprof convert profile.json.gz --to execution-trace -o trace.json
      symprof convert model.sym --set B=8 --hardware a100 --to perfetto -o timeline.json
    """
    check_paths(path, meta_file, output=output)
    with progress(f"Converting {source_name(path)}"):
        subject = open_program_or_trace(path, entry, meta_file)
        written = FORMATS[target](Job(subject, bindings, entry, hardware, output))
    if output != "-":
        note(f"wrote {output}: {written}")
