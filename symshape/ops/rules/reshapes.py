"""The same elements at another shape, or read as another dtype."""

from symshape.dims import Int, known, product, sym_all
from symshape.ops.mechanisms.checks import reject, require, require_dtype, require_min_rank, wrap_dim
from symshape.ops.mechanisms.outputs import view
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.mechanisms.view_strides import infer_shape, view_strides
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes, contiguous_format


@rule("view", "_unsafe_view", tags=Tag.METADATA_ONLY)
def view_at_shape(self: Tensor, size: Shape) -> Tensor:
    shape = infer_shape(size, self.shape)
    strides = view_strides(self.shape, self.stride(), shape)
    if strides is None:
        message = "shape {} with strides {} cannot be viewed as {}; reshape would copy it"
        reject(message, self.shape, self.stride(), shape, code="not-viewable")
    return view(self, shape, strides)


@rule("_reshape_alias", tags=Tag.METADATA_ONLY)
def reshape_alias(self: Tensor, size: Shape, stride: Shape) -> Tensor:
    is_forward = all(type(step) is not int or step >= 0 for step in stride)
    require(is_forward, "strides must not be negative, got {}", stride, code="negative-stride")
    return view(self, checked_sizes(size), stride)


@composite("reshape")
def reshape(self: Tensor, size: Shape) -> Tensor:
    # No guard is needed here: a contiguous tensor that goes on below ends as the same view.
    if known(self.impl.sym_is_contiguous()):
        return aten.view.default(self, size)
    shape = infer_shape(size, self.shape)
    strides = view_strides(self.shape, self.stride(), shape)
    if strides is not None:
        return aten._reshape_alias.default(self, shape, strides)
    return aten._unsafe_view.default(aten.clone.default(self, memory_format=contiguous_format), shape)


@composite("view_as", mixes_devices=True)
def view_as(self: Tensor, other: Tensor) -> Tensor:
    return aten.view.default(self, other.shape)


@composite("reshape_as", mixes_devices=True)
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    return aten.reshape.default(self, other.shape)


@composite("flatten.using_ints")
def flatten(self: Tensor, start_dim: int, end_dim: int) -> Tensor:
    shape = self.shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    require(
        start <= end, "start_dim must not come after end_dim, got {} and {}", start, end, code="dim-range"
    )
    if shape and start == end:
        return self
    return reshape(self, (*shape[:start], product(shape[start : end + 1]), *shape[end + 1 :]))


@composite("ravel")
def ravel(self: Tensor) -> Tensor:
    return aten.view.default(aten.contiguous.default(self), (-1,))


@composite("unflatten.int")
def unflatten(self: Tensor, dim: int, sizes: Shape) -> Tensor:
    require_min_rank(self, 1, "self")
    require(len(sizes) > 0, "sizes must not be empty")
    dim = wrap_dim(dim, self.dim())
    return aten.view.default(self, replaced(self.shape, dim, *infer_shape(sizes, (self.shape[dim],))))


@rule("view.dtype", tags=Tag.METADATA_ONLY)
def view_dtype(self: Tensor, dtype: DType) -> Tensor:
    old, new = self.dtype.itemsize, dtype.itemsize
    sizes, strides = self.shape, self.stride()
    if old == new:
        return view(self, sizes, strides, dtype=dtype)
    _require_packed_last_dim(self)
    last, offset, *outer = _rescaled((sizes[-1], self.storage_offset(), *strides[:-1]), old, new)
    return view(self, (*sizes[:-1], last), (*outer, 1), offset, dtype)


@rule("view_as_real", tags=Tag.METADATA_ONLY)
def view_as_real(self: Tensor) -> Tensor:
    require(self.dtype.is_complex, "self must be complex, got {}", self.dtype, code="dtype")
    strides = [2 * stride for stride in self.stride()]
    return view(self, (*self.shape, 2), (*strides, 1), 2 * self.storage_offset(), self.dtype.to_real())


@rule("view_as_complex", tags=Tag.METADATA_ONLY)
def view_as_complex(self: Tensor) -> Tensor:
    require_dtype(self, (DType.float16, DType.float32, DType.float64), "self")
    _require_packed_last_dim(self)
    *sizes, last = self.shape
    require(last == 2, "the last size must be 2, got shape {}", self.shape, code="size-mismatch")
    offset, strides = self.storage_offset(), self.stride()[:-1]
    even = sym_all((stride % 2 == 0) | (size == 1) for size, stride in zip(sizes, strides))
    message = "the other strides and the offset must be even, got {} and {}"
    require(even & (offset % 2 == 0), message, strides, offset, code="not-viewable")
    return view(self, sizes, [stride // 2 for stride in strides], offset // 2, self.dtype.to_complex())


@composite("real")
def real(self: Tensor) -> Tensor:
    return aten.select.int(aten.view_as_real.default(self), -1, 0) if self.dtype.is_complex else self


@composite("imag")
def imag(self: Tensor) -> Tensor:
    return aten.select.int(aten.view_as_real.default(self), -1, 1)


def _require_packed_last_dim(self: Tensor) -> None:
    require_min_rank(self, 1, "self")
    require(self.stride()[-1] == 1, "the last stride must be 1, got {}", self.stride(), code="not-viewable")


def _rescaled(counts: Shape, old_width: int, new_width: int) -> list[Int]:
    """Counts of elements of one width, as counts of another."""
    divisible = sym_all(count * old_width % new_width == 0 for count in counts)
    message = "wider elements need sizes, strides and an offset that are multiples of {}, got {}"
    require(divisible, message, new_width // old_width, counts, code="not-viewable")
    return [count * old_width // new_width for count in counts]
