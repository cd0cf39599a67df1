"""Reading and writing along one dim at the positions that an index tensor holds.

Index values are unknown and taken to be in range. A dim of size 0 has no valid index at all.
"""

from symshape.dims import Int, sym_all
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    wrap_dim,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

_INDEX_DTYPES = (DType.int64, DType.int32)


def _extent(tensor: Tensor) -> Shape:
    """These operators read a 0-d tensor as one of shape [1]."""
    return tensor.shape or (1,)


def _require_something_to_index(size: Int, index: Tensor) -> None:
    message = "a dim of size 0 takes no index, got an index of shape {}"
    require((size > 0) | (index.numel() == 0), message, index.shape, code="index-range")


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


@rule("gather", "gather.out")
def gather(self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    _check_full_index(self, dim, index)
    return fresh(self, index.shape)


@rule("index_select", "index_select.out")
def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = _check_flat_index(self, dim, index, _INDEX_DTYPES)
    if not self.dim():
        require_equal(index.numel(), 1, "the element counts of index and a 0-d self")
        return fresh(self)
    return fresh(self, replaced(self.shape, dim, index.numel()))


def _check_flat_index(self: Tensor, dim: int, index: Tensor, dtypes: tuple[DType, ...]) -> int:
    dim = wrap_dim(dim, self.dim())
    require_rank(index, (0, 1), "index")
    require_dtype(index, dtypes, "index")
    _require_something_to_index(_extent(self)[dim], index)
    return dim


@rule("embedding")
def embedding(weight: Tensor, indices: Tensor, *options: object) -> Tensor:
    require_rank(weight, 2, "weight")
    require_dtype(indices, _INDEX_DTYPES, "indices")
    _require_something_to_index(weight.shape[0], indices)
    return fresh(weight, (*indices.shape, weight.shape[1]))
