"""The dtype of a result, given operands that are tensors, 0-d tensors or Python numbers."""

from typing import Any

from symshape.ops.binding import scalar_dtype
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types

_DEFAULT_FOR_NUMBER = {DType.float64: DType.float32, DType.complex128: DType.complex64}


def default_dtype_of(number: object) -> DType:
    """The dtype of `torch.tensor(number)`."""
    dtype = scalar_dtype(number)
    return _DEFAULT_FOR_NUMBER.get(dtype, dtype)


def result_type(*operands: Any) -> DType:
    """Tensors with dims outrank 0-d ones, which outrank numbers, unless those are of a higher category."""
    tiers: list[DType | None] = [None, None, None]
    for operand in operands:
        if not isinstance(operand, Tensor):
            tier, dtype = 0, default_dtype_of(operand)
        elif operand.impl.meta.is_wrapped_number:
            tier, dtype = 0, _DEFAULT_FOR_NUMBER.get(operand.dtype, operand.dtype)
        else:
            tier, dtype = 2 if operand.dim() else 1, operand.dtype
        tiers[tier] = promote_types(tiers[tier] or dtype, dtype)
    result, *stronger = filter(None, tiers)
    for dtype in stronger:
        result = _outrank(dtype, result)
    return result


def _outrank(strong: DType, weak: DType) -> DType:
    if weak.category <= strong.category:
        return strong
    if weak.is_complex and not (strong.is_floating_point and strong.itemsize == 1):
        return strong.to_complex() if strong.is_floating_point else weak
    return promote_types(strong, weak)


def to_floating(dtype: DType) -> DType:
    """What `sin` or true division makes of integers."""
    return DType.float32 if dtype.is_integral else dtype
