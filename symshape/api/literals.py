"""Tensors from Python numbers and nested lists of them."""

from __future__ import annotations

import numbers
from functools import reduce
from typing import Any, NamedTuple

from symshape.api.arguments import as_device, as_dtype
from symshape.api.table import spelled
from symshape.base import InputError, LimitError, RejectedError
from symshape.devices import Device
from symshape.dims import SymBool, SymFloat, SymInt, from_sympy
from symshape.ops.foreign import foreign_object
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import MAX_RANK, DType, promote_types

MAX_ELEMENTS = 1_000_000
NUMBERS = (int, float, SymInt, SymFloat, SymBool, numbers.Complex)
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
    level = list(map(from_sympy, level))
    dtypes = set(map(_dtype_of, level))
    return Literal(shape, level, reduce(promote_types, dtypes) if dtypes else None)


def _dtype_of(element: object) -> DType:
    if isinstance(element, Tensor) and not element.dim():
        return element.dtype
    if not isinstance(element, NUMBERS):
        given = foreign_object(element) or f"got {type(element).__name__}"
        raise InputError("bad-argument", f"expected numbers or lists of them, {given}")
    if dtype := _numpy_dtype(element):
        return dtype
    if isinstance(element, bool | SymBool):
        return DType.bool
    if isinstance(element, SymInt) or hasattr(element, "__index__"):
        return DType.int64
    return DType.complex64 if isinstance(element, complex) else DType.float32


def _numpy_dtype(value: Any) -> DType | None:
    """The dtype of a NumPy array or number."""
    return DType.__members__.get(value.dtype.name) if hasattr(value, "__array_interface__") else None


def constant(shape: tuple[int, ...], dtype: DType, device: Device | str | None) -> Tensor:
    """A tensor that stands for data which Python supplied."""
    return aten.lift_fresh.default(aten.empty.memory_format(shape, dtype=dtype, device=device))


@spelled("torch.tensor")
def tensor(
    data: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | int | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of the data's shape and dtype. The values are not kept."""
    if isinstance(data, Tensor):
        return data.detach().to(device=device, dtype=dtype, copy=True)
    if own_dtype := _numpy_dtype(data):
        if not data.flags.c_contiguous:
            unmodelled("a NumPy array that is not contiguous")
        return constant(data.shape, as_dtype(dtype) or own_dtype, as_device(device))
    literal = read_literal(data)
    return constant(literal.shape, as_dtype(dtype) or literal.dtype or DType.float32, as_device(device))


@spelled("torch.as_tensor")
def as_tensor(data: Any, *, dtype: DType | None = None, device: Device | str | int | None = None) -> Tensor:
    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


@spelled("Tensor.new_tensor")
def new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return tensor(data, dtype=dtype or self.dtype, device=self.device if device is None else device)
