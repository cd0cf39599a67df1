"""Consistent subclasses that report another tensor's metadata, under any policy."""

from symshape.dims import Bool, Int
from symshape.ops import Tensor
from symshape.tensor import MemoryFormat, Shape, SizesStridesPolicy, TensorImpl


class DefaultWrapper(Tensor):
    inner: TensorImpl  # type: ignore[assignment]  # it hides the method of that name


class StridesWrapper(DefaultWrapper, policy="strides"):
    def override_strides(self) -> Shape:
        return self.inner.sym_strides()

    def override_is_contiguous(self, memory_format: MemoryFormat) -> bool:
        return self.inner.is_contiguous(memory_format)

    def override_is_strides_like(self, memory_format: MemoryFormat) -> bool:
        return self.inner.is_strides_like(memory_format)

    def override_is_non_overlapping_and_dense(self) -> bool:
        return self.inner.is_non_overlapping_and_dense()


class SizesWrapper(StridesWrapper, policy="sizes"):
    def override_sizes(self) -> Shape:
        return self.inner.sym_sizes()

    def override_storage_offset(self) -> Int:
        return self.inner.sym_storage_offset()


class DefaultImpl(TensorImpl):
    inner: TensorImpl


class StridesImpl(DefaultImpl):
    def strides_custom(self) -> tuple[int, ...]:
        return self.inner.strides()

    def sym_strides_custom(self) -> Shape:
        return self.inner.sym_strides()

    def sym_is_contiguous_custom(self, memory_format: MemoryFormat) -> Bool:
        return self.inner.sym_is_contiguous(memory_format)

    def is_strides_like_custom(self, memory_format: MemoryFormat) -> bool:
        return self.inner.is_strides_like(memory_format)

    def sym_is_non_overlapping_and_dense_custom(self) -> Bool:
        return self.inner.sym_is_non_overlapping_and_dense()


class SizesImpl(StridesImpl):
    def sizes_custom(self) -> tuple[int, ...]:
        return self.inner.sizes()

    def sym_sizes_custom(self) -> Shape:
        return self.inner.sym_sizes()

    def dim_custom(self) -> int:
        return self.inner.dim()

    def numel_custom(self) -> int:
        return self.inner.numel()

    def sym_numel_custom(self) -> Int:
        return self.inner.sym_numel()

    def storage_offset_custom(self) -> int:
        return self.inner.storage_offset()

    def sym_storage_offset_custom(self) -> Int:
        return self.inner.sym_storage_offset()


def wrapped(
    inner: Tensor, policy: SizesStridesPolicy | str, *, in_cpp: bool = False, hides: bool = False
) -> Tensor:
    """A subclass that reports `inner`'s metadata, by Python's overrides or by C++'s.

    If it `hides`, it stores a placeholder for whatever its policy lets it override.
    """
    policy = SizesStridesPolicy.parse(policy)
    sizes, strides, offset = inner.shape, inner.stride(), inner.storage_offset()
    if hides and policy is SizesStridesPolicy.CUSTOM_SIZES:
        sizes, strides, offset = (0,), (1,), 0
    elif hides and policy is SizesStridesPolicy.CUSTOM_STRIDES:
        strides = (0,) * len(sizes)
    kinds = (
        (DefaultImpl, StridesImpl, SizesImpl) if in_cpp else (DefaultWrapper, StridesWrapper, SizesWrapper)
    )
    outer = kinds[policy](
        sizes, strides, offset, dtype=inner.dtype, device=inner.device, storage=inner.untyped_storage()
    )
    outer.inner = inner.impl
    vars(outer)["wrapping"] = (
        inner.impl,
        f"{policy.spelling!r}, in_cpp={in_cpp}, hides={hides}",
    )  # to print it
    if isinstance(outer, Tensor):
        return outer
    outer.set_custom_sizes_strides(policy)
    return Tensor.from_impl(outer)
