"""Make results: new tensors, views, and the memory formats that PyTorch picks for them."""

from collections.abc import Iterable, Sequence
from operator import mul

from symshape.devices import Device
from symshape.dims import Int, ShapeEnv, ambient_env, env_of, sym_max
from symshape.ops.mechanisms.checks import reject
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import (
    INT64_MAX,
    DType,
    MemoryFormat,
    Shape,
    Storage,
    TensorMeta,
    channels_last,
    channels_last_3d,
    contiguous_format,
    contiguous_strides,
    make_meta,
    preserve_format,
    strides_for,
)

_SURELY_ALLOCATABLE = 1 << 58
"""Fewer elements fit in int64 bytes, whatever the dtype."""


def allocate(sizes: Shape, strides: Shape, dtype: DType, device: Device) -> Tensor:
    meta = make_meta(sizes, strides, 0, dtype, device)
    if meta.env is None and sum(map(mul, sizes, strides)) >= _SURELY_ALLOCATABLE:
        require_allocatable(meta)
    return new_tensor(meta, Storage(meta))


def require_allocatable(meta: TensorMeta) -> None:
    """Symbols are taken to be small enough, as they are for the number of elements."""
    if meta.env is None and 0 not in meta.sizes:
        last = meta.offset + sum(map(mul, meta.sizes, meta.strides)) - sum(meta.strides)
        if (last + 1) * meta.dtype.itemsize > INT64_MAX:
            message = "{} sizes {} with strides {} need more than 2**63 - 1 bytes"
            reject(message, meta.dtype, meta.sizes, meta.strides, code="overflow")


def fresh(
    like: Tensor,
    sizes: Iterable[Int] | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat = contiguous_format,
) -> Tensor:
    """A new tensor on `like`'s device, by default contiguous and of its shape and dtype."""
    shape = like.shape if sizes is None else tuple(sizes)
    meta = like.impl.meta
    is_row_major = memory_format is contiguous_format
    strides = contiguous_strides(shape) if is_row_major else strides_for(shape, memory_format)
    return allocate(shape, strides, dtype or meta.dtype, meta.device)


def fresh_like(
    like: Tensor,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    device: Device | None = None,
) -> Tensor:
    """As `empty_like`: unless a format is named, the result keeps the order of `like`'s strides."""
    keeps = memory_format is None or memory_format is preserve_format
    strides = (
        preserved_strides(like) if keeps else strides_for(like.shape, memory_format or contiguous_format)
    )
    return allocate(like.shape, strides, dtype or like.dtype, device or like.device)


def view(
    base: Tensor,
    sizes: Iterable[Int],
    strides: Iterable[Int],
    offset: Int | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """A tensor on `base`'s storage, by default at its offset."""
    impl = base.impl
    start = impl.sym_storage_offset() if offset is None else offset
    meta = make_meta(tuple(sizes), tuple(strides), start, dtype or impl.meta.dtype, impl.meta.device)
    return new_tensor(meta, impl.storage)


def preserved_strides(tensor: Tensor) -> Shape:
    """A dense tensor's own strides. For any other, gapless strides in the same order."""
    sizes, strides = tensor.shape, tensor.stride()
    if tensor.impl.is_non_overlapping_and_dense():
        return strides
    return dense_strides(sizes, stride_order(sizes, [strides]))


def dense_strides(sizes: Shape, order: Sequence[int]) -> Shape:
    """Gapless strides for dims listed from the fastest, in which a size of 0 counts as 1."""
    strides: list[Int] = [1] * len(sizes)
    for inner, outer in zip(order, order[1:]):
        strides[outer] = strides[inner] * sym_max(sizes[inner], 1)
    return tuple(strides)


def suggest_memory_format(tensor: Tensor) -> MemoryFormat:
    """Channels-last if the strides are ordered that way, and otherwise contiguous."""
    candidate = {4: channels_last, 5: channels_last_3d}.get(tensor.dim())
    return candidate if candidate and tensor.impl.is_strides_like(candidate) else contiguous_format


def common_memory_format(tensors: Sequence[Tensor]) -> MemoryFormat:
    """Channels-last only if all the tensors suggest it."""
    first = suggest_memory_format(tensors[0])
    if first is contiguous_format or all(suggest_memory_format(each) is first for each in tensors[1:]):
        return first
    return contiguous_format


def environment_for(*tensors: Tensor) -> ShapeEnv:
    """Where a data-dependent result's symbols go. A rule that makes any must be `pure=False`."""
    return env_of(value for tensor in tensors for value in (*tensor.shape, *tensor.stride())) or ambient_env()
