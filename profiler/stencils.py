"""A call's inputs or outputs as the text of a trace.

A model repeats a few calls, which differ only in their ids. So each is read and formatted once, into a
stencil with holes for the ids. A tensor for which an override may answer is read anew every time.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from profiler.recorders import Recorder
from profiler.trace.values import Operands
from profiler.trace.write import format_operands
from symshape.ops import Argument, Tensor, describe, tensors_in
from symshape.tensor import SymbolicStatus

_MAX_STENCILS = 1 << 12
_HOLE = int.from_bytes(os.urandom(16)) | 1 << 128  # stands for an id, and for nothing that a user wrote


class Ids(dict[object, int]):
    """One counter for nodes, tensors and storages, as in PyTorch. Unlike there, no id is used twice."""

    def __init__(self) -> None:
        self.new = itertools.count(2).__next__

    def __missing__(self, thing: object) -> int:
        return self.setdefault(thing, self.new())


class Stencils:
    def __init__(self, ids: Ids, make_recorder: Callable[[Callable[[object], int]], Recorder]) -> None:
        self._ids = ids
        self._make_recorder = make_recorder
        self._known: dict[tuple[Any, ...], tuple[str, str]] = {}

    def format(self, role: object, declared: Iterable[Argument], values: Sequence[Any]) -> tuple[str, str]:
        """The text, and the statuses unless all are `DEFINITELY_NOT`. `role` identifies `declared`."""
        parts: list[Any] = [role]
        tensors: list[Tensor] = []
        key = tuple(parts) if describe(values, parts, tensors) else ()
        if known := self._known.get(key):
            ids = self._ids
            numbers: list[int] = []
            for tensor in tensors:
                numbers += (ids[tensor.impl], ids[tensor.impl.storage])
            return known[0] % tuple(numbers), known[1]
        stencil, owners = self._cut(declared, values)
        statuses = _statuses(values)
        if key and owners == [part for tensor in tensors for part in (tensor.impl, tensor.impl.storage)]:
            if len(self._known) >= _MAX_STENCILS:
                self._known.clear()
            self._known[key] = stencil, statuses
        return stencil % tuple([self._ids[owner] for owner in owners]), statuses

    def _cut(self, declared: Iterable[Argument], values: Sequence[Any]) -> tuple[str, list[object]]:
        """The stencil, and the object whose id goes in each of its holes."""
        owners: list[object] = []

        def hole_for(owner: object) -> int:
            owners.append(owner)
            return _HOLE

        text = format_operands(Operands.of(self._make_recorder(hole_for).values(declared, values)))
        return text.replace("%", "%%").replace(str(_HOLE), "%d"), owners


def _statuses(values: Sequence[Any]) -> str:
    statuses = [tensor.symbolic_status() for tensor in tensors_in(values)]
    is_plain = all(status is SymbolicStatus.DEFINITELY_NOT for status in statuses)
    return "" if is_plain else ",".join(status.value for status in statuses)
