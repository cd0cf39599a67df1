"""Weights that are kept as a direction and a length."""

from typing import Any

from symshape.dims import Int, known
from symshape.ops.mechanisms.checks import (
    require,
    require_contiguous,
    require_dtype,
    require_equal,
    require_min_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import allocate, fresh
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types


def _require_lengths(v: Tensor, g: Tensor, dim: int) -> None:
    require_min_rank(v, 1, "v")
    require(dim in (0, v.dim() - 1), "dim must be v's first or last, got {}", dim, code="dim-range")
    require_same_dtype(v=v, g=g)
    require_equal(g.numel(), v.shape[dim], "g's element count and v's size in dim")
    require(v.shape[dim] > 0, "v must not be empty in dim {}, got shape {}", dim, v.shape)


@rule("_weight_norm_interface", tags=Tag.REDUCTION)
def weight_norm_kernel(v: Tensor, g: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    _require_lengths(v, g, dim)
    return fresh(v), allocate(g.shape, g.stride(), promote_types(g.dtype, DType.float32), g.device)


@rule("_weight_norm_interface_backward", tags=Tag.REDUCTION)
def weight_norm_backward(
    grad_w: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    _require_lengths(v, g, dim)
    require_shape(grad_w, v.shape, "grad_w")
    require_same_dtype(grad_w=grad_w, saved_v=v)
    require_dtype(norms, promote_types(g.dtype, DType.float32), "saved_norms")
    for name, saved in (("saved_v", v), ("saved_g", g), ("saved_norms", norms)):
        require_contiguous(saved, name)
    return fresh(v), fresh(g)


@composite("norm_except_dim")
def norm_except_dim(v: Tensor, power: Int, dim: int) -> Tensor:
    if dim == -1:
        return aten.norm.Scalar(v, power)
    if dim not in (0, v.dim() - 1):
        norms = aten.norm_except_dim.default(aten.transpose.int(v, 0, dim), power, 0)
        return aten.transpose.int(norms, 0, dim)
    size = v.size(dim)
    matrix = aten.view.default(aten.contiguous.default(v), (-1, size) if dim else (size, -1))
    norms = aten.norm.ScalarOpt_dim(matrix, power, (0 if dim else 1,))
    return aten.view.default(norms, replaced((1,) * v.dim(), dim, size))


@composite("_weight_norm")
def weight_norm(v: Tensor, g: Tensor, dim: int) -> Any:
    v, g = (
        each if known(each.impl.sym_is_contiguous()) else aten.contiguous.default(each) for each in (v, g)
    )
    if dim in (0, v.dim() - 1):
        return aten._weight_norm_interface.default(v, g, dim)[0]
    return aten.mul.Tensor(v, aten.div.Tensor(g, aten.norm_except_dim.default(v, 2, dim)))
