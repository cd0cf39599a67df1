"""Move between concrete and symbolic values: put symbols into tensors, and numbers into symbols."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from symshape.dims import Int, ShapeEnv, SymBool, SymInt, evaluate, holds, sym_max, symbols_in
from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.ops import Tensor
from symshape.ops.results import map_values
from symshape.ops.tensor import new_tensor
from symshape.tensor import Storage, TensorMeta

Point = dict[str, int]
_TRIES_PER_POINT = 20


def at_point(value: Any, point: Mapping[str, int]) -> Any:
    """A concrete copy, in which the symbols have these values."""
    storages: dict[Storage, Storage] = {}

    def settle(meta: TensorMeta) -> TensorMeta:
        return meta.with_geometry(*map_values(convert, (meta.sizes, meta.strides, meta.offset)))

    def convert(item: Any) -> Any:
        if isinstance(item, Tensor):
            old = item.untyped_storage()
            storage = storages.setdefault(old, Storage(old.extent and settle(old.extent)))
            return new_tensor(settle(item.impl.meta), storage)
        if isinstance(item, SymBool):
            return holds(item.form, point)
        return evaluate(item.form, point) if isinstance(item, SymInt) else item

    return map_values(convert, value)


def symbolized(tensor: Tensor, env: ShapeEnv, *, hinted: bool = True) -> Tensor:
    """A concrete tensor with a symbol for each distinct size. Strides that step over a dim follow it."""
    sizes, strides = [*map(int, tensor.shape)], [*map(int, tensor.stride())]
    symbols = [_symbol_for(size, env, hinted) for size in sizes]
    steps: list[Int] = list(strides)
    order = [dim for dim in sorted(range(len(sizes)), key=lambda dim: (strides[dim], -dim)) if strides[dim]]
    for inner, outer in zip(order, order[1:]):
        factor, remainder = divmod(strides[outer], strides[inner] * max(sizes[inner], 1))
        if not remainder:
            steps[outer] = factor * steps[inner] * sym_max(symbols[inner], 1)
    return Tensor(symbols, steps, tensor.storage_offset(), dtype=tensor.dtype, device=tensor.device)


def symbolized_call(call: Call, env: ShapeEnv) -> Call:
    def convert(value: Any) -> Any:
        return symbolized(value, env) if isinstance(value, Tensor) else value

    return Call(call.op, *map_values(convert, (call.args, call.kwargs)))


def call_at(call: Call, point: Mapping[str, int]) -> Call:
    return Call(call.op, *at_point((call.args, call.kwargs), point))


def hints_of(env: ShapeEnv) -> Point:
    return {name: symbol.hint for name, symbol in env.symbols.items() if symbol.hint is not None}


def _symbol_for(size: int, env: ShapeEnv, hinted: bool) -> SymInt:
    name = f"s{size}"
    if name in env.symbols:
        return env.symbols[name]
    return env.symbol(name, min=min(size, 1), hint=size if hinted else None)


def draw_expression(choose: Chooser, symbols: list[SymInt], depth: int) -> Int:
    """Divisors are never 0."""
    kind = choose.pick(("symbol", "constant", "+", "*", "-", "//", "%", "min", "max")[: 9 if depth else 2])
    if kind == "symbol":
        return choose.pick(symbols)
    if kind == "constant":
        return choose.pick((1, 0, 2, 3, 4, 8, -1, -3))
    a, b = draw_expression(choose, symbols, depth - 1), draw_expression(choose, symbols, depth - 1)
    if kind in ("//", "%"):
        divisor = (b or 1) if isinstance(b, int) else sym_max(b, 1)
        return a // divisor if kind == "//" else a % divisor
    if kind in ("min", "max"):
        return sym_max(a, b) if kind == "max" else -sym_max(-a, -b)
    return a + b if kind == "+" else a - b if kind == "-" else a * b


def admitted_points(env: ShapeEnv, names: list[str], count: int, seed: int) -> Iterator[Point]:
    """Distinct values of the named symbols at which the guards and checks on them hold."""
    random = Random(seed)
    symbols = {name: env.symbols[name] for name in names}
    bounds = {name: env.bounds(symbol) for name, symbol in symbols.items()}
    hints = {name: symbol.hint for name, symbol in symbols.items()}
    guards = [each for each in env.guards + env.checks if symbols_in(each.condition) <= symbols.keys()]
    seen: set[tuple[int, ...]] = set()
    for attempt in range(count * _TRIES_PER_POINT):
        point: Point = {}
        for name in names:
            hint, (low, high) = hints[name], bounds[name]
            value = hint if hint is not None and not attempt else _near(random, hint, low, high, point)
            value = value if low is None else max(value, low)
            point[name] = value if high is None else min(value, high)
        if (key := tuple(point.values())) not in seen and all(guard.holds(point) for guard in guards):
            seen.add(key)
            yield point
            if len(seen) == count:
                return


def _near(random: Random, hint: int | None, low: int | None, high: int | None, earlier: Point) -> int:
    """Guards ask for equal sizes, multiples and thresholds, so aim at those as well as at the edges."""
    start = low or 0
    base = hint or max(start, 1)
    candidates = [
        start + random.randrange(-3 if low is None else 0, 3),
        start + random.randrange(20),
        base + random.randrange(-2, 3),
        base,
        base * random.randrange(1, 9),
        2 ** random.randrange(11) + random.randrange(-1, 2),
        random.choice([*earlier.values(), base if high is None else high]),
    ]
    return random.choice(candidates)
