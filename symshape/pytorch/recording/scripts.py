"""Run a file of the user's: as a script, or to get one of its functions."""

import importlib.machinery
import importlib.util
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

from symshape.base import InputError, Position, SymshapeError, did_you_mean, shorten
from symshape.pytorch.recording.origins import is_users, short_path


def split_target(target: str) -> tuple[str, str | None]:
    """`FILE` or `FILE:FUNCTION`, as the path and the name."""
    path, _, name = target.rpartition(":")
    path, function = (path, name) if path and name.isidentifier() else (target, None)
    if not os.path.isfile(path):
        reason = "it is a folder" if os.path.isdir(path) else "there is no such file"
        raise InputError("unreadable-file", f"cannot read it: {reason}", Position(path))
    return path, function


@contextmanager
def as_python_would_run(path: str, arguments: Sequence[str] = ()) -> Iterator[None]:
    """With the file's arguments, and its folder to import from. What it raises becomes a plain error."""
    folder = os.path.dirname(os.path.abspath(path))
    with (
        mock.patch.object(sys, "argv", [path, *arguments]),
        mock.patch.object(sys, "path", [folder, *sys.path]),
    ):
        try:
            yield
        except SymshapeError:
            raise
        except SyntaxError as error:
            raise InputError("syntax", error.msg, Position(error.filename or path, error.lineno)) from None
        except Exception as error:
            places = [
                Position(short_path(frame.f_code.co_filename), line)
                for frame, line in traceback.walk_tb(error.__traceback__)
                if is_users(frame) and frame.f_globals.get("__package__") != "profiler"
            ]
            message = f"{type(error).__name__}: {shorten(str(error), 1000)}"
            raise InputError("code-failed", message, places[-1] if places else Position(path)) from None


def run_script(path: str) -> dict[str, Any]:
    """Gives its globals, which stay alive to the end as they would in a real run."""
    return runpy.run_path(path, run_name="__main__")


@contextmanager
def until_exit() -> Iterator[None]:
    """`sys.exit` ends the user's code, and not our command."""
    try:
        yield
    except SystemExit as ending:
        if ending.code not in (None, 0):
            error = RuntimeError(f"it exited with {ending.code!r}")
            raise error.with_traceback(ending.__traceback__) from None


def load_function(path: str, name: str) -> Callable[..., Any]:
    """The function of a file, which is imported as a module, so that it may define classes as usual."""
    stem = os.path.splitext(os.path.basename(path))[0]
    module_name = (
        stem if stem not in sys.modules and stem not in sys.stdlib_module_names else f"recorded_{stem}"
    )
    loader = importlib.machinery.SourceFileLoader(module_name, os.path.abspath(path))
    spec = importlib.util.spec_from_loader(module_name, loader)
    assert spec is not None
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    with until_exit():
        exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    function = getattr(module, name, None)
    if not callable(function):
        advice = did_you_mean(name, [key for key, each in vars(module).items() if inspect.isfunction(each)])
        raise InputError("unknown-function", f"it has no function {name}{advice}", Position(path))
    return function  # type: ignore[no-any-return]


def require_sizes(function: Callable[..., Any], sizes: Mapping[str, object]) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:
        return
    try:
        signature.bind(**sizes)
    except TypeError as error:
        name = getattr(function, "__name__", "the function")
        given = ", ".join(sizes) or "none"
        problem = f"{name}{signature} gets each size as a keyword argument, and the sizes given are {given}"
        raise InputError("bad-argument", f"{problem}: {error}") from None
