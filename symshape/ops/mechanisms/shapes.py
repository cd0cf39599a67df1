"""Small edits to a tuple of sizes or strides."""

from symshape.dims import Int
from symshape.tensor import Shape


def replaced(values: Shape, dim: int, *new: Int) -> Shape:
    """`values` with the one at `dim` replaced by any number of others, or by none."""
    return (*values[:dim], *new, *values[dim + 1 :])


def inserted(values: Shape, dim: int, new: Int) -> Shape:
    return (*values[:dim], new, *values[dim:])
