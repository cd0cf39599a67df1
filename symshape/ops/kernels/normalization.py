"""Layer, group, batch and weight normalization."""

from typing import Any

from symshape.dims import Int, product
from symshape.ops.binding import UNDEFINED
from symshape.ops.kernels.common import (
    contiguous,
    converted,
    copy,
    each_contiguous,
    empty,
    kernel,
    options,
    placeholder,
    unseen,
    zeros,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import suggest_memory_format
from symshape.ops.mechanisms.scalars import accumulator
from symshape.ops.mechanisms.statistics import Gradients, Triple
from symshape.ops.namespace import aten
from symshape.ops.results import tensors_in
from symshape.ops.rules.batch_norm import exact_format
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, contiguous_format

_LEAST_LARGE_IMAGE = 1024


@kernel("native_layer_norm")
def layer_norm(result: Triple, input: Tensor, shape: Shape, weight: Any, bias: Any, eps: float) -> Any:
    each_contiguous(input, weight, bias)
    out = empty(input, memory_format=contiguous_format)
    statistics = [empty(each, (each.numel(),)) for each in result[1:]]
    return out, *(aten.view.default(each, result[1].shape) for each in statistics)


@kernel("native_layer_norm_backward")
def layer_norm_backward(result: Gradients, grad: Tensor, input: Tensor, shape: Shape, *rest: Any) -> Any:
    weight, bias = rest[2:4]
    each_contiguous(input, weight, bias)
    if input.numel() == 0:
        unmodelled("an empty input")
    made = [empty(each, memory_format=contiguous_format) for each in result if each is not None]
    contiguous(grad)
    sums = placeholder(input)
    if result[1] is not None or result[2] is not None:
        aten.zero_.default(aten.resize_.default(sums, (2, 1, product(shape))))
    return made


@kernel("native_group_norm")
def group_norm(
    result: Triple, input: Tensor, weight: Any, bias: Any, batch: Int, channels: Int, *_: Any
) -> Any:
    memory_format = suggest_memory_format(input)
    made = empty(input, memory_format=memory_format), empty(result[1]), empty(result[2])
    if memory_format is not contiguous_format:
        groups = result[1].shape[1]
        if input.numel() == 0 or product(input.shape[2:]) >= _LEAST_LARGE_IMAGE:
            unmodelled("a large channels-last input")
        empty(input, (batch * groups, 2 * channels // groups), accumulator(input.dtype))
    return made


@kernel("native_group_norm_backward")
def group_norm_backward(result: Gradients, grad: Tensor, input: Tensor, mean: Tensor, *rest: Any) -> Any:
    if (
        suggest_memory_format(input) is not contiguous_format
        and product(input.shape[2:]) >= 2 * _LEAST_LARGE_IMAGE
    ):
        unmodelled("a large channels-last input")
    made = [empty(each, memory_format=suggest_memory_format(each)) for each in tensors_in(result)]
    for _ in range(2):
        empty(input, input.shape[:2], accumulator(input.dtype))
    return made


def _are_contiguous(values: list[Any]) -> bool:
    return all(each.is_contiguous() for each in tensors_in(values))


def _sums_by_rows(input: Tensor) -> bool:
    """Whether the kernel walks over rows of channels, and so needs a buffer of partial sums."""
    return not input.is_contiguous() or bool(product(input.shape[2:]) == 1)


@kernel("native_batch_norm _native_batch_norm_legit _native_batch_norm_legit.no_stats")
def batch_norm(result: Triple, input: Tensor, *rest: Any) -> Any:
    *parameters, training, _, _ = rest
    memory_format = exact_format(input)
    if memory_format is None or input.numel() == 0 or not _are_contiguous(parameters):
        unmodelled("operands with gaps")
    channels, dtype = input.shape[1:2], accumulator(input.dtype)
    out = aten.empty_like.default(input, memory_format=memory_format)
    statistics = [empty(each) for each in result[1:]]
    if training:
        for _ in range(2):
            empty(input, channels, dtype if _sums_by_rows(input) else result[1].dtype)
        if input.numel() == input.shape[1]:
            unmodelled("one value for each channel")
        if _sums_by_rows(input):
            aten.zero_.default(zeros(input, (1, *channels), dtype))
    for _ in range(2):
        empty(input, channels, dtype)
    return out, *statistics


@kernel("_native_batch_norm_legit_no_training")
def batch_norm_in_evaluation(result: Triple, *args: Any) -> Any:
    return aten._native_batch_norm_legit.default(*args[:5], False, *args[5:])


@kernel("native_batch_norm_backward")
def batch_norm_backward(result: Gradients, grad: Tensor, input: Tensor, weight: Any, *rest: Any) -> Any:
    memory_format, channels = exact_format(input), input.shape[1]
    suggested = suggest_memory_format(input)
    made = [] if result[0] is None else [aten.empty_like.default(input, memory_format=suggested)]
    made += [empty(each) for each in result[1:] if each is not None]
    if memory_format is None or exact_format(grad) is None or suggest_memory_format(grad) is not suggested:
        grad = converted(grad, DType.float32) if grad.dtype is DType.float16 else grad
        aten.sum.dim_IntList(grad, (0, *range(2, grad.dim())))
        return made
    if not _are_contiguous([weight, rest]):
        unmodelled("parameters with gaps")
    if result[0] is not None:
        made[0] = aten.empty_like.default(input, memory_format=memory_format)
    if _sums_by_rows(input):
        if weight is None or not rest[4] or accumulator(input.dtype) is not input.dtype:
            unmodelled("low precision, evaluation, or a layer without a weight")
        placeholder(input)
        zeros(input, (2, 1, channels), accumulator(input.dtype))
    return made


def _weight_norm_sums(v: Tensor, dim: int, rows: int) -> None:
    if dim != 0:
        aten.zero_.default(unseen(v, (rows, v.shape[-1]), accumulator(v.dtype)))


@kernel("_weight_norm_interface")
def weight_norm(result: tuple[Tensor, Tensor], v: Tensor, g: Tensor, dim: int) -> Any:
    out = aten.empty_like.default(v, memory_format=contiguous_format)
    norms = aten.empty_strided.default(g.shape, g.stride(), **options(result[1]))
    _weight_norm_sums(v, dim, 1)
    return out, norms


@kernel("_weight_norm_interface_backward")
def weight_norm_backward(result: Any, grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    made = [aten.empty_like.default(each, memory_format=contiguous_format) for each in (v, g)]
    _weight_norm_sums(v, dim, 3)
    return made


@kernel("instance_norm")
def instance_norm(result: Tensor, input: Tensor, *rest: Any) -> Any:
    """Batch norm, with each sample's channels side by side."""
    *parameters, use_input_stats, momentum, eps, cudnn = rest
    batch, channels = input.shape[:2]
    repeated = [UNDEFINED if each is None else aten.repeat.default(each, (batch,)) for each in parameters]
    merged = aten.view.default(contiguous(input), (1, batch * channels, *input.shape[2:]))
    out = aten.batch_norm.default(merged, *repeated, use_input_stats, momentum, eps, cudnn)
    for running, updated in zip(parameters[2:], repeated[2:]):
        if running is not None and use_input_stats:
            target = aten.alias.default(running)
            copy(target, aten.mean.dim(aten.view.default(updated, (batch, channels)), (0,)))
    return aten.view.default(out, input.shape)
