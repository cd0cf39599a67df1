"""Fourier transforms. The kernel takes a batch of signals, so the other dims are folded into one."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import product
from symshape.ops.kernels.common import call, empty, kernel, resized
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.rules.fourier import complex_to_complex
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_format


@kernel("_fft_c2c _fft_r2c")
def transform(result: Tensor, self: Tensor, dims: Sequence[int], *_: Any) -> Tensor:
    """The result's strides tell in which order the kernel takes the dims."""
    if not dims or min(dims) < 0 or any(stride == 0 for stride in self.stride()):
        unmodelled("a transform along no dim or a negative one, or of an expanded tensor")
    order = sorted(
        range(self.dim()), key=lambda dim: (dim in dims, -result.stride(dim), result.shape[dim] == 1)
    )
    out, batch = empty(result), self.dim() - len(dims)
    signals = aten.permute.default(self, order)
    aten.reshape.default(signals, (-1, *signals.shape[batch:]))
    sizes = [result.shape[dim] for dim in order]
    aten.resize_.default(out, (product(sizes[:batch]), *sizes[batch:]), memory_format=contiguous_format)
    after = resized(out, result)
    call(aten.as_strided_.default, out, result.shape, result.stride(), 0, gives=after)
    return after


@kernel("_fft_c2r")
def to_real(result: Tensor, self: Tensor, dims: tuple[int, ...], *_: Any) -> Tensor:
    """Only the last dim is transformed to real numbers."""
    if len(dims) > 1:
        self = transform(complex_to_complex(self, dims[:-1], 0, False), self, dims[:-1])
    return transform(result, self, dims[-1:])
