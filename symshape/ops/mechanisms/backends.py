"""Every choice in which PyTorch's kernels for one device differ from another's, as a named question.

The CPU's answers are those of eager PyTorch. The others are read from its source; see docs/backends.md.
The sources are torch/_meta_registrations.py and, under aten/src/ATen/native, native_functions.yaml,
ConvUtils.h, ForeachUtils.h, Normalization.cpp, group_norm.cpp, ChanelShuffle.cpp and the kernels in cuda/.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum

from symshape.devices import CPU, Card, Device, card_of
from symshape.dims import sym_equal
from symshape.ops.dispatcher import forbid_caching
from symshape.ops.hooks import Observer, observing
from symshape.ops.mechanisms.checks import expected
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

_keeps_for_backward = ContextVar[bool | None]("keeps_for_backward", default=None)
_allowed_attention = ContextVar["tuple[AttentionKernel, ...] | None"]("allowed_attention", default=None)


class Library(IntEnum):
    """Whose kernel runs a layer, by the numbers of `_batch_norm_impl_index`."""

    NATIVE = 0
    CUDNN = 1
    MIOPEN = 2


class AttentionKernel(IntEnum):
    """By the numbers of `_fused_sdp_choice`."""

    MATH = 0
    FLASH = 1
    EFFICIENT = 2
    CUDNN = 3


def _is_cpu(tensor: Tensor) -> bool:
    return tensor.device == CPU


def _is_cuda(tensor: Tensor) -> bool:
    return tensor.device.type in ("cuda", "hip")


def _card(tensor: Tensor) -> Card:
    forbid_caching()
    return card_of(tensor.device)


def _is_amd(tensor: Tensor) -> bool:
    return _is_cuda(tensor) and _card(tensor).is_amd


@contextmanager
def expecting_backward(is_expected: bool = True) -> Iterator[None]:
    """Within the block, composites choose as if their operands required gradients."""
    token = _keeps_for_backward.set(is_expected)
    try:
        yield
    finally:
        _keeps_for_backward.reset(token)


def expects_backward() -> bool:
    forbid_caching()
    return _keeps_for_backward.get() is True


def allows_backward() -> bool:
    """Gradients are on unless a block says that no backward follows."""
    forbid_caching()
    return _keeps_for_backward.get() is not False


def keeps_for_backward(tensor: Tensor) -> bool:
    return _is_cuda(tensor) and expects_backward()


def gpu_library(tensor: Tensor) -> Library:
    """The library that may run a batch norm or a recurrent layer."""
    if not _is_cuda(tensor):
        return Library.NATIVE
    return Library.MIOPEN if _is_amd(tensor) else Library.CUDNN


# Elementwise operators and copies


def copies_to_common_dtype(device: Device) -> bool:
    """Other devices convert each element as they read it."""
    return device == CPU


def rearranges_into_channels_last(tensor: Tensor) -> bool:
    """Whether edge padding, `roll` and the shuffles keep that format. CUDA's results are contiguous."""
    return not _is_cuda(tensor)


def skips_idle_shuffle(tensor: Tensor) -> bool:
    """Whether `channel_shuffle` gives a view of a contiguous tensor in which no channel moves."""
    return _is_cuda(tensor)


def stores_positions_by_column(tensor: Tensor) -> bool:
    """Whether `nonzero_static` does, as `nonzero` does everywhere."""
    return _is_cuda(tensor)


def has_fused_dropout(tensor: Tensor) -> bool:
    return _is_cuda(tensor)


def softmax_widens(tensor: Tensor) -> bool:
    """Whether the kernel can write float32 without a copy of its input."""
    return tensor.dtype is DType.float16 and not _is_cpu(tensor)


def log_sigmoid_has_buffer(tensor: Tensor) -> bool:
    return _is_cpu(tensor)


def gelu_may_use_onednn(tensor: Tensor) -> bool:
    return _is_cpu(tensor) and tensor.dtype in (DType.float32, DType.bfloat16)


# Optimizers


def has_multi_tensor_kernel(rows: list[tuple[Tensor, ...]]) -> bool:
    """Whether one kernel serves a whole `_foreach_*` call. Each row holds the tensors that meet."""
    first = rows[0][0]
    return _is_cuda(first) and all(
        (each.device, each.dtype) == (first.device, first.dtype)
        and expected(each.impl.sym_is_non_overlapping_and_dense())
        and expected(sym_equal((*each.shape, *each.stride()), (*row[0].shape, *row[0].stride())))
        for row in rows
        for each in row
    )


def allows_narrower_state(state: Tensor) -> bool:
    """Whether a fused optimizer's state may differ in dtype from its parameter."""
    return not _is_cpu(state)


# Normalisation


def widens_statistics(input: Tensor) -> bool:
    """Whether batch and layer norm keep their means and deviations in 32 bits at least."""
    return not _is_cpu(input)


def accumulates_in_64_bits(input: Tensor) -> bool:
    return not _is_cuda(input)


def has_vectorised_batch_norm(input: Tensor) -> bool:
    return _is_cpu(input)


def saves_statistics_in_evaluation(input: Tensor) -> bool:
    return not _is_cpu(input)


def group_norm_keeps_format(input: Tensor) -> bool:
    return _is_cpu(input)


def has_fused_rms_norm(input: Tensor) -> bool:
    return _is_cuda(input) or input.device.type == "xpu"


# Convolution, pooling, bags and recurrent cells


def convolves_with_library(input: Tensor) -> bool:
    """Whether a library runs every call. The CPU chooses between oneDNN and PyTorch's own kernels."""
    return not _is_cpu(input)


def library_keeps_channels_last(input: Tensor) -> bool:
    """MIOpen does only if an environment variable says so."""
    return input.dtype is not DType.float64 and not _is_amd(input)


def has_max_pool1d_kernel(input: Tensor) -> bool:
    return _is_cpu(input)


def bags_have_cpu_layout(weight: Tensor) -> bool:
    """The CPU sizes the extra results of `embedding_bag` by what the backward will read."""
    return _is_cpu(weight)


def has_fused_cells(input: Tensor) -> bool:
    return not _is_cpu(input)


# Attention


@contextmanager
def allowing_attention(kernels: tuple[AttentionKernel, ...]) -> Iterator[None]:
    """Within the block, attention tries these kernels in order, as under PyTorch's `sdpa_kernel`."""
    token = _allowed_attention.set(kernels)
    try:
        with observing(Observer()):  # so that no remembered call answers
            yield
    finally:
        _allowed_attention.reset(token)


def attention_kernels(query: Tensor) -> tuple[AttentionKernel, ...]:
    """The kernels to try in order. The plain way takes every call, so none after it is reached."""
    kernels = _attention_kernels_of_device(query)
    if (allowed := _allowed_attention.get()) is not None:
        forbid_caching()
        kernels = tuple(each for each in allowed if each in kernels)
    return kernels


def _attention_kernels_of_device(query: Tensor) -> tuple[AttentionKernel, ...]:
    """Those that it has for the dtype, in PyTorch's order of preference."""
    math, flash, efficient, cudnn = AttentionKernel
    if _is_cpu(query):
        return flash, math
    if not _is_cuda(query) or query.dtype not in (DType.float32, DType.float16, DType.bfloat16):
        return (math,)
    is_amd, capability = _card(query)
    if query.dtype is DType.float32:
        return efficient, math
    if is_amd:
        return flash, efficient, math
    if capability < 80:
        return (efficient, math) if query.dtype is DType.float16 else (math,)
    return (cudnn, flash, efficient, math) if capability // 10 in (9, 10) else (flash, efficient, math, cudnn)


def has_cpu_attention(query: Tensor) -> bool:
    """The CPU's flash kernel is another operator than the GPUs', and takes masks."""
    return _is_cpu(query)


def flash_width_limit(query: Tensor) -> int:
    return 512 if _is_amd(query) else 256


def flash_trains_wide_heads(query: Tensor) -> bool:
    """The cards with less shared memory have no backward for most heads wider than 192."""
    return _card(query).capability not in (86, 87, 89, 120, 121)


def efficient_alignment(query: Tensor) -> int:
    """The number of elements of which a head's width must be a multiple."""
    capability = _card(query).capability
    has_tensor_cores = capability >= (70 if query.dtype.itemsize == 2 else 80)
    return 16 // query.dtype.itemsize if has_tensor_cores else 1


def attends_with_triton(query: Tensor) -> bool:
    """ROCm's kernels do not pad the log-sum-exp, and keep the random state in two int64 numbers."""
    return _is_amd(query)


# Linear algebra and Fourier transforms


def multiplies_with_cublas(matrix: Tensor) -> bool:
    return _is_cuda(matrix)


def always_pivots(matrix: Tensor) -> bool:
    return _is_cpu(matrix)


def uses_cusolver(matrix: Tensor) -> bool:
    return _is_cuda(matrix)


def uses_cufft(signal: Tensor) -> bool:
    return _is_cuda(signal)


def transforms_16_bits(signal: Tensor) -> bool:
    return not _is_cpu(signal)
