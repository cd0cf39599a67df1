"""Products of matrices and vectors, and the linear layer."""

from symshape.dims import Bool, SymBool, known, product, sym_all, sym_any, sym_equal
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import require_equal, require_min_rank, require_rank, require_same_dtype
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape, has_contiguous_strides


def _product_shape(rank: int, **operands: Tensor) -> Shape:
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


@rule("mm", "mm.out")
def mm(self: Tensor, mat2: Tensor) -> Tensor:
    shape = _product_shape(2, self=self, mat2=mat2)
    require_same_dtype(self=self, mat2=mat2)
    return fresh(self, shape)


@rule("bmm", "bmm.out")
def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    shape = _product_shape(3, self=self, mat2=mat2)
    _require_batches_of_one_dtype(self=self, mat2=mat2)
    return fresh(mat2, shape)


@rule("addmm", "addmm_", "addmm.out")
def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: object, alpha: object) -> Tensor:
    shape = _product_shape(2, mat1=mat1, mat2=mat2)
    require_same_dtype(self=self, mat1=mat1, mat2=mat2)
    require_broadcasts_to(self.shape, shape, "self")
    return fresh(mat1, shape)


@rule("baddbmm", "baddbmm_", "baddbmm.out")
def baddbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: object, alpha: object) -> Tensor:
    shape = _product_shape(3, batch1=batch1, batch2=batch2)
    require_same_dtype(self=self, batch1=batch1)
    _require_batches_of_one_dtype(batch1=batch1, batch2=batch2)
    require_broadcasts_to(self.shape, shape, "self")
    return fresh(batch2, shape)


@rule("mv", "mv.out")
def mv(self: Tensor, vec: Tensor) -> Tensor:
    require_rank(self, 2, "self")
    require_rank(vec, 1, "vec")
    require_equal(self.shape[1], vec.shape[0], "self's columns and vec's length")
    require_same_dtype(self=self, vec=vec)
    return fresh(vec, self.shape[:1])


@rule("dot", "vdot")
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


@composite("matmul")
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
        case _, 1 | 2 if _expected(_batch_folds(self)):
            return _folded_product(self, other)
        case 1, _ if _expected(_batch_folds(transposed := aten.transpose.int(other, -2, -1))):
            return _folded_product(transposed, self)
    return _batched_product(self, other)


def _expected(condition: Bool) -> bool:
    """Choose between two ways to one answer: follow the hints, and add no guard."""
    return known(condition) or (isinstance(condition, SymBool) and condition.hint is True)


def _batch_folds(tensor: Tensor) -> Bool:
    """Whether all dims but the last can be viewed as one."""
    sizes, strides = tensor.shape, tensor.stride()
    if has_contiguous_strides(sizes, strides):
        return True
    adjoin = sym_all(strides[dim - 1] == strides[dim] * sizes[dim] for dim in range(1, len(sizes) - 1))
    return adjoin | sym_any(size == 0 for size in sizes)


def _folded_product(batch: Tensor, other: Tensor) -> Tensor:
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


@composite("linear")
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
