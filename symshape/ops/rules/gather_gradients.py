"""The backwards of operators that pick elements: the gradient is written into zeros."""

from symshape.dims import Int
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import require, require_dtype, require_rank, trusted, unmodelled, wrap_dim
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes


@composite("gather_backward")
def gather_backward(grad: Tensor, self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        unmodelled("a sparse gradient")
    return aten.scatter_add_.default(aten.new_zeros.default(grad, self.shape), dim, index, grad)


@composite("index_select_backward")
def index_select_backward(grad: Tensor, self_sizes: Shape, dim: int, index: Tensor) -> Tensor:
    return aten.index_add_.default(aten.new_zeros.default(grad, self_sizes), dim, index, grad)


@composite("value_selecting_reduction_backward")
def selection_backward(grad: Tensor, dim: int, indices: Tensor, sizes: Shape, keepdim: bool) -> Tensor:
    if sizes and not keepdim:
        grad, indices = aten.unsqueeze.default(grad, dim), aten.unsqueeze.default(indices, dim)
    return aten.scatter_.src(
        aten.zeros.default(sizes, dtype=grad.dtype, device=grad.device), dim, indices, grad
    )


@composite("cummaxmin_backward")
def running_extreme_backward(grad: Tensor, input: Tensor, indices: Tensor, dim: int) -> Tensor:
    if input.numel() == 0:
        return input
    zeros = aten.zeros.default(input.shape, dtype=input.dtype, device=input.device)
    return aten.scatter_add_.default(zeros, dim, indices, grad)


@composite("masked_select_backward")
def masked_select_backward(grad: Tensor, input: Tensor, mask: Tensor) -> Tensor:
    expanded = aten.expand.default(input, broadcast_shapes(input.shape, mask.shape))
    return aten.masked_scatter_.default(aten.zeros_like.default(expanded), mask, grad)


@rule("masked_scatter_backward", tags=Tag.COPY)
def masked_scatter_backward(grad_output: Tensor, mask: Tensor, sizes: Shape) -> Tensor:
    require_dtype(mask, DType.bool, "mask")
    broadcast_shapes(grad_output.shape, mask.shape)
    return fresh(grad_output, checked_sizes(sizes))


@rule("trace_backward", tags=Tag.COPY)
def trace_backward(grad: Tensor, sizes: Shape) -> Tensor:
    require_rank(grad, 0, "grad")
    require_length(sizes, 2, "sizes")
    return fresh(grad, checked_sizes(sizes))


@rule("unfold_backward", tags=Tag.OTHER)
def unfold_backward(grad_in: Tensor, input_sizes: Shape, dim: int, size: Int, step: Int) -> Tensor:
    result = fresh(grad_in, checked_sizes(input_sizes))
    require(step > 0, "step must be positive, got {}", step)
    dim = wrap_dim(dim, result.dim())
    if step >= size:
        require_broadcasts_to(grad_in.shape, aten.unfold.default(result, dim, size, step).shape, "grad_in")
        return result
    # The kernel for windows that overlap takes their number from grad_in.
    with trusted():
        require_rank(grad_in, result.dim() + 1, "grad_in")
        require(grad_in.shape[dim] * grad_in.shape[-1] > 0, "grad_in must have a window that is not empty")
    require_broadcasts_to(replaced(grad_in.shape[:-1], dim, 1), replaced(result.shape, dim, 1), "grad_in")
    return result
