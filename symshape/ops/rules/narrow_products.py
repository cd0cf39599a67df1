"""Matrix products of narrow operands, whose results are wider."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import sym_all
from symshape.ops.mechanisms import backends, flops
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_one_element,
    require_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import HALF_PRECISION
from symshape.ops.registry import rule
from symshape.ops.rules.matrix_products import addmm, baddbmm, bmm, mm, product_shape
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

_CUBLAS_ALIGNMENT = 16
_WHOLE_TENSOR, _EACH_ROW = 0, 1
_SCALE_DTYPES = (DType.float32, DType.float8_e8m0fnu, DType.float8_e4m3fn)


@rule("_int_mm", flops=flops.contraction(0))
def int_mm(self: Tensor, mat2: Tensor) -> Tensor:
    rows, columns = product_shape(2, self=self, mat2=mat2)
    require_dtype(self, (DType.int8, DType.uint8), "self")
    require_dtype(mat2, DType.int8, "mat2")
    if backends.multiplies_with_cublas(self):
        fits = sym_all([rows > 16, *[(size > 0) & (size % 8 == 0) for size in mat2.shape]])
        message = "self needs more than 16 rows, and mat2's sizes must be multiples of 8, got {} and {}"
        require(fits, message, self.shape, mat2.shape, code="size-mismatch")
    return fresh(self, (rows, columns), DType.int32)


@rule("_scaled_mm", flops=flops.contraction(0))
def scaled_mm(
    self: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    scale_result: Tensor | None,
    out_dtype: DType | None,
    use_fast_accum: bool,
) -> Tensor:
    """The sizes of the blocks that a card can scale change with each release, so they are not checked."""
    shape = product_shape(2, self=self, mat2=mat2)
    for name, matrix in (("self", self), ("mat2", mat2)):
        is_narrow = matrix.dtype.is_floating_point and matrix.dtype.itemsize == 1
        require(is_narrow, "{} must be a float8 or float4, got {}", name, matrix.dtype, code="dtype")
    for name, scale in (("scale_a", scale_a), ("scale_b", scale_b)):
        require_dtype(scale, _SCALE_DTYPES, name)
        if scale.dtype is DType.float32 and (scale_a.numel() != 1 or scale_b.numel() != 1):
            require_rank(scale, 2, name)
    if bias is not None:
        require_equal(bias.numel(), shape[1], "bias's element count and mat2's columns")
    if backends.multiplies_with_cublas(self):
        is_aligned = sym_all(size % _CUBLAS_ALIGNMENT == 0 for size in mat2.shape)
        require(is_aligned, "mat2's sizes must be multiples of 16, got {}", mat2.shape, code="size-mismatch")
        is_ordered = ((self.stride(1) == 1) & (mat2.stride(0) == 1)) | (self.numel() * mat2.numel() == 0)
        message = "self must be stored by rows and mat2 by columns, got strides {} and {}"
        require(is_ordered, message, self.stride(), mat2.stride(), code="memory-format")
    return fresh(self, shape, out_dtype)


@rule("_scaled_mm_v2", flops=flops.contraction(0))
def scaled_mm_by_recipe(self: Tensor, mat2: Tensor, *rest: Any) -> Tensor:
    """Each operand has lists of scales, recipes and swizzles. A card's recipes for blocks are not checked."""
    *lists, bias, out_dtype, contraction_dim, use_fast_accum = rest
    if contraction_dim:
        unmodelled("a contraction over other dims")
    rows, columns = product_shape(2, self=self, mat2=mat2)
    if not backends.multiplies_with_cublas(self):
        require(lists[1] == lists[4], "the two recipes must be equal, got {} and {}", lists[1], lists[4])
        _require_plain_scale("scale_a", (rows, 1), *lists[:3])
        _require_plain_scale("scale_b", (1, columns), *lists[3:])
    one = fresh(self, (), DType.float32)
    return scaled_mm(self, mat2, one, one, bias, None, out_dtype, use_fast_accum)


def _require_plain_scale(
    name: str, by_rows: Shape, scales: Sequence[Tensor], recipe: Shape, swizzle: Shape
) -> None:
    is_plain = len(scales) == 1 and recipe in ((_WHOLE_TENSOR,), (_EACH_ROW,)) and not any(swizzle)
    require(is_plain, "{} must be one scale for the whole tensor or for each row, with no swizzle", name)
    (scale,) = scales
    require_dtype(scale, DType.float32, name)
    if recipe == (_WHOLE_TENSOR,):
        require_one_element(scale, name)
    else:
        require_shape(scale, by_rows, name)
        message = "{} must have a last stride of 1, got {}"
        require(scale.stride(1) == 1, message, name, scale.stride(), code="memory-format")


def _widened(product: Tensor, out_dtype: DType) -> Tensor:
    is_narrow = product.dtype in HALF_PRECISION
    fits = out_dtype is product.dtype or (is_narrow and out_dtype is DType.float32)
    message = "out_dtype must be the operands' {}, or float32 for 16 bits, got {}"
    require(fits, message, product.dtype, out_dtype, code="dtype")
    return fresh(product, dtype=out_dtype)


@rule("mm.dtype", flops=flops.contraction(0))
def widening_mm(self: Tensor, mat2: Tensor, out_dtype: DType) -> Tensor:
    return _widened(mm(self, mat2), out_dtype)


@rule("bmm.dtype", flops=flops.contraction(0))
def widening_bmm(self: Tensor, mat2: Tensor, out_dtype: DType) -> Tensor:
    require_same_dtype(self=self, mat2=mat2)
    return _widened(bmm(self, mat2), out_dtype)


@rule("addmm.dtype", flops=flops.contraction(1))
def widening_addmm(self: Tensor, mat1: Tensor, mat2: Tensor, out_dtype: DType, *factors: object) -> Tensor:
    require_dtype(self, (mat1.dtype, out_dtype), "self")
    return _widened(addmm(fresh(self, dtype=mat1.dtype), mat1, mat2, *factors), out_dtype)


@rule("baddbmm.dtype", flops=flops.contraction(1))
def widening_baddbmm(
    self: Tensor, batch1: Tensor, batch2: Tensor, out_dtype: DType, *factors: object
) -> Tensor:
    require_dtype(self, (batch1.dtype, out_dtype), "self")
    return _widened(baddbmm(fresh(self, dtype=batch1.dtype), batch1, batch2, *factors), out_dtype)
