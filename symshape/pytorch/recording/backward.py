"""Labels for the nodes of a backward pass, as PyTorch's observer shows them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from symshape.program import Origin
from symshape.pytorch.recording.recorder import Recorder
from symshape.pytorch.recording.statements import Block
from symshape.pytorch.recording.values import Operator

_ENGINE = "autograd::engine::evaluate_function: "
# After a node, the engine sums and converts its results to fit. These nodes end on such calls themselves.
_FITTING = frozenset({"aten::sum", "aten::view", "aten::to"})
_FIT_FOR_THEMSELVES = ("Expand", "Repeat", "ToCopy", "Copy", "torch::autograd::Copy", "Masked", "Squeeze")


class Pass:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._frame = recorder.origins.users_frame()
        self._origin = recorder.origins.current()
        self._outer: Block | None = None
        self._inner: Block | None = None

    def run(self, engine: Callable[..., Any], outputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        recorder, origins = self._recorder, self._recorder.origins
        before = origins.backward, origins.modules, recorder.implied_device
        hooks = [hook for node in nodes_behind(outputs) for hook in self._hook(node)]
        origins.modules = [""]
        try:
            return engine(outputs, *args, **kwargs)
        except Exception:
            origins.failed_node = origins.failed_node or (origins.backward and origins.backward[1])
            raise
        finally:
            self._close()
            origins.backward, origins.modules, recorder.implied_device = before
            self._frame = None
            for hook in hooks:
                hook.remove()

    def _hook(self, node: Any) -> tuple[Any, Any]:
        name, leaf = node.name(), getattr(node, "variable", None)
        is_python = isinstance(node, torch.autograd.function.BackwardCFunction)
        may_be_fitted = not is_python and not name.startswith(_FIT_FOR_THEMSELVES)
        return (
            node.register_prehook(partial(self._enter, name, node._sequence_nr(), leaf)),
            node.register_hook(partial(self._leave, may_be_fitted, leaf)),
        )

    def _enter(self, name: str, sequence_number: int, leaf: Any, gradients: Any) -> None:
        recorder = self._recorder
        self._close()
        origin, device = recorder.origins.of_node(sequence_number) or (self._origin, recorder.device)
        if leaf is not None and (buffer := recorder.tensors.buffer_of(leaf)):
            origin = Origin(origin.file, origin.line, buffer.name.rpartition(".")[0])
            device = buffer.device
        recorder.origins.backward, recorder.implied_device = (self._frame, origin), device
        recorder.writer.origin = origin
        self._outer = recorder.writer.open(_ENGINE + name, scope=0)
        self._inner = recorder.writer.open(name, scope=1)

    def _leave(self, may_be_fitted: bool, leaf: Any, results: Any, gradients: Any) -> None:
        recorder = self._recorder
        assert self._inner is not None
        recorder.writer.close(self._inner)
        if may_be_fitted:
            recorder.writer.move_out(self._inner, _is_fitting)
        if leaf is not None and leaf.grad is not None:
            recorder.mark_gradient(leaf)

    def _close(self) -> None:
        if self._outer is not None:
            self._recorder.writer.free(self._recorder.tensors.died)
            self._recorder.writer.close(self._outer)
            self._outer = None


def _is_fitting(operator: Operator) -> bool:
    return operator.base_name in _FITTING


def nodes_behind(outputs: Sequence[Any]) -> Iterator[Any]:
    stack = [each.grad_fn if isinstance(each, torch.Tensor) else each.node for each in outputs]
    seen = {None}
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            yield node
            stack += [following for following, _ in node.next_functions]
