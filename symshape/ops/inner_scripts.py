"""A script is the tree of calls inside one operator, with numbered slots in place of its tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from symshape.base import UnsupportedError
from symshape.ops import hooks
from symshape.ops.results import map_values, tensors_in
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import Storage, TensorImpl, TensorMeta

if TYPE_CHECKING:
    from symshape.ops.dispatcher import OpOverload

MAX_INNER_CALLS = 20_000


class _Slot(int):
    """The position of a tensor in a script's list."""


class _Holder(NamedTuple):
    """A list or a tuple that has slots in it."""

    kind: Callable[[list[Any]], Any]
    items: Sequence[Any]


@attrs.define
class _Step:
    op: OpOverload | str | None
    """A string names a scope that PyTorch opens. With None, the arguments are a workspace."""
    args: Any = ()
    result: Any = None
    steps: list[_Step] = attrs.Factory(list)
    is_estimate: bool = False


class Script(NamedTuple):
    steps: list[_Step]
    tensors: list[tuple[TensorMeta, int, int | None]]
    """For each slot: its metadata, its storage, and which of the given tensors it is, if any."""
    extents: list[TensorMeta | None]
    """Of the temporary storages. They are numbered after those of the given tensors."""
    is_estimate: bool


ESTIMATED = Script([], [], [], True)


def play(script: Script, given: list[Tensor]) -> None:
    """`given` holds the tensors among the operator's arguments, and then those among its results."""
    storages = [each.impl.storage for each in given] + [Storage(extent) for extent in script.extents]
    tensors = [
        new_tensor(meta, storages[storage])
        if index is None or given[index].impl.meta is not meta
        else given[index]
        for meta, storage, index in script.tensors
    ]
    _play(script.steps, script.is_estimate, None, tensors)


def _play(steps: list[_Step], is_estimate: bool, result: Any, tensors: list[Tensor]) -> Any:
    if is_estimate:
        hooks.note_estimate()
    for step in steps:
        args = _filled(step.args, tensors)
        if step.op is None:
            hooks.note_workspace(*args)
        elif isinstance(step.op, str):
            with hooks.scope(step.op, is_subclass=True):
                pass
        else:
            hooks.call_watched(step.op, args, _play, step.steps, step.is_estimate, step.result, tensors)
    return _filled(result, tensors)


def _filled(value: Any, tensors: list[Tensor]) -> Any:
    if type(value) is _Holder:
        return value.kind(
            [
                tensors[item]
                if type(item) is _Slot
                else _filled(item, tensors)
                if type(item) is _Holder
                else item
                for item in value.items
            ]
        )
    return tensors[value] if type(value) is _Slot else value


class _Writer(hooks.Observer):
    def __init__(self) -> None:
        self.open = [_Step("")]
        self.slots: dict[tuple[TensorImpl, TensorMeta], _Slot] = {}
        self._count = 0

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> _Step:
        self._count += 1
        if self._count > MAX_INNER_CALLS:
            raise UnsupportedError("no-rule", "it makes too many inner calls to list")
        step = _Step(op, self._with_slots(args))
        self.open[-1].steps.append(step)
        self.open.append(step)
        return step

    def exit_call(self, token: _Step, result: Any, error: BaseException | None) -> None:
        self.open.pop().result = self._with_slots(result)

    def enter_label(self, name: str, is_subclass: bool) -> None:
        self.open[-1].steps.append(_Step(name))

    def note_workspace(self, tensors: Sequence[Tensor]) -> None:
        self.open[-1].steps.append(_Step(None, self._with_slots(tensors)))

    def note_estimate(self) -> None:
        self.open[-1].is_estimate = True

    def _with_slots(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self.slots.setdefault((value.impl, value.impl.meta), _Slot(len(self.slots)))
        if isinstance(value, list | tuple):
            items = [self._with_slots(item) for item in value]
            if any(type(item) in (_Slot, _Holder) for item in items):
                return _Holder(list if isinstance(value, list) else tuple, items)
        return value


def write_script(
    declaration: Callable[..., Any], bound: Sequence[Any], before: list[TensorMeta], result: Any
) -> Script:
    """`before` is the metadata that the arguments had, which the call may have changed."""
    originals = tensors_in([bound, result])
    copies = [new_tensor(meta, Storage()) for meta in before]
    for each in originals[len(before) :]:
        same = (copy for copy, other in zip(copies, originals) if other.impl.storage is each.impl.storage)
        copies.append(new_tensor(each.impl.meta, next((copy.impl.storage for copy in same), Storage())))
    unused = iter(copies)
    args, result = map_values(lambda v: next(unused) if isinstance(v, Tensor) else v, (tuple(bound), result))
    writer = _Writer()
    with hooks.watched_only_by(writer):
        returned = declaration(result, *args)

    # What the declaration returns stands for the result.
    pairs = [*enumerate(copies), *enumerate(tensors_in([returned]), len(before))]
    given = {tensor.impl: index for index, tensor in pairs}
    storages = {tensor.impl.storage: index for index, tensor in reversed(pairs)}
    extents: list[TensorMeta | None] = []
    for impl, _ in writer.slots:
        if impl.storage not in storages:
            storages[impl.storage] = len(copies) + len(extents)
            extents.append(impl.storage.extent)
    tensors = [(meta, storages[impl.storage], given.get(impl)) for impl, meta in writer.slots]
    return Script(writer.open[0].steps, tensors, extents, writer.open[0].is_estimate)
