"""Why the real kernel refused a call, which decides whether the fake one should have refused it too."""

import dis
from enum import Enum, auto
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from symshape.pytorch.private import DispatchKey, DispatchKeySet, dispatch_key_for_device, tree_map
from symshape.testing.custom_ops.cases import Case, built, filled, tensors
from symshape.testing.custom_ops.kernels import Kernels
from symshape.testing.custom_ops.values import DISTINCT, ONES, SAMPLE, ZEROS
from symshape.testing.torch_calls import lacks_kernel


class Refusal(Enum):
    CHECKED = auto()
    """The kernel tests the metadata, and raises."""
    INCIDENTAL = auto()
    """Something that the kernel calls fails on the metadata."""
    UNFORESEEABLE = auto()
    """It may depend on the elements, or on which dtypes this device has kernels for."""


def refusal_of(kernels: Kernels, case: Case) -> Refusal:
    if lacks_kernel(kernels.real(case)):
        return Refusal.UNFORESEEABLE
    device = next((each.sample.device.type for each in tensors(case).values()), "cpu")
    # Redispatching goes straight to the kernel, and so leaves the watcher in place for what it calls.
    keys = DispatchKeySet(getattr(DispatchKey, dispatch_key_for_device(device)))
    values, watcher = built(case, lambda _, tensor: tensor.real()), _Watcher()
    try:
        with watcher:
            kernels.call(partial(kernels.op.redispatch, keys), values)
    except Exception as error:
        if not watcher.has_read_elements:
            is_checked = not watcher.has_seen_failure and _is_raised_on_purpose(error)
            return Refusal.CHECKED if is_checked else Refusal.INCIDENTAL
    return Refusal.UNFORESEEABLE


def accepts_other_elements(kernels: Kernels, case: Case) -> bool:
    """This also tells of a kernel in C++, whose reading of elements cannot be watched."""
    fillings = (filled(case, [*tensors(case)], values) for values in (SAMPLE, ZEROS, ONES, DISTINCT))
    return any(kernels.accepts(kernels.refilled(each)) for each in fillings)


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Repeats each of a kernel's calls on meta tensors. One that fares differently there read elements."""

    has_read_elements = False
    has_seen_failure = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        meta_error = None
        try:
            meta_args, meta_kwargs = tree_map(_as_meta, (args, kwargs))
            func(*meta_args, **meta_kwargs)
        except Exception as error:
            meta_error = error
        try:
            result = func(*args, **kwargs)
        except Exception:
            self.has_seen_failure = True
            self.has_read_elements |= meta_error is None or isinstance(meta_error, NotImplementedError)
            raise
        self.has_read_elements |= meta_error is not None
        return result


def _as_meta(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


def _is_raised_on_purpose(error: Exception) -> bool:
    """By a `raise` or an `assert`, or by a kernel in C++, which leaves no frame of its own."""
    traceback = error.__traceback__
    assert traceback is not None
    while traceback.tb_next:
        traceback = traceback.tb_next
    code = traceback.tb_frame.f_code
    return code.co_name == "redispatch" or dis.opname[code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS"
