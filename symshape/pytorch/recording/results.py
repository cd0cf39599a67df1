"""Give PyTorch the tensors of a result, and note what the call wrote."""

import copy
from collections.abc import Callable
from typing import Any

from symshape.base import UnsupportedError
from symshape.ops import Tensor
from symshape.pytorch.recording.data import written_by
from symshape.pytorch.recording.tensors import Tensors
from symshape.pytorch.recording.values import Buffer, Call, Contents, Value
from symshape.tensor import Layout


def pair(
    tensors: Tensors, call: Call, result: Any, made: list[Buffer], export: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """Our side of a result, and PyTorch's."""
    if type(result) is tuple or type(result) is list:
        pairs = [pair(tensors, call, each, made, export) for each in result]
        return [ours for ours, _ in pairs], type(result)([theirs for _, theirs in pairs])
    if not isinstance(result, Tensor):
        return result, export(result)
    operator, storage = call.operator, result.impl.storage
    for given, tensor in zip(call.inputs, call.tensors):
        if given.tensor is result and (operator.is_composite or not operator.may_return_view):
            call.writes.append(None)
            return given, tensor
    for given, tensor in zip(call.inputs, call.tensors):
        if given.tensor.impl.storage is storage:
            value = Value(copy.copy(result) if given.tensor is result else result, given.buffer, call)
            call.writes.append(None)
            return value, tensors.make(value, tensor)
    meta = result.impl.meta
    if meta.layout is not Layout.strided:
        raise UnsupportedError("no-rule", f"{meta.layout} tensors cannot be recorded", operator=operator.name)
    value = Value(result, Buffer(Contents(call), meta.device))
    call.writes.append((meta, value.buffer.contents))
    made.append(value.buffer)
    return value, tensors.make(value)


def note_writes(tensors: Tensors, call: Call) -> None:
    written = written_by(call)
    for value, tensor, (before, _) in zip(call.inputs, call.tensors, call.reads):
        if value in written and value.tensor.impl.meta is not before:
            views = value.buffer.views
            for key, view in [*views.items()]:
                view.view_call = None
                if view is value:
                    del views[key]
            tensors.replace(tensor, value)
    if call.operator.writes_data:
        for value in written:
            value.buffer.contents = Contents(call)
            call.writes.append((value.tensor.impl.meta, value.buffer.contents))
