"""A GPU for code that asks for one. PyTorch's side of each tensor stays on the CPU."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch.utils.checkpoint import DefaultDeviceType

from symshape.base import UnsupportedError
from symshape.devices import Device
from symshape.pytorch import private
from symshape.pytorch.recording.patches import Method, Patches
from symshape.pytorch.recording.recorder import Recorder

# The card whose kernels the model chooses by default.
_CARD = SimpleNamespace(
    name="symshape sm_80", major=8, minor=0, total_memory=80 << 30, multi_processor_count=108
)
_MEMORY = {
    **dict.fromkeys(["empty_cache", "reset_peak_memory_stats", "reset_accumulated_memory_stats"]),
    **dict.fromkeys(
        ["memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"], 0
    ),
    "memory_stats": Counter[str](),
}
_ANSWERS = {
    **_MEMORY,
    **dict.fromkeys(["is_available", "is_bf16_supported"], True),
    **dict.fromkeys(["is_current_stream_capturing", "_is_in_bad_fork"], False),
    **dict.fromkeys(["_lazy_init", "init", "set_device", "synchronize", "set_stream", "set_rng_state"]),
    **dict.fromkeys(["manual_seed", "manual_seed_all", "seed", "seed_all", "ipc_collect"]),
    **dict.fromkeys(["reset_max_memory_allocated", "set_per_process_memory_fraction"]),
    **dict.fromkeys(["current_device", "_exchange_device", "_maybe_exchange_device", "initial_seed"], 0),
    "memory_summary": "A recording has no allocator.",
    "device_count": 1,
    "get_device_name": _CARD.name,
    "get_device_capability": (_CARD.major, _CARD.minor),
    "get_device_properties": _CARD,
    "mem_get_info": (_CARD.total_memory, _CARD.total_memory),
}
_ACCELERATOR = {
    **_MEMORY,
    **dict.fromkeys(["set_device_index", "set_device_idx", "synchronize", "set_stream"]),
    **dict.fromkeys(["current_device_index", "current_device_idx"], 0),
    "is_available": True,
    "device_count": 1,
    "current_accelerator": torch.device("cuda"),
}
# These take their device from a tensor, in C++.
_FOLLOW_THEIR_TENSOR = ("new", "new_tensor", "new_empty", "new_zeros", "new_ones", "new_full", "type")
_FACTORIES = (
    *(
        name + suffix
        for name in ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
        for suffix in ("", "_like")
    ),
    *("arange", "linspace", "logspace", "eye", "randperm", "empty_strided", "scalar_tensor"),
)


class _Idle:
    """A stream or an event. A recording has one order of calls, and no time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> "_Idle":
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def record_event(self, event: Any = None) -> "_Idle":
        return _Idle()

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def elapsed_time(self, other: Any) -> float:
        return float("nan")

    record = wait = synchronize = wait_stream = wait_event = __init__


class Gpu:
    def __init__(self, recorder: Recorder, patches: Patches, undo: ExitStack) -> None:
        self._recorder = recorder
        for owner, answers in [
            (torch.cuda, _ANSWERS),
            (torch.accelerator, _ACCELERATOR),
            (torch.cuda.memory, dict.fromkeys(["_record_memory_history", "_dump_snapshot"])),
            (
                torch.cuda.nvtx,
                dict.fromkeys(["range_push", "range_pop", "range_start", "range_end", "mark"], 0),
            ),
            (private.bindings, {"_get_accelerator": torch.device("cuda")}),
        ]:
            for name, answer in answers.items():
                undo.enter_context(mock.patch.object(owner, name, lambda *_, answer=answer, **__: answer))
        for name in ("current_stream", "device_index"):
            undo.enter_context(mock.patch.object(torch.accelerator, name, _Idle))
        # Checkpointing would remember the accelerator for good.
        undo.enter_context(mock.patch.object(DefaultDeviceType, "_default_device_type", "cuda"))
        for name in ("Stream", "Event", "stream", "current_stream", "default_stream"):
            undo.enter_context(mock.patch.object(torch.cuda, name, _Idle))
        undo.enter_context(mock.patch.object(torch.cuda, "get_rng_state", lambda *_: torch.get_rng_state()))
        for name in _FACTORIES:
            patches.replace(torch, name, _made)
        for name in _FOLLOW_THEIR_TENSOR:
            patches.replace(torch.Tensor, name, self._following)
        for owner, name, replacement in [
            (torch.Tensor, "to", self._to),
            (torch.nn.Module, "to", _moved),
            (torch.Tensor, "cuda", _moved),
            (torch.nn.DataParallel, "scatter", _to_the_only_gpu),
            (torch.Tensor, "record_stream", lambda *_: None),
            (torch.Tensor, "pin_memory", lambda _, tensor, *__: torch.ops.aten._pin_memory(tensor)),
            (torch.Tensor, "is_pinned", lambda *_: False),
            (torch.Tensor, "get_device", self._index),
            (torch, "tensor", self._following),
            (torch, "as_tensor", self._following),
            (torch, "clear_autocast_cache", self._clear_copies),
            (private.bindings, "_group_tensors_by_device_and_dtype", _grouped),
            (torch.amp.GradScaler, "_lazy_init_scale_growth_tracker", _without_overflow),
            (torch.amp.GradScaler, "_maybe_opt_step", self._step_anyway),
        ]:
            patches.replace(owner, name, replacement)
        # A lazy parameter allows a few methods, which it knows by their identity.
        lazy = torch.nn.parameter.UninitializedTensorMixin
        allowed = [*lazy._allowed_methods, torch.Tensor.to, torch.Tensor.cuda]
        undo.enter_context(mock.patch.object(lazy, "_allowed_methods", allowed))

    @contextlib.contextmanager
    def _implying(self, device: Device | None) -> Iterator[None]:
        outer, self._recorder.implied_device = self._recorder.implied_device, device
        try:
            yield
        finally:
            self._recorder.implied_device = outer

    def _device_of(self, value: Any) -> Device | None:
        return self._recorder.tensors.device_of(value) if isinstance(value, torch.Tensor) else None

    def _following(self, original: Method, first: Any, *args: Any, **kwargs: Any) -> Any:
        with self._implying(self._device_of(first) if kwargs.get("device") is None else None):
            return _made(original, first, *args, **kwargs)

    def _to(self, original: Method, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("device", kwargs.get("other"))
        is_named = isinstance(target, str | int | torch.device)
        with self._implying(
            None if is_named else self._device_of(target if torch.is_tensor(target) else tensor)
        ):
            return _moved(original, tensor, *args, **kwargs)

    def _index(self, original: Method, tensor: Any) -> int:
        return int(tensor.device.index) if tensor.is_cuda else -1

    def _clear_copies(self, original: Method) -> None:
        self._recorder.autocast.copies.clear()
        original()

    def _step_anyway(
        self, original: Method, scaler: Any, optimizer: Any, state: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._recorder.assume("no gradient overflowed, so the scaler let the optimizer step")
        return optimizer.step(*args, **kwargs)


def _without_overflow(original: Method, scaler: Any, device: Any) -> None:
    """The first steps of a real run overflow, and a loss that is computed after them would be NaN."""
    with mock.patch.object(scaler, "_init_scale", 1.0):
        original(scaler, device)


def named(device: Any) -> Any:
    """A bare index means a GPU, which PyTorch knows only if it was built for one."""
    return f"cuda:{device}" if type(device) is int else device


def _made(original: Method, *args: Any, **kwargs: Any) -> Any:
    if "device" in kwargs:
        kwargs["device"] = named(kwargs["device"])
    return original(*args, **kwargs)


def _moved(original: Method, moved: Any, *args: Any, **kwargs: Any) -> Any:
    return _made(original, moved, *map(named, args[:1]), *args[1:], **kwargs)


def _to_the_only_gpu(original: Method, model: Any, inputs: Any, kwargs: Any, devices: list[int]) -> Any:
    if len(devices) > 1:
        raise UnsupportedError("no-rule", "DataParallel over several GPUs cannot be recorded; use DDP")
    return private.tree_map(lambda each: each.cuda() if torch.is_tensor(each) else each, ([inputs], [kwargs]))


def _grouped(original: Method, *args: Any) -> Any:
    """Groups of tensors for the `foreach` kernels, under the device that the code believes in."""
    return {(group[0][0][0].device, dtype): group for (_, dtype), group in original(*args).items()}
