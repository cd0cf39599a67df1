"""Products of matrices and vectors."""

from symshape.ops.mechanisms.checks import require_equal, require_rank, require_same_dtype
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.registry import rule
from symshape.ops.tensor import Tensor


@rule("mm", "mm.out")
def mm(self: Tensor, mat2: Tensor) -> Tensor:
    require_rank(self, 2, "self")
    require_rank(mat2, 2, "mat2")
    require_equal(self.shape[1], mat2.shape[0], "self's columns and mat2's rows")
    require_same_dtype(self=self, mat2=mat2)
    return fresh(self, (self.shape[0], mat2.shape[1]))
