"""`x[...]` and `x[...] = y`. Integers, slices and `None` become views; one operator takes the rest."""

from __future__ import annotations

import numbers
from typing import Any

from symshape.api.literals import SEQUENCES, Literal, constant, read_literal
from symshape.api.table import spelled
from symshape.base import RejectedError
from symshape.dims import SymBool, SymInt, env_of, expect, from_sympy, known, sym_equal
from symshape.ops.foreign import foreign_object
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import INT64_MAX, MASK_DTYPES, DType, Shape


@spelled("Tensor.__getitem__")
def get_item(self: Tensor, key: Any) -> Tensor:
    if type(key) is slice:  # alone, even `:` makes a call
        return _sliced(self, 0, key)
    walk = _Walk(self, key)
    if walk.indices:
        return aten.index.Tensor(walk.result, walk.indices)
    return aten.alias.default(self) if walk.result is self else walk.result


@spelled("Tensor.__setitem__")
def set_item(self: Tensor, key: Any, value: Any) -> None:
    if not isinstance(value, Tensor):
        value = constant(read_literal(value).shape, self.dtype, self.device)
    if key is False:
        return
    walk = _Walk(self, None if key is True else key)
    target = walk.result
    if walk.indices:
        shape = _without_leading_ones(value.shape, walk.indexed_rank())
        aten.index_put_.default(
            target, walk.indices, value if len(shape) == value.dim() else value.view(shape)
        )
    else:
        _copy_into(target, value)


def _copy_into(target: Tensor, value: Tensor) -> None:
    if known(sym_equal(target.shape, value.shape)):
        aten.copy_.default(target, value)
    elif not value.dim() and value.is_cpu:
        aten.fill_.Tensor(target, value)
    else:
        value = aten.view.default(value, _without_leading_ones(value.shape, target.dim()))
        # `copy_` broadcasts anyway, and to expand to a symbolic size would guard against its being 1.
        if env_of(target.shape) is None and sym_equal(target.shape, value.shape) is False:
            value = aten.expand.default(value, target.shape)
        aten.copy_.default(target, value)


def _without_leading_ones(shape: Shape, rank: int) -> Shape:
    """A value may have more dims than its target's `rank`, if their sizes are 1."""
    while shape and (expect if len(shape) > rank else known)(shape[0] == 1):
        shape = shape[1:]
    return shape


def _sliced(tensor: Tensor, dim: int, part: slice) -> Tensor:
    start, stop, step = (_bound(each) for each in (part.start, part.stop, part.step))
    return aten.slice.Tensor(
        tensor,
        dim,
        0 if start is None else start,
        INT64_MAX if stop is None else stop,
        1 if step is None else step,
    )


def _bound(value: Any) -> Any:
    if type(value) is int:
        return max(-INT64_MAX, min(value, INT64_MAX))
    return aten.item.default(value) if isinstance(value, Tensor) else value


def _takes_all(part: slice, size: Any) -> bool:
    start, stop, step = map(from_sympy, (part.start, part.stop, part.step))
    if any(isinstance(each, Tensor) for each in (start, stop, step)):
        return False
    return (
        (start is None or known(start == 0))
        and (step is None or known(step == 1))
        and (stop is None or known(stop >= size))
    )


def _parts(key: Any) -> list[Any]:
    """As in NumPy of old, a short list that holds anything but numbers is read as a tuple."""
    nested = (Tensor, slice, type(None), type(...), *SEQUENCES)
    is_tuple = isinstance(key, tuple) or (
        isinstance(key, list) and len(key) < 32 and any(isinstance(part, nested) for part in key)
    )
    return [
        read_literal(part) if isinstance(part, SEQUENCES) else from_sympy(part)
        for part in (key if is_tuple else [key])
    ]


def _dims_taken(part: Any) -> int:
    if part is None or part is ... or isinstance(part, bool | SymBool):
        return 0
    is_mask = getattr(part, "dtype", None) in MASK_DTYPES
    return len(part.shape) if is_mask else 1


class _Walk:
    """Applies a key's parts from the left, and collects those that need `aten::index`."""

    def __init__(self, tensor: Tensor, key: Any) -> None:
        parts = _parts(key)
        self.result = tensor
        self.indices: list[Tensor | None] = []
        self._dim = 0
        self._dims_indexed = 0
        self._dims_unnamed = tensor.dim() - sum(map(_dims_taken, parts))
        if self._dims_unnamed < 0:
            named = tensor.dim() - self._dims_unnamed
            raise RejectedError(
                "rank", f"shape {list(tensor.shape)} is too short for an index of {named} dims"
            )
        for part in parts:
            self._apply(part)

    def indexed_rank(self) -> int:
        """The rank of what the indices select."""
        given = [index for index in self.indices if index is not None]
        common = max(1 if index.dtype in MASK_DTYPES else index.dim() for index in given)
        return self.result.dim() - sum(map(_dims_taken, given)) + common

    def _apply(self, part: Any) -> None:
        if part is None:
            self.result = aten.unsqueeze.default(self.result, self._dim)
            self._dim += 1
        elif part is ...:
            self._dim += self._dims_unnamed
        elif type(part) is slice:
            if self._dim >= self.result.dim() or not _takes_all(part, self.result.shape[self._dim]):
                self.result = _sliced(self.result, self._dim, part)
            self._dim += 1
        elif isinstance(part, bool | SymBool):
            self._index_new_dim(constant((int(part),), DType.int64, self.result.device))
        elif isinstance(part, (int, SymInt, numbers.Integral)):
            self.result = aten.select.int(self.result, self._dim, part)
        elif isinstance(part, Literal):
            self._apply_list(part)
        elif isinstance(part, Tensor):
            self._apply_tensor(part)
        else:
            allowed = "an integer, a slice, None, ..., a bool, a list or a tensor"
            given = foreign_object(part) or f"got {type(part).__name__}"
            raise RejectedError("bad-argument", f"an index must be {allowed}, {given}")

    def _apply_tensor(self, index: Any) -> None:
        if index.dim() or not index.dtype.is_integral:
            self._index_with(index)
        elif index.dtype in MASK_DTYPES:
            self._index_new_dim(aten.unsqueeze.default(index, 0))
        else:
            self._apply(aten.item.default(index))

    def _apply_list(self, index: Literal) -> None:
        """Unlike a tensor's, a list's values are known."""
        sizes, device = self.result.shape[self._dim :], self.result.device
        if index.dtype is DType.bool:
            if not expect(sym_equal(index.shape, sizes[: len(index.shape)])):
                message = f"a mask of shape {list(index.shape)} must match the start of {list(sizes)}"
                raise RejectedError("size-mismatch", message)
            for _ in index.shape:
                self._index_with(constant((sum(map(bool, index.elements)),), DType.int64, device))
            return
        for value in index.elements if index.dtype and index.dtype.is_integral and sizes else ():
            if not isinstance(value, Tensor) and not expect((value >= -sizes[0]) & (value < sizes[0])):
                raise RejectedError("index-range", f"index {value} must be within a size of {sizes[0]}")
        self._index_with(constant(index.shape, DType.int64, device))

    def _index_new_dim(self, index: Tensor) -> None:
        self.result = aten.unsqueeze.default(self.result, self._dim)
        self._index_with(index)

    def _index_with(self, index: Tensor) -> None:
        self.indices += [None] * (self._dim - self._dims_indexed) + [index]
        self._dim = self._dims_indexed = self._dim + _dims_taken(index)
