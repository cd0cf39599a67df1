"""Run a call with a symbol for each size and integer, so that its result and its errors are formulas."""

import re
from collections.abc import Mapping
from typing import Any

import attrs

from symshape.dims import Int, ShapeEnv, SymInt, known
from symshape.generation.calls import Call
from symshape.ops import Tensor

_SYMBOL = re.compile(r"\b([A-Za-z]\w*?)((?:__\w+)+)\b")
POSITIONS = re.compile(r".*dim(s|\d|ension)?|axis\d?|.*mode|source|destination|reduction|normalization")


@attrs.define
class SymbolicCall:
    """The sizes of a tensor `x` are the symbols `x__0`, `x__1` and so on, each at least `least`."""

    concrete: Call
    least: int
    with_strides: bool = False
    replacements: Mapping[str, str | int] = attrs.Factory(dict)
    """What stands for some of the symbols: an earlier one, or a number."""
    env: ShapeEnv = attrs.Factory(ShapeEnv)
    arguments: dict[str, Any] = attrs.Factory(dict)

    def run(self) -> Any:
        op, given = self.concrete.op, self.concrete.arguments
        for argument in op.schema.arguments:
            if argument.name in given:
                is_amount = argument.element_type in ("int", "SymInt") and not POSITIONS.fullmatch(
                    argument.name
                )
                self.arguments[argument.name] = self._convert(given[argument.name], argument.name, is_amount)
        values = list(self.arguments.values())[: len(self.concrete.args)]
        with self.env:
            return op(*values, **{name: self.arguments[name] for name in self.concrete.kwargs})

    def _convert(self, value: Any, name: str, is_amount: bool) -> Any:
        if isinstance(value, list | tuple):
            return [self._convert(item, f"{name}__{index}", is_amount) for index, item in enumerate(value)]
        if not isinstance(value, Tensor):
            return self._symbol(f"{name}__", value, 0) if is_amount and type(value) is int else value
        sizes = [
            self._symbol(f"{name}__{dim}", int(size), self.least) for dim, size in enumerate(value.shape)
        ]
        if not self.with_strides:
            return Tensor(sizes, dtype=value.dtype)
        strides = [
            self._symbol(f"{name}__stride{dim}", int(each), 1) for dim, each in enumerate(value.stride())
        ]
        offset = self._symbol(f"{name}__offset", int(value.storage_offset()), 0)
        return Tensor(sizes, strides, offset, dtype=value.dtype)

    def _symbol(self, name: str, hint: int, least: int) -> Int:
        name = name.removesuffix("__") + "_" * (name.endswith("__") and "__" not in name[:-2])
        if hint < least:
            return hint
        if (replacement := self.replacements.get(name)) is not None:
            return replacement if isinstance(replacement, int) else self.env.symbols[replacement]
        return self.env.symbol(name, min=least, hint=hint)

    def equalities(self) -> dict[str, str | int]:
        """The symbols that the run held equal to an earlier one, or to their hints."""
        found: dict[str, str | int] = {}
        free: dict[str, SymInt] = {}
        for name, symbol in self.env.symbols.items():
            if symbol.hint is None:
                continue
            twins = (
                other for other, each in free.items() if each.hint == symbol.hint and known(each == symbol)
            )
            if known(symbol == symbol.hint):
                found[name] = symbol.hint
            elif twin := next(twins, None):
                found[name] = twin
            else:
                free[name] = symbol
        return found


def readable(text: str) -> str:
    """`x__0` becomes `x[0]`, and the integer argument `n_` becomes `n`."""
    text = _SYMBOL.sub(
        lambda found: found[1] + "".join(f"[{each}]" for each in found[2].split("__")[1:]), text
    )
    return re.sub(r"(?<=\w)_\b", "", text)
