"""The six layout flags. Each is an exact condition on sizes and strides, built without guards.

None is cached for symbolic sizes, so a flag cannot outlive a fact that changes it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from symshape.dims import Bool, Int, SymBool, known, sym_all, sym_any, sym_max
from symshape.tensor.formats import CHANNELS_LAST_ORDER, MemoryFormat, Shape, contiguous_strides


def _settled(condition: Bool) -> Bool:
    verdict = condition.env.prove(condition) if isinstance(condition, SymBool) else None
    return condition if verdict is None else verdict


def _all(conditions: Iterable[Bool]) -> Bool:
    return sym_all(map(_settled, conditions))


def has_contiguous_strides(sizes: Shape, strides: Shape) -> bool:
    """Whether the strides are known to be exactly those of a new contiguous tensor, unused ones too."""
    expected = contiguous_strides(sizes)
    if expected is not strides:
        for a, b in zip(strides, expected):
            if a is not b and not known(a == b):
                return False
    return True


def _packs_in_order(sizes: Shape, strides: Shape, order: Iterable[int]) -> Iterator[Bool]:
    expected: Int = 1
    for dim in order:
        yield (sizes[dim] == 1) | (strides[dim] == expected)
        expected *= sizes[dim]


def is_contiguous(sizes: Shape, strides: Shape, memory_format: MemoryFormat) -> Bool:
    if order := CHANNELS_LAST_ORDER.get(memory_format):
        return len(sizes) == len(order) and _all(_packs_in_order(sizes, strides, order))
    if has_contiguous_strides(sizes, strides):
        return True
    packed = _all(_packs_in_order(sizes, strides, reversed(range(len(sizes)))))
    return _settled(packed | _is_empty(sizes))


def _is_empty(sizes: Shape) -> Bool:
    return sym_any(_settled(size == 0) for size in sizes)


def is_strides_like(sizes: Shape, strides: Shape, memory_format: MemoryFormat) -> Bool:
    """Whether the strides are ordered as the channels-last format orders them. Gaps are allowed."""
    order = CHANNELS_LAST_ORDER.get(memory_format)
    return order is not None and len(sizes) == len(order) and _all(_ascends_in_order(sizes, strides, order))


def _ascends_in_order(sizes: Shape, strides: Shape, order: Sequence[int]) -> Iterator[Bool]:
    yield strides[-1] >= sizes[1]  # implied by the rest, but it settles a row-major tensor at once
    yield strides[1] > 0
    for inner, outer in zip(order, order[1:]):
        floor = strides[inner] * sizes[inner]
        yield strides[outer] >= floor
        if outer == 0:
            # With one element in a sample, the layout is ambiguous and counts as contiguous.
            yield floor != strides[1]
    yield from (size != 0 for size in sizes)


def is_non_overlapping_and_dense(sizes: Shape, strides: Shape) -> Bool:
    dims = [(size, stride) for size, stride in zip(sizes, strides) if not known(size == 1)]
    if _is_known_chain(dims):
        return True
    return _settled(_is_empty(sizes) | _all(_forms_chain(dims)))


def _is_known_chain(dims: list[tuple[Int, Int]]) -> bool:
    remaining = dict(enumerate(dims))
    expected: tuple[Int, Int] = (1, 1)  # with a size of 0 counted as 0, and as 1
    while remaining:
        for index, (size, stride) in remaining.items():
            if known(stride == expected[0]) or known(stride == expected[1]):
                del remaining[index]
                expected = (expected[0] * size, expected[1] * sym_max(size, 1))
                break
        else:
            return False
    return True


def _forms_chain(dims: list[tuple[Int, Int]]) -> Iterator[Bool]:
    """Sorting by stride would need guards. Instead: each dim that matters has stride 1 or starts
    where another ends, and no two have the same stride. That makes them one gapless chain."""
    for index, (size, stride) in enumerate(dims):
        others = dims[:index] + dims[index + 1 :]
        follows = sym_any((other > 1) & (stride == step * other) for other, step in others)
        yield (size < 2) | (stride == 1) | (follows & (stride > 0))
    for (size, stride), (other, step) in combinations(dims, 2):
        yield (size < 2) | (other < 2) | (stride != step)
