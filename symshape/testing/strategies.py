"""Hypothesis strategies. Each builds valid values by construction, and shrinks to small, plain ones."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from hypothesis import strategies as st

from symshape.base import InputError, require_count
from symshape.dims import Int, ShapeEnv
from symshape.generation import geometry
from symshape.generation.arguments import draw_call
from symshape.generation.calls import Call, built_in_operators, operator_with_rule
from symshape.generation.choices import Chooser
from symshape.generation.geometry import COMMON_DTYPES, LAYOUT_KINDS, LayoutKind
from symshape.ops import OpOverload, Tensor
from symshape.program import Program
from symshape.tensor import MAX_RANK, DType, SizesStridesPolicy
from symshape.testing.straight_line import draw_program
from symshape.testing.symbols import draw_expression, symbolized
from symshape.testing.wrappers import wrapped

T = TypeVar("T")
Shapes = st.SearchStrategy[tuple[int, ...]]


class BroadcastableShapes(NamedTuple):
    input_shapes: tuple[tuple[int, ...], ...]
    result_shape: tuple[int, ...]


class StridedLayout(NamedTuple):
    """The positional arguments of `Tensor`, and of PyTorch's `as_strided`."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


@cache
def _below(bound: int) -> st.SearchStrategy[int]:
    return st.integers(0, bound - 1)


@st.composite
def _drawn(draw: st.DrawFn, generate: Callable[..., T], *given: Any) -> T:
    """A generator as a strategy. Of the further arguments that it is given, strategies are drawn first."""
    values = [draw(each) if isinstance(each, st.SearchStrategy) else each for each in given]
    return generate(Chooser(lambda bound: draw(_below(bound))), *values)


def _require_range(name: str, low: int, high: int, limit: int) -> None:
    if not (type(low) is type(high) is int and 0 <= low <= high <= limit):
        rule = f"0 <= min_{name} <= max_{name} <= {limit}"
        raise InputError("bad-argument", f"expected {rule}, got min_{name}={low!r} and max_{name}={high!r}")


def shapes(*, min_rank: int = 0, max_rank: int = 5, min_size: int = 0, max_size: int = 8) -> Shapes:
    """Shapes, often 0-d or with sizes of 0 and 1. They shrink to fewer dims, and sizes to 1."""
    _require_range("rank", min_rank, max_rank, MAX_RANK)
    _require_range("size", min_size, max_size, 2**62)
    return _drawn(
        lambda choose: tuple(
            geometry.draw_sizes(choose, geometry.draw_rank(choose, min_rank, max_rank), min_size, max_size)
        )
    )


def broadcastable_shapes(
    count: int = 2, *, max_rank: int = 5, max_size: int = 8
) -> st.SearchStrategy[BroadcastableShapes]:
    """Shapes that broadcast together, with the shape that they give. They shrink to equal shapes."""
    require_count("count", count)

    def generate(choose: Chooser, bound: tuple[int, ...]) -> BroadcastableShapes:
        inputs = tuple(tuple(geometry.draw_broadcastable(choose, bound)) for _ in range(count))
        dims = range(-max(map(len, inputs)), 0)
        kept = [any(len(shape) >= -dim and shape[dim] != 1 for shape in inputs) for dim in dims]
        return BroadcastableShapes(
            inputs, tuple(bound[dim] if keeps else 1 for dim, keeps in zip(dims, kept))
        )

    return _drawn(generate, shapes(max_rank=max_rank, max_size=max_size))


def dtypes() -> st.SearchStrategy[DType]:
    """The twelve dtypes that most operators take. They shrink to float32."""
    return st.sampled_from(COMMON_DTYPES)


def tensors(
    shape: Sequence[int] | Shapes | None = None,
    *,
    dtype: DType | st.SearchStrategy[DType] | None = None,
    kinds: Collection[LayoutKind] = LAYOUT_KINDS,
) -> st.SearchStrategy[Tensor]:
    """Concrete tensors, contiguous or laid out in any mix of the `kinds`. They shrink to contiguous."""
    if isinstance(kinds, str) or not set(kinds) <= set(LAYOUT_KINDS):
        raise InputError("bad-argument", f"kinds must list some of {', '.join(LAYOUT_KINDS)}, got {kinds!r}")
    sizes, element = shapes() if shape is None else shape, dtypes() if dtype is None else dtype
    return _drawn(geometry.draw_tensor, sizes, element, kinds)


def layouts(
    shape: Sequence[int] | Shapes | None = None, *, kinds: Collection[LayoutKind] = LAYOUT_KINDS
) -> st.SearchStrategy[StridedLayout]:
    """The sizes, strides and offsets of `tensors`, as plain integers."""
    return tensors(shape, dtype=DType.float32, kinds=kinds).map(
        lambda each: StridedLayout(each.impl.sizes(), each.impl.strides(), each.impl.storage_offset())
    )


def symbolic_ints(*, max_depth: int = 3, hinted: bool = True) -> st.SearchStrategy[Int]:
    """Expressions over `a`, `b` and `c` of a new `ShapeEnv`. One that cancels is an `int`."""
    _require_range("depth", 0, max_depth, 8)

    def generate(choose: Chooser) -> Int:
        env = ShapeEnv()
        symbols = [env.symbol(name, hint=geometry.draw_size(choose) if hinted else None) for name in "abc"]
        return draw_expression(choose, symbols, max_depth)

    return _drawn(generate)


def symbolic_tensors(
    base: st.SearchStrategy[Tensor] | None = None, *, hinted: bool = True
) -> st.SearchStrategy[Tensor]:
    """Tensors of `base` with a symbol for each distinct size, in a new `ShapeEnv`. Strides follow."""
    concrete = tensors(shapes(min_rank=1)) if base is None else base
    return concrete.map(lambda tensor: symbolized(tensor, ShapeEnv(), hinted=hinted))


def subclass_tensors(
    base: st.SearchStrategy[Tensor] | None = None,
    *,
    policies: Sequence[SizesStridesPolicy | str] = tuple(SizesStridesPolicy),
    hiding: bool = True,
) -> st.SearchStrategy[Tensor]:
    """Python and C++-style subclasses that report the tensors of `base` under each policy.

    With `hiding`, some store placeholders, so that only their overrides know the sizes or the strides.
    """
    return st.builds(
        wrapped,
        tensors() | symbolic_tensors() if base is None else base,
        st.sampled_from([SizesStridesPolicy.parse(policy) for policy in policies]),
        in_cpp=st.booleans(),
        hides=st.booleans() if hiding else st.just(False),
    )


def operator_calls(
    op: str | OpOverload | None = None, *, valid: bool | None = None, dtypes: Sequence[DType] = COMMON_DTYPES
) -> st.SearchStrategy[Call]:
    """Calls of an operator, by default of any with a built-in rule: most valid, and the rest nearly so.

    `valid` keeps only the calls that the model accepts, or only those that it does not.
    """
    ops = st.sampled_from(built_in_operators()) if op is None else operator_with_rule(op)
    calls = _drawn(lambda choose, each: draw_call(choose, each, dtypes=dtypes, nearly_valid=not valid), ops)
    return calls if valid is None else calls.filter(lambda call: call.is_valid() is valid)


def programs(*, max_calls: int = 8, symbolic: bool = True) -> st.SearchStrategy[Program]:
    """Programs of one function that run at any value of their symbols. They shrink to a single call."""
    require_count("max_calls", max_calls)
    return _drawn(draw_program, max_calls, symbolic)
