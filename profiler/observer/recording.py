"""One run of the observer: the tree of open frames on each thread, and the text of each node."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import msgspec

from profiler.observer.recorders import BitOnlyRecorder, Recorder, ThreeStateRecorder
from profiler.observer.templates import Ids, OperandFormatter
from profiler.trace import LABEL_SCOPE, OPERATOR_SCOPE
from profiler.trace.model import (
    ERROR_ATTR,
    ESTIMATE_ATTR,
    new_header,
    node_attrs,
    process_node,
    thread_node,
    timestamp,
)
from profiler.trace.values import Operands
from profiler.trace.write import assemble_node, format_attrs, format_file, format_node, format_operands
from symshape.base import InputError, SymshapeError
from symshape.ops import Argument, Observer, OpOverload, Tag, Tensor, record_function, tensors_in

Attributes = Mapping[str, int | str]
_Pairs = tuple[tuple[str, int | str], ...]
_NO_OPERANDS = format_operands(Operands.of(()))
_ANYTHING = itertools.repeat(Argument("", "Any"))


class _Thread(msgspec.Struct, eq=False):
    tid: int
    parents: list[int] = msgspec.field(default_factory=list)
    """The ids of the thread's node and of the frames that are open on it."""


class _Context(threading.local):
    thread: _Thread | None = None
    latest_call: "_Frame | None" = None
    """The call that has just begun, until anything else happens."""
    latest_label: "_Frame | None" = None
    label_attributes: Attributes | None = None


class _Frame(msgspec.Struct, eq=False, gc=False):
    """A call or a label that has begun."""

    id: int
    rf_id: int
    name: str
    thread: _Thread
    attributes: _Pairs
    op: OpOverload | None = None
    args: tuple[Any, ...] = ()
    parent: int = 0
    inputs: str = _NO_OPERANDS


@lru_cache(1024)
def _attrs_around_rf_id(attributes: _Pairs, tid: int) -> tuple[str, str]:
    """The text before and after the first attr's value, which is all that differs from call to call."""
    before, _, after = format_attrs(node_attrs({**dict(attributes), "rf_id": -1, "tid": tid})).partition("-1")
    return before, after


@lru_cache(1024)
def _attributes_of(op: OpOverload) -> _Pairs:
    is_opaque = Tag.OPAQUE in op.tags
    return (("op_schema", op.schema.text),) + ((ESTIMATE_ATTR, "outputs"),) * is_opaque


class Recording(Observer):
    """One run of the three-state observer. The lock is never held while an override runs."""

    _notes_statuses = True

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._header = new_header()
        self._ids = Ids()
        self._operands = OperandFormatter(self._ids, self._recorder)
        self._rf_ids = itertools.count(1)
        self._threads: dict[int, _Thread] = {}
        self._nodes: list[str] = []
        self._open: dict[int, _Frame] = {}
        self._local = _Context()
        self._lock = threading.RLock()

    def _recorder(self, id_of: Callable[[object], int]) -> Recorder:
        return ThreeStateRecorder(id_of)

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> _Frame:
        frame = self._begin(op.base_name, _attributes_of(op))
        frame.op, frame.args = op, args
        self._local.latest_call = frame
        self._enter(frame, frame)
        return frame

    def exit_call(self, token: _Frame, result: Any, error: BaseException | None) -> None:
        assert token.op
        self._local.latest_call = None
        if error is not None:
            code = error.code if isinstance(error, SymshapeError) else type(error).__name__
            token.attributes += ((ERROR_ATTR, code),)
            self._end(token)
        else:
            self._exit(token, token.op.schema.results_as_list(result))

    def note_estimate(self) -> None:
        thread = self._local.thread
        frame = self._open.get(thread.parents[-1]) if thread and thread.parents else None
        if frame and frame.op and all(name != ESTIMATE_ATTR for name, _ in frame.attributes):
            frame.attributes += ((ESTIMATE_ATTR, "children"),)

    @contextmanager
    def label(
        self, name: str, attributes: Attributes, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> Iterator[None]:
        own = self._thread()
        tid = attributes.get("tid", own.tid)
        if not isinstance(tid, int) or tid < 1:
            raise InputError("bad-argument", f"a label's tid must be a positive integer, got {tid!r}")
        with self._lock:
            self._local.thread = self._threads.setdefault(tid, _Thread(tid))
        self._local.label_attributes, self._local.latest_label = attributes, None
        try:
            with record_function(name):
                frame = self._local.latest_label
                if frame:
                    frame.inputs = self._operands.format(None, _ANYTHING, inputs)[0]
                yield
                if frame:
                    self._end(frame, self._operands.format(None, _ANYTHING, outputs)[0])
        finally:
            self._local.thread, self._local.label_attributes = own, None

    def enter_label(self, name: str, is_subclass: bool) -> _Frame:
        local = self._local
        call, extra = local.latest_call, local.label_attributes or {}
        local.latest_call = local.label_attributes = None
        frame = self._begin(
            str(name), (("scope", OPERATOR_SCOPE if is_subclass else LABEL_SCOPE), *extra.items())
        )
        # The scope of a subclass shows the arguments of the call that it intercepts.
        self._enter(frame, call if is_subclass else None)
        local.latest_label = frame
        return frame

    def exit_label(self, token: _Frame) -> None:
        self._end(token)

    def finish(self) -> str:
        """The file's text. Frames still open, on any thread, are closed, so that no child is orphaned."""
        with self._lock:
            for frame in reversed(list(self._open.values())):
                if frame.op:
                    frame.attributes += ((ERROR_ATTR, "unfinished"),)
                self._end(frame)
            return format_file(
                self._header | {"finish_ts": timestamp()}, [*self._nodes, format_node(process_node())]
            )

    def _thread(self) -> _Thread:
        if self._local.thread is None:
            with self._lock:
                tid = next(tid for tid in itertools.count(len(self._threads) + 1) if tid not in self._threads)
                self._local.thread = self._threads[tid] = _Thread(tid)
        return self._local.thread

    def _begin(self, name: str, attributes: _Pairs) -> _Frame:
        thread = self._local.thread or self._thread()
        if not thread.parents:
            with self._lock:
                thread.parents.append(self._ids.new())
                self._nodes.append(format_node(thread_node(thread.parents[0], thread.tid)))
        return _Frame(self._ids.new(), next(self._rf_ids), name, thread, attributes)

    def _enter(self, frame: _Frame, call: _Frame | None) -> None:
        if call and call.op:
            frame.inputs, statuses = self._operands.format(call.op, call.op.schema.arguments, call.args)
            if statuses and self._notes_statuses:
                frame.attributes += (("input_status", statuses),)
        frame.parent = frame.thread.parents[-1]
        frame.thread.parents.append(frame.id)
        self._open[frame.id] = frame

    def _exit(self, frame: _Frame, results: Sequence[Any]) -> None:
        assert frame.op
        schema = frame.op.schema
        outputs, statuses = self._operands.format(schema.text, schema.returns, results)
        if statuses and self._notes_statuses:
            frame.attributes += (("output_status", statuses),)
        self._end(frame, outputs)

    def _end(self, frame: _Frame, outputs: str = _NO_OPERANDS) -> None:
        before, after = _attrs_around_rf_id(frame.attributes, frame.thread.tid)
        text = assemble_node(
            frame.id, frame.name, frame.parent, frame.inputs, outputs, f"{before}{frame.rf_id}{after}"
        )
        with self._lock:
            if self._open.pop(frame.id, None):
                self._leave(frame)
                self._nodes.append(text)

    def _leave(self, frame: _Frame) -> None:
        frame.thread.parents.remove(frame.id)  # Not the last, if generators interleave their labels.


class BitOnlyRecording(Recording):
    """PyTorch's observer, when reading a tensor throws.

    On entry, the node gets no inputs and no parent, and is not pushed on the stack of parents. On
    exit, it is neither popped nor written. So one failure without the other unbalances the stack.
    """

    _notes_statuses = False

    def _recorder(self, id_of: Callable[[object], int]) -> Recorder:
        return BitOnlyRecorder(id_of, self._warn_of_guard)

    def _warn_of_guard(self, assumption: str) -> None:
        self.warnings.append(f"bit-only: reading a tensor added a guard to the program, {assumption}")

    def _enter(self, frame: _Frame, call: _Frame | None) -> None:
        try:
            super()._enter(frame, call)
        except Exception as error:
            if _has_silent_subclass(frame.args):
                self._warn_of_loss(frame, "is lost", error)
                return
            self._open[frame.id] = frame
            self._warn_of_loss(frame, "has lost its inputs and its parent", error)

    def _exit(self, frame: _Frame, results: Sequence[Any]) -> None:
        try:
            super()._exit(frame, results)
        except Exception as error:
            if self._open.pop(frame.id, None):
                self._warn_of_loss(frame, "is lost", error)

    def _warn_of_loss(self, frame: _Frame, loss: str, error: Exception) -> None:
        self.warnings.append(f"bit-only: node {frame.id} ({frame.name}) {loss}: {error}")

    def _leave(self, frame: _Frame) -> None:
        del frame.thread.parents[-1:]


def _has_silent_subclass(args: tuple[Any, ...]) -> bool:
    """In PyTorch a subclass with a policy must intercept calls, and usually rewraps their results.

    One of ours that does not intercept stands for that usual kind, whose calls are lost on exit.
    """
    kinds = {type(tensor) for tensor in tensors_in(args)} - {Tensor}
    return any(not kind.intercepts_operators() for kind in kinds)
