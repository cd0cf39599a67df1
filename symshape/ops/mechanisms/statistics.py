"""What the normalisation layers share."""

from typing import TypeAlias

from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import require_dtype, require_same_dtype
from symshape.ops.mechanisms.scalars import HALF_PRECISION
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types

Triple: TypeAlias = tuple[Tensor, Tensor, Tensor]
Gradients: TypeAlias = tuple[Tensor | None, ...]


def statistics_dtype(input: Tensor, **parameters: Tensor | None) -> DType:
    """The dtype of the mean and deviation that a batch or layer norm saves."""
    if backends.widens_statistics(input):
        return promote_types(input.dtype, DType.float32)
    return parameter_dtype(input, **parameters)


def parameter_dtype(input: Tensor, **parameters: Tensor | None) -> DType:
    """The parameters share the input's dtype, or are all float32 beside a 16-bit input."""
    require_same_dtype(**parameters)
    for name, parameter in parameters.items():
        if parameter is not None and parameter.dtype is not input.dtype:
            is_narrow = input.dtype in HALF_PRECISION
            require_dtype(parameter, (input.dtype, DType.float32) if is_narrow else input.dtype, name)
            return parameter.dtype
    return input.dtype
