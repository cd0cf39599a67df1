"""Loading torch.profiler's trace against `json.load`, and a report on ten times the events.

    python -m tests.benchmarks.profiler_traces [TRACE [TIMES]]

The trace's events are repeated as further steps: once, TIMES and ten times TIMES times.
"""

import json
import sys
import tempfile
from pathlib import Path

from profiler.trace.container import read_content
from tests.benchmarks.traces import LOADERS, measure

TRAINING = Path(__file__).parents[1] / "data/traces/profiler/train.B3.S17.json.gz"


def write_repeated(document, times, path):
    events = document["traceEvents"]
    stamps = [event["ts"] for event in events if event["ph"] == "X"]
    period = int(2 * (max(stamps) - min(stamps))) + 1_000_000

    def shifted(event, turn):
        args = event.get("args", {})
        ids = {key: args[key] + turn * 10**7 for key in ("External id", "correlation") if key in args}
        return event | {"ts": event["ts"] + turn * period, "args": args | ids}

    repeated = [shifted(event, turn) for turn in range(times) for event in events]
    path.write_text(json.dumps(document | {"traceEvents": repeated}))
    return len(repeated)


def main(source=TRAINING, times="10"):
    document, reports = json.loads(read_content(source)), []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "trace.json"
        for count in dict.fromkeys((1, int(times), 10 * int(times))):
            print(f"{write_repeated(document, count, path):,} events, {path.stat().st_size / 1e6:.1f} MB")
            for name in LOADERS:
                seconds, memory = measure("time", name, path, runs=3)[1], measure("memory", name, path)[0]
                print(f"  {name:10} {seconds:5.2f} s CPU, peak {memory:.0f} MiB")
            reports.append(measure("time", "report", path, runs=2)[1])
            print(f"  report     {reports[-1]:5.2f} s CPU")
    print(f"a report on ten times the events takes {reports[-1] / reports[-2]:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
