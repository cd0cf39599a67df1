"""Fourier transforms. The kernel takes a batch of signals, so the other dims are folded into one."""

from collections.abc import Sequence
from typing import Any

from symshape.dims import product, sym_equal
from symshape.ops.kernels.common import call, empty, kernel, resized
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import contiguous_format, contiguous_strides


@kernel("_fft_c2c _fft_r2c _fft_c2r")
def transform(result: Tensor, self: Tensor, dims: Sequence[int], *_: Any) -> Tensor:
    signal = list(range(self.dim() - len(dims), self.dim()))
    is_simple = len(dims) == 1 or (self.dtype.is_complex and result.dtype.is_complex)
    if (
        list(dims) != signal
        or not dims
        or not is_simple
        or not sym_equal(self.stride(), contiguous_strides(self.shape))
    ):
        unmodelled("any but the last dims of a contiguous tensor")
    out = empty(result)
    aten.reshape.default(aten.permute.default(self, tuple(range(self.dim()))), (-1, *self.shape[signal[0] :]))
    batch = product(self.shape[: signal[0]])
    aten.resize_.default(out, (batch, *result.shape[signal[0] :]), memory_format=contiguous_format)
    after = resized(out, result)
    call(aten.as_strided_.default, out, result.shape, result.stride(), 0, gives=after)
    return after
