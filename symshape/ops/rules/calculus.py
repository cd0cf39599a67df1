"""Integrals and derivatives of sampled functions."""

from collections.abc import Sequence
from typing import Any

from symshape.ops.mechanisms.checks import require, require_equal, require_rank, wrap_dim, wrap_dims
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.promotion import to_floating
from symshape.ops.mechanisms.reduction import reduce
from symshape.ops.mechanisms.scalars import NUMBERS, Scalar, require_kind
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


def _neighbours(samples: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return aten.slice.Tensor(samples, dim, 0, -1), aten.slice.Tensor(samples, dim, 1)


def _doubled_areas(y: Tensor, x: Tensor, dim: int) -> Any:
    """A vector of positions lies along the dim. Any other `x` broadcasts."""
    require_kind(y.dtype, NUMBERS, "y")
    require_kind(x.dtype, NUMBERS, "x")
    if x.dim() == 1:
        require_equal(x.shape[0], y.size(dim), "the lengths of x and y")
        x = aten.view.default(x, replaced((1,) * y.dim(), dim, x.shape[0]))
    elif x.dim() < y.dim():
        x = aten.view.default(x, (1,) * (y.dim() - x.dim()) + x.shape)
    left, right = _neighbours(x, dim)
    widths = aten.sub.Tensor(right, left)
    return aten.mul.Tensor(aten.add.Tensor(*_neighbours(y, dim)), widths)


@composite("trapezoid.x", "trapz.x")
def trapezoid(y: Tensor, x: Tensor, dim: int) -> Any:
    dim = wrap_dim(dim, y.dim())
    if y.size(dim) == 0:
        return reduce(y, dim, False)
    return aten.div.Scalar(aten.sum.dim_IntList(_doubled_areas(y, x, dim), (dim,)), 2.0)


@composite("trapezoid.dx", "trapz.dx")
def evenly_spaced_trapezoid(y: Tensor, dx: Scalar, dim: int) -> Tensor:
    require_kind(y.dtype, NUMBERS, "y")
    if y.size(dim) == 0:
        return reduce(y, dim, False)
    require(type(dx) not in (bool, complex), "dx must be a real number, got {}", dx)
    return (y.sum(dim) - (y.select(dim, 0) + y.select(dim, -1)) * 0.5) * float(dx)


@composite("cumulative_trapezoid.x")
def cumulative_trapezoid(y: Tensor, x: Tensor, dim: int) -> Any:
    dim = wrap_dim(dim, y.dim())
    return aten.div.Scalar(aten.cumsum.default(_doubled_areas(y, x, dim), dim), 2.0)


@composite("cumulative_trapezoid.dx")
def evenly_spaced_cumulative_trapezoid(y: Tensor, dx: Scalar, dim: int) -> Any:
    require_kind(y.dtype, NUMBERS, "y")
    require(type(dx) not in (bool, complex), "dx must be a real number, got {}", dx)
    return aten.cumsum.default(aten.mul.Scalar(aten.add.Tensor(*_neighbours(y, dim)), 0.5), dim)


@rule(
    *[f"gradient.{kind}" for kind in ("scalarint", "scalararray", "scalarrayint", "scalarrayarray")],
    *("gradient.tensorarrayint", "gradient.tensorarray"),
    tags=Tag.OTHER,
)
def gradient(self: Tensor, spacing: Any, dim: int | Sequence[int] | None, edge_order: int) -> list[Tensor]:
    require(self.dtype is not DType.uint8, "self must not be uint8", code="dtype")
    require(edge_order in (1, 2), "edge_order must be 1 or 2, got {}", edge_order)
    named = range(self.dim()) if dim is None else dim if isinstance(dim, Sequence) else [dim]
    dims = wrap_dims(named, self.dim())
    spacings = spacing if type(spacing) is tuple else [1.0 if spacing is None else spacing] * len(dims)
    require_equal(len(spacings), len(dims), "the numbers of spacings and of dims")
    return [_derivative(self, step, each, edge_order) for step, each in zip(spacings, dims)]


@rule("gradient.array", tags=Tag.OTHER)
def gradient_by_unit_steps(self: Tensor, dim: Sequence[int], edge_order: int) -> list[Tensor]:
    return gradient(self, None, dim, edge_order)


def _derivative(self: Tensor, spacing: Tensor | Scalar, dim: int, edge_order: int) -> Any:
    """The interior and the two ends are computed apart, and joined."""
    message = "dim {} must have more than {} samples, got shape {}"
    require(self.size(dim) > edge_order, message, dim, edge_order, self.shape, code="size-mismatch")
    interior, end = aten.slice.Tensor(self, dim, 2), aten.slice.Tensor(self, dim, 0, 1)
    if isinstance(spacing, Tensor):
        require_rank(spacing, 1, "each spacing")
        require_kind(spacing.dtype, NUMBERS, "each spacing")
        require(spacing.shape[0] > edge_order, "each spacing must have more than {} positions", edge_order)
        shape = replaced((1,) * self.dim(), dim, spacing.shape[0] - 2)
        interior = promoted(
            aten.new_empty.default(spacing, shape, dtype=to_floating(spacing.dtype)), interior
        )
        interior = promoted(interior, interior)
        spacing = aten.select.int(spacing, 0, 0)
    else:
        interior = promoted(aten.sub.Tensor(interior, interior), spacing, floating=True)
    if edge_order == 2:
        end = promoted(promoted(spacing, floating=True), end)
    end = promoted(aten.sub.Tensor(end, end), spacing, floating=True)
    return aten.cat.default([end, interior, end], dim)
