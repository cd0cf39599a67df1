"""What a program reads and calls, and the bounds that keep running it finite."""

import graphlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from symshape.base import InputError, LimitError, Position, shorten
from symshape.dims import SymBool
from symshape.dims.conditions import relations_in
from symshape.program.ir import Assign, Function, FunctionCall, Program, statements_in
from symshape.program.operations import MAX_INTEGER_BITS, MAX_SEQUENCE_LENGTH

Value = TypeVar("Value")

MAX_STEPS = 2_000_000
MAX_LIST_DEPTH = 32
MAX_COMPARISONS = 1_000
MAX_LISTED_ITEMS = 500_000
_SHORT_LIST = 64


def require_bounded(value: Value) -> Value:
    """The value, unless it is a huge integer, or a list that is too long or too deep once written out."""
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise LimitError(f"an integer has more than {MAX_INTEGER_BITS:,} bits")
    if not isinstance(value, (tuple, dict)):
        return value
    level: list[Any] = [value]
    count = 0
    for _ in range(MAX_LIST_DEPTH + 1):
        lists = [
            item.values() if type(item) is dict else item for item in level if type(item) in (tuple, dict)
        ]
        if not lists:
            return value
        count += sum(map(len, lists))
        if count > MAX_SEQUENCE_LENGTH:
            raise LimitError(f"a list has more than {MAX_SEQUENCE_LENGTH:,} items")
        level = [item for items in lists for item in items]
    raise LimitError(f"lists are nested more than {MAX_LIST_DEPTH} deep")


def require_bounded_condition(value: SymBool) -> None:
    if next(islice(relations_in(value.form), MAX_COMPARISONS, None), None) is not None:
        raise LimitError(f"a condition expands to more than {MAX_COMPARISONS:,} comparisons")


class ListBudget:
    """A call on a long list is one statement, but does the work of many."""

    def __init__(self) -> None:
        self._items = 0

    def spend(self, values: Iterable[Any]) -> None:
        for value in values:
            if type(value) is tuple and len(value) > _SHORT_LIST:
                self._items += len(value)
        if self._items > MAX_LISTED_ITEMS:
            raise LimitError(
                f"the run's operators take and return over {MAX_LISTED_ITEMS:,} items in long lists"
            )


def _calls_in(function: Function) -> Iterator[tuple[str, Position | None]]:
    """The functions that it calls, and where."""
    for statement in statements_in(function.body):
        if isinstance(statement, Assign) and isinstance(statement.value, FunctionCall):
            yield statement.value.function, statement.where


def callees_first(program: Program) -> list[Function]:
    """The functions, each after those that it calls. With no branches, recursion could never end."""
    by_name = {function.name: function for function in program.functions}
    graph: dict[str, dict[str, Position | None]] = {name: {} for name in by_name}
    for function in program.functions:
        for callee, where in _calls_in(function):
            if callee not in by_name:
                raise InputError("unknown-function", f"there is no function {callee}", where)
            graph[function.name].setdefault(callee, where)
    try:
        return [by_name[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        message = f"functions call each other without end: {shorten(' -> '.join(cycle), 200)}"
        raise InputError("recursion", message, graph[cycle[0]][cycle[1]]) from None


def uncalled_functions(program: Program) -> list[Function]:
    called = {callee for function in program.functions for callee, _ in _calls_in(function)}
    return [function for function in program.functions if function.name not in called]


def require_short_run(program: Program, entries: Sequence[Function]) -> None:
    """Refuse a program whose calls multiply to more statements than a run may have."""
    steps: dict[str, int] = {}
    for function in callees_first(program):
        own = len(function.parameters) + sum(1 for _ in statements_in(function.body))
        called = sum(steps[callee] for callee, _ in _calls_in(function))
        steps[function.name] = min(own + called, MAX_STEPS + 1)
    if sum(steps[entry.name] for entry in entries) > MAX_STEPS:
        raise LimitError(f"the program would run more than {MAX_STEPS:,} statements", entries[-1].where)
