"""The order in which PyTorch lays out the dims of a result, given its operands' strides."""

from collections.abc import Sequence

from symshape.tensor import Shape


def stride_order(sizes: Shape, operand_strides: Sequence[Shape]) -> list[int]:
    """The dims from fastest to slowest.

    It is an insertion sort from row-major order. The comparison is not transitive, so no other sort
    gives the same result.
    """
    order = list(reversed(range(len(sizes))))
    for start in range(1, len(order)):
        moving = start
        for place in reversed(range(start)):
            verdict = _is_slower(order[place], order[moving], sizes, operand_strides)
            if verdict:
                order[place], order[moving] = order[moving], order[place]
                moving = place
            elif verdict is False:
                break
    return order


def _is_slower(first: int, second: int, sizes: Shape, operand_strides: Sequence[Shape]) -> bool | None:
    """The first operand with an opinion decides. A stride of 0 has none, and a tie goes by size."""
    for strides in operand_strides:
        a, b = strides[first], strides[second]
        if a == 0 or b == 0:
            continue
        if (a > b) | ((a == b) & (sizes[first] > sizes[second])):
            return True
        if a != b:
            return False
    return None
