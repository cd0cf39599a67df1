"""Looking values up in another tensor."""

from typing import Any

from symshape.dims import sym_equal
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_min_rank,
    require_rank,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import REAL_NUMBERS, Scalar, require_kind
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@rule("isin.Tensor_Tensor", "isin.Tensor_Scalar", tags=Tag.OTHER)
def isin(elements: Tensor, test_elements: Tensor | Scalar, assume_unique: bool, invert: bool) -> Tensor:
    require_kind(elements.dtype, REAL_NUMBERS, "elements")
    require_kind(result_type(test_elements), REAL_NUMBERS, "test_elements")
    return fresh(elements, dtype=DType.bool)


@rule("bucketize.Tensor", tags=Tag.OTHER)
def bucketize(self: Tensor, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    require_rank(boundaries, 1, "boundaries")
    return searchsorted(boundaries, self, out_int32, right, None, None)


@rule("searchsorted.Scalar", tags=Tag.OTHER)
def search_for_number(sorted_sequence: Tensor, self: Scalar, *options: Any) -> Tensor:
    return searchsorted(sorted_sequence, fresh(sorted_sequence, ()), *options)


@rule("searchsorted.Tensor", tags=Tag.OTHER)
def searchsorted(
    sorted_sequence: Tensor,
    self: Tensor,
    out_int32: bool,
    right: bool,
    side: str | None,
    sorter: Tensor | None,
) -> Tensor:
    sides = (None, "right") if right else (None, "left", "right")
    require(side in sides, "side must be one of {} when right is {}, got {!r}", sides, right, side)
    require_min_rank(sorted_sequence, 1, "sorted_sequence")
    if sorted_sequence.dim() > 1:
        message = "sorted_sequence and self must agree in all dims but the last, got {} and {}"
        agree = sym_equal(sorted_sequence.shape[:-1], self.shape[:-1])
        require(agree, message, sorted_sequence.shape, self.shape, code="size-mismatch")
    if sorter is not None:
        require_dtype(sorter, DType.int64, "sorter")
        require_shape(sorter, sorted_sequence.shape, "sorter")
    return fresh(self, dtype=DType.int32 if out_int32 else DType.int64)
