"""Covariance and correlation. Each row of the input is a variable, and each column an observation."""

from typing import Any

from symshape.ops.mechanisms.checks import require, require_equal, require_rank
from symshape.ops.mechanisms.scalars import FLOATING, NUMBERS, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType


@composite("cov")
def covariance(self: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Any:
    require_rank(self, (0, 1, 2), "self")
    require_kind(self.dtype, NUMBERS)
    rows = self if self.dim() == 2 else aten.view.default(self, (1, self.numel()))
    weights = None
    for name, given, kinds in (("fweights", fweights, {Category.INTEGER}), ("aweights", aweights, FLOATING)):
        if given is not None:
            require_rank(given, (0, 1), name)
            require_kind(given.dtype, frozenset(kinds), name)
            require_equal(given.numel(), rows.shape[1], f"the numbers of {name} and of observations")
            require(given.numel() > 0, "there must be an observation to weigh")
            weights = given if weights is None else aten.mul.Tensor(weights, given)

    def weighted(values: Tensor) -> Any:
        return values if weights is None else aten.mul.Tensor(values, weights)

    total = (
        aten.new_empty.default(self, (), dtype=DType.int64) if weights is None else aten.sum.default(weights)
    )
    mean = aten.div.Tensor(aten.sum.dim_IntList(weighted(rows), (1,)), total)
    centred = aten.sub.Tensor(rows, aten.unsqueeze.default(mean, 1))
    products = aten.mm.default(centred, aten.t.default(weighted(centred)))
    return aten.squeeze.default(aten.div.Tensor(products, total))


@composite("corrcoef")
def correlation(self: Tensor) -> Any:
    matrix = aten.cov.default(self)
    if not matrix.dim():
        return aten.div.Tensor(matrix, matrix)
    deviations = aten.sqrt.default(aten.diagonal.default(matrix))
    for dim in (1, 0):
        matrix = aten.div.Tensor(matrix, aten.unsqueeze.default(deviations, dim))
    return matrix
