"""The reading half of `TensorImpl`: each accessor, and the virtual that a custom policy sends it to."""

from __future__ import annotations

from typing import Any

import attrs

from symshape.base import RejectedError
from symshape.dims import Bool, Int, product
from symshape.tensor import flags
from symshape.tensor.formats import MemoryFormat, Shape, contiguous_format
from symshape.tensor.meta import Storage, TensorMeta
from symshape.tensor.policy import (
    CUSTOM_SIZES,
    CUSTOM_STRIDES,
    DEFAULT,
    DEFINITELY,
    DEFINITELY_NOT,
    MAYBE,
    PolicyState,
    SizesStridesPolicy,
    SymbolicStatus,
)
from symshape.tensor.queries import PythonSubclass, Query, bad_answer, flag_from, number_from, shape_from


def wrap_index(dim: Int, rank: int) -> int:
    """A dim counted from the front, given one that may count from the back."""
    if type(dim) is not int:
        dim = int(dim)
    if not -rank <= dim < rank:
        allowed = f"be in [{-rank}, {rank - 1}]" if rank else "exist, but the tensor has no dims"
        raise RejectedError("dim-range", f"dim must {allowed}, got {dim}")
    return dim + rank if dim < 0 else dim


def _item(values: Shape, index: int) -> Any:
    # Overrides may disagree on the rank. PyTorch then reads out of bounds.
    if index >= len(values):
        raise RejectedError(
            "bad-override", f"dim {index} is within dim(), but only {list(values)} is reported"
        )
    return values[index]


@attrs.define(eq=False, repr=False, init=False)
class Accessors:
    meta: TensorMeta
    storage: Storage
    policy: PolicyState
    python_subclass: PythonSubclass | None

    # The three-state check. It reads stored state only: it calls no override and adds no guard.

    def symbolic_status(self) -> SymbolicStatus:
        if self.meta.env is not None:
            return DEFINITELY
        return DEFINITELY_NOT if self.policy.effective is DEFAULT else MAYBE

    def has_symbolic_sizes_strides(self) -> bool:
        """The raw bit. It can be clear while an override reports symbols, and set when none is left."""
        return self.policy.symbolic_bit

    def does_not_have_symbolic_sizes_strides(self) -> bool:
        return self.symbolic_status() is DEFINITELY_NOT

    def may_have_symbolic_sizes_strides(self) -> bool:
        return not self.does_not_have_symbolic_sizes_strides()

    def matches_policy(self, level: SizesStridesPolicy) -> bool:
        return self.policy.effective >= level

    # The accessors. Below its policy level, each returns what is stored, and that is never symbolic.

    def sizes(self) -> tuple[int, ...]:
        return self.sizes_custom() if self.matches_policy(CUSTOM_SIZES) else self._plain(self.meta.sizes)

    def sym_sizes(self) -> Shape:
        return self.sym_sizes_custom() if self.matches_policy(CUSTOM_SIZES) else self.meta.sizes

    def size(self, dim: int) -> int:
        if self.matches_policy(CUSTOM_SIZES):
            return self.size_custom(dim)
        return self.sizes()[wrap_index(dim, self.dim())]

    def sym_size(self, dim: int) -> Int:
        return self.sym_size_custom(dim) if self.matches_policy(CUSTOM_SIZES) else self.size(dim)

    def strides(self) -> tuple[int, ...]:
        return (
            self.strides_custom() if self.matches_policy(CUSTOM_STRIDES) else self._plain(self.meta.strides)
        )

    def sym_strides(self) -> Shape:
        return self.sym_strides_custom() if self.matches_policy(CUSTOM_STRIDES) else self.meta.strides

    def stride(self, dim: int) -> int:
        index = wrap_index(dim, self.dim())
        return int(_item(self.strides(), index))

    def dim(self) -> int:
        return self.dim_custom() if self.matches_policy(CUSTOM_SIZES) else len(self.meta.sizes)

    def numel(self) -> int:
        return self.numel_custom() if self.matches_policy(CUSTOM_SIZES) else int(product(self.meta.sizes))

    def sym_numel(self) -> Int:
        return self.sym_numel_custom() if self.matches_policy(CUSTOM_SIZES) else product(self.meta.sizes)

    def is_empty(self) -> bool:
        return self.numel() == 0

    def storage_offset(self) -> int:
        return self.storage_offset_custom() if self.matches_policy(CUSTOM_SIZES) else int(self.meta.offset)

    def sym_storage_offset(self) -> Int:
        return self.sym_storage_offset_custom() if self.policy.effective >= CUSTOM_SIZES else self.meta.offset

    def is_contiguous(self, memory_format: MemoryFormat = contiguous_format) -> bool:
        return bool(self.sym_is_contiguous(memory_format))

    def sym_is_contiguous(self, memory_format: MemoryFormat = contiguous_format) -> Bool:
        if self.matches_policy(CUSTOM_STRIDES):
            return self.sym_is_contiguous_custom(memory_format)
        return flags.is_contiguous(self.meta.sizes, self.meta.strides, memory_format)

    def is_strides_like(self, memory_format: MemoryFormat) -> bool:
        if self.matches_policy(CUSTOM_STRIDES):
            return self.is_strides_like_custom(memory_format)
        return bool(flags.is_strides_like(self.meta.sizes, self.meta.strides, memory_format))

    def is_non_overlapping_and_dense(self) -> bool:
        return bool(self.sym_is_non_overlapping_and_dense())

    def sym_is_non_overlapping_and_dense(self) -> Bool:
        if self.matches_policy(CUSTOM_STRIDES):
            return self.sym_is_non_overlapping_and_dense_custom()
        return flags.is_non_overlapping_and_dense(self.meta.sizes, self.meta.strides)

    # The virtuals, which a subclass may redefine. By default they ask Python, then use what is stored.

    def sizes_custom(self) -> tuple[int, ...]:
        answer = self._ask("size", DEFAULT if self.policy.symbolic_bit else CUSTOM_SIZES)
        if answer is None:
            self._refuse_symbolic("sizes")
        return self._plain(self.meta.sizes if answer is None else shape_from("size", answer))

    def sym_sizes_custom(self) -> Shape:
        answer = self._ask("sym_size", CUSTOM_SIZES)
        return self.meta.sizes if answer is None else shape_from("sym_size", answer)

    def size_custom(self, dim: int) -> int:
        index = wrap_index(dim, self.dim())
        return int(_item(self.sizes_custom(), index))

    def sym_size_custom(self, dim: int) -> Int:
        index = wrap_index(dim, self.dim())
        size: Int = _item(self.sym_sizes_custom(), index)
        return size

    def strides_custom(self) -> tuple[int, ...]:
        answer = self._ask("stride", DEFAULT if self.policy.symbolic_bit else CUSTOM_STRIDES)
        if answer is None:
            self._refuse_symbolic("strides")
        return self._plain(self.meta.strides if answer is None else shape_from("stride", answer))

    def sym_strides_custom(self) -> Shape:
        answer = self._ask("sym_stride", CUSTOM_STRIDES)
        return self.meta.strides if answer is None else shape_from("sym_stride", answer)

    def dim_custom(self) -> int:
        if self.policy.python < CUSTOM_SIZES:
            return len(self.meta.sizes)
        answer = self._ask("dim", CUSTOM_SIZES)
        if type(answer) is not int:
            raise bad_answer("dim", answer, "an int")
        return answer

    def numel_custom(self) -> int:
        answer = self._ask("numel", CUSTOM_SIZES)
        if answer is None:
            self._refuse_symbolic("numel")
        return int(product(self.meta.sizes) if answer is None else number_from("numel", answer))

    def sym_numel_custom(self) -> Int:
        answer = self._ask("sym_numel", CUSTOM_SIZES)
        return product(self.meta.sizes) if answer is None else number_from("sym_numel", answer)

    def storage_offset_custom(self) -> int:
        if self.policy.python < CUSTOM_SIZES:
            self._refuse_symbolic("storage_offset")
        return int(Accessors.sym_storage_offset_custom(self))

    def sym_storage_offset_custom(self) -> Int:
        answer = self._ask("sym_storage_offset", CUSTOM_SIZES)
        return self.meta.offset if answer is None else number_from("sym_storage_offset", answer)

    def sym_is_contiguous_custom(self, memory_format: MemoryFormat) -> Bool:
        query: Query = "sym_is_contiguous" if self.policy.symbolic_bit else "is_contiguous"
        answer = self._ask(query, CUSTOM_STRIDES, memory_format)
        if answer is None:
            return flags.is_contiguous(self.meta.sizes, self.meta.strides, memory_format)
        return flag_from(query, answer)

    def is_strides_like_custom(self, memory_format: MemoryFormat) -> bool:
        answer = self._ask("is_strides_like_format", CUSTOM_STRIDES, memory_format)
        if answer is None:
            return bool(flags.is_strides_like(self.meta.sizes, self.meta.strides, memory_format))
        return bool(flag_from("is_strides_like_format", answer))

    def sym_is_non_overlapping_and_dense_custom(self) -> Bool:
        answer = self._ask("is_non_overlapping_and_dense", CUSTOM_STRIDES)
        if answer is None:
            return flags.is_non_overlapping_and_dense(self.meta.sizes, self.meta.strides)
        return flag_from("is_non_overlapping_and_dense", answer)

    def _ask(self, query: Query, level: SizesStridesPolicy, *args: object) -> object:
        """The Python subclass's answer, if its request reaches the level."""
        if self.python_subclass is None or self.policy.python < level:
            return None
        return self.python_subclass.answer_query(query, *args)

    def _refuse_symbolic(self, accessor: str) -> None:
        if self.policy.symbolic_bit:
            message = f"{accessor}() gives plain integers, but the symbolic bit is set; use sym_{accessor}()"
            raise RejectedError("symbolic-access", message)

    @staticmethod
    def _plain(values: Shape) -> tuple[int, ...]:
        """Plain integers. A hinted symbol is pinned by a guard, and any other raises."""
        return tuple(map(int, values))
