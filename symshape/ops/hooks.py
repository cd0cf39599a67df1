"""What can watch or restrict the dispatcher: observers, labels, the unobserved list, operator limits."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from symshape.base import RejectedError

if TYPE_CHECKING:
    from symshape.ops.dispatcher import OpOverload
    from symshape.ops.tensor import Tensor

Value = TypeVar("Value")

DEFAULT_UNOBSERVED = frozenset(
    {
        "aten::size",
        "aten::is_leaf",
        "aten::output_nr",
        "aten::_version",
        "aten::is_complex",
        "profiler::_record_function_enter",
        "profiler::_record_function_enter_new",
        "profiler::_record_function_exit",
    }
)


class Observer:
    """Told of each operator call and label, in every thread, on the thread that makes it.

    An `enter` method returns a token, which comes back in the matching `exit`. Operators that an
    observer calls itself are not observed.
    """

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> Any:
        """`args` holds every argument of the schema, in order."""

    def exit_call(self, token: Any, result: Any, error: BaseException | None) -> None:
        """Called whether the operator returned or raised."""

    def note_estimate(self) -> None:
        """The calls shown inside this thread's innermost open call may not be those of PyTorch."""

    def note_workspace(self, tensors: Sequence[Tensor]) -> None:
        """The innermost open call holds these now. Its library allocated them, so no trace shows them."""

    def enter_label(self, name: str, is_subclass: bool) -> Any:
        """A user's label, or else (`is_subclass`) a scope inside a call, such as `PythonSubclass`."""

    def exit_label(self, token: Any) -> None:
        """Called however the labelled block ends."""


active: list[object] = []
"""Every observer and limit, in any thread. While it is empty the dispatcher looks no further."""
_observers: tuple[Observer, ...] = ()
_lock = threading.Lock()
_process_unobserved = set(DEFAULT_UNOBSERVED)
_unobserved: ContextVar[set[str] | None] = ContextVar("unobserved", default=None)
_limits: ContextVar[tuple[Callable[[str], bool], ...]] = ContextVar("limits", default=())
_private: ContextVar[tuple[Observer, ...]] = ContextVar("private_observer", default=())
_suspended = ContextVar("hooks_suspended", default=False)


@contextmanager
def _setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _activating() -> Iterator[None]:
    active.append(None)
    try:
        yield
    finally:
        active.pop()


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    global _observers
    with _lock:
        _observers = (*_observers, observer)
    try:
        with _activating():
            yield
    finally:
        with _lock:
            _observers = tuple(each for each in _observers if each is not observer)


def unobserved_operators() -> set[str]:
    """The base names that observers are not told of. Change the set to change the list."""
    own = _unobserved.get()
    return _process_unobserved if own is None else own


def using_unobserved(names: Iterable[str]) -> AbstractContextManager[None]:
    """Replace the unobserved list within the block, for this thread only."""
    return _setting(_unobserved, set(names))


@contextmanager
def limited_to(is_selected: Callable[[str], bool]) -> Iterator[None]:
    """Within the block, this thread may call only operators whose full name passes the test."""
    with _activating(), _setting(_limits, (*_limits.get(), is_selected)):
        yield


@contextmanager
def watched_only_by(observer: Observer) -> Iterator[None]:
    """Within the block, this observer is told of every call of this thread, and no other hook is."""
    with _activating(), _setting(_private, (observer,)):
        yield


def are_in_force() -> bool:
    return bool(active) and not _suspended.get()


def unwatched() -> AbstractContextManager[None]:
    """No observer or limit sees this thread's calls within the block."""
    return _setting(_suspended, True)


def call_unwatched(function: Callable[..., Value], *args: Any) -> Value:
    token = _suspended.set(True)
    try:
        return function(*args)
    finally:
        _suspended.reset(token)


def _admit(op: OpOverload) -> tuple[Observer, ...]:
    """Refuse an operator that a limit leaves out. Gives the observers to tell."""
    if private := _private.get():
        return private
    for is_selected in _limits.get():
        if not is_selected(op.name):
            message = "it is not in the operator list of this selective build"
            raise RejectedError("operator-not-selected", message, operator=op.name)
    return () if op.base_name in unobserved_operators() else _observers


def call_watched(op: OpOverload, args: tuple[Any, ...], run: Callable[..., Value], *run_args: Any) -> Value:
    observers = _admit(op)
    entered = []
    result = failure = None
    try:
        for observer in observers:
            entered.append((observer, call_unwatched(observer.enter_call, op, args)))
        result = run(*run_args)
        return result
    except BaseException as error:
        failure = error
        raise
    finally:
        for observer, token in reversed(entered):
            call_unwatched(observer.exit_call, token, result, failure)


def _listening() -> tuple[Observer, ...]:
    return (_private.get() or _observers) if are_in_force() else ()


def note_estimate() -> None:
    for observer in _listening():
        observer.note_estimate()


def note_workspace(*tensors: Tensor) -> None:
    for observer in _listening():
        call_unwatched(observer.note_workspace, tensors)


@contextmanager
def scope(name: str, *, is_subclass: bool) -> Iterator[None]:
    observers = _listening()
    entered = [(each, call_unwatched(each.enter_label, name, is_subclass)) for each in observers]
    try:
        yield
    finally:
        for observer, token in reversed(entered):
            observer.exit_label(token)


def record_function(name: str) -> AbstractContextManager[None]:
    """Label the calls made in the block, for any observer."""
    return scope(name, is_subclass=False)
