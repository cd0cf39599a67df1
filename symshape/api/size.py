"""`torch.Size`."""

from collections.abc import Iterable
from typing import Self

from symshape.dims import Int, product
from symshape.tensor import as_int


class Size(tuple[Int, ...]):
    """Sizes in a tuple that can count its elements. It equals a tensor's `shape`, which is a plain tuple."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[Int] = ()) -> Self:
        return super().__new__(cls, map(as_int, sizes))

    def numel(self) -> Int:
        return product(self)
