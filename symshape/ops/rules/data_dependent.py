"""Operators whose result has a size, or is a number, that only the data would tell.

Each such number is a new symbol without a hint, whose range is as tight as the metadata allows.
"""

from symshape.base import UnsupportedError
from symshape.dims import Bool, Int, SymFloat, known, product, sym_all, sym_max, sym_min
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_one_element,
    require_rank,
    require_shape,
)
from symshape.ops.mechanisms.data import read_from, require_data
from symshape.ops.mechanisms.outputs import allocate, fresh
from symshape.ops.mechanisms.scalars import integer_range
from symshape.ops.mechanisms.shapes import inserted, replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, checked_sizes, contiguous_format, wrap_index


def _value_range(dtype: DType) -> tuple[int | None, int | None]:
    """Sizes are unbounded in the model, so 64-bit values are too."""
    low, high = integer_range(dtype)
    return (low, high) if dtype.itemsize < 8 else (None if low else 0, None)


@rule("_local_scalar_dense", pure=False, tags=Tag.READS_VALUES)
def first_value(self: Tensor) -> Int | Bool | SymFloat:
    require(self.numel() > 0, "self must have an element, got shape {}", self.shape, code="size-mismatch")
    if self.dtype.is_complex:
        raise UnsupportedError("no-rule", "there is no symbol for a complex number")
    if self.dtype.is_floating_point:
        require_data(self)
        return SymFloat()
    value = read_from(self, *_value_range(self.dtype))
    return value == 1 if self.dtype is DType.bool else value


@composite("item", tags=Tag.READS_VALUES)
def item(self: Tensor) -> Int | Bool | SymFloat:
    require_one_element(self, "self")
    return aten._local_scalar_dense.default(self)


@rule("nonzero", pure=False, tags=Tag.OTHER)
def nonzero(self: Tensor) -> Tensor:
    count = read_from(self, 0, self.numel())
    return allocate((count, self.dim()), (1, count), DType.int64, self.device)


@composite("argwhere")
def argwhere(self: Tensor) -> Tensor:
    return aten.nonzero.default(self)


@composite("nonzero_numpy", "where")
def nonzero_by_dim(self: Tensor) -> list[Tensor]:
    return aten.unbind.int(aten.nonzero.default(self if self.dim() else aten.unsqueeze.default(self, 0)), 1)


@rule("nonzero_static", tags=Tag.OTHER)
def nonzero_static(self: Tensor, size: Int, fill_value: Int) -> Tensor:
    shape = checked_sizes((size, self.dim()))
    if backends.stores_positions_by_column(self):
        return allocate(shape, (1, sym_max(size, 1)), DType.int64, self.device)
    return fresh(self, shape, DType.int64)


@rule("one_hot", pure=False, tags=Tag.OTHER)
def one_hot(self: Tensor, num_classes: Int) -> Tensor:
    require_dtype(self, DType.int64, "self")
    if num_classes == -1:
        require(self.numel() > 0, "an empty self needs num_classes, got shape {}", self.shape)
        num_classes = read_from(self, 1, None)
    require(num_classes > 0, "num_classes must be positive or -1, got {}", num_classes)
    return fresh(self, (*self.shape, num_classes))


@rule("masked_select", pure=False, tags=Tag.OTHER)
def masked_select(self: Tensor, mask: Tensor) -> Tensor:
    require_dtype(mask, DType.bool, "mask")
    shape = broadcast_shapes(mask.shape, self.shape)
    # Along a dim that the mask is broadcast over, it takes everything or nothing.
    whole = [known(size == 1) for size in (1,) * (len(shape) - mask.dim()) + mask.shape]
    each_takes = product(size for size, is_whole in zip(shape, whole) if is_whole)
    choices = product(size for size, is_whole in zip(shape, whole) if not is_whole)
    return fresh(self, [each_takes * read_from(mask, 0, choices, self)])


def _distinct_count(self: Tensor, candidates: Int, kinds: int | None) -> Int:
    return read_from(
        self, sym_min(candidates, 1), candidates if kinds is None else sym_min(candidates, kinds)
    )


def _unique_values(self: Tensor, kinds: int | None, inverse: bool, counts: bool) -> tuple[Tensor, ...]:
    count = _distinct_count(self, self.numel(), kinds)
    return (
        fresh(self, [count]),
        fresh(self, self.shape if inverse else [0], DType.int64),
        fresh(self, [count if counts else 0], DType.int64),
    )


def _kinds(dtype: DType, elements: Int = 1) -> int | None:
    """How many different values so many elements can take together, if that is few enough to matter."""
    if not dtype.is_integral or not isinstance(elements, int) or elements * dtype.itemsize > 32:
        return None
    bits = elements * (1 if dtype is DType.bool else 8 * dtype.itemsize)
    return 1 << bits if bits <= 32 else None


@rule("_unique2", pure=False, tags=Tag.OTHER)
def unique_with_counts(self: Tensor, sorted: bool, inverse: bool, counts: bool) -> tuple[Tensor, ...]:
    return _unique_values(self, _kinds(self.dtype), inverse, counts)


@rule("_unique", pure=False, tags=Tag.OTHER)
def unique(self: Tensor, sorted: bool, inverse: bool) -> tuple[Tensor, ...]:
    return unique_with_counts(self, sorted, inverse, counts=False)[:2]


@rule("unique_consecutive", pure=False, tags=Tag.OTHER)
def unique_consecutive(self: Tensor, inverse: bool, counts: bool, dim: int | None) -> tuple[Tensor, ...]:
    if dim is None or (dim == 0 and self.dim() == 1):
        return _unique_values(self, None, inverse, counts)
    return _unique_slices(self, dim, consecutive=True)


@rule("unique_dim", pure=False, tags=Tag.OTHER)
def unique_dim(self: Tensor, dim: int, *flags: bool) -> tuple[Tensor, ...]:
    return _unique_slices(self, dim, consecutive=False)


@rule("unique_dim_consecutive", pure=False, tags=Tag.OTHER)
def unique_dim_consecutive(self: Tensor, dim: int, *flags: bool) -> tuple[Tensor, ...]:
    return _unique_slices(self, dim, consecutive=True)


def _unique_slices(self: Tensor, dim: int, consecutive: bool) -> tuple[Tensor, ...]:
    """The inverse and the counts are always filled in, whatever was asked for."""
    dim = wrap_index(dim, self.dim())
    size, others = self.shape[dim], replaced(self.shape, dim)
    message = "only dim {} may have a size of 0, got shape {}"
    require(sym_all(other > 0 for other in others), message, dim, self.shape, code="size-mismatch")
    count = _distinct_count(self, size, None if consecutive else _kinds(self.dtype, product(others)))
    stacked = fresh(self, (count, *others))
    values = fresh(self) if dim and size == 0 else aten.movedim.int(stacked, 0, dim)
    return values, fresh(self, [size], DType.int64), fresh(self, [count], DType.int64)


@rule("bincount", pure=False, tags=Tag.OTHER)
def bincount(self: Tensor, weights: Tensor | None, minlength: Int) -> Tensor:
    require(minlength >= 0, "minlength must not be negative, got {}", minlength)
    require_rank(self, 1, "self")
    is_integer = self.dtype.is_integral and self.dtype is not DType.bool
    require(is_integer, "self must hold integers, got {}", self.dtype, code="dtype")
    # Without values there are just `minlength` bins, and they are counts even if there are weights.
    if known(self.shape[0] == 0) or (weights is not None and self.shape[0] == 0):
        return fresh(self, [minlength], DType.int64)
    dtype = DType.int64
    if weights is not None:
        require_shape(weights, self.shape, "weights")
        dtype = DType.float32 if weights.dtype is DType.float32 else DType.float64
    largest = _value_range(self.dtype)[1]
    fewest = sym_max(minlength, sym_min(self.shape[0], 1))
    return fresh(self, [read_from(self, fewest, largest and sym_max(minlength, largest + 1))], dtype)


@rule("repeat_interleave.Tensor", pure=False, tags=Tag.OTHER)
def repeated_positions(repeats: Tensor, output_size: Int | None) -> Tensor:
    require_rank(repeats, 1, "repeats")
    require_dtype(repeats, (DType.int64, DType.int32), "repeats")
    if known(repeats.shape[0] == 0) or (output_size is not None and repeats.shape[0] == 0):
        return fresh(repeats)
    if output_size is not None:
        return fresh(repeats, checked_sizes([output_size]))
    is_one_value = known(repeats.stride(0) == 0)
    return fresh(repeats, [read_from(repeats, 0, None) * (repeats.shape[0] if is_one_value else 1)])


def _along(self: Tensor, dim: int | None) -> tuple[Tensor, int]:
    """Without a dim, all elements are repeated as one row."""
    if dim is None:
        return aten.flatten.using_ints(self), 0
    return self, wrap_index(dim, self.dim())


@composite("repeat_interleave.self_Tensor")
def repeat_each(self: Tensor, repeats: Tensor, dim: int | None, output_size: Int | None) -> Tensor:
    source, dim = _along(self, dim)
    require_rank(repeats, (0, 1), "repeats")
    per_slice = aten.expand.default(repeats, [source.shape[dim]])
    positions = aten.repeat_interleave.Tensor(per_slice, output_size=output_size)
    return aten.index_select.default(source, dim, positions)


@composite("repeat_interleave.self_int")
def repeat_all(self: Tensor, repeats: Int, dim: int | None, output_size: Int | None) -> Tensor:
    source, dim = _along(self, dim)
    require(repeats >= 0, "repeats must not be negative, got {}", repeats, code="negative-size")
    if output_size is not None:
        require_equal(output_size, source.shape[dim] * repeats, "output_size and the repeated size")
    expanded = aten.expand.default(
        aten.unsqueeze.default(source, dim + 1), inserted(source.shape, dim + 1, repeats)
    )
    return aten.flatten.using_ints(
        aten.clone.default(expanded, memory_format=contiguous_format), dim, dim + 1
    )
