import click

from profiler.cli.lifting import Recordings, at_option, exit_if_unsettled, lift_files, report
from profiler.cli.reading import trace_output_option
from profiler.lifting.resizing import resize_warnings
from profiler.lifting.sizes import format_point
from profiler.trace import write_trace
from symshape.base import plural
from symshape.cli import Bindings, json_option


@click.command("resize")
@at_option
@click.option("--to", "target", type=Bindings(), required=True, help="The sizes to predict the trace at.")
@trace_output_option
@json_option
def command(recordings: Recordings, target: dict[str, int], output: str, as_json: bool) -> None:
    """Predict a model's trace at another size: `lift` and `trace` in one step.

    Labels and backward nodes are kept. If the traces do not settle the answer, it exits 1 and names a
    further size to record.

    \b
    Example:
      symprof resize --at B=3,S=17 small.json --at B=5,S=23 larger.json --to B=512,S=4096 -o big.json
    """
    with exit_if_unsettled(as_json):
        lifted = lift_files(recordings, output, as_json)
        trace = lifted.resize(target)
    write_trace(trace, output)
    warnings = [*lifted.warnings, *resize_warnings(trace, [point for point, _ in recordings], target)]
    calls = plural(len(trace.top_level_calls()), "top-level call")
    report(lifted, f"predicted {calls} at {format_point(target)}", warnings, as_json)
