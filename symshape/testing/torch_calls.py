"""Run a call on real, meta or fake torch tensors."""

import faulthandler
import os
import re
import signal
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal

import torch

from symshape.dims import ShapeEnv
from symshape.generation.calls import Call
from symshape.ops import OpOverload
from symshape.ops.results import map_values
from symshape.pytorch.overrides import has_dispatch
from symshape.pytorch.symbols import export_number
from symshape.pytorch.tensors import Exporter, geometry, import_value, storage_identity
from symshape.tensor import DType
from symshape.testing.fake_answers import FakeAnswer, quietly, read_fake
from symshape.testing.outcomes import Outcome, Seen, observe

_HOLDS_POSITIONS = re.compile(r"index|indices|target|offsets|offset2bag|maximum_indices|sorter")
_MAX_SECONDS = 10
_NO_KERNEL = re.compile(r"not implemented for '")


def torch_op(op: OpOverload) -> Any:
    namespace, _, name = op.base_name.partition("::")
    return getattr(getattr(getattr(torch.ops, namespace), name), op.schema.overload or "default")


def run_on_torch(call: Call, function: Callable[..., Any], kind: Literal["real", "meta"]) -> Outcome:
    with quietly():
        return _observe(call, function, Exporter(kind), read_torch)


def run_on_fake(call: Call, function: Callable[..., Any], env: ShapeEnv) -> tuple[FakeAnswer, dict[str, Any]]:
    """Also gives PyTorch's symbol for each of `env`'s."""
    exporter = Exporter("fake", env)
    symbols = {name: export_number(symbol).node.expr for name, symbol in env.symbols.items()}
    with quietly():
        return FakeAnswer(_observe(call, function, exporter, read_fake), exporter.mode().shape_env), symbols


def exported_arguments(call: Call, exporter: Exporter) -> dict[str, Any]:
    """Real tensors hold zeros where they hold positions, and otherwise ones, which divide safely."""
    return {
        name: map_values(partial(exporter.export, fill=0 if _HOLDS_POSITIONS.fullmatch(name) else 1), value)
        for name, value in call.arguments.items()
    }


def call_with(call: Call, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    args, kwargs = list(arguments.values())[: len(call.args)], {name: arguments[name] for name in call.kwargs}
    result = function(*args, **kwargs)
    # Through `torch.ops`, a dtype comes back as its number.
    is_code = type(result) is int and [each.type for each in call.op.schema.returns] == ["ScalarType"]
    return next(dtype for dtype in DType if dtype.code == result) if is_code else result


def _observe(
    call: Call, function: Callable[..., Any], exporter: Exporter, read: Callable[[Any], Any]
) -> Outcome:
    arguments = exported_arguments(call, exporter)
    with exporter.mode() if exporter.kind == "fake" else nullcontext():
        return observe(lambda: call_with(call, function, arguments), arguments, read)


def lacks_kernel(outcome: Outcome) -> bool:
    """Whether PyTorch has no kernel for the dtype, which the model does not count as a rejection."""
    return isinstance(outcome.error, RuntimeError) and bool(_NO_KERNEL.search(str(outcome.error)))


def eager_lacks_kernel(call: Call) -> bool:
    """Eager kernels crash on some odd calls, which must not end a check of meta or fake ones. So it forks."""

    def lacks() -> bool:
        return lacks_kernel(run_on_torch(call, torch_op(call.op), "real"))

    if not hasattr(os, "fork"):
        return lacks()
    with quietly():
        child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        faulthandler.disable()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_MAX_SECONDS)
        torch.set_num_threads(1)
        os._exit(not lacks())
    finally:
        os._exit(1)


def read_torch(value: Any, holds_elements: Callable[[str, Any], bool] | None = None) -> Any:
    """For `observe`. A wrapper aliases what holds its elements: by default, the tensors of its shape."""
    if not isinstance(value, torch.Tensor):
        return import_value(value)
    holds = holds_elements or (lambda _, inner: inner.shape == value.shape)
    sharing = [value, *(each for name, each in inner_tensors(value).items() if holds(name, each))]
    return Seen.of(geometry(value), import_value(value.dtype), value.device, *map(storage_identity, sharing))


def inner_tensors(tensor: Any) -> dict[str, Any]:
    """Those that a wrapper subclass holds, by attribute."""
    if not isinstance(tensor, torch.Tensor) or not has_dispatch(tensor):
        return {}
    slots = [name for kind in type(tensor).__mro__ for name in vars(kind).get("__slots__", ())]
    held = {name: getattr(tensor, name, None) for name in (*vars(tensor), *slots)}
    return {name: each for name, each in held.items() if isinstance(each, torch.Tensor)}
