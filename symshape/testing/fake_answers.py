"""A fake kernel's answer, with PyTorch's symbols in it, and what that answer claims at given sizes.

The symbols stay PyTorch's own, since a kernel may use expressions that the model lacks, such as floats.
"""

import logging
import warnings
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import attrs
import sympy
import torch

from symshape.ops.results import map_values
from symshape.pytorch.tensors import import_value, storage_identity
from symshape.testing.outcomes import UNKNOWN, Outcome, Seen, differences, sizes_and_scalars

Point: TypeAlias = Mapping[Any, int]
"""Values for PyTorch's sympy symbols."""
_LARGEST_SIZE = 2**31


@contextmanager
def quietly() -> Iterator[None]:
    """PyTorch warns of odd calls, and logs each error of a fake kernel."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def read_fake(value: Any) -> Any:
    """For `observe`. Symbolic numbers become sympy expressions."""
    if isinstance(value, torch.SymInt):
        return int(value.node.expr) if value.node.expr.is_Integer else value.node.expr
    if isinstance(value, torch.SymFloat | torch.SymBool):
        return UNKNOWN
    if not isinstance(value, torch.Tensor):
        return import_value(value)
    is_strided = value.layout is torch.strided
    layout = (value.stride(), value.storage_offset()) if is_strided else ((0,) * value.dim(), 0)
    sizes, strides, offset = map_values(read_fake, (tuple(value.shape), *layout))
    return Seen.of((sizes, strides, offset), import_value(value.dtype), value.device, storage_identity(value))


@attrs.frozen
class FakeAnswer:
    outcome: Outcome
    shape_env: Any

    @property
    def depends_on_data(self) -> bool:
        return bool(self._data_symbols())

    def _data_symbols(self) -> list[Any]:
        numbers = [each for each in sizes_and_scalars(self.outcome.result) if isinstance(each, sympy.Expr)]
        symbols = {symbol for each in numbers for symbol in each.free_symbols}
        return sorted(filter(self.shape_env.is_unbacked_symint, symbols), key=str)

    @property
    def guards(self) -> list[Any]:
        return [each.expr for each in self.shape_env.guards]

    @property
    def bounds(self) -> list[Any]:
        """What it promises of its data-dependent sizes."""
        return [condition for symbol in self._data_symbols() for condition in self._conditions_on(symbol)]

    def _conditions_on(self, symbol: Any) -> Iterator[Any]:
        limits = self.shape_env.var_to_range[symbol]
        if limits.lower.is_Integer:
            yield sympy.Ge(symbol, limits.lower, evaluate=False)
        if limits.upper.is_Integer:
            yield sympy.Le(symbol, limits.upper, evaluate=False)
        yield from (each.expr for each in self.shape_env.deferred_runtime_asserts.get(symbol, ()))

    def pins(self, symbol: Any) -> bool:
        return bool(self.shape_env.replace(symbol).is_number)

    def admits(self, point: Point) -> bool:
        """Whether the answer claims to hold at these sizes."""
        ranges = self.shape_env.var_to_range
        return all(
            ranges[symbol].lower <= value <= ranges[symbol].upper for symbol, value in point.items()
        ) and all(_at(guard, point) is sympy.true for guard in self.guards)

    def differences(self, expected: Outcome, ignore: Collection[str], point: Point) -> list[str]:
        """As `outcomes.differences`, against a concrete outcome, which settles the data-dependent sizes."""
        point = self._solved(expected, point)
        found = differences(expected, self._mapped(lambda expr: _number_at(expr, point)), ignore)
        if "bounds" not in ignore and any(_at(bound, point) is sympy.false for bound in self.bounds):
            found.append("bounds")
        return found

    def renamed(self, names: Mapping[Any, str]) -> tuple[Outcome, list[Any]]:
        """The outcome and the guards, to be shown with these names for the symbols."""
        symbols = {symbol: sympy.Symbol(name, integer=True) for symbol, name in names.items()}
        guards = dict.fromkeys(guard.xreplace(symbols) for guard in self.guards)
        return self._mapped(lambda expr: expr.xreplace(symbols)), list(guards)

    def _mapped(self, change: Callable[[Any], Any]) -> Outcome:
        return self.outcome.mapped(lambda each: change(each) if isinstance(each, sympy.Expr) else each)

    def _solved(self, expected: Outcome, point: Point) -> Point:
        solved = dict(point)
        pairs = zip(sizes_and_scalars(self.outcome.result), sizes_and_scalars(expected.result))
        equations = [(a, b) for a, b in pairs if isinstance(a, sympy.Expr) and type(b) is int]
        for expr, value in sorted(equations, key=lambda each: not each[0].is_Symbol):
            if len(unknown := expr.free_symbols - solved.keys()) == 1:
                (symbol,) = unknown
                solved[symbol] = value if expr.is_Symbol else self._root(_at(expr, solved), symbol, value)
        return solved

    def _root(self, expr: Any, symbol: Any, value: int) -> int:
        """The value of the symbol, within its range, that brings a rising or falling size nearest."""
        limits = self.shape_env.var_to_range[symbol]
        values = range(int(max(limits.lower, -_LARGEST_SIZE)), int(min(limits.upper, _LARGEST_SIZE)) + 1)
        sign = 1 if _at(expr, {symbol: values[0]}) <= _at(expr, {symbol: values[-1]}) else -1
        index = bisect_left(values, sign * value, key=lambda each: sign * _at(expr, {symbol: each}))
        return values[min(index, len(values) - 1)]


def _at(expr: Any, point: Point) -> Any:
    try:
        return expr.xreplace({symbol: sympy.Integer(value) for symbol, value in point.items()})
    except ZeroDivisionError:
        return sympy.nan


def _number_at(expr: Any, point: Point) -> Any:
    value = _at(expr, point)
    return int(value) if value.is_Integer else UNKNOWN
