"""The size and the speed of a program's page in Chromium, and optionally its picture.

python -m tests.benchmarks.report_page PROGRAM [PICTURE.png]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import profiler
import symshape as ss
from tests.report.browser import chromium

SIZES = {"S": 4096}
BUDGET = 180 * 10**9
TYPE_A_SIZE = """(size) => {
    const began = performance.now();
    typeInto([["B", size]]);
    document.body.offsetHeight;
    return performance.now() - began;
}"""


def measure(path, picture=None):
    report = profiler.report(ss.read_program(path), SIZES)
    markup = report.to_html(report.largest(BUDGET))
    print(f"{report.calls:,} calls make a page of {len(markup.encode()) / 1e6:.1f} MB")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder, "page.html")
        file.write_text(markup, "utf-8")
        page = browser.new_page(viewport={"width": 1200, "height": 860})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_seconds():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        page.goto(file.as_uri())
        opened = cpu_seconds()
        print(f"it opens in {page.evaluate('performance.now()') / 1000:.2f} s, with {opened:.2f} s of CPU")
        if picture:
            page.screenshot(path=picture)
        began = cpu_seconds()
        waits = [page.evaluate(TYPE_A_SIZE, str(size)) / 1000 for size in range(2, 12)]
        each = (cpu_seconds() - began) / len(waits)
        print(f"it follows a typed size in {statistics.median(waits):.3f} s, with {each:.3f} s of CPU")


if __name__ == "__main__":
    measure(*sys.argv[1:])
