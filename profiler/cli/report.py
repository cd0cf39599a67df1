import atexit
import gc
import re
from fractions import Fraction
from typing import Any

import click

from profiler.cli.reading import hardware_option, limit_option, open_program_or_trace
from profiler.cli.report_text import echo_report
from profiler.costs import report
from profiler.costs.data_dependence import makers_of_sizes
from profiler.costs.hardware import Hardware
from symshape.base import building_for_good, shorten, source_name, write_text
from symshape.cli import (
    EXIT_FOUND_SOMETHING,
    check_paths,
    echo_json,
    entry_option,
    json_option,
    meta_option,
    note,
    progress,
    set_option,
)
from symshape.tensor import INT64_MAX

_BYTES = re.compile(r"(\d{1,20}(?:\.\d{1,20})?(?:e\d{1,2})?)\s*(?:([kmgtp])(i?))?b?", re.IGNORECASE)


class ByteCount(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "BYTES"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        found = _BYTES.fullmatch(str(value).strip().replace("_", ""))
        if not found:
            self.fail(f"expected a size such as 80GB, 1.5GiB or 4096, but got {shorten(value)!r}", param, ctx)
        power = " kmgtp".index((found[2] or " ").lower())
        return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power)


@click.command("report")
@click.argument("path", metavar="PROGRAM_OR_TRACE")
@click.option("-o", "--output", metavar="PAGE.html", help="Also write one self-contained page.")
@set_option
@click.option(
    "--data-sizes",
    type=click.IntRange(0, INT64_MAX),
    metavar="N",
    help="The value of each size that depends on the data, such as an expert's tokens.",
)
@click.option(
    "--fit", "budget", type=ByteCount(), help="Find the largest value of a symbol that fits, as in 80GB."
)
@click.option("--vary", metavar="SYMBOL", help="The symbol for --fit. By default the one without a value.")
@click.option(
    "--device", metavar="DEVICE", help="The device for --fit. By default each accelerator, or else cpu."
)
@hardware_option
@entry_option
@meta_option
@limit_option
@json_option
@building_for_good()
def command(
    path: str,
    output: str | None,
    bindings: dict[str, int],
    data_sizes: int | None,
    budget: int | None,
    vary: str | None,
    device: str | None,
    hardware: Hardware | None,
    entry: str | None,
    meta_file: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Count FLOPs, bytes moved and peak memory, as formulas where sizes are symbolic.

    The input is known by its content. torch.profiler's trace also gives measured times.
    With --fit, exit 1 if no value fits.

    \b
    Examples:
      symprof report trace.json.gz -o report.html
      symprof report docs/examples/embedding.sym --set S=20 --fit 80GB
    """
    check_paths(path, meta_file, output=output)
    if budget is None and (vary or device):
        raise click.UsageError("--vary and --device go with --fit, as in --fit 80GB")
    if output == "-" and (as_json or budget is not None):
        raise click.UsageError("standard output cannot take both the page and the answer; give -o a file")
    atexit.register(gc.freeze)  # Or Python's exit spends a fifth of the time searching the report for cycles.
    with progress(f"Costing {source_name(path)}", total=4) as step:
        subject = open_program_or_trace(path, entry, meta_file)
        step()
        costs = report(subject, bindings, entry=entry, hardware=hardware)
        if data_sizes is not None:
            unknown = [name for name in makers_of_sizes(costs.workload) if costs.hints.get(name, 0) is None]
            if not unknown:
                raise click.UsageError(
                    "--data-sizes is for sizes that depend on the data, and none lacks a value"
                )
            bindings = bindings | dict.fromkeys(unknown, data_sizes)
            costs = report(subject, bindings, entry=entry, hardware=hardware)
        step()
        fit = None if budget is None else costs.largest(budget, vary, device=device)
        document = costs.to_dict(fit) if as_json else None
        step()
        page = costs.to_html(fit) if output else ""
    if output:
        write_text(output, page)
    if document:
        echo_json(document)
    elif output != "-":
        echo_report(costs, limit, fit)
    if output and output != "-":
        note(f"wrote {output}")
    if fit and fit.value is None:
        raise SystemExit(EXIT_FOUND_SOMETHING)
