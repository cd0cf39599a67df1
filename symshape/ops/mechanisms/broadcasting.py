"""Broadcasting of shapes, and of strides."""

from symshape.dims import Int, expect, guard_if_true, known
from symshape.ops.mechanisms.checks import require
from symshape.tensor import Shape


def broadcast_shapes(first: Shape, *others: Shape) -> Shape:
    result = first
    for shape in others:
        if shape is not result and shape:
            rank = max(len(result), len(shape))
            pairs = zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape)
            result = tuple([_broadcast_size(a, b, result, shape) for a, b in pairs])
    return result


def _broadcast_size(a: Int, b: Int, first: Shape, second: Shape) -> Int:
    """Two sizes without hints are required to be equal if they can be: nothing says which would be the 1."""
    if a is b or known(b == 1) or known(a == b):
        return a
    if known(a == 1):
        return b
    if not guard_if_true(a == b):
        if guard_if_true(b == 1):
            return a
        if guard_if_true(a == 1):
            return b
    message = "sizes must be equal or 1 to broadcast, got {} and {} in shapes {} and {}"
    if expect(a == b):
        return b if isinstance(b, int) else a
    require((a == 1) | (b == 1), message, a, b, first, second, code="size-mismatch")
    return a if known(b == 1) else b if known(a == 1) else a * b


def require_broadcasts_to(shape: Shape, target: Shape, name: str) -> None:
    message = "{} of shape {} must broadcast to {}"
    require(len(shape) <= len(target), message, name, shape, target, code="size-mismatch")
    for size, wanted in zip(reversed(shape), reversed(target)):
        require((size == wanted) | (size == 1), message, name, shape, target, code="size-mismatch")


def broadcast_strides(sizes: Shape, strides: Shape, target: Shape) -> Shape:
    """The strides of a tensor read at a shape that it broadcasts to: 0 wherever it is repeated."""
    added = len(target) - len(sizes)
    own = [
        stride if size is wanted or size == wanted else 0
        for size, stride, wanted in zip(sizes, strides, target[added:])
    ]
    return (0,) * added + tuple(own)
