"""Operators that report metadata. The `sym_*` ones keep symbols, and the others pin them with a guard."""

from collections.abc import Callable
from typing import Any

from symshape.dims import sym_equal
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor

_QUERIES: dict[str, Callable[..., Any]] = {
    "dim": Tensor.dim,
    "sym_size": lambda self: list(self.shape),
    "sym_size.int": Tensor.size,
    "sym_stride": lambda self: list(self.stride()),
    "sym_stride.int": Tensor.stride,
    "sym_numel": Tensor.numel,
    "sym_storage_offset": Tensor.storage_offset,
    "sym_is_contiguous": lambda self, memory_format: self.impl.sym_is_contiguous(memory_format),
    "size": lambda self: [int(size) for size in self.shape],
    "size.int": lambda self, dim: int(self.size(dim)),
    "stride": lambda self: [int(stride) for stride in self.stride()],
    "stride.int": lambda self, dim: int(self.stride(dim)),
    "numel": lambda self: int(self.numel()),
    "storage_offset": lambda self: int(self.storage_offset()),
    "is_contiguous": Tensor.is_contiguous,
    "is_contiguous.memory_format": Tensor.is_contiguous,
    "is_strides_like_format": lambda self, memory_format: self.impl.is_strides_like(memory_format),
    "is_non_overlapping_and_dense": lambda self: self.impl.is_non_overlapping_and_dense(),
    "is_same_size": lambda self, other: bool(sym_equal(self.shape, other.shape)),
    "is_complex": Tensor.is_complex,
    "is_floating_point": Tensor.is_floating_point,
    "_has_compatible_shallow_copy_type": lambda self, source: self.layout is source.layout,
    # Autograd is not modelled, so every tensor is as a new one is.
    "is_leaf": lambda self: True,
    "retains_grad": lambda self: False,
    "output_nr": lambda self: 0,
    "_version": lambda self: 0,
}


def _register(name: str, query: Callable[..., Any]) -> None:
    @rule(name, any_layout=True, mixes_devices=True, tags=Tag.METADATA_ONLY)
    def answer(*args: Any) -> Any:
        return query(*args)


for _name, _query in _QUERIES.items():
    _register(_name, _query)
