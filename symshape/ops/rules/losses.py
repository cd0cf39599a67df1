"""Losses and their backwards."""

from symshape.dims import Int, sym_equal
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import require, require_same_dtype
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor

_NONE, _MEAN, _SUM = range(3)


@rule("mse_loss")
def mse_loss(self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    dtype = result_type(self, target)
    if reduction == _NONE:
        return elementwise([self, target], dtype, computed_in=dtype)
    require((reduction == _MEAN) | (reduction == _SUM), "reduction must be 0, 1 or 2, got {}", reduction)
    broadcast_shapes(self.shape, target.shape)
    return fresh(self, (), dtype)


@rule("mse_loss_backward")
def mse_loss_backward(grad_output: Tensor, self: Tensor, target: Tensor, reduction: Int) -> Tensor:
    require_same_dtype(grad_output=grad_output, self=self, target=target)
    if sym_equal(broadcast_shapes(self.shape, target.shape, grad_output.shape), self.shape):
        return fresh(self)
    return elementwise([self, target, grad_output], self.dtype)
