"""Reductions over consecutive runs of one dim, which are given by their lengths or their offsets."""

from symshape.dims import Int
from symshape.ops.mechanisms.checks import (
    reject,
    require,
    require_dtype,
    require_rank,
    require_same_dtype,
    trusted,
    wrap_dim,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

_REDUCTIONS = ("sum", "prod", "mean", "max", "amax", "min", "amin")


def _bounds(reduce: str, lengths: Tensor | None, offsets: Tensor | None) -> Tensor:
    require(reduce in _REDUCTIONS, "reduce must be one of {}, got {!r}", _REDUCTIONS, reduce)
    bounds = lengths if offsets is None else offsets
    if bounds is None:
        reject("lengths or offsets must be given")
    require_dtype(bounds, (DType.int32, DType.int64), "lengths or offsets")
    return bounds


@rule("segment_reduce", tags=Tag.REDUCTION)
def segment_reduce(
    data: Tensor,
    reduce: str,
    lengths: Tensor | None,
    indices: Tensor | None,
    offsets: Tensor | None,
    axis: Int,
    unsafe: bool,
    initial: object,
) -> Tensor:
    dim = wrap_dim(axis, data.dim())
    require(indices is None, "PyTorch has no segments by indices")
    bounds = _bounds(reduce, lengths, offsets)
    require_rank(bounds, dim + 1, "lengths or offsets")
    require(data.dim() > 0, "data must have a dim", code="rank")
    if offsets is not None:
        require(offsets.shape[-1] > 0, "offsets must not be empty", code="negative-size")
    elif not unsafe:
        require(bounds.numel() > 0, "lengths must not be empty", code="size-mismatch")
    return fresh(data, replaced(data.shape, dim, bounds.shape[-1] - int(offsets is not None)))


@rule("_segment_reduce_backward", tags=Tag.REDUCTION)
def segment_reduce_backward(
    grad: Tensor,
    output: Tensor,
    data: Tensor,
    reduce: str,
    lengths: Tensor | None,
    offsets: Tensor | None,
    axis: Int,
    initial: object,
) -> Tensor:
    bounds = _bounds(reduce, lengths, offsets)
    require_same_dtype(grad=grad, output=output, data=data)
    with trusted():
        require(0 <= axis < data.dim(), "axis must be one of {} dims, got {}", data.dim(), axis)
        require_rank(bounds, int(axis) + 1, "lengths or offsets")
        require_rank(output, data.dim(), "output")
    return fresh(grad, data.shape)
