"""A call's inputs or outputs as the text of a trace.

A model repeats a few calls, which differ only in their ids. So each is read and formatted once, into a
stencil with holes for the ids. A call that the dispatcher remembers has one for its whole node.
A tensor for which an override may answer is read anew every time.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from profiler.observer.recorders import Recorder
from profiler.trace.values import Operands
from profiler.trace.write import format_operands
from symshape.ops import Argument, Tensor, describe, tensors_in
from symshape.tensor import SymbolicStatus

_MAX_STENCILS = 1 << 12
HOLE = int.from_bytes(os.urandom(16)) | 1 << 128  # stands for an id, and for nothing that a user wrote


class Ids(dict[object, int]):
    """One counter for nodes, tensors and storages, as in PyTorch. Unlike there, no id is used twice."""

    def __init__(self) -> None:
        self.new = itertools.count(2).__next__

    def __missing__(self, thing: object) -> int:
        return self.setdefault(thing, self.new())

    def of_tensors(self, tensors: Iterable[Tensor]) -> list[int]:
        """Each one's own id, and its storage's."""
        numbers: list[int] = []
        for tensor in tensors:
            numbers += (self[tensor.impl], self[tensor.impl.storage])
        return numbers


class Cut(NamedTuple):
    text: str
    """With `HOLE` for each id."""
    owners: list[object]
    """The object whose id goes in each hole."""
    statuses: str

    def has_holes_for(self, tensors: Iterable[Tensor]) -> bool:
        """Not so if a number stands for a tensor, or if keywords came in another order."""
        return self.owners == [part for tensor in tensors for part in (tensor.impl, tensor.impl.storage)]


def as_stencil(text: str) -> str:
    """A format for `%`, to be given a number for each `HOLE`."""
    return text.replace("%", "%%").replace(str(HOLE), "%d")


def keep(stencils: dict[Any, Any], key: object, stencil: object) -> None:
    if len(stencils) >= _MAX_STENCILS:
        stencils.clear()
    stencils[key] = stencil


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
            return known[0] % tuple(self._ids.of_tensors(tensors)), known[1]
        cut = self.cut(declared, values)
        stencil = as_stencil(cut.text)
        if key and cut.has_holes_for(tensors):
            keep(self._known, key, (stencil, cut.statuses))
        return stencil % tuple([self._ids[owner] for owner in cut.owners]), cut.statuses

    def cut(self, declared: Iterable[Argument], values: Sequence[Any]) -> Cut:
        owners: list[object] = []

        def hole_for(owner: object) -> int:
            owners.append(owner)
            return HOLE

        text = format_operands(Operands.of(self._make_recorder(hole_for).values(declared, values)))
        return Cut(text, owners, _statuses(values))


def _statuses(values: Sequence[Any]) -> str:
    statuses = [tensor.symbolic_status() for tensor in tensors_in(values)]
    is_plain = all(status is SymbolicStatus.DEFINITELY_NOT for status in statuses)
    return "" if is_plain else ",".join(status.value for status in statuses)
