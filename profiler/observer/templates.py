"""A call's inputs or outputs as the text of a trace.

A model repeats a few calls, which differ only in their ids. So each is read and formatted once, into a
template with a placeholder for each id. A tensor for which an override may answer is read anew every time.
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

_MAX_TEMPLATES = 1 << 12
_ID_PLACEHOLDER = int.from_bytes(os.urandom(16)) | 1 << 128  # equals nothing that a user wrote


class Ids(dict[object, int]):
    """One counter for nodes, tensors and storages, as in PyTorch. Unlike there, no id is used twice."""

    def __init__(self) -> None:
        self.new = itertools.count(2).__next__

    def __missing__(self, thing: object) -> int:
        return self.setdefault(thing, self.new())


class FormattedOperands(NamedTuple):
    text: str
    statuses: str
    """Empty if all are `DEFINITELY_NOT`."""


class OperandFormatter:
    def __init__(self, ids: Ids, make_recorder: Callable[[Callable[[object], int]], Recorder]) -> None:
        self._ids = ids
        self._make_recorder = make_recorder
        self._templates: dict[tuple[Any, ...], FormattedOperands] = {}

    def format(self, role: object, declared: Iterable[Argument], values: Sequence[Any]) -> tuple[str, str]:
        """The text and the statuses. `role` identifies `declared`."""
        # One tensor reads the same whichever call it is of, and is what most calls return.
        parts: list[Any] = [None if len(values) == 1 and type(values[0]) is Tensor else role]
        tensors: list[Tensor] = []
        key = tuple(parts) if describe(values, parts, tensors) else ()
        template, ids = self._templates.get(key), self._ids
        if template is not None:
            text, statuses = template
            numbers: list[int] = []
            for tensor in tensors:
                numbers += (ids[tensor.impl], ids[tensor.impl.storage])
            return text % tuple(numbers), statuses
        template, owners = self._make_template(declared, values, tensors if key else tensors_in(values))
        # An undefined or a sparse tensor has other ids than its own and its storage's.
        if key and owners == [owner for each in tensors for owner in (each.impl, each.impl.storage)]:
            if len(self._templates) >= _MAX_TEMPLATES:
                self._templates.clear()
            self._templates[key] = template
        return template.text % tuple(map(ids.__getitem__, owners)), template.statuses

    def _make_template(
        self, declared: Iterable[Argument], values: Sequence[Any], tensors: list[Tensor]
    ) -> tuple[FormattedOperands, list[object]]:
        """A format for `%`, and the object whose id goes in each place."""
        owners: list[object] = []

        def placeholder_for(owner: object) -> int:
            owners.append(owner)
            return _ID_PLACEHOLDER

        text = format_operands(Operands.of(self._make_recorder(placeholder_for).values(declared, values)))
        template = text.replace("%", "%%").replace(str(_ID_PLACEHOLDER), "%d")
        return FormattedOperands(template, _statuses(tensors)), owners


def _statuses(tensors: list[Tensor]) -> str:
    statuses = [tensor.symbolic_status() for tensor in tensors]
    is_plain = all(status is SymbolicStatus.DEFINITELY_NOT for status in statuses)
    return "" if is_plain else ",".join(status.value for status in statuses)
