"""The calls that `check_op` tries: those of the generators, some with larger sizes or the user's shapes."""

from collections.abc import Collection, Sequence
from math import prod
from typing import Any

import attrs

from symshape.dims import ShapeEnv
from symshape.generation.arguments import draw_call
from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.generation.geometry import draw_size, draw_tensor
from symshape.ops import OpOverload, Tensor
from symshape.tensor import DType
from symshape.testing.patterns import Patterns
from symshape.testing.symbols import call_at, hints_of, symbolized_call

# Past the generators' limit of 8, and around the usual tile sizes.
_LARGE_SIZES = (9, 16, 17, 33, 64, 65, 129, 257, 1025)
_MAX_ELEMENTS = 2**16


@attrs.frozen
class CallGenerator:
    op: OpOverload
    dtypes: Sequence[DType]
    omitted: Collection[str]
    patterns: Patterns

    def __call__(self, choose: Chooser) -> Call:
        is_large = choose.one_in(6)
        call = draw_call(choose, self.op, dtypes=self.dtypes, omitted=self.omitted)
        # Some calls keep their own shapes, and are then most often invalid.
        if self.patterns.by_argument and not choose.one_in(6):
            call = self._in_patterns(choose, call)
        return _enlarged(choose, call) if is_large else call

    def _in_patterns(self, choose: Chooser, call: Call) -> Call:
        shapes = self.patterns.at({name: draw_size(choose) for name in self.patterns.symbols}) or {}

        def reshaped(name: str, value: Any) -> Any:
            if name not in shapes:
                return value
            if isinstance(value, Tensor):
                return draw_tensor(choose, shapes[name], value.dtype)
            if type(value) is int:
                return shapes[name][0]
            return list(shapes[name]) if type(value) is list else value

        arguments = {name: reshaped(name, value) for name, value in call.arguments.items()}
        args = tuple(arguments.values())[: len(call.args)]
        return Call(call.op, args, {name: arguments[name] for name in call.kwargs})


def _enlarged(choose: Chooser, call: Call) -> Call:
    """With one size made large wherever it occurs."""
    env = ShapeEnv()
    symbolic = symbolized_call(call, env)
    if not (hints := hints_of(env)):
        return call
    larger = call_at(symbolic, hints | {choose.pick([*hints]): choose.pick(_LARGE_SIZES)})
    fits = all(prod(int(size) or 1 for size in each.shape) <= _MAX_ELEMENTS for each in larger.tensors)
    return larger if fits else call
