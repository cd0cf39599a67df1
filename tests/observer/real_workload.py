"""`workload.py` on real PyTorch. Writes one trace for each kind of size, and prints the counts of guards."""

import json
import sys

import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv


def make_size(kind, env):
    if kind == "backed":
        symbol = env.create_symbol(4, ConstantSource("x"), DimDynamic.DYNAMIC)
        return env.create_symintnode(symbol, hint=4)
    if kind == "unbacked":
        return env.create_unbacked_symint()
    return 4 if kind == "int" else torch._C._get_nested_int(1, 1)


def hiding(size):
    class Hiding(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __new__(cls):
            return torch.Tensor._make_wrapper_subclass(cls, (0,), dispatch_sizes_strides_policy="sizes")

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            name = func.overloadpacket.__name__.removeprefix("sym_")
            if name == "sin":
                return cls()
            answers = {"size": (size, 3), "stride": (3, 1), "dim": 2, "numel": size * 3, "storage_offset": 0}
            return answers[name]

    return Hiding()


def record(kind, path):
    env = ShapeEnv()
    tensor, plain = hiding(make_size(kind, env)), torch.ones(2)
    observer = torch.profiler.ExecutionTraceObserver().register_callback(path)
    observer.start()
    with torch.profiler.record_function("outer"):
        plain.neg()
        tensor.sin()
        plain.cos()
    plain.exp()
    observer.stop()
    observer.unregister_callback()
    return len(env.guards)


if __name__ == "__main__":
    kinds = ("int", "backed", "unbacked", "nested")
    print(json.dumps({kind: record(kind, f"{sys.argv[1]}/{kind}.json") for kind in kinds}))
