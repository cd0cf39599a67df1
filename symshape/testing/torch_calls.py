"""Run a call on real, meta or fake torch tensors."""

import re
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from symshape.dims import ShapeEnv
from symshape.generation.calls import Call
from symshape.ops import OpOverload
from symshape.ops.results import map_values
from symshape.pytorch import TorchKind
from symshape.pytorch.tensors import Exporter, geometry, import_value, storage_identity
from symshape.tensor import DType
from symshape.testing.outcomes import Outcome, Seen, observe

_HOLDS_POSITIONS = re.compile(r"index|indices|target|offsets|offset2bag|maximum_indices|sorter")
_NO_KERNEL = re.compile(r"not implemented for '")


def torch_op(op: OpOverload) -> Any:
    namespace, _, name = op.base_name.partition("::")
    return getattr(getattr(getattr(torch.ops, namespace), name), op.schema.overload or "default")


def run_on_torch(call: Call, function: Callable[..., Any], kind: TorchKind, env: ShapeEnv | None) -> Outcome:
    """Real tensors hold zeros where they hold positions, and otherwise ones, which divide safely."""
    exporter = Exporter(kind, env)
    arguments = {
        name: map_values(partial(exporter.export, fill=0 if _HOLDS_POSITIONS.fullmatch(name) else 1), value)
        for name, value in call.arguments.items()
    }
    args, kwargs = list(arguments.values())[: len(call.args)], {name: arguments[name] for name in call.kwargs}

    def run() -> Any:
        with exporter.mode() if kind == "fake" else nullcontext():
            result = function(*args, **kwargs)
        # Through `torch.ops`, a dtype comes back as its number.
        is_code = type(result) is int and [each.type for each in call.op.schema.returns] == ["ScalarType"]
        return next(dtype for dtype in DType if dtype.code == result) if is_code else result

    with warnings.catch_warnings(action="ignore"):
        return observe(run, arguments, read_torch)


def lacks_kernel(outcome: Outcome) -> bool:
    """Whether PyTorch has no kernel for the dtype, which the model does not count as a rejection."""
    return isinstance(outcome.error, RuntimeError) and bool(_NO_KERNEL.search(str(outcome.error)))


def read_torch(value: Any) -> Any:
    """For `observe`."""
    if not isinstance(value, torch.Tensor):
        return import_value(value)
    return Seen.of(geometry(value), import_value(value.dtype), value.device, storage_identity(value))
