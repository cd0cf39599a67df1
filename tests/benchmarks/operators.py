"""Time the same operator calls on symshape and on PyTorch: python -m tests.benchmarks.operators

Each measurement is a fresh process, timed in CPU seconds, and the median of seven is kept. Before the
clock starts, both sides run the model once on small concrete sizes, which pays for lazy imports and
for parsing schemas but teaches no cache the measured calls.
"""

import contextlib
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from tests.benchmarks import workloads

REPEATS = 7
WORK = {
    "symbolic transformer, 24 layers": (workloads.transformer, 24, True),
    "its first layer alone": (workloads.transformer, 1, True),
    "symbolic convolutions, 16 blocks": (workloads.convolutions, 16, True),
    "symbolic mix, no call repeats": (workloads.unrepeated_mix, 50, True),
    "concrete transformer, 24 layers": (workloads.transformer, 24, False),
    "the same, new sizes in every layer": (workloads.transformer_of_new_sizes, 24, False),
    "concrete mix, no call repeats": (workloads.unrepeated_mix, 200, False),
}


def symshape_library():
    import symshape as ss

    def symbolic(sizes, names):
        env = ss.ShapeEnv()
        return ss.empty(
            [env.symbol(name, min=1, hint=size) if name else size for size, name in zip(sizes, names)]
        )

    return SimpleNamespace(
        aten=ss.ops.aten, empty=ss.empty, symbolic=symbolic, contiguous_format=ss.contiguous_format
    )


def torch_library(is_symbolic):
    import torch
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)

    def symbolic(sizes, names):
        dims = [DimDynamic.DYNAMIC if name else DimDynamic.STATIC for name in names]
        context = StatelessSymbolicContext(dynamic_sizes=dims)
        return mode.from_tensor(torch.empty(sizes), static_shapes=False, symbolic_context=context)

    def empty(sizes):
        if not is_symbolic:
            return torch.empty(sizes, device="meta")
        with mode:
            return torch.empty(sizes)

    return SimpleNamespace(
        aten=torch.ops.aten, empty=empty, symbolic=symbolic, contiguous_format=torch.contiguous_format
    )


def warm_up(lib):
    workloads.transformer_layer(lib, lib.empty((2, 3, 24)), workloads.transformer_weights(lib, 24))
    workloads.convolutions(lib, 1)()
    lib.aten.sum.dim_IntList(lib.aten.transpose.int(lib.aten.mul.Tensor(*[lib.empty((2, 2))] * 2), 0, 1), [0])


def time_work(side, name, scale=1):
    model, size, is_symbolic = WORK[name]
    lib = torch_library(is_symbolic) if side == "torch" else symshape_library()
    warm_up(lib)
    run = model(lib, size * scale, **({"symbolic": True} if is_symbolic else {}))
    with tempfile.TemporaryDirectory() as folder:
        watching = contextlib.nullcontext()
        if side == "observed":
            from profiler import ExecutionTraceObserver

            watching = ExecutionTraceObserver(Path(folder, "trace.json"))
        start = time.process_time()
        with watching:
            result = run()
        seconds = time.process_time() - start
    assert is_symbolic == any(not isinstance(size, int) for size in result.shape)
    return seconds


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def import_cost(package):
    start = time.process_time()
    __import__(package)
    return time.process_time() - start, peak_megabytes()


def memory_after_distinct_calls():
    lib, peaks = symshape_library(), []
    for count in range(1, 500_001):
        lib.aten.t.default(lib.empty((count, 3)))
        if count in (50_000, 500_000):
            peaks.append(peak_megabytes())
    return peaks


def hard_input(name):
    import symshape as ss

    env = ss.ShapeEnv()

    def stack(count, stride):
        x = ss.empty(1, 4, env.symbol("H", min=1, hint=32), env.symbol("W", min=1, hint=32))
        for _ in range(count):
            x = ss.ops.aten.conv2d(x, ss.empty(4, 4, 4, 4), None, stride, 2)

    def symbols(prefix, hints):
        return [env.symbol(f"{prefix}{index}", hint=hint) for index, hint in enumerate(hints)]

    def widest():
        result, *others = symbols("s", range(100))
        for other in others:
            result = ss.sym_max(result, other)

    start = time.process_time()
    {
        "200 stacked convolutions": lambda: stack(200, 1),
        "200 strided ones": lambda: stack(200, 2),
        "2,000 strided ones": lambda: stack(2000, 2),
        "max of 100 symbols": widest,
        "density at rank 12": lambda: ss.TensorImpl(
            symbols("n", [2] * 12), symbols("t", [2**dim for dim in range(12)])
        ).is_non_overlapping_and_dense(),
    }[name]()
    return time.process_time() - start


def measured(function, *args, repeats=REPEATS):
    command = [sys.executable, "-m", __spec__.name, function.__name__, json.dumps(args)]
    runs = [subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout for _ in range(repeats)]
    return statistics.median_low(map(json.loads, runs))


def side_by_side(function, *sides):
    """The sides take turns, since a shared machine's speed drifts. A minimum would favour the shorter."""
    rounds = [[measured(function, *args, repeats=1) for args in sides] for _ in range(REPEATS)]
    return map(statistics.median_low, zip(*rounds))


def main():
    def show(name, a, b, unit="ms", scale=1000):
        print(f"{name:58} {a * scale:9.1f} {unit} {b * scale:8.2f} {unit} {a / b:7.1f}x", flush=True)

    print("PyTorch, symshape, ratio")
    for name in WORK:
        show(name, *side_by_side(time_work, ("torch", name), ("symshape", name)))
    theirs, own = side_by_side(import_cost, ["torch"], ["symshape"])
    show("import, time", theirs[0], own[0])
    show("import, peak memory", theirs[1], own[1], "MB", 1)
    print("symshape with and without")
    for name in ("symbolic transformer, 24 layers", "concrete transformer, 24 layers"):
        show(f"the observer: {name}", *side_by_side(time_work, ("observed", name), ("symshape", name)))
    for name in (
        "symbolic transformer, 24 layers",
        "symbolic convolutions, 16 blocks",
        "the same, new sizes in every layer",
    ):
        times = side_by_side(time_work, ("symshape", name, 10), ("symshape", name))
        show(f"ten times the layers: {name}", *times)
    early, late = measured(memory_after_distinct_calls, repeats=1)
    show("peak memory at 1,000,000 and 100,000 distinct calls", late, early, "MB", 1)
    for name in (
        "200 stacked convolutions",
        "200 strided ones",
        "2,000 strided ones",
        "max of 100 symbols",
        "density at rank 12",
    ):
        print(f"{name:58} {measured(hard_input, name, repeats=3) * 1000:9.1f} ms")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
    else:
        main()
