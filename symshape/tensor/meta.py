"""What a tensor stores, as an immutable value, and the storage that it points into."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

import attrs

from symshape.base import InputError, LimitError, RejectedError
from symshape.devices import CPU, Device
from symshape.dims import Int, ShapeEnv, SymInt, env_of, expect, from_sympy, product, sym_max, sym_min
from symshape.tensor import flags
from symshape.tensor.dtypes import DType
from symshape.tensor.formats import Layout, Shape, strided

INT64_MAX = (1 << 63) - 1
MAX_RANK = 64
_MAX_INTERNED = 1 << 14


@attrs.define(eq=False)
class TensorMeta:
    """Never changed once made. `make_meta` gives equal values one object, so identity is a cheap key."""

    sizes: Shape
    strides: Shape
    offset: Int
    dtype: DType
    device: Device
    layout: Layout
    is_wrapped_number: bool
    """Whether it stands for a Python number, which promotes more weakly than a 0-d tensor."""
    env: ShapeEnv | None
    """The environment of its symbols, or `None` if it holds none."""

    def with_geometry(self, sizes: Shape, strides: Shape, offset: Int) -> TensorMeta:
        return make_meta(sizes, strides, offset, self.dtype, self.device, self.layout)

    def required_nbytes(self) -> Int:
        """How large a storage must be to hold every element."""
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides))
        numel = product(self.sizes)
        if isinstance(self.offset, int) and self.offset == 0 and _is_dense(self):
            return numel * self.dtype.itemsize
        return sym_min(numel, 1) * (self.offset + span) * self.dtype.itemsize


def _is_dense(meta: TensorMeta) -> bool:
    return flags.is_non_overlapping_and_dense(meta.sizes, meta.strides) is True


_interned: dict[tuple[Any, ...], TensorMeta] = {}
# Held weakly, so that the table keeps no symbol and no environment alive.
_interned_symbolic: WeakValueDictionary[tuple[Any, ...], TensorMeta] = WeakValueDictionary()


def make_meta(
    sizes: Shape,
    strides: Shape,
    offset: Int,
    dtype: DType,
    device: Device = CPU,
    layout: Layout = strided,
    is_wrapped_number: bool = False,
) -> TensorMeta:
    key: tuple[Any, ...] = (sizes, strides, offset, dtype, device, layout, is_wrapped_number)
    try:
        meta, env = _interned.get(key), None
    except TypeError:  # a SymInt is not hashable
        numbers = (*sizes, *strides, offset)
        env = env_of(numbers)
        key = (env, len(sizes), *key[3:], *[each.form if type(each) is SymInt else each for each in numbers])
        meta = _interned_symbolic.get(key)
    if meta is None:
        if env is not None or not _is_ordinary(sizes, strides, offset):
            _validate(sizes, strides, offset, env)
        if len(_interned) >= _MAX_INTERNED:
            _interned.clear()
        meta = TensorMeta(sizes, strides, offset, dtype, device, layout, is_wrapped_number, env)
        (_interned if env is None else _interned_symbolic)[key] = meta
    return meta


def _is_ordinary(sizes: Any, strides: Any, offset: Any) -> bool:
    """Whether plain numbers are too small, and too far from negative, to need a closer look."""
    if len(sizes) != len(strides) or len(sizes) > MAX_RANK:
        return False
    bits = offset | math.prod(sizes)
    for number in sizes + strides:
        bits |= number
    return bool(0 <= bits <= INT64_MAX)


def _validate(sizes: Any, strides: Any, offset: Any, env: ShapeEnv | None) -> None:
    if len(sizes) != len(strides):
        raise RejectedError("rank", f"{len(sizes)} sizes need as many strides, got {len(strides)}")
    _limit_rank(sizes)
    plain = (
        (*sizes, *strides, offset)
        if env is None
        else [n for n in (*sizes, *strides, offset) if type(n) is int]
    )
    if plain and not -INT64_MAX - 1 <= min(plain) <= max(plain) <= INT64_MAX:
        raise RejectedError("overflow", "each size, stride and offset must fit in int64")
    examples = sizes if env is None else [_example(size) for size in sizes]
    if sizes and min(examples) < 0:
        raise _negative(sizes)
    if math.prod(examples) > INT64_MAX:
        raise RejectedError("overflow", f"sizes {list(sizes)} have more than 2**63 - 1 elements")


def _limit_rank(sizes: Shape) -> None:
    if len(sizes) > MAX_RANK:
        raise LimitError(f"a tensor may have {MAX_RANK} dims, got {len(sizes):,}")


def _example(size: Int) -> int:
    """A value that the size takes or exceeds."""
    if isinstance(size, int):
        return size
    hint = size.hint
    return max(size.env.bounds(size)[0] or 0 if hint is None else hint, 0)


def _negative(sizes: Shape) -> RejectedError:
    return RejectedError("negative-size", f"sizes must not be negative, got {list(sizes)}")


def as_int(value: Any) -> Int:
    """A user's number as an `int` or a `SymInt`."""
    if type(value) is not int:
        value = from_sympy(value)
    try:
        return value if type(value) is SymInt else int(operator.index(value))
    except TypeError:
        raise InputError("bad-argument", f"expected an int or a SymInt, got {type(value).__name__}") from None


def checked_sizes(sizes: Iterable[Any]) -> Shape:
    """Sizes from a caller, required to be non-negative."""
    if type(sizes) is tuple and len(sizes) <= MAX_RANK:
        for size in sizes:
            if type(size) is not int or size < 0:
                break
        else:
            return sizes
    if isinstance(from_sympy(sizes), int | SymInt):
        raise InputError("bad-argument", f"sizes must be a list, as in [2, 3], got {sizes}")
    shape = tuple(map(as_int, sizes))
    _limit_rank(shape)  # before strides are computed, which takes quadratic memory
    if not all(expect(size >= 0) for size in shape):
        raise _negative(shape)
    return shape


@attrs.define(eq=False, repr=False)
class Storage:
    """An identity and a size. Tensors alias each other exactly when they share one."""

    extent: TensorMeta | None = None
    """The layout that it was allocated for, if known. Few callers need the size, so it is found on demand."""

    @classmethod
    def of_size(cls, nbytes: Int) -> Storage:
        return cls(make_meta(checked_sizes([nbytes]), (1,), 0, DType.uint8))

    def nbytes(self) -> Int | None:
        """The size, or `None` if it is unknown."""
        return None if self.extent is None else self.extent.required_nbytes()

    def grow_to_hold(self, meta: TensorMeta) -> None:
        if (nbytes := self.nbytes()) is not None:
            self.extent = make_meta((sym_max(nbytes, meta.required_nbytes()),), (1,), 0, DType.uint8)

    def __repr__(self) -> str:
        return f"Storage(nbytes={self.nbytes()})"
