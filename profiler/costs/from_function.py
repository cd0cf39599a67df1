"""The workload of Python code that calls symshape's operators. A storage lives while Python holds it."""

import gc
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from profiler.costs.observer import CostObserver
from profiler.costs.workload import Buffer, CostedCall, Workload
from symshape.base import InputError, did_you_mean, shorten
from symshape.dims import ShapeEnv, calling_line, symbols_in
from symshape.ops import observing, tensors_in
from symshape.tensor import Storage


def workload_of_function(function: Callable[[], object], bindings: Mapping[str, int]) -> Workload:
    observer = _FunctionObserver(bindings)
    with observing(observer):
        result = function()
    observer.watched.clear()  # What is still held, as the result is, lives to the end.
    del result
    env = observer.env or ShapeEnv()
    _require_allowed(bindings, env)
    name = getattr(function, "__name__", "<function>")
    calls, inputs = observer.calls, observer.inputs
    return Workload(name, env, bindings, observer.root, calls, inputs, has_exact_lifetimes=True)


def _require_allowed(bindings: Mapping[str, int], env: ShapeEnv) -> None:
    symbols = env.symbols
    for guard in (*env.guards, *env.checks):
        if symbols_in(guard.condition) <= bindings.keys() and not guard.holds(bindings):
            raise InputError("bad-binding", f"the run holds only where {guard}, from {guard.origin}")
    for name, value in bindings.items():
        if name not in symbols:
            problem = f"no tensor has the symbol {shorten(name)}{did_you_mean(name, symbols)}"
            raise InputError("unknown-symbol", problem)
        low, high = env.bounds(symbols[name])
        if (low is not None and value < low) or (high is not None and value > high):
            raise InputError("bad-binding", f"{name} cannot be {value}: it has min={low}, max={high}")


class _FunctionObserver(CostObserver):
    def __init__(self, bindings: Mapping[str, int]) -> None:
        super().__init__(bindings, has_exact_lifetimes=True)
        self.watched: dict[Buffer, weakref.ref[Storage]] = {}

    def before_top_level(self, call: CostedCall, args: tuple[Any, ...]) -> None:
        gc.collect(0)  # A caught exception holds the frames above it, and their tensors, in a cycle.
        call.place = str(calling_line())
        for view in call.inputs:
            if view.buffer not in self.watched:
                self.add_input(view)
        self._watch(args)

    def after_top_level(self, call: CostedCall, result: Any) -> None:
        self._watch(result)

    def _watch(self, value: Any) -> None:
        for tensor in tensors_in([value]):
            for view in self.views(tensor):
                if view.buffer not in self.watched:
                    self._hold(view.buffer, tensor.impl.storage)

    def _hold(self, buffer: Buffer, storage: Storage) -> None:
        def release(_: object) -> None:
            if buffer.is_held_to_end:
                self.free(buffer)

        buffer.is_held_to_end = True
        self.watched[buffer] = weakref.ref(storage, release)
