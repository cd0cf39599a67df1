"""What the code gets when it reads a tensor's values, and the assumptions that this makes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from symshape.dims import SymFloat, SymInt
from symshape.pytorch.recording.data import TooExpensiveError
from symshape.pytorch.recording.interception import for_real
from symshape.pytorch.recording.origins import is_loading_data
from symshape.pytorch.recording.sizes import Sizes
from symshape.pytorch.recording.values import Call, Value
from symshape.pytorch.recording.writer import Writer
from symshape.pytorch.tensors import export_value

_PLACEHOLDER = 1.0
OnBranch = Callable[[], None]


class ReadFloat(float):
    """A float from `item()`. Most are only printed, which assumes nothing. Branching on one does."""

    on_branch: OnBranch

    @classmethod
    def of(cls, number: float, on_branch: OnBranch) -> float:
        read = cls(number)
        read.on_branch = on_branch
        return read

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return float, (self.real,)


def _computing(name: str) -> Callable[..., Any]:
    def method(self: ReadFloat, *others: Any) -> Any:
        result = getattr(float, name)(self, *others)
        return ReadFloat.of(result, self.on_branch) if type(result) is float else result

    return method


def _branching(name: str) -> Callable[..., Any]:
    def method(self: ReadFloat, *others: Any) -> Any:
        self.on_branch()
        return getattr(float, name)(self, *others)

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(ReadFloat, _method, _computing(_method))
for _name in ("neg", "abs", "round"):
    setattr(ReadFloat, f"__{_name}__", _computing(f"__{_name}__"))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "bool", "int", "trunc", "floor", "ceil"):
    setattr(ReadFloat, f"__{_name}__", _branching(f"__{_name}__"))


class Reads:
    def __init__(self, sizes: Sizes, writer: Writer, assumed: Mapping[str, Any]) -> None:
        self.unused = set(assumed)
        """The places of stated answers at which nothing has been read."""
        self.needs_an_int = False
        """Whether Python is asking for one, so that a symbol would be fixed at once."""
        self._sizes = sizes
        self._data = sizes.data
        self._writer = writer
        self._assumed = assumed
        self._deferred: list[OnBranch] | None = None

    @contextmanager
    def deferring(self) -> Iterator[list[OnBranch]]:
        """Within the block, reading a float only adds to the list what a branch on it must do."""
        outer, self._deferred = self._deferred, []
        try:
            yield self._deferred
        finally:
            self._deferred = outer

    def answer(self, call: Call, modelled: Any) -> Any:
        """The result of `item`, `is_nonzero`, `equal` and the like, given the model's."""
        if isinstance(modelled, bool | int | float):
            return modelled
        is_float, is_size = type(modelled) is SymFloat, type(modelled) is SymInt
        if (stated := self._stated()) is not None:
            return (float if is_float else int if is_size else bool)(stated)
        if is_size and (formula := call.reads[0][1].formula) is not None:
            return formula
        if is_size and not self.needs_an_int and not self._data.is_certain(call) and not is_loading_data():
            call.result = modelled
            return modelled
        try:
            number, basis = self._data.answer(call)
        except TooExpensiveError as error:
            if not is_float:
                raise self._too_expensive(error) from None
            if self._deferred is not None:
                self._deferred.append(partial(_raise, self._too_expensive(error)))
            return self._placeholder()
        shown = f"{number:.6g}" if isinstance(number, float) else number
        if basis and is_float and self._deferred is not None:
            self._deferred.append(partial(self._assume, f"a branch took a value as {shown}", basis))
        elif basis:
            self._assume(f"a value was read as {shown}", basis)
        return number

    def is_certain(self, value: Value) -> bool:
        return is_loading_data() or self._data.is_certain(value.buffer.contents)

    def whole(self, value: Value) -> Any:
        """A real tensor with the value's elements."""
        self._sizes.locate()
        shape = [
            self._sizes.ask(operator.index, size, f"the code reads all {size} values along a dim")
            for size in value.tensor.shape
        ]
        if (filling := self._stated()) is None:
            try:
                tensor, basis = self._data.read(value.tensor.impl.meta, value.buffer.contents)
            except TooExpensiveError as error:
                if shape or not value.tensor.dtype.is_floating_point:
                    raise self._too_expensive(error) from None
                filling = self._placeholder()
            else:
                if basis:
                    self._assume("a tensor's values were read", basis)
                return tensor
        with for_real():
            return torch.full((), filling, dtype=export_value(value.tensor.dtype), device="cpu").expand(shape)

    def _placeholder(self) -> float:
        self._writer.assume(f"a float that was not computed was read as {_PLACEHOLDER}")
        return _PLACEHOLDER

    def _assume(self, what: str, basis: frozenset[str]) -> None:
        if not is_loading_data():  # a seed, or the order of the samples
            self._sizes.locate()
            self._writer.assume(f"{what}, which rests on {' and on '.join(sorted(basis))}")

    def _stated(self) -> Any:
        here = f"/{self._writer.origin}"
        for place, answer in self._assumed.items():
            if here.endswith(f"/{place}"):
                self.unused.discard(place)
                self._writer.assume(f"a value was taken as {answer}, as stated")
                return answer
        return None

    def _too_expensive(self, error: TooExpensiveError) -> TooExpensiveError:
        stated = f"--assume {self._writer.origin}=VALUE"
        way_out = f"record with smaller sizes or a smaller model, or state the value with {stated}"
        problem = f"the code needs a tensor's value, and {error.message}"
        return TooExpensiveError(error.code, f"{problem}; {way_out}", self._sizes.env.position)


def _raise(error: Exception) -> None:
    raise error
