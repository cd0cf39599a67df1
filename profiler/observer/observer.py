"""The mock execution-trace observer: operator calls and labels in, PyTorch 2.13's trace out."""

import json
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Literal, Self, get_args

import msgspec

from profiler.observer.recording import Attributes, BitOnlyRecording, Recording
from profiler.trace import Node, Trace
from symshape.base import InputError, PathLike, write_text
from symshape.ops import observing, record_function

Check = Literal["three-state", "bit-only"]
CHECKS: tuple[Check, ...] = get_args(Check)


class ObserverWarning(UserWarning):
    """The `bit-only` check damaged the trace, or added a guard."""


class ExecutionTraceObserver:
    """Records the operator calls and `record_function` labels of every thread, within a `with` block.

    The trace is written to `path`, if one is given, when the block ends without an exception.
    `check="bit-only"` reads tensors as PyTorch does, with its faults.
    """

    def __init__(self, path: PathLike | None = None, *, check: Check = "three-state") -> None:
        if check not in CHECKS:
            raise InputError("bad-argument", f"check must be {' or '.join(CHECKS)}, got {check!r}")
        self._path = path
        self._check = check
        self._running: tuple[Recording, ExitStack] | None = None
        self._text: str | None = None
        self._trace: Trace | None = None

    @property
    def trace(self) -> Trace:
        """What the last block recorded, even if it ended with an exception."""
        if self._text is None:
            raise InputError("no-trace", "the trace is ready only after the observer's `with` block")
        if self._trace is None:
            # Not through `read_trace`, which would repair what `bit-only` damaged.
            header = json.loads(self._text)
            self._trace = Trace(msgspec.convert(header.pop("nodes"), list[Node]), header)
        return self._trace

    def label(
        self,
        name: str,
        attributes: Attributes | None = None,
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
    ) -> AbstractContextManager[None]:
        """As `record_function`, with attrs and values for the label's node.

        `tid` moves the block to that thread. `outputs` is read when the block ends.
        """
        if not self._running:
            return record_function(name)
        return self._running[0].label(name, attributes or {}, inputs, outputs)

    def __enter__(self) -> Self:
        if self._running:
            raise InputError("already-observing", "this observer is running; use another for a nested block")
        recording, hook = Recording() if self._check == "three-state" else BitOnlyRecording(), ExitStack()
        hook.enter_context(observing(recording))
        self._running, self._text, self._trace = (recording, hook), None, None
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        assert self._running
        (recording, hook), self._running = self._running, None
        hook.close()
        self._text = recording.finish()
        if self._path is not None and error_type is None:
            write_text(self._path, self._text)
        # Only now: a filter that turns warnings into errors must not change what the program does.
        for message in recording.warnings:
            warnings.warn(message, ObserverWarning, stacklevel=2)
