"""Sizes that come from the data, such as the tokens that go to one expert. Each becomes a symbol."""

import itertools
from collections.abc import Iterator, Sequence

from profiler.lifting.formula_templates import Values
from profiler.lifting.numbers import Numbers
from profiler.lifting.sizes import DataSize, Sizes
from profiler.trace import Node, tensors_in
from profiler.trace.model import READS_AN_ELEMENT
from symshape.base import plural, shorten
from symshape.dims import Expr, format_expr, parse_expr, symbols_of
from symshape.program import Names

_READS_ALL = "aten::resolve_neg"  # All that `tolist` and `numpy` leave in a trace.


class DataSizes:
    def __init__(self, sizes: Sizes, numbers: Numbers, names: Names) -> None:
        self._sizes = sizes
        self._numbers = numbers
        self._names = names
        self._counter = itertools.count()
        self._items: set[Values] = set()
        self._unseen_items = 0
        """How many integers Python has read without the trace showing them."""

    def note_reads(self, nodes: Sequence[Node]) -> None:
        if nodes[0].name in READS_AN_ELEMENT:
            values = tuple(each for node in nodes for each in node.results() if type(each) is int)
            self._items.add(values)
        elif nodes[0].name == _READS_ALL:
            integers = (each for each in tensors_in(nodes[0].arguments()) if "int" in str(each.dtype))
            self._unseen_items += sum(each.numel for each in integers if isinstance(each.numel, int))

    def of_result(self, values: Values, place: str, own_sizes: Sequence[Expr], scale: Expr) -> None:
        """Give a size that the operator's rule leaves to the data a symbol, unless it is a plain product."""
        if self._numbers.product(values, own_sizes) is None:
            self._declare(values, place, scale)

    def of_argument(
        self, values: Values, place: str, own_sizes: Sequence[Expr], cut: Expr | None
    ) -> Expr | None:
        """None unless Python read the number from a tensor, or may have if it cuts a dim of size `cut`."""
        is_item = values in self._items
        may_be_unseen = cut is not None and self._unseen_items > 0
        if min(values) < 0 or not (is_item or may_be_unseen) or len(set(values)) == 1:
            return None
        if self._numbers.product(values, own_sizes) is not None:
            return None
        self._unseen_items -= not is_item
        return self._declare(values, place, 1 if cut is None else cut)

    def rest_of(self, whole: Expr, parts: Sequence[Expr]) -> Expr | None:
        """The last part of a split, if the others depend on the data."""
        if all(symbols_of(part).isdisjoint(self._sizes.data) for part in parts):
            return None
        rest = parse_expr(" - ".join(f"({format_expr(each)})" for each in (whole, *parts)))
        self._numbers.learn(rest)
        return rest

    def _declare(self, values: Values, place: str, scale: Expr) -> Expr:
        unused = (name for n in self._counter if (name := f"u{n}") not in self._numbers.env.symbols)
        name = self._names.fresh(next(unused))
        self._sizes.data[name] = DataSize(values, scale, place)
        return self._numbers.declare(name, values[self._sizes.typical_index])

    def caveats(self) -> Iterator[str]:
        if data := self._sizes.data:
            first = next(iter(data.values())).place
            count, names = plural(len(data), "size"), shorten(", ".join(data), 60)
            yield (
                f"the data decides {count} ({names}), starting with {first}; unless one is given a value,"
                " a report has the recorded one as its hint, and a resized trace keeps its recorded share"
            )
