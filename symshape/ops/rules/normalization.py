"""Batch, layer, group and RMS normalisation, and their backwards."""

from typing import Any

from symshape.dims import sym_equal
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_min_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh, suggest_memory_format
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape

Triple = tuple[Tensor, Tensor, Tensor]


def statistics_dtype(input: Tensor, **parameters: Tensor | None) -> DType:
    """The parameters share the input's dtype, or are all float32 beside a 16-bit input."""
    require_same_dtype(**parameters)
    for name, parameter in parameters.items():
        if parameter is not None and parameter.dtype is not input.dtype:
            require_dtype(input, (parameter.dtype, DType.float16, DType.bfloat16), "input")
            require_dtype(parameter, (input.dtype, DType.float32), name)
            return parameter.dtype
    return input.dtype


def _normalized_from(input: Tensor, normalized_shape: Shape, **parameters: Tensor | None) -> int:
    """The first of the dims that are normalised."""
    require(len(normalized_shape) > 0, "normalized_shape must not be empty")
    axis = input.dim() - len(normalized_shape)
    fits = axis >= 0 and sym_equal(input.shape[axis:], normalized_shape)
    message = "input's shape {} must end in normalized_shape {}"
    require(fits, message, input.shape, normalized_shape, code="size-mismatch")
    for name, parameter in parameters.items():
        if parameter is not None:
            require_shape(parameter, normalized_shape, name)
    return axis


@rule("native_layer_norm")
def native_layer_norm(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Triple:
    axis = _normalized_from(input, normalized_shape, weight=weight, bias=bias)
    dtype = statistics_dtype(input, weight=weight, bias=bias)
    shape = input.shape[:axis] + (1,) * len(normalized_shape)
    return fresh(input), fresh(input, shape, dtype), fresh(input, shape, dtype)


@composite("layer_norm")
def layer_norm(input: Tensor, *rest: Any) -> Any:
    return aten.native_layer_norm.default(input, *rest[:-1])[0]


@composite("batch_norm")
def batch_norm(input: Tensor, *rest: Any) -> Any:
    return aten.native_batch_norm.default(input, *rest[:-1])[0]


@rule("native_batch_norm")
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Triple:
    require_min_rank(input, 2, "input")
    dtype = statistics_dtype(
        input, weight=weight, bias=bias, running_mean=running_mean, running_var=running_var
    )
    shape = (input.shape[1] if training else 0,)
    return (
        fresh(input, memory_format=suggest_memory_format(input)),
        fresh(input, shape, dtype),
        fresh(input, shape, dtype),
    )
