"""The cost of a report, with its page, at ten times the calls.

python -m tests.benchmarks.report_growth [TRACE]
"""

import sys
import time

import profiler
from tests.report.support import training_step


def seconds(subject):
    start = time.process_time()
    report = profiler.report(subject)
    report.to_html()
    taken = time.process_time() - start
    print(f"{report.calls:,} calls: {taken:.2f} s; peak {report.peak_memory}")
    return taken


if __name__ == "__main__":
    small, large = (seconds(training_step(layers)) for layers in (100, 1000))
    print(f"ten times the calls take {large / small:.1f} times as long")
    for path in sys.argv[1:]:
        seconds(profiler.read_trace(path))
