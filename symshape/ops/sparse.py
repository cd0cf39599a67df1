"""A sparse-like tensor: plain sizes under a C++ policy, with strides that are dummies or missing."""

from collections.abc import Sequence

from symshape.base import InputError, RejectedError
from symshape.devices import CPU, Device
from symshape.dims import Int
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, Shape, SizesStridesPolicy, Storage, TensorImpl


class _SparseImpl(TensorImpl):
    def strides_custom(self) -> tuple[int, ...]:
        self._require_coordinates("strides")
        return super().strides_custom()

    def sym_strides_custom(self) -> Shape:
        self._require_coordinates("strides")
        return super().sym_strides_custom()

    def sym_is_contiguous_custom(self, memory_format: MemoryFormat) -> bool:
        self._require_coordinates("contiguity")
        return False

    def sym_is_non_overlapping_and_dense_custom(self) -> bool:
        return False

    def _require_coordinates(self, what: str) -> None:
        if self.meta.layout is not Layout.sparse_coo:
            raise RejectedError("no-strides", f"a {self.meta.layout} tensor has no {what}")


class SparseTensor(Tensor):
    """A COO tensor reports strides of 0. Asking a compressed one for strides raises."""

    def __init__(
        self,
        sizes: Sequence[Int],
        *,
        layout: Layout = Layout.sparse_coo,
        dtype: DType = DType.float32,
        device: Device | str = CPU,
    ) -> None:
        if not str(layout).startswith("sparse"):
            raise InputError("bad-argument", f"layout must be a sparse one, got {layout}")
        impl = _SparseImpl(
            sizes, [0] * len(sizes), dtype=dtype, device=device, layout=layout, storage=Storage()
        )
        impl.set_custom_sizes_strides(SizesStridesPolicy.CUSTOM_STRIDES)
        self._adopt(impl)
