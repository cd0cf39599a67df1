"""The functions that `symshape` exports under the names that `torch` gives them."""

from typing import Any

from symshape.ops.namespace import aten
from symshape.ops.spellings.calls import call, spelling, spread
from symshape.ops.tensor import Tensor

empty, zeros, ones = spread("empty", 0), spread("zeros", 0), spread("ones", 0)
rand, randn = spread("rand", 0), spread("randn", 0)
full, randint, arange, eye = map(spelling, ("full", "randint", "arange", "eye"))
empty_strided = spelling("empty_strided")
empty_like, zeros_like, ones_like = map(spelling, ("empty_like", "zeros_like", "ones_like"))
full_like, rand_like, randn_like = map(spelling, ("full_like", "rand_like", "randn_like"))
cat, stack, matmul = map(spelling, ("cat", "stack", "matmul"))


def where(condition: Tensor, *choices: Any, **kwargs: Any) -> Any:
    """Choose between two operands, or with none give the positions where the condition holds."""
    if not choices and not kwargs:
        return condition.nonzero(as_tuple=True)
    return call("where", (condition, *choices), kwargs)


def einsum(equation: str, *operands: Any) -> Tensor:
    """The operands may also come as one list."""
    is_list = len(operands) == 1 and isinstance(operands[0], list | tuple)
    return aten.einsum.default(equation, operands[0] if is_list else operands)
