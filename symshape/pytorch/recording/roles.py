"""Follows modules and optimizers, to name calls and storages, and to leave a model as it was found."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from symshape.ops import leaves
from symshape.pytorch import private
from symshape.pytorch.recording.interception import is_intercepting
from symshape.pytorch.recording.recorder import Recorder


class EnoughSteps(BaseException):
    """Ends a script. It is no `Exception`, which the script might catch."""


class Roles:
    def __init__(self, recorder: Recorder, steps: int | None, undo: ExitStack) -> None:
        self._recorder = recorder
        self._steps_left = steps
        self._undo = undo
        self._protected = WeakIdKeyDictionary()
        hooks = [
            modules.register_module_module_registration_hook(recorder.origins.note_child),
            register_optimizer_step_pre_hook(self._before_step),
            register_optimizer_step_post_hook(self._after_step),
        ]
        for hook in hooks:
            undo.callback(hook.remove)

    def enter(self, module: Any) -> None:
        origins = self._recorder.origins
        name = origins.name_of(module)
        if name is None and origins.modules[-1] and not _has_weights(module):
            name = origins.modules[-1]  # a loss or a function, made on the spot
        elif name is None or (len(origins.modules) == 1 and origins.backward is None):
            self._mark_model(*origins.name_tree(module))
            name = origins.name_of(module)
        origins.modules.append(name or "")

    def _mark_model(self, model: Any, prefix: str) -> None:
        recorder = self._recorder
        recorder.begin_statement()
        self.protect(model)
        for role, named in (("parameter", model.named_parameters), ("buffer", model.named_buffers)):
            for name, tensor in named(prefix):
                if not torch.nn.parameter.is_lazy(tensor):
                    recorder.tensors.is_meta_real |= role == "parameter" and tensor.is_meta
                    recorder.mark(tensor, role, name)

    def protect(self, model: Any) -> None:
        """A model from before the recording gets back whatever the code replaces in it."""
        for module in model.modules():
            if module not in self._protected:
                self._protected[module] = True
                tables = vars(module), module._parameters, module._buffers
                tensors = [
                    each for table in tables for each in table.values() if isinstance(each, torch.Tensor)
                ]
                if tensors and all(map(self._recorder.tensors.is_outside, tensors)):
                    for table in tables:
                        self._undo.callback(self._restore, table, dict(table))

    def _restore(self, table: dict[Any, Any], saved: dict[Any, Any]) -> None:
        for key, value in [*table.items()]:
            if value is not saved.get(key) and any(map(self._is_recorded, private.tree_leaves(value))):
                if key in saved:
                    table[key] = saved[key]
                else:
                    del table[key]

    def _is_recorded(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and self._recorder.tensors.has_no_data(value)

    def _before_step(self, optimizer: Any, *arguments: Any) -> None:
        if not is_intercepting():
            return
        parameters = [*_parameters(optimizer)]
        if optimizer not in self._protected and any(map(self._recorder.tensors.is_outside, parameters)):
            for table in (optimizer.state, *optimizer.state.values()):
                self._undo.callback(self._restore, table, dict(table))
        self._protected[optimizer] = True
        self._mark_state(optimizer)

    def _after_step(self, optimizer: Any, *arguments: Any) -> None:
        if not is_intercepting():
            return
        self._mark_state(optimizer)
        if self._steps_left is not None:
            self._steps_left -= 1
            if self._steps_left <= 0:
                raise EnoughSteps

    def _mark_state(self, optimizer: Any) -> None:
        self._recorder.begin_statement()
        for parameter in _parameters(optimizer):
            name = self._recorder.mark(parameter, "parameter")
            if parameter.grad is not None:  # FSDP sets it without autograd
                self._recorder.mark_gradient(parameter)
            for key, state in optimizer.state.get(parameter, {}).items():
                for tensor in leaves([state]):
                    if isinstance(tensor, torch.Tensor):
                        self._recorder.mark(tensor, "optimizer_state", f"{name}.{key}")


def _has_weights(module: Any) -> bool:
    return next(module.parameters(), None) is not None


def _parameters(optimizer: Any) -> Iterator[Any]:
    return (parameter for group in optimizer.param_groups for parameter in group["params"])
