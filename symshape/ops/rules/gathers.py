"""Reading and writing along one dim at the positions that an index tensor holds.

Index values are unknown and taken to be in range. A dim of size 0 has no valid index at all.
"""

from symshape.dims import Int, known, product, sym_all, sym_any, sym_equal
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    unmodelled,
    wrap_dim,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.scalars import HALF_PRECISION, INEXACT, require_fits, require_kind
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes

_INDEX_DTYPES = (DType.int64, DType.int32)


def _extent(tensor: Tensor) -> Shape:
    """These operators read a 0-d tensor as one of shape [1]."""
    return tensor.shape or (1,)


def _require_something_to_index(size: Int, index: Tensor) -> None:
    message = "a dim of size 0 takes no index, got an index of shape {}"
    require((size > 0) | (index.numel() == 0), message, index.shape, code="index-range")


def _require_something_to_write(self: Tensor, dim: int, index: Tensor) -> None:
    """No index is read if each slice along the dim is empty."""
    size = _extent(self)[dim]
    if not known(size > 0) and product(replaced(self.shape, dim)) != 0:
        _require_something_to_index(size, index)


def _require_index_fits(index: Tensor, tensor: Tensor, name: str, free_dim: int | None) -> None:
    """An empty index fits anything."""
    inner, outer = _extent(index), _extent(tensor)
    within = [a <= b for dim, (a, b) in enumerate(zip(inner, outer)) if dim != free_dim]
    fits = len(inner) == len(outer) and sym_all(within)
    if fits is not True:
        message = "index must have {}'s rank and no larger sizes, got shapes {} and {}"
        require(fits | (index.numel() == 0), message, name, index.shape, tensor.shape, code="size-mismatch")


def _check_full_index(self: Tensor, dim: int, index: Tensor) -> None:
    dim = wrap_dim(dim, self.dim())
    if index.dtype not in _INDEX_DTYPES:
        require(index.numel() == 0, "index must be int64 or int32, got {}", index.dtype, code="dtype")
    _require_index_fits(index, self, "self", dim)
    _require_something_to_index(_extent(self)[dim], index)


@rule("gather", "gather.out", tags=Tag.GATHER)
def gather(self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    _check_full_index(self, dim, index)
    return fresh(self, index.shape)


@rule("index_select", "index_select.out", tags=Tag.GATHER)
def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = _check_flat_index(self, dim, index, _INDEX_DTYPES)
    _require_something_to_index(_extent(self)[dim], index)
    if not self.dim():
        require_equal(index.numel(), 1, "the element counts of index and a 0-d self")
        return fresh(self)
    return fresh(self, replaced(self.shape, dim, index.numel()))


def _check_flat_index(self: Tensor, dim: int, index: Tensor, dtypes: tuple[DType, ...]) -> int:
    dim = wrap_dim(dim, self.dim())
    require_rank(index, (0, 1), "index")
    require_dtype(index, dtypes, "index")
    return dim


@rule("embedding", tags=Tag.GATHER)
def embedding(weight: Tensor, indices: Tensor, *options: object) -> Tensor:
    require_rank(weight, 2, "weight")
    require_dtype(indices, _INDEX_DTYPES, "indices")
    _require_something_to_index(weight.shape[0], indices)
    return fresh(weight, (*indices.shape, weight.shape[1]))


@rule("embedding_dense_backward", tags=Tag.OTHER)
def embedding_dense_backward(
    grad_output: Tensor, indices: Tensor, num_weights: Int, *options: object
) -> Tensor:
    require_dtype(indices, _INDEX_DTYPES, "indices")
    require_min_rank(grad_output, 1, "grad_output")
    width = grad_output.shape[-1]
    require_equal(
        grad_output.numel(), indices.numel() * width, "the elements of grad_output and of the rows read"
    )
    return fresh(grad_output, checked_sizes((num_weights, width)))


@composite("embedding_backward")
def embedding_backward(
    grad: Tensor, indices: Tensor, num_weights: Int, padding_idx: Int, scale_grad_by_freq: bool, sparse: bool
) -> Tensor:
    op = aten.embedding_sparse_backward if sparse else aten.embedding_dense_backward
    return op.default(grad, indices, num_weights, padding_idx, scale_grad_by_freq)


@rule("take", tags=Tag.GATHER)
def take(self: Tensor, index: Tensor) -> Tensor:
    require_dtype(index, DType.int64, "index")
    _require_something_to_index(self.numel(), index)
    return fresh(self, index.shape)


@composite("take_along_dim", tags=Tag.GATHER)
def take_along_dim(self: Tensor, indices: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        return aten.gather.default(aten.view.default(self, (-1,)), 0, aten.view.default(indices, (-1,)))
    require_dtype(indices, DType.int64, "indices")
    require_min_rank(self, 1, "self")
    require_rank(indices, self.dim(), "indices")
    dim = wrap_dim(dim, self.dim())
    shape = broadcast_shapes(replaced(self.shape, dim, 1), replaced(indices.shape, dim, 1))
    source, index = (
        aten.broadcast_to.default(each, replaced(shape, dim, each.shape[dim])) for each in (self, indices)
    )
    return aten.gather.default(source, dim, index)


@rule("scatter.src", "scatter_.src", "scatter_add", "scatter_add_", casts=True, tags=Tag.SCATTER)
@rule("scatter.value", "scatter_.value", casts=True, tags=Tag.COPY)
def scatter(self: Tensor, dim: int, index: Tensor, src: object) -> Tensor:
    _check_full_index(self, dim, index)
    if isinstance(src, Tensor):
        require_same_dtype(self=self, src=src)
        _require_index_fits(index, src, "src", None)
    elif known(index.numel() > 0):
        require_fits(src, self.dtype, "value")
    return fresh(self)


def _require_reduction(reduce: str, allowed: tuple[str, ...]) -> None:
    require(reduce in allowed, "reduce must be one of {}, got {!r}", ", ".join(allowed), reduce)


@rule("scatter.reduce", "scatter_.reduce", casts=True, tags=Tag.SCATTER)
@rule("scatter.value_reduce", "scatter_.value_reduce", casts=True, tags=Tag.OTHER)
def scatter_combining(self: Tensor, dim: int, index: Tensor, src: object, reduce: str) -> Tensor:
    _require_reduction(reduce, ("add", "multiply"))
    return scatter(self, dim, index, src)


@rule("scatter_reduce.two", "scatter_reduce_.two", casts=True, tags=Tag.SCATTER)
def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    _require_reduction(reduce, ("sum", "prod", "mean", "amax", "amin", "max", "min"))
    return scatter(self, dim, index, src)


def _check_source(self: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    """It holds one slice of self for each index."""
    require_same_dtype(self=self, source=source)
    message = "source must have self's sizes outside dim {}, got shapes {} and {}"
    fits = (
        sym_equal(replaced(source.shape, dim), replaced(self.shape, dim))
        if dim < len(_extent(source))
        else False
    )
    require(fits, message, dim, source.shape, self.shape, code="size-mismatch")
    require_equal(index.numel(), _extent(source)[dim], "the counts of indices and of source's slices")


@rule("index_add", "index_add_", casts=True, tags=Tag.SCATTER)
def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: object) -> Tensor:
    require_rank(source, self.dim(), "source")
    if self.dim() == 1:  # with more dims, PyTorch returns an empty self before it reads an index
        _require_something_to_index(self.shape[0], index)
    _check_source(self, _check_flat_index(self, dim, index, _INDEX_DTYPES), index, source)
    return fresh(self)


@rule("index_copy", "index_copy_", casts=True, tags=Tag.SCATTER)
def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    dim = _check_flat_index(self, dim, index, (DType.int64,))
    _check_source(self, dim, index, source)
    _require_something_to_write(self, dim, index)
    return fresh(self)


@rule(
    "index_fill.int_Scalar",
    "index_fill.int_Tensor",
    "index_fill_.int_Scalar",
    "index_fill_.int_Tensor",
    tags=Tag.COPY,
)
def index_fill(self: Tensor, dim: int, index: Tensor, value: object) -> Tensor:
    dim = _check_flat_index(self, dim, index, (DType.int64,))
    _require_something_to_write(self, dim, index)
    if isinstance(value, Tensor):
        require_rank(value, 0, "value")
        fits = self.dtype.is_complex or not value.dtype.is_complex
        require(fits, "a {} value cannot fill a {} tensor", value.dtype, self.dtype, code="dtype")
    else:
        require_fits(value, self.dtype, "value")
    return fresh_like(self)


@rule("index_reduce", "index_reduce_", casts=True, tags=Tag.SCATTER)
def index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> Tensor:
    _require_reduction(reduce, ("prod", "mean", "amax", "amin"))
    if reduce == "prod" and self.dtype in HALF_PRECISION:
        unmodelled("a product in 16 bits, on some of which PyTorch fails")
    result = index_add(self, dim, index, source, 1)
    _require_something_to_index(_extent(self)[dim], index)
    return result


@rule("put", "put_", casts=True, tags=Tag.SCATTER)
def put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    take(self, index)
    require_same_dtype(self=self, source=source)
    require_equal(index.numel(), source.numel(), "the element counts of index and source")
    return fresh_like(self)


@rule("embedding_renorm_", tags=Tag.OTHER)
def embedding_renorm(self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    require_kind(self.dtype, INEXACT)
    embedding(self, indices)
    if sym_any(each == 0 for each in (self.shape[1], *self.stride())):
        unmodelled("rows that are empty or expanded")
    return self
