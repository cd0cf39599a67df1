"""Tensors from Python numbers and nested lists of them."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from symshape.base import InputError, LimitError, RejectedError
from symshape.devices import Device
from symshape.dims import SymBool, SymInt
from symshape.ops.namespace import aten
from symshape.ops.spellings.calls import NUMBERS
from symshape.tensor import MAX_RANK, DType, promote_types

if TYPE_CHECKING:
    from symshape.ops.tensor import Tensor

MAX_ELEMENTS = 1_000_000
SEQUENCES = (list, tuple, range)


class Literal(NamedTuple):
    shape: tuple[int, ...]
    elements: list[Any]
    dtype: DType | None
    """`None` if there are no elements."""


def read_literal(data: Any) -> Literal:
    shape: tuple[int, ...] = ()
    level = [data]
    while any(isinstance(item, SEQUENCES) for item in level):
        if len(shape) == MAX_RANK:
            raise LimitError(f"a tensor may have {MAX_RANK} dims, but the lists nest deeper")
        if not all(isinstance(item, SEQUENCES) and len(item) == len(level[0]) for item in level):
            raise RejectedError("size-mismatch", f"the lists at depth {len(shape)} must have one length")
        shape += (len(level[0]),)
        if len(level) * shape[-1] > MAX_ELEMENTS:
            raise LimitError(f"a list may stand for {MAX_ELEMENTS:,} elements; use a tensor of that shape")
        level = [element for item in level for element in item]
    dtypes = set(map(_dtype_of, level))
    return Literal(shape, level, reduce(promote_types, dtypes) if dtypes else None)


def _dtype_of(element: object) -> DType:
    if not isinstance(element, NUMBERS):
        raise InputError("bad-argument", f"expected numbers or lists of them, got {type(element).__name__}")
    if isinstance(element, bool | SymBool):
        return DType.bool
    if isinstance(element, SymInt) or hasattr(element, "__index__"):
        return DType.int64
    return DType.complex64 if isinstance(element, complex) else DType.float32


def constant(shape: tuple[int, ...], dtype: DType, device: Device | str | None) -> Tensor:
    """A tensor that stands for data which Python supplied."""
    return aten.lift_fresh.default(aten.empty.memory_format(shape, dtype=dtype, device=device))
