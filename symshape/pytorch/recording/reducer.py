"""DistributedDataParallel's buckets. PyTorch's own reducer is C++ that reads the data of tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import attrs
import torch
import torch.distributed as dist
from torch.autograd.graph import get_gradient_edge
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

from symshape.base import UnsupportedError
from symshape.pytorch import private
from symshape.pytorch.recording.backward import nodes_behind
from symshape.pytorch.recording.patches import Method, Patches
from symshape.pytorch.recording.recorder import Recorder


def replace_reducer(recorder: Recorder, patches: Patches, undo: ExitStack) -> None:
    def adopt(original: Method, module: Any, *args: Any, **kwargs: Any) -> Any:
        """A module from before the recording gets a reducer of ours for the time of it."""
        if type(getattr(module, "reducer", None)) not in (Reducer, type(None)):
            undo.enter_context(mock.patch.dict(vars(module)))
            parameters, expect_sparse = module._build_params_for_reducer()
            module._ddp_init_helper(parameters, expect_sparse, {}, module.static_graph)
            if module.static_graph:
                module._static_graph_delay_allreduce_enqueued = False
                module.reducer._set_static_graph()
            for hook, state in module._comm_hooks:
                module.reducer.hook = partial(hook, state)
        return original(module, *args, **kwargs)

    for owner, name, replacement in [
        (dist, "Reducer", lambda _, *args: Reducer(recorder, undo, *args)),
        (dist, "Logger", lambda *_: mock.Mock()),
        (dist, "_verify_params_across_processes", lambda *_: None),
        (dist, "_register_comm_hook", _register_hook),
        (dist, "_register_builtin_comm_hook", _register_builtin_hook),
        (torch.nn.parallel.DistributedDataParallel, "_pre_forward", adopt),
    ]:
        patches.replace(owner, name, replacement)


def _register_hook(original: Method, reducer: Reducer, state: Any, hook: Method) -> None:
    reducer.hook = partial(hook, state)


def _register_builtin_hook(original: Method, reducer: Reducer, kind: Any) -> None:
    is_plain = kind == dist.BuiltinCommHookType.ALLREDUCE
    reducer.hook = partial(
        default_hooks.allreduce_hook if is_plain else default_hooks.fp16_compress_hook, reducer.group
    )


class _Bucket:
    """The public methods are those of `GradBucket`, which a communication hook gets."""

    def __init__(self, parameters: list[Any], index: int, is_last: bool) -> None:
        first, counts = parameters[0], [each.numel() for each in parameters]
        self._flat = torch.empty(sum(counts), dtype=first.dtype, device=first.device)
        self._parameters, self._index, self._is_last = parameters, index, is_last
        self.views = self.views_of(self._flat)
        self.future: Any = None

    def views_of(self, flat: Any) -> list[Any]:
        views, offset = [], 0
        for each in self._parameters:
            is_dense = (
                1 + sum((size - 1) * step for size, step in zip(each.shape, each.stride())) == each.numel()
            )
            views.append(
                flat.as_strided(each.shape, each.stride(), offset)
                if is_dense
                else flat.narrow(0, offset, each.numel()).view(each.shape)
            )
            offset += each.numel()
        return views

    def index(self) -> int:
        return self._index

    def buffer(self) -> Any:
        return self._flat

    def set_buffer(self, tensor: Any) -> None:
        self._flat.copy_(tensor)

    def gradients(self) -> list[Any]:
        return self.views

    def parameters(self) -> list[Any]:
        return self._parameters

    def is_last(self) -> bool:
        return self._is_last


@attrs.define
class _Round:
    """One backward pass."""

    unused: set[int]
    ready: list[int] = attrs.Factory(list)
    sent: int = 0


class Reducer:
    """Takes the arguments of `torch.distributed.Reducer`, and has the methods that DDP calls on one."""

    def __init__(
        self,
        recorder: Recorder,
        undo: ExitStack,
        parameters: list[Any],
        assignment: list[list[int]],
        limits: list[int],
        group: Any,
        expect_sparse: list[bool],
        bucket_bytes: int,
        finds_unused: bool,
        gradients_are_views: bool,
        names: Any,
        first_bucket_bytes: int,
        skips_unused: bool = False,
        is_compiled: bool = False,
        later_limits: Sequence[int] = (),
        *rest: Any,
    ) -> None:
        self.group, self._recorder = group, recorder
        self.hook: Callable[[_Bucket], Any] | None = None
        self._parameters = parameters
        self._later_limits = [*later_limits] or [first_bucket_bytes, bucket_bytes]
        self._finds_unused, self._gradients_are_views = finds_unused, gradients_are_views
        self._is_static = self._is_delaying = self._has_rebuilt = False
        self._round: _Round | None = None
        self._last: _Round | None = None
        self._nodes = [get_gradient_edge(each).node for each in parameters]
        for index, node in enumerate(self._nodes):
            undo.callback(node.register_hook(partial(_on_gradient, weakref.ref(self), index)).remove)
        self._make_buckets(assignment)

    def __getattr__(self, name: str) -> Any:
        if name in ("set_logger", "prepare_for_forward"):
            return lambda *_: None
        raise UnsupportedError("no-rule", f"this option of DDP cannot be recorded: it needs Reducer.{name}")

    def _set_static_graph(self) -> None:
        self._is_static = self._is_delaying = True

    def _rebuild_buckets(self) -> bool:
        if self._round is not None and self._round.ready:
            raise RuntimeError("some parameters got no gradient; give DDP find_unused_parameters=True")
        if self._has_rebuilt or self._last is None or (self._finds_unused and not self._is_static):
            return False
        order, self._has_rebuilt = self._last.ready, True
        ordered = [self._parameters[index] for index in order]
        self._make_buckets(private.assign_buckets(ordered, self._later_limits, [], order)[0])
        return True

    def prepare_for_backward(self, outputs: list[Any]) -> None:
        unused = self._last.unused if self._is_static and self._last else set()
        if self._finds_unused and not self._is_static:
            reached = {*nodes_behind(outputs)}
            unused = {index for index, node in enumerate(self._nodes) if node not in reached}
        self._round = _Round(unused)

    def _delay_all_reduce(self) -> None:
        if (current := self._round) is not None:
            self._is_delaying, used, current.ready = False, current.ready, []
            current.unused = {*range(len(self._parameters))} - {*used}
            for index in dict.fromkeys(used):
                self.on_gradient(index)

    def _make_buckets(self, assignment: list[list[int]]) -> None:
        """The old buckets go first, unless gradients are views of them."""
        self._buckets: list[_Bucket] = []
        self._assignment = assignment
        self._places: dict[int, Any] = {}
        for number, indices in enumerate(assignment):
            parameters = [self._parameters[index] for index in indices]
            self._buckets.append(bucket := _Bucket(parameters, number, number == len(assignment) - 1))
            self._recorder.mark(bucket.buffer(), "gradient", f"bucket_{number}")
            self._places |= dict(zip(indices, bucket.views))
            for parameter, view in zip(parameters, bucket.views):
                if self._gradients_are_views and parameter.grad is not None:
                    parameter.grad = view.copy_(parameter.grad.detach())

    def on_gradient(self, index: int) -> None:
        """Buckets are sent in order, each as soon as it is full."""
        if (current := self._round) is None:
            return
        if self._is_delaying:
            current.ready.append(index)
            return
        for each in [index] if current.ready else [*sorted(current.unused), index]:
            self._fill(self._parameters[each], self._places[each])
            current.ready.append(each)
        ready = {*current.ready}
        while current.sent < len(self._buckets) and ready.issuperset(self._assignment[current.sent]):
            self._send(self._buckets[current.sent])
            current.sent += 1
        if current.sent == len(self._buckets):
            self._last, self._round = current, None
            if self._finds_unused and not self._is_static:
                used = torch.zeros(len(ready), dtype=torch.int32, device=self._parameters[0].device)
                dist.all_reduce(used, group=self.group)
            torch.autograd.Variable._execution_engine.queue_callback(self._finish)

    def _fill(self, parameter: Any, view: Any) -> None:
        """Put a gradient into its bucket, divided for the mean unless a hook sees to that."""
        if parameter.grad is None:
            view.zero_()
        elif parameter.grad.data_ptr() == view.data_ptr():
            if self.hook is None:
                view.div_(self.group.size())
        else:
            if self.hook is None:
                torch.mul(parameter.grad.detach(), 1 / self.group.size(), out=view)
            else:
                view.copy_(parameter.grad)
            if self._gradients_are_views:
                parameter.grad = view

    def _send(self, bucket: _Bucket) -> None:
        """Start the reduction."""
        if self.hook is None:
            self.group.allreduce([bucket.buffer()])
        else:
            bucket.future = self.hook(bucket)

    def _finish(self) -> None:
        """Give the parameters their reduced gradients."""
        for bucket in self._buckets:
            result, bucket.future = bucket.future.wait() if bucket.future else bucket.buffer(), None
            views = bucket.views if result is bucket.buffer() else bucket.views_of(result)
            for parameter, view in zip(bucket.parameters(), views):
                if parameter.grad is not None and parameter.grad.data_ptr() != view.data_ptr():
                    parameter.grad.copy_(view)


def _on_gradient(reference: weakref.ref[Reducer], index: int, *gradients: Any) -> None:
    if (reducer := reference()) is not None:
        reducer.on_gradient(index)
