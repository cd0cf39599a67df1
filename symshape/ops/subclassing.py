"""What a Python subclass of `Tensor` may override, and how `TensorImpl`'s questions reach it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from symshape.dims import Bool, Int, product
from symshape.tensor import MemoryFormat, Query, SizesStridesPolicy, TensorImpl

if TYPE_CHECKING:
    from symshape.ops.dispatcher import OpOverload

OVERRIDE_FOR_QUERY: dict[Query, str] = {
    "size": "override_sizes",
    "sym_size": "override_sizes",
    "stride": "override_strides",
    "sym_stride": "override_strides",
    "dim": "override_dim",
    "numel": "override_numel",
    "sym_numel": "override_numel",
    "sym_storage_offset": "override_storage_offset",
    "is_contiguous": "override_is_contiguous",
    "sym_is_contiguous": "override_is_contiguous",
    "is_strides_like_format": "override_is_strides_like",
    "is_non_overlapping_and_dense": "override_is_non_overlapping_and_dense",
}


class Overridable:
    """An override is called only when the class's `policy` reaches it. `None` means the stored value."""

    __slots__ = ("__weakref__", "impl")
    impl: TensorImpl
    """The C++ side: the int and `sym_*` accessors, and the mutators."""
    python_policy: ClassVar[SizesStridesPolicy] = SizesStridesPolicy.DEFAULT

    def override_sizes(self) -> Sequence[Int] | None:
        return None

    def override_strides(self) -> Sequence[Int] | None:
        return None

    def override_dim(self) -> int | None:
        """By default, it follows `override_sizes`. As in PyTorch, `None` is an error here."""
        sizes = self.override_sizes()
        return len(self.impl.meta.sizes if sizes is None else sizes)

    def override_numel(self) -> Int | None:
        """By default, it follows `override_sizes`."""
        sizes = self.override_sizes()
        return None if sizes is None else product(sizes)

    def override_storage_offset(self) -> Int | None:
        return None

    def override_is_contiguous(self, memory_format: MemoryFormat) -> Bool | None:
        return None

    def override_is_strides_like(self, memory_format: MemoryFormat) -> bool | None:
        return None

    def override_is_non_overlapping_and_dense(self) -> bool | None:
        return None

    def answer_query(self, query: Query, *args: Any) -> Any:
        """Send a question to its override. Redefine it to tell `size` from `sym_size`, or to log them."""
        return getattr(self, OVERRIDE_FOR_QUERY[query])(*args)

    @classmethod
    def __torch_dispatch__(
        cls,
        func: OpOverload,
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Redefine it to intercept operators. This default runs the rule, which gives plain tensors."""
        return func.redispatch(*args, **(kwargs or {}))

    @classmethod
    def intercepts_operators(cls) -> bool:
        return any("__torch_dispatch__" in vars(base) for base in cls.__mro__ if base is not Overridable)
