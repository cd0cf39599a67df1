"""The order in which PyTorch lays out the dims of a result, given its operands' strides."""

from collections.abc import Sequence

from symshape.dims import Bool, known, sym_not
from symshape.tensor import Shape


def stride_order(sizes: Shape, operand_strides: Sequence[Shape]) -> list[int]:
    """The dims from fastest to slowest.

    It is an insertion sort from row-major order. The comparison is not transitive, so no other sort
    gives the same result.
    """
    order = list(reversed(range(len(sizes))))
    for start in range(1, len(order)):
        dim, moving = order[start], start
        for place in reversed(range(_first_rival(order[:start], dim, sizes, operand_strides), start)):
            verdict = _is_slower(order[place], dim, sizes, operand_strides)
            if verdict:
                order[place], order[moving] = dim, order[place]
                moving = place
            elif verdict is False:
                break
    return order


def _first_rival(placed: list[int], dim: int, sizes: Shape, operand_strides: Sequence[Shape]) -> int:
    """The first place that `dim` could move to. Asking about earlier ones would only cost guards."""
    for place, other in enumerate(placed):
        if not all(known(sym_not(_outranks(other, dim, sizes, strides))) for strides in operand_strides):
            return place
    return len(placed)


def _outranks(first: int, second: int, sizes: Shape, strides: Shape) -> Bool:
    """Whether one operand takes `first` for the slower dim. A tie goes by size."""
    a, b = strides[first], strides[second]
    # The usual cases, in questions that are far cheaper to prove than the general one.
    if known(a == 0) or known(b == 0) or _lies_within(first, second, sizes, strides):
        return False
    if _lies_within(second, first, sizes, strides) and known(b > 0) and known(sizes[second] > 1):
        return True
    return (b != 0) & ((a > b) | ((a == b) & (sizes[first] > sizes[second])))


def _lies_within(inner: int, outer: int, sizes: Shape, strides: Shape) -> bool:
    """Whether one step in `outer` is known to pass the whole of `inner`, and neither is empty."""
    filled = known(sizes[inner] > 0) and known(sizes[outer] > 0)
    return filled and known(strides[outer] >= strides[inner] * sizes[inner])


def _is_slower(first: int, second: int, sizes: Shape, operand_strides: Sequence[Shape]) -> bool | None:
    """The first operand with an opinion decides. A stride of 0 has none."""
    for strides in operand_strides:
        if _outranks(first, second, sizes, strides):
            return True
        if (strides[first] != 0) & (strides[first] < strides[second]):
            return False
    return None
