"""Layer, group and RMS normalisation, and their backwards."""

from typing import Any

from symshape.dims import Int, product, sym_equal
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh, suggest_memory_format
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.statistics import Gradients, Triple, parameter_dtype, statistics_dtype
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat, Shape, checked_sizes, contiguous_format, promote_types

_EPSILON = {DType.float32: 2.0**-23, DType.float64: 2.0**-52}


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


@rule("native_layer_norm", tags=Tag.REDUCTION)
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


@rule("native_layer_norm_backward", tags=Tag.REDUCTION)
def native_layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Shape,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output_mask: tuple[bool, ...],
) -> Gradients:
    _normalized_from(input, normalized_shape, weight=weight, bias=bias)
    dtypes = {each.dtype for each in (grad_out, input, mean, rstd, weight, bias) if each is not None}
    if len(dtypes) > 1 and product(input.shape[: -len(normalized_shape)]) != 0:
        require_same_dtype(grad_out=grad_out, input=input)
        # Only a float32 weight makes the CPU's kernel expect float32 statistics.
        model = {"grad_out": grad_out} if weight is None else {"weight": weight}
        statistics_dtype(input, **model, bias=bias if output_mask[-1] else None, mean=mean, rstd=rstd)
    return _gradients(output_mask, input=input, weight=weight, bias=bias)


def _gradients(output_mask: tuple[bool, ...], **operands: Tensor | None) -> Gradients:
    """A contiguous gradient for each operand that is asked for."""
    require_length(output_mask, len(operands), "output_mask")
    for wanted, (name, operand) in zip(output_mask, operands.items()):
        require(operand is not None or not wanted, "the gradient of {0} is asked for, but {0} is None", name)
    return tuple(
        fresh(each) if wanted and each is not None else None
        for wanted, each in zip(output_mask, operands.values())
    )


def _require_groups(channels: Int, groups: Int, **parameters: Tensor | None) -> None:
    require(groups > 0, "the number of groups must be positive, got {}", groups)
    message = "the channels must be a multiple of the {} groups, got {}"
    require(channels % groups == 0, message, groups, channels, code="size-mismatch")
    for name, parameter in parameters.items():
        if parameter is not None:
            require_shape(parameter, (channels,), name)


@rule("native_group_norm", tags=Tag.REDUCTION)
def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: Int,
    channels: Int,
    area: Int,
    groups: Int,
    eps: float,
) -> Triple:
    _require_groups(channels, groups, weight=weight, bias=bias)
    require_equal(input.numel(), batch * channels * area, "input's element count and N * C * HxW")
    dtype = parameter_dtype(input, weight=weight, bias=bias)
    shape = checked_sizes((batch, groups))
    memory_format = _group_format(input)
    message = "input must be contiguous in {}, got strides {}"
    require(
        input.impl.sym_is_contiguous(memory_format),
        message,
        memory_format,
        input.stride(),
        code="memory-format",
    )
    return fresh(input, None, None, memory_format), fresh(input, shape, dtype), fresh(input, shape, dtype)


def _group_format(input: Tensor) -> MemoryFormat:
    return suggest_memory_format(input) if backends.group_norm_keeps_format(input) else contiguous_format


@composite("group_norm")
def group_norm(
    input: Tensor, groups: Int, weight: Tensor | None, bias: Tensor | None, eps: float, cudnn_enabled: bool
) -> Any:
    require_min_rank(input, 2, "input")
    batch, channels, *image = input.shape
    memory_format = _group_format(input)
    if not input.is_contiguous(memory_format):
        input = aten.contiguous.default(input, memory_format=memory_format)
    return aten.native_group_norm.default(input, weight, bias, batch, channels, product(image), groups, eps)[
        0
    ]


@rule("native_group_norm_backward", tags=Tag.REDUCTION)
def native_group_norm_backward(
    grad_out: Tensor, input: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor | None, *rest: Any
) -> Gradients:
    batch, channels, area, groups, output_mask = rest
    require_same_dtype(grad_out=grad_out, input=input)
    parameter_dtype(input, weight=weight, mean=mean, rstd=rstd)
    for name, tensor in (("grad_out", grad_out), ("input", input)):
        require_equal(tensor.numel(), batch * channels * area, f"{name}'s element count and N * C * HxW")
    for name, tensor in (("mean", mean), ("rstd", rstd)):
        require_equal(tensor.numel(), batch * groups, f"{name}'s element count and N * group")
    if weight is not None:
        require_equal(weight.numel(), channels, "weight's element count and C")
    grad_input, *others = _gradients(output_mask, input=input, weight=weight, bias=weight)
    return (None if grad_input is None else fresh(input, memory_format=_group_format(input))), *others


@composite("rms_norm")
def rms_norm(input: Tensor, normalized_shape: Shape, weight: Tensor | None, eps: float | None) -> Any:
    fusable = weight is None or weight.dtype is input.dtype
    if fusable and not input.dtype.is_complex and suggest_memory_format(input) is contiguous_format:
        return aten._fused_rms_norm.default(input, normalized_shape, weight, eps)[0]
    return _rms_norm_by_parts(input, normalized_shape, weight, eps)[0]


@composite("_fused_rms_norm", tags=Tag.REDUCTION)
def fused_rms_norm(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    if not backends.has_fused_rms_norm(input):
        return _rms_norm_by_parts(input, normalized_shape, weight, eps)
    axis = _normalized_from(input, normalized_shape, weight=weight)
    require_kind(input.dtype, FLOATING, "input")
    require_same_dtype(input=input, weight=weight)
    shape = input.shape[:axis] + (1,) * len(normalized_shape)
    return fresh(input), fresh(input, shape, statistics_dtype(input))


@rule("_fused_rms_norm_backward", tags=Tag.REDUCTION)
def fused_rms_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Shape,
    rstd: Tensor,
    weight: Tensor | None,
    output_mask: tuple[bool, ...],
) -> Gradients:
    axis = _normalized_from(input, normalized_shape, weight=weight)
    require_equal(rstd.numel(), product(input.shape[:axis]), "rstd's element count and input's rows")
    require_shape(grad_out, input.shape, "grad_out")
    require_same_dtype(grad_out=grad_out, input=input, weight=weight)
    return _gradients(output_mask, input=input, weight=weight)


def _rms_norm_by_parts(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    axis = _normalized_from(input, normalized_shape, weight=weight)
    wide = aten.to.dtype(input, promote_types(input.dtype, DType.float32))
    mean_square = aten.mean.dim(
        aten.pow.Tensor_Scalar(wide, 2), tuple(reversed(range(axis, input.dim()))), True
    )
    scale = aten.rsqrt.default(
        aten.add_.Scalar(mean_square, _EPSILON[wide.dtype.to_real()] if eps is None else eps)
    )
    result = aten.mul.Tensor(wide, scale)
    if weight is not None:
        result = aten.mul.Tensor(result, weight)
    result = aten.type_as.default(result, input)
    if suggest_memory_format(input) is contiguous_format and not result.is_contiguous():
        result = aten.contiguous.default(result)
    return result, scale
