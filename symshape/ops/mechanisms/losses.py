"""The `reduction` argument of the losses."""

from symshape.dims import Int
from symshape.ops.mechanisms.checks import require
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor

NONE, MEAN, SUM = range(3)


def require_reduction(reduction: Int) -> None:
    require((reduction >= NONE) & (reduction <= SUM), "reduction must be 0, 1 or 2, got {}", reduction)


def reduced(losses: Tensor, reduction: Int) -> Tensor:
    if reduction == MEAN:
        losses = aten.mean.default(losses)
    elif reduction == SUM:
        losses = aten.sum.default(losses)
    return losses
