"""Where a call comes from: the line of the user's code, and the module that is running."""

import os
import sys
import traceback
from bisect import bisect_right
from contextlib import ExitStack
from types import FrameType
from typing import Any
from weakref import ref

import torch
from torch.utils.weak import WeakIdKeyDictionary

from symshape.base import Position
from symshape.devices import Device
from symshape.program import Origin
from symshape.pytorch import private

_NOT_THE_USERS = frozenset({"torch", "symshape", "profiler", "click", "numpy", *sys.stdlib_module_names})


def is_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package == "__main__" or package not in _NOT_THE_USERS


def is_loading_data() -> bool:
    """Whether a `DataLoader` is running, with its sampler, its data set and their transforms."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return any(name.startswith("torch.utils.data.") for name in modules)


def short_path(path: str) -> str:
    """As it is imported, so that a program holds no path of the machine that recorded it."""
    folders = [os.path.join(os.path.abspath(folder), "") for folder in (os.curdir, *sys.path)]
    inside = [path.removeprefix(each) for each in folders if path.startswith(each)]
    return min(inside, key=len, default=os.path.basename(path)).replace(os.sep, "/")


def _length(value: Any) -> Any:
    is_tensor = type(value) is torch.Tensor and value.dim() > 0
    return value.shape[0] if is_tensor else len(value)


class Origins:
    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo
        self.modules = [""]
        """The names of the modules that are running, from the outermost."""
        self.backward: tuple[FrameType | None, Origin] | None = None
        """Inside a backward node: the frame that began the pass, and where the node's forward call was."""
        self.failed_node: Origin | None = None
        """Where the forward call of a backward node was, if an error came from PyTorch's code for it."""
        self._files: dict[str, str] = {}
        """The short path of each file that has run, or nothing if it is not the user's."""
        self._origins: dict[tuple[Any, ...], Origin] = {}
        # By identity, since a module may give `==` another meaning, as a metric does.
        self._names, self._parents = WeakIdKeyDictionary(), WeakIdKeyDictionary()
        self._prefixes: set[str] = set()
        self._sequence_numbers = [private.sequence_number()]
        self._forward: list[tuple[Origin, Device]] = []

    def users_frame(self) -> FrameType | None:
        frame: FrameType | None = sys._getframe(1)
        files = self._files
        while frame is not None:
            if (file := files.get(path := frame.f_code.co_filename)) is None:
                file = files[path] = short_path(path) if is_users(frame) else ""
                if file:
                    self.keep_lengths_symbolic(frame.f_globals)
            if file:
                break
            frame = frame.f_back
        return frame

    def keep_lengths_symbolic(self, names: dict[str, Any]) -> None:
        """Python's `len` must give an int, and so would fix the batch size. A user's file gets another."""
        if names.setdefault("len", _length) is _length:
            self._undo.callback(names.pop, "len", None)

    def position(self, frame: FrameType, line: int) -> Position:
        return Position(short_path(frame.f_code.co_filename), line)

    def current(self) -> Origin:
        frame, module = self.users_frame(), self.modules[-1]
        if self.backward is not None:
            if frame is self.backward[0] and not module:
                return self.backward[1]
            module = module or self.backward[1].module
        if frame is None:
            return Origin("<python>", None, module)
        code = frame.f_code  # its line is slow to find
        key = (
            code.co_filename,
            code.co_firstlineno,
            code.co_name,
            frame.f_lasti,
            module,
        )
        if (origin := self._origins.get(key)) is None:
            origin = self._origins[key] = Origin(self._files[code.co_filename], frame.f_lineno, module)
        return origin

    def note_forward(self, origin: Origin, device: Device) -> None:
        """Ascribe the backward nodes that were made since the last call to this one."""
        if (number := private.sequence_number()) > self._sequence_numbers[-1]:
            self._sequence_numbers.append(number)
            self._forward.append((origin, device))

    def of_node(self, sequence_number: int) -> tuple[Origin, Device] | None:
        index = bisect_right(self._sequence_numbers, sequence_number) - 1
        return self._forward[index] if 0 <= index < len(self._forward) else None

    def note_child(self, parent: Any, name: str, child: Any) -> None:
        if child is not None:
            self._parents[child] = ref(parent)

    def name_of(self, module: Any) -> str | None:
        return self._names.get(module)  # type: ignore[no-any-return]

    def name_tree(self, module: Any) -> tuple[Any, str]:
        """Name a module and all its relatives. Gives the outermost of them, and that one's name.

        The first model's parts are named as in its state dict, and later models' after their class too.
        """
        seen = {id(module): module}
        while (parent := self._parents.get(module, lambda: None)()) is not None and id(parent) not in seen:
            seen[id(parent)] = module = parent
        prefix = self._names.get(module)
        if prefix is None:
            is_first_model = "" not in self._prefixes and next(module.parameters(), None) is not None
            prefix, count = "" if is_first_model else type(module).__name__, 1
            while prefix in self._prefixes and next(module.parameters(), None) is not None:
                prefix, count = f"{type(module).__name__}_{count}", count + 1
            self._prefixes.add(prefix)
        for name, each in module.named_modules(prefix=prefix):
            self._names[each] = name
        for each in seen.values():  # one that its parent has since dropped
            self._names.setdefault(each, type(each).__name__)
        return module, prefix
