"""Products of matrices and vectors, and the linear layer."""

from typing import Any

from symshape.dims import Bool, known, product, sym_all, sym_any, sym_equal, sym_max
from symshape.ops.mechanisms import flops
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    expected,
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import allocate, fresh, view
from symshape.ops.mechanisms.scalars import (
    FLOATING,
    NUMBERS,
    REAL,
    require_fits,
    require_kind,
    with_parameters,
)
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, has_contiguous_strides

_ALIGNMENT_BYTES = 16


def product_shape(rank: int, **operands: Tensor) -> Shape:
    """The shape of the product of two matrices, or of two batches of them, given by their names."""
    (first_name, first), (second_name, second) = operands.items()
    require_rank(first, rank, first_name)
    require_rank(second, rank, second_name)
    left, right = first.shape, second.shape
    if rank == 3:
        require_equal(left[0], right[0], f"the batch sizes of {first_name} and {second_name}")
    require_equal(left[-1], right[-2], f"{first_name}'s columns and {second_name}'s rows")
    return (*left[:-1], right[-1])


def _require_batches_of_one_dtype(**operands: Tensor) -> None:
    """Only the kernel compares them, and it does not run if there is nothing to multiply."""
    first, second = operands.values()
    if first.dtype is not second.dtype and first.numel() * second.numel() != 0:
        require_same_dtype(**operands)


@rule("mm", "mm.out", flops=flops.contraction(0))
def mm(self: Tensor, mat2: Tensor) -> Tensor:
    shape = product_shape(2, self=self, mat2=mat2)
    require_same_dtype(self=self, mat2=mat2)
    return fresh(self, shape)


@rule("bmm", "bmm.out", flops=flops.contraction(0))
def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    shape = product_shape(3, self=self, mat2=mat2)
    _require_batches_of_one_dtype(self=self, mat2=mat2)
    return fresh(mat2, shape)


@rule("addmm", "addmm_", "addmm.out", flops=flops.contraction(1))
def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: object, alpha: object) -> Tensor:
    shape = product_shape(2, mat1=mat1, mat2=mat2)
    require_same_dtype(self=self, mat1=mat1, mat2=mat2)
    require_broadcasts_to(self.shape, shape, "self")
    return _scaled(fresh(mat1, shape), mat1, beta, alpha)


def _scaled(result: Tensor, left: Tensor, *factors: object) -> Tensor:
    """Only the kernel converts the factors, and it does not run if there is nothing to multiply."""
    multiplies = all(known(size > 0) for size in (*left.shape, *result.shape))
    return with_parameters(result, *factors) if multiplies else result


@rule("_addmm_activation", flops=flops.contraction(1))
def addmm_with_activation(*args: Any) -> Tensor:
    result = addmm(*args[:-1])
    use_gelu = args[-1]
    require_kind(result.dtype, FLOATING if use_gelu else REAL & NUMBERS, "the operands")
    return result


@rule("baddbmm", "baddbmm_", "baddbmm.out", flops=flops.contraction(1))
def baddbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: object, alpha: object) -> Tensor:
    shape = product_shape(3, batch1=batch1, batch2=batch2)
    require_same_dtype(self=self, batch1=batch1)
    _require_batches_of_one_dtype(batch1=batch1, batch2=batch2)
    require_broadcasts_to(self.shape, shape, "self")
    return _scaled(fresh(batch2, shape), batch1, beta, alpha)


@rule("mv", "mv.out", flops=flops.contraction(0))
def mv(self: Tensor, vec: Tensor) -> Tensor:
    require_rank(self, 2, "self")
    require_rank(vec, 1, "vec")
    require_equal(self.shape[1], vec.shape[0], "self's columns and vec's length")
    require_same_dtype(self=self, vec=vec)
    return fresh(vec, self.shape[:1])


@rule("addmv", "addmv_", "addmv.out", flops=flops.contraction(1))
def addmv(self: Tensor, mat: Tensor, vec: Tensor, beta: object, alpha: object) -> Tensor:
    result = mv(mat, vec)
    require_same_dtype(self=self, mat=mat)
    require_broadcasts_to(self.shape, result.shape, "self")
    if not sym_equal(self.shape, result.shape) and mat.numel() == 0:
        unmodelled("an empty mat beside a self that broadcasts")
    for factor in (beta, alpha) if all(known(size > 0) for size in mat.shape) else ():
        require_fits(factor, result.dtype, "each factor")
    return result


@rule("addbmm", flops=flops.summed_batches)
def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: object, alpha: object) -> Tensor:
    shape = product_shape(3, batch1=batch1, batch2=batch2)
    require_same_dtype(self=self, batch1=batch1, batch2=batch2)
    require_kind(self.dtype, NUMBERS)
    require_broadcasts_to(self.shape, shape[1:], "self")
    return _scaled(fresh(self, shape[1:]), batch1, beta, alpha)


@rule("addbmm_", flops=flops.summed_batches)
def addbmm_in_place(self: Tensor, *rest: Any) -> Tensor:
    """Unlike other in-place operators, it resizes self."""
    result = addbmm(self, *rest)
    return self if sym_equal(self.shape, result.shape) else view(self, result.shape, result.stride())


@rule("_grouped_mm", flops=flops.grouped)
def grouped_mm(
    self: Tensor, mat2: Tensor, offs: Tensor | None, bias: Tensor | None, out_dtype: DType | None
) -> Tensor:
    """`offs` cuts the operands that have no dim for the groups. The result's rows are padded."""
    require_dtype(self, (DType.float32, DType.bfloat16, DType.float16), "self")
    require_same_dtype(self=self, mat2=mat2)
    require(bias is None, "bias must be None")
    require(out_dtype in (None, self.dtype), "out_dtype must be self's, got {}", out_dtype, code="dtype")
    alignment = _ALIGNMENT_BYTES // self.dtype.itemsize
    _require_aligned(self, alignment, "self")
    _require_aligned(mat2, alignment, "mat2")
    groups = [*self.shape[:-2], *mat2.shape[:-2]]
    require(
        (offs is None) == (len(groups) == 2), "offs must be given if an operand has 2 dims, and only then"
    )
    if offs is not None:
        require_rank(offs, 1, "offs")
        require_dtype(offs, DType.int32, "offs")
        groups.append(offs.shape[0])
    require_equal(groups[0], groups[-1], "the operands' numbers of groups")
    if len(groups) == 2:
        require_equal(self.shape[-1], mat2.shape[-2], "self's columns and mat2's rows")
    rows, columns = self.shape[-2], mat2.shape[-1]
    pitch = (columns + alignment - 1) // alignment * alignment
    if self.dim() != mat2.dim():
        return allocate((rows, columns), (pitch, 1), self.dtype, self.device)
    return allocate((groups[0], rows, columns), (rows * pitch, pitch, 1), self.dtype, self.device)


def _require_aligned(matrix: Tensor, alignment: int, name: str) -> None:
    require_rank(matrix, (2, 3), name)
    (rows, columns), (down, across) = matrix.shape[-2:], matrix.stride()[-2:]
    by_rows = (across == 1) & (down >= sym_max(columns, 1)) & (down % alignment == 0)
    by_columns = (down == 1) & (across >= sym_max(rows, 1)) & (across % alignment == 0)
    message = "{} must be stored by rows or by columns, a multiple of {} bytes apart, got strides {}"
    require(by_rows | by_columns, message, name, _ALIGNMENT_BYTES, matrix.stride(), code="memory-format")


@rule("dot", "vdot", flops=flops.contraction(0))
def dot(self: Tensor, other: Tensor) -> Tensor:
    require_rank(self, 1, "self")
    require_rank(other, 1, "the other vector")
    require_equal(self.shape[0], other.shape[0], "the vectors' lengths")
    require_same_dtype(self=self, other=other)
    return fresh(self, ())


@composite("outer", "ger")
def outer(self: Tensor, vec2: Tensor) -> Tensor:
    require_rank(self, 1, "self")
    require_rank(vec2, 1, "vec2")
    return aten.mul.Tensor(aten.reshape.default(self, (self.shape[0], 1)), vec2)


@composite("matmul", flops=flops.contraction(0))
def matmul(self: Tensor, other: Tensor) -> Tensor:
    require_min_rank(self, 1, "self")
    require_min_rank(other, 1, "other")
    match self.dim(), other.dim():
        case 1, 1:
            return aten.dot.default(self, other)
        case 2, 1:
            return aten.mv.default(self, other)
        case 1, 2:
            return aten.squeeze_.dim(aten.mm.default(aten.unsqueeze.default(self, 0), other), 0)
        case 2, 2:
            return aten.mm.default(self, other)
        case _, 1 | 2 if expected(batch_folds(self)):
            return folded_product(self, other)
        case 1, _ if expected(batch_folds(transposed := aten.transpose.int(other, -2, -1))):
            return folded_product(transposed, self)
    return _batched_product(self, other)


def batch_folds(tensor: Tensor) -> Bool:
    """Whether all dims but the last can be viewed as one."""
    sizes, strides = tensor.shape, tensor.stride()
    if has_contiguous_strides(sizes, strides):
        return True
    adjoin = sym_all(strides[dim - 1] == strides[dim] * sizes[dim] for dim in range(1, len(sizes) - 1))
    return adjoin | sym_any(size == 0 for size in sizes)


def folded_product(batch: Tensor, other: Tensor) -> Tensor:
    *leading, columns = batch.shape
    shape = (*leading, *other.shape[1:])
    rows = aten.reshape.default(batch, (product(leading), columns))
    multiply = aten.mm.default if other.dim() == 2 else aten.mv.default
    return aten._unsafe_view.default(multiply(rows, other), shape)


def _batched_product(self: Tensor, other: Tensor) -> Tensor:
    batch = broadcast_shapes(self.shape[:-2], other.shape[:-2])
    is_vector = other.dim() == 1
    shape = (*batch, *self.shape[-2:-1], *(() if is_vector else other.shape[-1:]))
    left = _as_one_batch(self, batch, (1, *self.shape)[-2:])
    right = _as_one_batch(other, batch, other.shape[-2:])
    if is_vector:
        result = aten.squeeze.dim(aten.bmm.default(left, aten.unsqueeze.default(right, 2)), -1)
    else:
        result = aten.bmm.default(left, right)
    return aten._unsafe_view.default(result, shape)


def _as_one_batch(tensor: Tensor, batch: Shape, matrix: Shape) -> Tensor:
    return aten.reshape.default(aten.expand.default(tensor, (*batch, *matrix)), (product(batch), *matrix))


@composite("linear", flops=flops.contraction(0))
def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    require_min_rank(input, 1, "input")
    require_min_rank(weight, 1, "weight")
    if bias is None:
        return aten.matmul.default(input, aten.t.default(weight))
    if input.dim() == 2:
        return aten.addmm.default(bias, input, aten.t.default(weight))
    if _fuses_bias(input, weight, bias):
        *leading, features = input.shape
        rows = aten.view.default(input, (product(leading), features))
        result = aten.addmm.default(bias, rows, aten.t.default(weight))
        return aten.view.default(result, (*leading, result.shape[1]))
    return aten.add_.Tensor(aten.matmul.default(input, aten.t.default(weight)), bias)


def _fuses_bias(input: Tensor, weight: Tensor, bias: Tensor) -> bool:
    """Whether `addmm` does it all. For an ordinary layer both ways give one answer, so no guard is spent."""
    is_ordinary = (
        weight.dim() == 2 and bias.dtype is input.dtype and known(sym_equal(bias.shape, weight.shape[:1]))
    )
    if is_ordinary:
        return known(bias.impl.sym_is_contiguous()) and known(input.impl.sym_is_contiguous())
    is_vector = bias.dim() == 1 or sum(1 for size in bias.shape if size != 1) == 1
    return is_vector and bias.is_contiguous() and input.is_contiguous()


register_aliases(linalg_matmul="matmul")
