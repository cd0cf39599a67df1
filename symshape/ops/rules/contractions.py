"""Products of tensors other than the matrix product."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import Int, known, product, sym_all
from symshape.ops.mechanisms import flops
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
    unmodelled,
    wrap_dims,
)
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import INEXACT, Scalar, require_kind, with_parameters
from symshape.ops.mechanisms.windows import require_at_least
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, can_cast


@composite("tensordot")
def tensordot(self: Tensor, other: Tensor, dims_self: tuple[int, ...], dims_other: tuple[int, ...]) -> Tensor:
    require_equal(len(dims_self), len(dims_other), "the lengths of dims_self and dims_other")
    require_same_dtype(self=self, other=other)
    inner_left, inner_right = wrap_dims(dims_self, self.dim()), wrap_dims(dims_other, other.dim())
    left, right = self, other
    for a, b in zip(inner_left, inner_right):
        # A size of 1 broadcasts, which comes to summing the other operand.
        if known(self.size(a) == other.size(b)):
            continue
        if other.size(b) == 1:
            left = aten.sum.dim_IntList(left, (a,), True, dtype=left.dtype)
        elif self.size(a) == 1:
            right = aten.sum.dim_IntList(right, (b,), True, dtype=right.dtype)
        require_equal(left.size(a), right.size(b), "the contracted sizes")
    outer_left = [dim for dim in range(self.dim()) if dim not in inner_left]
    outer_right = [dim for dim in range(other.dim()) if dim not in inner_right]
    shape = [*(self.shape[dim] for dim in outer_left), *(other.shape[dim] for dim in outer_right)]
    matrices = _as_matrix(left, outer_left, inner_left), _as_matrix(right, inner_right, outer_right)
    return aten.reshape.default(aten.mm.default(*matrices), shape)


def _as_matrix(tensor: Tensor, rows: Sequence[int], columns: Sequence[int]) -> Tensor:
    shape = [product(tensor.shape[dim] for dim in dims) for dims in (rows, columns)]
    return aten.reshape.default(aten.permute.default(tensor, (*rows, *columns)), shape)


@composite("inner")
def inner(self: Tensor, other: Tensor) -> Tensor:
    if not (self.dim() and other.dim()):
        return aten.mul.Tensor(self, other)
    require_equal(self.shape[-1], other.shape[-1], "the last sizes of self and other")
    return aten.tensordot.default(self, other, (-1,), (-1,))


@rule("linalg_multi_dot", tags=Tag.CONTRACTS)
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The order in which PyTorch multiplies them does not show in the result."""
    require(len(tensors) > 1, "there must be at least 2 tensors, got {}", len(tensors))
    first, *middle, last = tensors
    require_rank(first, (1, 2), "the first tensor")
    require_rank(last, (1, 2), "the last tensor")
    for matrix in middle:
        require_rank(matrix, 2, "each inner tensor")
    for left, right in zip(tensors, tensors[1:]):
        require_equal(left.shape[-1], right.shape[0], "the inner sizes of neighbours")
        require_same_dtype(left=left, right=right)
    return fresh(first, (*first.shape[:-1], *last.shape[1:]))


@rule("bilinear", flops=flops.bilinear)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    require_min_rank(input1, 1, "input1")
    require_rank(weight, 3, "weight")
    batch, (outputs, features1, features2) = input1.shape[:-1], weight.shape
    require_shape(input1, (*batch, features1), "input1")
    require_shape(input2, (*batch, features2), "input2")
    require_same_dtype(input1=input1, input2=input2, weight=weight, bias=bias)
    require_at_least(weight.shape[1:], 1, "the features of the inputs")
    result = fresh(input1, (*batch, outputs))
    if bias is None:
        return result
    require_equal(bias.size(0), outputs, "the first sizes of bias and weight")
    return promoted(result, bias)


@composite("kron")
def kron(self: Tensor, other: Tensor) -> Tensor:
    rank = max(self.dim(), other.dim())
    left, right = ((1,) * (rank - each.dim()) + each.shape for each in (self, other))
    spread_left = aten._unsafe_view.default(self, [size for each in left for size in (each, 1)])
    spread_right = aten._unsafe_view.default(other, [size for each in right for size in (1, each)])
    return aten._unsafe_view.default(
        aten.mul.Tensor(spread_left, spread_right), [a * b for a, b in zip(left, right)]
    )


@rule("addr", "addr_", casts=True, tags=Tag.OTHER)
def addr(self: Tensor, vec1: Tensor, vec2: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    require_rank(vec1, 1, "vec1")
    require_rank(vec2, 1, "vec2")
    expanded = aten.expand.default(self, (vec1.shape[0], vec2.shape[0]))
    result = promoted(expanded, aten.reshape.default(vec1, (vec1.shape[0], 1)), vec2)
    for factor in (beta, alpha):
        is_misplaced_bool = type(factor) is bool and result.dtype is not DType.bool
        fits = can_cast(result_type(factor), result.dtype) or (
            type(factor) is int and result.dtype is DType.bool
        )
        require(
            fits and not is_misplaced_bool,
            "beta and alpha must suit {}, got {}",
            result.dtype,
            factor,
            code="dtype",
        )
    return with_parameters(result, beta, alpha)


@rule("linalg_cross", tags=Tag.OTHER)
def linalg_cross(self: Tensor, other: Tensor, dim: int) -> Tensor:
    require_rank(other, self.dim(), "other")
    require_same_dtype(self=self, other=other)
    for operand in (self, other):
        require(
            operand.size(dim) == 3,
            "dim {} must have size 3, got shape {}",
            dim,
            operand.shape,
            code="size-mismatch",
        )
    return fresh(self, broadcast_shapes(self.shape, other.shape))


@composite("cross")
def cross(self: Tensor, other: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        dim = next((index for index, size in enumerate(self.shape) if size == 3), -1)
    return aten.linalg_cross.default(self, other, dim=dim)


@composite("linalg_vecdot")
def vecdot(x: Tensor, y: Tensor, dim: int) -> Tensor:
    require_kind(x.dtype, INEXACT, "x")
    require_same_dtype(x=x, y=y)
    if x.dim() == y.dim() == 1:
        return aten.vdot.default(x, y)
    return aten.sum.dim_IntList(aten.mul.Tensor(aten.conj.default(x), y), (dim,))


@rule("_trilinear", tags=Tag.CONTRACTS)
def trilinear(i1: Tensor, i2: Tensor, i3: Tensor, *rest: Any) -> Tensor:
    """Each operand gains dims of size 1, and their product is summed over `sumdim`."""
    *expands, sumdim, unroll_dim = rest
    rank = i1.dim() + len(expands[0])
    require(
        0 <= unroll_dim < rank,
        "unroll_dim must be one of {} dims, got {}",
        rank,
        unroll_dim,
        code="dim-range",
    )
    summed, operands = wrap_dims(sumdim, rank), (i1, i2, i3)
    found: list[list[Int]] = [[] for _ in range(rank)]
    for operand, expand in zip(operands, expands):
        dims = sorted(set(range(rank)) - set(wrap_dims(expand, rank)))
        with trusted():
            require_rank(operand, len(dims), "each operand")
        for dim, size in zip(dims, operand.shape):
            found[dim].append(size)
    if not all(found):
        unmodelled("a dim that no operand has")
    sizes = [each[-1] for each in found]
    if product(each.numel() for each in operands) != 0:
        _require_summable(operands, found, summed, unroll_dim)
    result = fresh(i1, [1 if dim in summed else sizes[dim] for dim in range(rank)])
    return aten.squeeze.dims(result, summed)


def _require_summable(
    operands: Sequence[Tensor], found: list[list[Int]], summed: Sequence[int], unroll_dim: int
) -> None:
    """`found` has the operands' sizes at each dim. The last one is the result's, and the loop's length."""
    with trusted():
        require_same_dtype(**{f"i{index}": each for index, each in enumerate(operands, 1)})
    if operands[0].dtype.is_integral and operands[0].dtype is not DType.int64:
        unmodelled("narrow integers, which some of its sums widen")
    for dim, sizes in enumerate(found):
        if dim == unroll_dim:
            is_long = sym_all(size >= sizes[-1] for size in sizes)
            require(is_long, "no operand may be shorter than the last at dim {}, got {}", dim, sizes)
        else:
            common = broadcast_shapes(*[(size,) for size in sizes])
            require_broadcasts_to(common, common if dim in summed else (sizes[-1],), f"dim {dim}")
