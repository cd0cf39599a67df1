"""Batch normalisation in its many spellings, and its backward."""

from collections.abc import Callable
from typing import Any

from symshape.dims import known, sym_all, sym_any
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.backends import Library
from symshape.ops.mechanisms.checks import (
    require,
    require_distinct_elements,
    require_equal,
    require_min_rank,
    require_rank,
    require_same_dtype,
    require_shape,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like, suggest_memory_format
from symshape.ops.mechanisms.scalars import FLOATING, INEXACT, require_kind
from symshape.ops.mechanisms.statistics import Gradients, Triple, statistics_dtype
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import Category, DType, MemoryFormat, channels_last, channels_last_3d, contiguous_format

_ACCUMULATED_IN = {
    DType.float16: DType.float32,
    DType.bfloat16: DType.float32,
    DType.float32: DType.float64,
    DType.complex64: DType.complex128,
}
_PARAMETERS = ("weight", "bias", "running_mean", "running_var")
_CUDNN_MAX_BATCH = {True: 880_801, False: 65_535}
"""By whether it is training."""
_MIOPEN_MAX_RANK = 5


def exact_format(tensor: Tensor) -> MemoryFormat | None:
    return next(filter(tensor.is_contiguous, (contiguous_format, channels_last, channels_last_3d)), None)


def _like_input(input: Tensor, is_vectorised: Callable[[], bool]) -> Tensor:
    """The vectorised CPU kernels follow the format that the input has, not the one that it suggests."""
    if not backends.has_vectorised_batch_norm(input):
        return fresh_like(input)
    suggested = suggest_memory_format(input)
    if input.dim() >= 4 and (exact := exact_format(input)) not in (None, suggested) and is_vectorised():
        return fresh(input, memory_format=exact or suggested)
    return fresh(input, memory_format=suggested)


def _require_per_channel(
    input: Tensor, allows_longer: Callable[[], bool], **parameters: Tensor | None
) -> None:
    """One value broadcasts. Some kernels never compare the lengths, and take no values for `None`."""
    require_min_rank(input, 2, "input")
    require_kind(input.dtype, FLOATING, "input")
    channels = input.shape[1]
    for name, parameter in parameters.items():
        if parameter is not None:
            require_rank(parameter, 1, name)
            length = parameter.shape[0]
            if not known(length == channels):
                message = "{} must have a value for each of input's {} channels, got {}"
                fits = (length >= channels) | (length == 0) if allows_longer() else length == channels
                fits |= length == 1
                require(fits, message, name, channels, length, code="size-mismatch")


@rule("native_batch_norm", "_native_batch_norm_legit", tags=Tag.REDUCTION)
def native_batch_norm(input: Tensor, *rest: Any) -> Triple:
    *parameters, training, _momentum, _eps = rest
    named = dict(zip(_PARAMETERS, parameters))

    def is_vectorised() -> bool:
        is_packed = all(each.is_contiguous() for each in parameters if each is not None)
        return is_packed and exact_format(input) is not None

    _require_per_channel(input, is_vectorised, **named)
    has_mean, has_var = (each is not None for each in parameters[2:])
    require(has_mean == has_var, "running_mean and running_var must be given together")
    require(training or has_mean, "running_mean and running_var are needed unless training")
    if training:
        for size in input.shape:
            require(size > 0, "input must not be empty when training, got shape {}", input.shape)
    dtype = statistics_dtype(input, **named)
    shape = input.shape[1:2] if training or backends.saves_statistics_in_evaluation(input) else (0,)
    return _like_input(input, is_vectorised), fresh(input, shape, dtype), fresh(input, shape, dtype)


@rule("_native_batch_norm_legit.no_stats", tags=Tag.REDUCTION)
def batch_norm_without_statistics(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any
) -> Triple:
    return native_batch_norm(input, weight, bias, None, None, *rest)


@rule("_native_batch_norm_legit_no_training", tags=Tag.REDUCTION)
def batch_norm_without_training(*args: Any) -> Triple:
    *tensors, momentum, eps = args
    return native_batch_norm(*tensors, False, momentum, eps)


@rule("native_batch_norm_backward", tags=Tag.REDUCTION)
def native_batch_norm_backward(grad_out: Tensor, input: Tensor, *rest: Any) -> Gradients:
    weight, running_mean, running_var, save_mean, save_invstd, train, _eps, output_mask = rest
    used = {} if train else {"running_mean": running_mean, "running_var": running_var}
    _require_per_channel(input, lambda: True, weight=weight, **used)
    for statistic in (running_mean, running_var, save_mean, save_invstd):
        if statistic is not None:
            require_rank(statistic, 1, "each statistic")
    require_rank(grad_out, input.dim(), "grad_out")
    covers = sym_all(own >= size for own, size in zip(grad_out.shape, input.shape))
    require(covers, "grad_out {} must cover input {}", grad_out.shape, input.shape, code="size-mismatch")
    require_length(output_mask, 3, "output_mask")
    require_same_dtype(grad_out=grad_out, input=input)
    dtype = statistics_dtype(
        input,
        weight=weight,
        running_mean=running_mean,
        running_var=running_var,
        save_mean=save_mean,
        save_invstd=save_invstd,
    )
    if backends.widens_statistics(input):
        dtype = input.dtype if weight is None else weight.dtype

    def is_vectorised() -> bool:
        is_packed = exact_format(grad_out) is not None
        return is_packed and suggest_memory_format(grad_out) is suggest_memory_format(input)

    grad_input = None
    if output_mask[0] and backends.has_vectorised_batch_norm(input):
        grad_input = _like_input(input, is_vectorised)
    elif output_mask[0]:
        grad_input = fresh(input, memory_format=exact_format(input) or contiguous_format)
    per_channel = [fresh(input, input.shape[1:2], dtype) if wanted else None for wanted in output_mask[1:]]
    return grad_input, *per_channel


@composite("batch_norm")
def batch_norm(input: Tensor, *rest: Any) -> Tensor:
    return aten._batch_norm_impl_index.default(input, *rest)[0]


@composite("_batch_norm_impl_index")
def batch_norm_by_back_end(input: Tensor, *rest: Any) -> tuple[Any, ...]:
    *parameters, training, momentum, eps, cudnn_enabled = rest
    reserve = aten.empty.memory_format((0,), dtype=DType.uint8, device=input.device)
    if sym_any(size == 0 for size in input.shape):
        return *_normalize_nothing(input, *parameters[:2]), reserve, int(Library.NATIVE)
    require_min_rank(input, 2, "input")
    for name, parameter in zip(_PARAMETERS, parameters):
        if parameter is not None:
            require_equal(parameter.numel(), input.shape[1], f"{name}'s length and input's channels")
    weight, bias = parameters[:2]
    library = batch_norm_library(input, weight, bias, training) if cudnn_enabled else Library.NATIVE
    if library is not Library.NATIVE:
        input = _packed(input, suggest_memory_format(input))
        parameters = [each if each is None else _packed(each, contiguous_format) for each in parameters]
    kernel = getattr(aten, f"{library.name.lower()}_batch_norm").default
    output, mean, deviation, *own_reserve = kernel(input, *parameters, training, momentum, eps)
    return output, mean, deviation, *(own_reserve or [reserve]), int(library)


def _packed(tensor: Tensor, memory_format: MemoryFormat) -> Tensor:
    if tensor.is_contiguous(memory_format):
        return tensor
    return aten.contiguous.default(tensor, memory_format=memory_format)


def _normalize_nothing(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Triple:
    """An empty result that still depends on the parameters, for autograd's sake."""
    result = aten.clone.default(input)
    for combine, parameter in ((aten.mul.Tensor, weight), (aten.add.Tensor, bias)):
        if parameter is not None:
            result = combine(result, aten.select.int(parameter, 0, 0))
    channels = input.shape[1:2] or (0,)
    dtype = DType.int64 if input.dtype.category is Category.INTEGER else _ACCUMULATED_IN.get(input.dtype)
    if input.dtype in (DType.float32, DType.complex64) and not backends.accumulates_in_64_bits(input):
        dtype = input.dtype
    return result, fresh(input, channels, dtype), fresh(input, channels, dtype)


def batch_norm_library(input: Tensor, weight: Tensor | None, bias: Tensor | None, training: bool) -> Library:
    library = backends.gpu_library(input)
    if library is Library.NATIVE or input.dim() < 3 or weight is None or bias is None:
        return Library.NATIVE
    if input.dtype is DType.bfloat16 or weight.dtype not in (DType.float32, DType.float64):
        return Library.NATIVE
    if library is Library.CUDNN:
        fits = (input.shape[0] <= _CUDNN_MAX_BATCH[training]) & (input.numel() < 2**31 - 1)
    else:
        is_known = input.dim() <= _MIOPEN_MAX_RANK and input.dtype is not DType.float64
        fits = is_known and suggest_memory_format(input) is contiguous_format
    return library if fits else Library.NATIVE


def _library_results(input: Tensor, weight: Tensor, has_statistics: bool = True) -> Triple:
    """A tensor like the input, and two with one value a channel."""
    _require_per_channel(input, lambda: False, weight=weight)
    like_input = fresh(input, memory_format=suggest_memory_format(input))
    shape = input.shape[1:2] if has_statistics else (0,)
    return like_input, fresh(weight, shape), fresh(weight, shape)


@rule("miopen_batch_norm", tags=Tag.REDUCTION)
def library_batch_norm(input: Tensor, weight: Tensor, *rest: Any) -> Triple:
    *_, training, _momentum, _eps = rest
    return _library_results(input, weight, training)


@rule("cudnn_batch_norm", tags=Tag.REDUCTION)
def cudnn_batch_norm(input: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return *library_batch_norm(input, *rest), fresh(input, (0,), DType.uint8)


@rule("cudnn_batch_norm_backward", "miopen_batch_norm_backward", tags=Tag.REDUCTION)
def library_batch_norm_backward(input: Tensor, grad_output: Tensor, weight: Tensor, *rest: Any) -> Triple:
    require_shape(grad_output, input.shape, "grad_output")
    return _library_results(input, weight)


@rule("_batch_norm_with_update", tags=Tag.REDUCTION)
def batch_norm_with_update(*args: Any) -> tuple[Tensor, ...]:
    *tensors, momentum, eps = args
    return *native_batch_norm(*tensors, True, momentum, eps), fresh(tensors[0], (0,), DType.uint8)


@rule("batch_norm_backward", tags=Tag.REDUCTION)
def batch_norm_backward(*args: Any) -> Gradients:
    return native_batch_norm_backward(*args[:-1])


@composite("instance_norm")
def instance_norm(input: Tensor, *rest: Any) -> Tensor:
    """A batch norm over one sample, whose channels are those of all the samples."""
    require_min_rank(input, 2, "input")
    batch, channels, *image = input.shape
    weight, bias, *statistics = rest[:4]
    for name, each in zip(_PARAMETERS[2:], statistics):
        require(each is not None or rest[4], "{} is needed unless use_input_stats is set", name)
        if each is not None:
            require_equal(each.numel(), channels, f"{name}'s length and input's channels")
            if rest[4]:  # It is updated with a mean over the samples.
                require_kind((input if weight is None else weight).dtype, INEXACT, "the statistics")
                require_distinct_elements(each)
    dtype = input.dtype if weight is None else weight.dtype
    if statistics[0] is not None and statistics[0].dtype is not dtype:
        statistics = [each if each is None else aten.to.dtype(each, dtype) for each in statistics]
    parameters = [weight, bias, *statistics]
    repeated = [None if each is None else aten.repeat.default(each, (batch,)) for each in parameters]
    sample = aten.view.default(aten.contiguous.default(input), (1, batch * channels, *image))
    normalized = aten.batch_norm.default(sample, *repeated, *rest[4:])
    return aten.view.default(normalized, input.shape)
