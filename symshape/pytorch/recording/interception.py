"""Two dispatch keys that PyTorch leaves unused, one above autocast and autograd and one below.

A `TorchDispatchMode` or a tensor subclass would be simpler. But neither sees a composite whole, and
PyTorch's derivative formulas make other calls when they notice one.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch

from symshape.pytorch import private

Handler: TypeAlias = Callable[[str, Any, tuple[Any, ...], dict[str, Any]], Any]
"""Takes the overload's name, the call's dispatch keys and its arguments."""

_NAMES = ("TESTING_ONLY_GenericMode", "Fake")
ABOVE, BELOW = map(private.parse_dispatch_key, _NAMES)
ABOVE_ONLY, BELOW_ONLY = private.DispatchKeySet(ABOVE), private.DispatchKeySet(BELOW)
BOTH = ABOVE_ONLY | BELOW_ONLY

_handlers: list[Handler] = []
_libraries: dict[str, Any] = {}
_registered: set[str] = set()


def _kernel(level: int, name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _handlers[level](name, keys, args, kwargs)


def _fallback(level: int, keys: Any, op: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _handlers[level](op.name(), keys, args, kwargs)


def _register() -> None:
    """The kernels stay, since they never run unless a recording turns their keys on."""
    if not _libraries:
        library = _libraries["_"] = torch.library.Library("_", "IMPL")
        for level, key in enumerate(_NAMES):
            library.fallback(partial(_fallback, level), key, with_keyset=True)
        os.register_at_fork(after_in_child=partial(_turn, False))
    # A fallback alone would do, but PyTorch cannot call one from Python on a tensor subclass.
    for name in set(private.all_operator_names()) - _registered:
        namespace = name.partition("::")[0]
        if namespace not in _libraries:
            _libraries[namespace] = private.dispatch_library("IMPL", namespace, "")
        for level, key in enumerate((ABOVE, BELOW)):
            _libraries[namespace].impl(name, key, partial(_kernel, level, name), True)
        _registered.add(name)


def _turn(on: bool) -> None:
    for key in (ABOVE, BELOW):
        private.set_key_included(key, on)


@contextmanager
def intercepting(above: Handler, below: Handler) -> Iterator[None]:
    """Within the block, this thread's operator calls go to the handlers."""
    _register()
    _handlers[:] = above, below
    try:
        _turn(True)
        yield
    finally:
        _turn(False)
        _handlers.clear()


def is_intercepting() -> bool:
    """Whether this thread's calls are being recorded at this moment."""
    return bool(private.is_key_included(BELOW) and not private.is_key_excluded(BELOW))


def needs_numbers(error: Exception) -> bool:
    """Whether C++ asked a symbolic tensor for its sizes as integers. PyTorch has no type for that error."""
    phrases = ("symbolic sizes", "dispatch_on_subclass called with NO overloaded args")
    return type(error) is RuntimeError and any(each in str(error) for each in phrases)


@contextmanager
def for_real() -> Iterator[None]:
    """Within the block, PyTorch runs its own kernels, and no mode or subclass hears of it."""
    with private.ExcludeKeys(BOTH), private.DisableTorchFunction(), private.DisableTorchDispatch():
        yield
