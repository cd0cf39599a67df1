"""Recorded CPU traces of torch.profiler, and made-up GPU ones in the form of each of its eras."""

import itertools
import json

from profiler.reading import parse_trace
from tests.trace.support import TRACES

PROFILES = TRACES / "profiler"
ERAS = ("1.9", "2.0", "2.1", "2.4")
_EARLY_CATEGORIES = {"cpu_op": "Operator", "user_annotation": "Operator", "cuda_runtime": "Runtime"}
_EARLY_CATEGORIES |= {"cuda_driver": "Runtime", "kernel": "Kernel", "gpu_memcpy": "Memcpy"}


def tensor(*sizes, dtype="c10::BFloat16"):
    return {"type": dtype, "sizes": list(sizes)}


def _strides(sizes):
    return [*reversed([*itertools.accumulate([1, *sizes[:0:-1]], lambda a, b: a * b)])] if sizes else []


class Profile:
    """Calls take 100 microseconds each, so that whole microseconds can tell them apart."""

    def __init__(self, era="2.4"):
        self.era = era
        self.events = []
        self._ids = itertools.count(1)
        self._correlations = itertools.count(3)  # They overlap with the ids, which is a trap before 2.4.
        self._now = 1_700_000_000_000_000 if era != "2.4" else 4_203_669_604_595.407

    def _add(self, category, name, start, duration, args, tid=7):
        if self.era == "1.9":
            category, tid = _EARLY_CATEGORIES.get(category, category), str(tid)
        event = {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 70,
            "tid": tid,
            "ts": start,
            "dur": duration,
        }
        self.events.append(event | {"args": args})

    def _argument(self, value):
        """Its type, dims, strides and concrete value."""
        if isinstance(value, dict):
            return value["type"], value["sizes"], _strides(value["sizes"]), ""
        if value is None or isinstance(value, str):
            return "", [], [], ""
        if not isinstance(value, list):
            early = {bool: "Bool", int: "Int", float: "Double"}[type(value)]
            return early if self.era == "1.9" else "Scalar", [], [], str(value)
        if self.era == "1.9":
            return "GenericList", [], [], ""
        if value and isinstance(value[0], dict):
            sizes = [each["sizes"] for each in value] if self.era == "2.4" else []
            return "TensorList", sizes, list(map(_strides, sizes)), ""
        return "" if self.era == "2.0" else "ScalarList", [], [], str(value)

    def call(self, name, *arguments, inside=None, kernel=None, tid=7, category="cpu_op", **kernel_options):
        """`inside` adds the inner calls, and `kernel` is the time of a kernel that the call launches."""
        start, id = self._now, next(self._ids)
        self._now += 10
        if inside:
            inside()
        if kernel is not None:
            self.launch(kernel, id, tid, **kernel_options)
        self._now += 80
        columns = dict(
            zip(
                ("Input type", "Input Dims", "Input Strides", "Concrete Inputs"),
                zip(*map(self._argument, arguments)),
            )
        )
        lacking = {"2.4": (), "2.1": ("Input Strides",)}.get(self.era, ("Input Strides", "Concrete Inputs"))
        args = {"External id": id} | {key: value for key, value in columns.items() if key not in lacking}
        self._add(category, name, start, self._now - start, args, tid)
        self._now += 10

    def label(self, name, inside=None, **options):
        self.call(name, inside=inside, category="user_annotation", **options)

    def launch(self, duration, id, tid=7, copy=None, launcher="cuda_runtime"):
        correlation = next(self._correlations)
        if launcher:
            name = "cudaMemcpyAsync" if copy else "cudaLaunchKernel"
            self._add(launcher, name, self._now, 5, {"correlation": correlation}, tid)
        ids = {"1.9": {"external id": id}, "2.4": {"External id": id}}.get(
            self.era, {"External id": correlation}
        )
        category, name = ("gpu_memcpy", f"Memcpy {copy}") if copy else ("kernel", "a_kernel")
        self._add(
            category, name, self._now + 5000, duration, {"correlation": correlation, "device": 1, **ids}
        )

    def allocate(self, nbytes, total, device_type=1):
        args = {"Bytes": nbytes, "Device Type": device_type, "Device Id": 1}
        event = {"ph": "i", "name": "[memory]", "pid": 70, "tid": 7, "ts": self._now, "args": args}
        if self.era != "1.9":
            event["cat"], args["Total Allocated"] = "cpu_instant_event", total
        self.events.append(event)

    def text(self):
        card = {"id": 1, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0}
        document = {"schemaVersion": 1, "deviceProperties": [card], "traceEvents": self.events[::-1]}
        return json.dumps(document | {"traceName": "run.json"}, indent=1)

    def trace(self):
        return parse_trace(self.text().encode(), "run.json")


def gpu_step(era="2.4"):
    """A copy to the GPU, two layers under a label, and kernels that belong to no call. 163 microseconds."""
    profile, x, wide = Profile(era), tensor(512, 1024), tensor(512, 4096)

    def linear(x, weight, kernel, **options):
        def inside():
            profile.call("aten::t", weight)
            transposed = tensor(*weight["sizes"][::-1])
            profile.call("aten::mm", x, transposed, kernel=kernel, **options)
            profile.allocate(4 << 20, 24 << 20)

        profile.call("aten::linear", x, weight, None, inside=inside)

    def forward():
        linear(x, tensor(4096, 1024), 20)
        profile.call("aten::relu", wide, kernel=8)
        profile.call("aten::view", wide, [512, 4096])
        linear(wide, tensor(1024, 4096), 30, launcher="cuda_driver")
        profile.allocate(-4 << 20, 20 << 20)

    profile.launch(3, 0, launcher=None)
    profile.call("aten::mul", x, tensor(dtype="double"))
    copy = lambda: profile.call("aten::copy_", x, x, False, kernel=90, copy="HtoD")  # noqa: E731
    profile.call("aten::to", x, "cuda", 15, False, False, None, inside=copy)
    profile.label("forward", forward, kernel=7)
    profile.label("nccl:all_reduce", kernel=5)
    return profile
