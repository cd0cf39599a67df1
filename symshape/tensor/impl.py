"""`TensorImpl`: a tensor's metadata as c10 holds it, with the mutators. See `accessors` for reading it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import attrs

from symshape.base import InputError, RejectedError
from symshape.devices import CPU, Device
from symshape.devices import device as parse_device
from symshape.dims import Int, SymInt, expect, from_sympy
from symshape.tensor.accessors import Accessors, wrap_index
from symshape.tensor.dtypes import DType
from symshape.tensor.formats import Layout, MemoryFormat, Shape, contiguous_strides, strided, strides_for
from symshape.tensor.meta import Storage, as_int, checked_sizes, make_meta
from symshape.tensor.policy import (
    CONCRETE,
    CUSTOM_SIZES,
    CUSTOM_STRIDES,
    SYMBOLIC,
    PolicyState,
    SizesStridesPolicy,
)


def forbid_redefining(subclass: type, base: type, accessors: Collection[str], advice: str) -> None:
    """Refuse a subclass, or a mixin of it, that would get round the policy by replacing an accessor."""
    for name in accessors:
        if getattr(subclass, name) is not getattr(base, name):
            message = f"{subclass.__name__} redefines {name}, which would get round the policy; {advice}"
            raise RedefinedAccessorError("redefined-accessor", message)


class RedefinedAccessorError(InputError, TypeError):
    pass


class TensorImpl(Accessors):
    """Subclass it, call `set_custom_sizes_strides` and redefine the `*_custom` virtuals to model C++.

    A mutator that raises leaves the tensor as it was.
    """

    __slots__ = ()

    def __init__(
        self,
        sizes: Sequence[Int],
        strides: Sequence[Int] | None = None,
        storage_offset: Int = 0,
        *,
        dtype: DType = DType.float32,
        device: Device | str = CPU,
        layout: Layout = strided,
        storage: Storage | None = None,
    ) -> None:
        """Strides default to contiguous ones, and the storage to a new one that is just large enough."""
        if not isinstance(dtype, DType):
            raise InputError("bad-argument", f"dtype must be a symshape dtype such as float32, got {dtype!r}")
        shape = checked_sizes(sizes)
        steps = contiguous_strides(shape) if strides is None else tuple(map(as_int, strides))
        offset = as_int(storage_offset)
        _require_addressable(steps, offset)
        self.meta = make_meta(shape, steps, offset, dtype, parse_device(device).resolved(), layout)
        self.storage = Storage(self.meta) if storage is None else storage
        self.policy = CONCRETE if self.meta.env is None else SYMBOLIC
        self.python_subclass = None

    def __init_subclass__(cls) -> None:
        public = [
            name for name in vars(Accessors) if not name.startswith("_") and not name.endswith("_custom")
        ]
        forbid_redefining(cls, Accessors, public, "redefine the *_custom virtuals instead")

    def __repr__(self) -> str:
        meta = self.meta
        geometry = f"sizes={meta.sizes}, strides={meta.strides}, offset={meta.offset}"
        return f"{type(self).__name__}({geometry}, dtype={meta.dtype}, {self.symbolic_status().value})"

    def set_custom_sizes_strides(self, policy: SizesStridesPolicy | str) -> None:
        self.policy = attrs.evolve(self.policy, custom=SizesStridesPolicy.parse(policy))

    def set_python_custom_sizes_strides(self, policy: SizesStridesPolicy | str) -> None:
        self.policy = attrs.evolve(self.policy, python=SizesStridesPolicy.parse(policy))

    def set_sizes_contiguous(self, sizes: Sequence[int]) -> None:
        self._refuse_at(CUSTOM_STRIDES, "set_sizes_contiguous")
        shape = checked_sizes(map(int, sizes))
        self._store(shape, contiguous_strides(shape), self.meta.offset)

    def generic_set_sizes_contiguous(self, sizes: Sequence[Int]) -> None:
        """As `set_sizes_contiguous`, unless a size is symbolic. That is always allowed, and sets the bit."""
        if not _has_symbol(sizes):
            return self.set_sizes_contiguous([int(size) for size in sizes])
        shape = checked_sizes(sizes)
        # As in PyTorch, the offset does not survive the move to symbolic metadata.
        return self._store(
            shape, contiguous_strides(shape), self.meta.offset if self.policy.symbolic_bit else 0
        )

    def set_sizes_and_strides(
        self, sizes: Sequence[int], strides: Sequence[int], storage_offset: int | None = None
    ) -> None:
        """The overload for plain integers. A negative stride is replaced by a contiguous one."""
        self._refuse_with_bit("set_sizes_and_strides")
        shape, steps = checked_sizes(map(int, sizes)), [int(stride) for stride in strides]
        if len(shape) == len(steps):
            following = 1
            for dim in reversed(range(len(shape))):
                steps[dim] = following if steps[dim] < 0 else steps[dim]
                following = steps[dim] * max(int(shape[dim]), 1)
        self._store(shape, tuple(steps), self.meta.offset if storage_offset is None else int(storage_offset))

    def sym_set_sizes_and_strides(
        self, sizes: Sequence[Int], strides: Sequence[Int], storage_offset: Int | None = None
    ) -> None:
        """The `SymInt` overload. A symbol sets the bit, and plain integers leave it as it is."""
        offset = self.meta.offset if storage_offset is None else as_int(storage_offset)
        if self.policy.symbolic_bit or _has_symbol([*sizes, *strides, offset]):
            self._store(checked_sizes(sizes), tuple(map(as_int, strides)), offset)
        else:
            self.set_sizes_and_strides(self._plain(tuple(sizes)), self._plain(tuple(strides)), int(offset))

    def set_size(self, dim: int, size: int) -> None:
        self._refuse_at(CUSTOM_SIZES, "set_size")
        self._store(checked_sizes(_replaced(self.meta.sizes, dim, size)), self.meta.strides, self.meta.offset)

    def set_stride(self, dim: int, stride: int) -> None:
        self._refuse_with_bit("set_stride")
        self._store(self.meta.sizes, _replaced(self.meta.strides, dim, stride), self.meta.offset)

    def set_storage_offset(self, storage_offset: int) -> None:
        self._refuse_with_bit("set_storage_offset")
        self._store(self.meta.sizes, self.meta.strides, int(storage_offset))

    def empty_tensor_restride(self, memory_format: MemoryFormat) -> None:
        self._store(self.meta.sizes, strides_for(self.meta.sizes, memory_format), self.meta.offset)

    def shallow_copy_and_detach(self) -> TensorImpl:
        """A plain `TensorImpl` on the same storage. It keeps the bit, and drops both requests."""
        copy: TensorImpl = object.__new__(TensorImpl)
        copy.meta, copy.storage, copy.python_subclass = self.meta, self.storage, None
        copy.policy = PolicyState(symbolic_bit=self.policy.symbolic_bit)
        return copy

    def shallow_copy_from(self, source: TensorImpl) -> None:
        """Take the source's metadata, storage and bit, and keep one's own requests."""
        policy = attrs.evolve(self.policy, symbolic_bit=source.policy.symbolic_bit)
        self.meta, self.storage, self.policy = source.meta, source.storage, policy

    def _store(self, sizes: Shape, strides: Shape, offset: Int) -> None:
        meta = self.meta.with_geometry(sizes, strides, offset)
        # The bit comes first: an interrupt in between must not leave a symbol that the check denies.
        if meta.env is not None and not self.policy.symbolic_bit:
            self.policy = attrs.evolve(self.policy, symbolic_bit=True)
        self.meta = meta

    def _refuse_at(self, level: SizesStridesPolicy, mutator: str) -> None:
        if self.matches_policy(level):
            message = f"{mutator}() is not allowed under the policy {self.policy.effective.name}"
            raise RejectedError("custom-mutation", f"{message}; use sym_set_sizes_and_strides()")

    def _refuse_with_bit(self, mutator: str) -> None:
        if self.policy.symbolic_bit:
            message = f"{mutator}() takes plain integers, but the symbolic bit is set"
            raise RejectedError("symbolic-mutation", f"{message}; use sym_set_sizes_and_strides()")


def _has_symbol(values: Sequence[Any]) -> bool:
    return any(isinstance(from_sympy(value), SymInt) for value in values)


def _replaced(values: Shape, dim: int, value: int) -> Shape:
    index = wrap_index(dim, len(values))
    return (*values[:index], int(value), *values[index + 1 :])


def _require_addressable(strides: Shape, offset: Int) -> None:
    if not all(expect(value >= 0) for value in (*strides, offset)):
        message = f"strides and offset must not be negative, got {list(strides)} and {offset}"
        raise RejectedError("negative-stride", message)
