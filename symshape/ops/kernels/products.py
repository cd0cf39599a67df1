"""Matrix products. BLAS takes a matrix stored by rows or by columns; any other is copied first."""

from typing import Any

from symshape.dims import Bool, sym_max
from symshape.ops.kernels.common import (
    call,
    contiguous,
    copy,
    depends_on_autograd,
    depends_on_values,
    empty,
    expanded,
    fill,
    into,
    kernel,
    only_guesses,
    options,
    turns,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled, wrap_dims
from symshape.ops.mechanisms.scalars import HALF_PRECISION
from symshape.ops.namespace import aten
from symshape.ops.rules import matrix_products
from symshape.ops.rules.einsum import contracted
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, contiguous_format

_LEAST_FOR_BLAS = 400
_MKL_DTYPES = (DType.float32, DType.float64, DType.complex64, DType.complex128)


def _runs_along(matrix: Tensor, dim: int) -> Bool:
    """Whether the elements along `dim` are adjacent, and its lines do not overlap."""
    return (matrix.stride(dim) == 1) & (matrix.stride(1 - dim) >= sym_max(matrix.shape[dim], 1))


def _is_packed(tensor: Tensor, dim: int, other: int) -> Bool:
    """As `_runs_along`, but a single line may have any stride."""
    is_apart = (tensor.shape[other] == 1) | (tensor.stride(other) >= tensor.shape[dim])
    return (tensor.stride(dim) == 1) & is_apart


def _resolve_conj(tensor: Tensor) -> None:
    if tensor.dtype.is_complex:
        only_guesses()  # it copies a conjugated view, and the model has no such bit
    aten.resolve_conj.default(tensor)


def gemm(result: Tensor, left: Tensor, right: Tensor, addend: Tensor | None = None, beta: Any = 0) -> None:
    if result.numel() == 0:
        return
    if left.shape[1] == 0 and beta == 0:
        aten.zero_.default(result)
        return
    if addend is not None and beta != 0:
        copy(result, addend)
    if left.shape[1] == 0:
        aten.mul_.Scalar(result, beta)
        return
    _resolve_conj(result)
    fast_dim, stand_in = 0, None
    if _is_packed(result, 0, 1):
        pass
    elif _is_packed(result, 1, 0):
        fast_dim, left, right = 1, right, left
    else:
        stand_in = aten.transpose_.default(contiguous(aten.transpose.int(result, 0, 1)), 0, 1)
    for matrix in (left, right):
        if _runs_along(matrix, fast_dim):
            _resolve_conj(matrix)
        elif not _runs_along(matrix, 1 - fast_dim):
            aten.clone.default(matrix, memory_format=contiguous_format)
    if stand_in is not None:
        copy(result, stand_in)


@kernel("mm mm.out")
def mm(result: Tensor, self: Tensor, mat2: Tensor, *out: Tensor) -> None:
    gemm(result, self, mat2)


@kernel("addmm addmm.out")
def addmm(result: Tensor, self: Tensor, mat1: Tensor, mat2: Tensor, beta: Any, *_: Any) -> None:
    gemm(result, mat1, mat2, expanded(self, result.shape), beta)


@kernel("addmm_")
def addmm_in_place(result: Tensor, self: Tensor, mat1: Tensor, mat2: Tensor, beta: Any, alpha: Any) -> None:
    gemm(self, mat1, mat2, None, beta)


@kernel("_addmm_activation")
def addmm_activation(result: Tensor, *args: Any) -> None:
    addmm(result, *args)
    (aten.gelu_ if args[-1] else aten.relu_).default(result)


def _batched(result: Tensor, left: Tensor, right: Tensor, scales: dict[str, Any] | None) -> None:
    _resolve_conj(right)
    _resolve_conj(left)
    if result.numel() == 0:
        return
    if left.shape[2] == 0:
        if scales and scales["beta"] != 0:
            aten.mul_.Scalar(result, scales["beta"])
        else:
            aten.zero_.default(result)
        return
    are_packed: Bool = result.dtype in _MKL_DTYPES and result.is_contiguous()
    for operand in (left, right):
        are_packed &= _is_packed(operand, 2, 1) | _is_packed(operand, 1, 2)
    if are_packed | (result.shape[1] * result.shape[2] * left.shape[2] < _LEAST_FOR_BLAS):
        return
    if result.dtype in HALF_PRECISION:
        unmodelled("a product that some processors give to oneDNN")
    for index in turns(result.shape[0]):
        out, second, first = (aten.select.int(each, 0, index) for each in (result, right, left))
        aten.addmm_.default(out, first, second, **scales or {"beta": 0})


@kernel("bmm bmm.out")
def bmm(result: Tensor, self: Tensor, mat2: Tensor, *out: Tensor) -> None:
    _batched(result, self, mat2, None)


@kernel("baddbmm baddbmm.out")
def baddbmm(
    result: Tensor, self: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any, *out: Tensor
) -> None:
    addend = expanded(self, result.shape)
    if beta != 0:
        copy(result, addend)
    _batched(result, left, right, {"beta": beta, "alpha": alpha})


@kernel("baddbmm_")
def baddbmm_in_place(
    result: Tensor, self: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any
) -> None:
    if beta != 0:
        copy(self, self)
    _batched(self, left, right, {"beta": beta, "alpha": alpha})


@kernel("_grouped_mm")
def grouped_mm(result: Tensor, left: Tensor, right: Tensor, offsets: Tensor | None, *_: Any) -> Any:
    """The offsets are taken to give each group an equal share."""
    out = aten.empty_strided.default(result.shape, result.stride(), **options(result))
    if offsets is None:
        return into(aten.bmm.out, out, out, left, right)
    depends_on_values()
    aten.to.dtype_layout(offsets, **options(offsets))
    # The dim along which the offsets cut each tensor. A 3-d one has a matrix for each group instead.
    cuts = {(2, 3): (0, None, 0), (3, 2): (None, 1, 1), (2, 2): (1, 0, None)}[left.dim(), right.dim()]
    tensors, groups = (left, right, out), offsets.shape[0]
    total = next(each.shape[dim] for each, dim in zip(tensors, cuts) if dim is not None)
    for group in turns(groups):
        start, end = total * group // groups, total * (group + 1) // groups
        call(aten.item.default, aten.select.int(offsets, 0, group), gives=end)
        parts = {
            i: aten.slice.Tensor(tensors[i], dim, start, end) for i, dim in enumerate(cuts) if dim is not None
        }
        parts[cuts.index(None)] = aten.select.int(tensors[cuts.index(None)], 0, group)
        into(aten.mm.out, parts[2], parts[2], parts[0], parts[1])
    return out


@kernel("matmul")
def matmul(result: Tensor, self: Tensor, other: Tensor) -> Any:
    """A batch is copied into one matrix if the other operand requires grad, as a weight is taken to."""
    if self.dim() > 2 >= other.dim() and not matrix_products.batch_folds(self):
        depends_on_autograd()
        return matrix_products.folded_product(self, other)
    if self.dim() == 2 and other.dim() > 2:
        depends_on_autograd()
        aten.mT.default(other)
        product = matrix_products.folded_product(aten.mT.default(other), aten.t.default(self))
        return contiguous(aten.mT.default(product))
    if other.dim() > max(self.dim(), 2):
        if self.dim() == 1:
            depends_on_autograd()
        else:
            aten.mT.default(other)  # It asks whether the transposed batch could be folded.
    if self.dim() == other.dim() == 3 and self.shape[0] != other.shape[0]:
        depends_on_autograd()
    return matrix_products.matmul(self, other)


@kernel("dot")
def dot(result: Tensor, self: Tensor, other: Tensor) -> Tensor:
    if self.numel() == 0 or self.dtype.is_complex:
        unmodelled("empty or complex vectors")
    return fill(empty(result), 0.0)


@kernel("mv")
def mv(result: Tensor, self: Tensor, vector: Tensor) -> Any:
    return aten.addmv_.default(empty(result), self, vector, beta=0)


@kernel("addmv_")
def addmv_in_place(result: Tensor, self: Tensor, matrix: Tensor, vector: Tensor, *_: Any) -> None:
    if matrix.numel() == 0 or matrix.dtype not in _MKL_DTYPES:
        unmodelled("an empty matrix, or one that BLAS does not take")
    if vector.stride(0) == 0:
        unmodelled("an expanded vector")
    if not (_is_packed(matrix, 0, 1) or _is_packed(matrix, 1, 0)):
        contiguous(matrix)


@kernel("bilinear")
def bilinear(result: Tensor, x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    left, right = (aten.reshape.default(each, (-1, each.shape[-1])) for each in (x1, x2))
    out = aten._trilinear.default(left, weight, right, (1, 3), (0,), (1, 2), (2, 3))
    out = aten.reshape.default(out, (*x1.shape[:-1], weight.shape[0]))
    return out if bias is None else aten.add.Tensor(out, bias)


@kernel("_trilinear")
def trilinear(result: Tensor, *args: Any) -> Any:
    """Two contractions for each index along the unrolled dim."""
    operands, unrolled, rank = list(args[:3]), args[7], args[0].dim() + len(args[3])
    *added, summed = (wrap_dims(each, rank) for each in args[3:7])
    for dim in range(rank):
        operands = [aten.unsqueeze.default(x, dim) if dim in new else x for x, new in zip(operands, added)]
    sizes = [max(each.shape[dim] for each in operands) for dim in range(rank)]
    inner = [dim for dim in sorted(summed) if dim != unrolled]
    if any(x.numel() == 0 for x in operands) or any(
        sum(x.shape[d] != 1 for x in operands) < 2 for d in inner
    ):
        unmodelled("an empty operand, or a sum along one operand alone")
    out = zeros(result, [1 if dim in summed else size for dim, size in enumerate(sizes)])
    for index in turns(sizes[unrolled]):

        def part(which: int, index: int = index) -> Any:
            return aten.narrow.default(operands[which], unrolled, 0 if unrolled in added[which] else index, 1)

        second = part(1)
        term = contracted(part(0), second, [dim for dim in inner if dim in added[2]])
        term = contracted(term, part(2), [dim for dim in inner if dim not in added[2]])
        aten.add_.Tensor(out if unrolled in summed else aten.narrow.default(out, unrolled, index, 1), term)
    for dim in sorted(summed, reverse=True):
        aten.squeeze_.dim(out, dim)
    return out
