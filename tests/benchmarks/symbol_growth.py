"""Work on many symbols, or on long chains of sizes, at ten times the input.

python -m tests.benchmarks.symbol_growth
"""

import time

from click.testing import CliRunner

import profiler
import symshape as ss
from symshape.cli import explain
from symshape.program import parse_program


def report_on(parameters, lines):
    symbols = "".join(f"{name} = symbol(min=1)\n" for name in "BHW")
    body = "".join(f"    x = {line}\n" for line in lines)
    profiler.report(parse_program(f"{symbols}def main({parameters}):\n{body}    return x\n")).to_dict()


def masks(count):
    report_on("x: f32[B, 4]", ["x[x.sum(1) > 0]"] * count)


def convolutions_and_transposes(count):
    """The strides alternate, so that the divisions nest."""
    names = ("conv2d", "conv_transpose2d")
    lines = [f"aten.{name}(x, w, None, {2 + pair % 2}, 1)" for pair in range(count) for name in names]
    report_on("x: f32[B, 4, H, W], w: f32[4, 4, 3, 3]", lines)


def explained_dims(count):
    sizes = ",".join(f"s{dim}" for dim in range(count))
    assert CliRunner().invoke(explain.command, ["--sizes", sizes]).exit_code == 0


def seconds(work, count):
    start = time.process_time()
    work(count)
    return time.process_time() - start


if __name__ == "__main__":
    for work, counts in (
        (masks, (10, 100)),
        (convolutions_and_transposes, (3, 30)),
        (explained_dims, (24, 64)),
    ):
        work(1)
        print(work.__name__, *[f"{count}: {seconds(work, count):.2f} s" for count in counts], sep="  ")
    x = ss.empty(6, 4)
    most = max(len(x.nonzero().shape[0].env._declarations) for _ in range(20_000))
    print(f"20,000 calls of nonzero leave at most {most:,} symbols in the default environment")
