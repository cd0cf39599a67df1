"""Symbolic numbers as the user's code meets them: as much like Python's own as they can be."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.fx.experimental.sym_node  # gives `torch.SymInt` its arithmetic

from symshape.dims import SymBool, SymInt, form_of
from symshape.dims.symfloat import format_symbolic
from symshape.pytorch.recording.origins import is_users
from symshape.pytorch.recording.symbolic_numbers import Formula, Node, Questions


def _deciding(name: str) -> Callable[[Any, Any], Any]:
    """The user's code gets a real bool, which it may pass on as a flag such as `is_causal`."""

    def method(self: Any, other: Any) -> Any:
        result = getattr(torch.SymInt, name)(self, other)
        is_open = type(result) is torch.SymBool and result.node.has_hint()
        return bool(result) if is_open and is_users(sys._getframe(1)) else result

    return method


class Size(torch.SymInt):  # type: ignore[misc]
    """What a `torch.SymInt` around a `Node` becomes, to pass for an `int` with the user's code."""

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (
        _deciding(f"__{name}__") for name in ("eq", "ne", "lt", "le", "gt", "ge")
    )

    def __hash__(self) -> int:
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if asker.startswith("einops."):
            raise TypeError("a symbolic size has no hash")  # einops then does without its cache
        if asker.startswith("torch.distributed."):
            return hash(form_of(self.node.value))  # DTensor's caches need not know the number
        return hash(int(self))

    def __format__(self, spec: str) -> str:
        value = self.node.value
        shown = self.node.questions.shown(value) if type(value) is SymInt else value
        return format(shown, spec) if type(shown) is int else format_symbolic(shown, spec)

    def __str__(self) -> str:
        return format(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """NumPy would otherwise make an array of objects."""
        return sys.modules["numpy"].array(int(self), dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for it. PyTorch's own code must not take a symbol for a number."""
        frame = sys._getframe(1)
        if frame.f_code.co_name == "__instancecheck__" and frame.f_back:
            frame = frame.f_back
        return int if is_users(frame) else Size


def initialize_size(size: Any, node: Any) -> None:
    """In place of `torch.SymInt.__init__`, which C++ calls for each size that it gives to Python."""
    size.node = node
    if type(node) is Node and type(size) is not Size:
        size.__class__ = Size


def wrap(value: Any, questions: Questions) -> Any:
    """A number of the model as PyTorch takes it."""
    kind = {SymInt: Size, SymBool: torch.SymBool, Formula: torch.SymFloat}.get(type(value))
    return value if kind is None else kind(Node(value, questions))
