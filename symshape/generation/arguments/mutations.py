"""Make a valid call nearly valid, by one small change to one argument."""

from typing import Any

import attrs

from symshape.generation.arguments.draft import Operand
from symshape.generation.choices import Chooser
from symshape.generation.geometry import COMMON_DTYPES
from symshape.tensor import DType, MemoryFormat


def mutated(choose: Chooser, value: Any, rank: int) -> Any:
    """`rank` is that of the call's first tensor: a dim is most often wrong by being just out of range."""
    match value:
        case Operand() if choose.one_in(3):
            return attrs.evolve(value, dtype=choose.pick(COMMON_DTYPES))
        case Operand():
            return Operand(_mutated_shape(choose, list(value.sizes)), value.dtype)
        case list():
            return _mutated_list(choose, value, rank)
        case bool():
            return not value
        case int():
            return choose.pick((value + 1, value - 1, 0, -1, rank, -rank - 1, rank + 1, -rank - 2))
        case float():
            return choose.pick((0.0, -value, value + 1))
        case str() if value != "cpu":
            return "other"
        case DType():
            return choose.pick(COMMON_DTYPES)
        case MemoryFormat():
            return choose.pick(list(MemoryFormat))
    return value


def _mutated_shape(choose: Chooser, sizes: list[int]) -> list[int]:
    change = choose.pick(("resize", "resize", "resize", "drop", "insert")) if sizes else "insert"
    dim = choose.integer(0, len(sizes) - (change != "insert"))
    if change == "insert":
        sizes.insert(dim, choose.integer(1, 2))
    elif change == "drop":
        del sizes[dim]
    else:
        sizes[dim] = choose.pick((sizes[dim] + 1, max(sizes[dim] - 1, 0), 1, 0))
    return sizes


def _mutated_list(choose: Chooser, items: list[Any], rank: int) -> list[Any]:
    if not items:
        return items
    index = choose.integer(0, len(items) - 1)
    change = choose.pick(("item", "item", "item", "drop", "repeat", "copy"))
    if change == "drop":
        return items[:index] + items[index + 1 :]
    if change == "repeat":
        return [*items, items[index]]
    new = choose.pick(items) if change == "copy" else mutated(choose, items[index], rank)
    return [*items[:index], new, *items[index + 1 :]]
