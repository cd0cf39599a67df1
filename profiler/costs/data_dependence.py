"""Which call makes each size that depends on data."""

from collections.abc import Iterator
from typing import Any

from profiler.costs.workload import CostedCall, View, Workload
from symshape.dims import SymInt
from symshape.ops import leaves


def makers_of_sizes(workload: Workload) -> dict[str, CostedCall]:
    """For each size that some call's result has before any operand does, that call."""
    symbols = workload.env.symbols
    unseen = {name for name in symbols.keys() - workload.declared.keys() if not symbols[name].is_nested}
    makers: dict[str, CostedCall] = {}
    in_shapes: set[str] = set()
    for call in workload.calls if unseen else ():
        unseen.difference_update(_symbols(call.arguments))
        made = unseen.intersection(_symbols(call.results))
        makers |= dict.fromkeys(made, call)
        unseen -= made
        in_shapes.update(_symbols(call.outputs))
    return {name: makers[name] for name in symbols if name in makers and name in in_shapes}


def _symbols(values: list[Any]) -> Iterator[str]:
    for value in leaves(values):
        for size in (value.geometry.sizes or ()) if isinstance(value, View) else [value]:
            if isinstance(size, SymInt):
                yield from size.form.symbols
