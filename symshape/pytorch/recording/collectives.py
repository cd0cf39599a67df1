"""The arguments and results that only collectives have: process groups and `Work` handles."""

from typing import Any

import torch
import torch.distributed as dist

from symshape.ops import leaves
from symshape.program import OpaqueValue
from symshape.pytorch import private
from symshape.pytorch.recording.interception import for_real

_RETURN_NOTHING = ("c10d::monitored_barrier_", "c10d::check_for_nan")
_WRITE_NOTHING = ("c10d::send", "c10d::barrier", *_RETURN_NOTHING)


def operators_with_work() -> frozenset[str]:
    names = private.all_operator_names()
    return frozenset(name for name in names if name.startswith("c10d::") and name not in _RETURN_NOTHING)


def fills_its_first_argument(name: str) -> bool:
    """The schemas of `c10d` do not say what they write."""
    return name.startswith("c10d::") and name not in _WRITE_NOTHING


def opaque_operand(argument: Any) -> OpaqueValue | str:
    """What a program holds of an object. A process group keeps its name."""
    if type(argument) is not torch.ScriptObject:
        is_group = dist.is_available() and isinstance(argument, dist.ProcessGroup)
        return argument.group_name if is_group else OpaqueValue(type(argument).__name__)
    if argument._type().qualified_name().endswith(".c10d.ProcessGroup"):
        return OpaqueValue(f"ProcessGroup {dist.ProcessGroup.unbox(argument).group_name}")
    return OpaqueValue("Object")


def with_work(result: Any, filled: Any) -> Any:
    """The model's result, with a finished `Work` where the model has None."""
    future: Any = torch.futures.Future()
    with for_real():
        future.set_result([*leaves([filled])])
        work = private.work_from_future(future).boxed()
    return work if result is None else (result[0], work)
