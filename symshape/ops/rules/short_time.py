"""The short-time Fourier transform, and its inverse."""

from typing import Any

from symshape.dims import Int, sym_min
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_rank,
    require_shape,
    trusted,
    unmodelled,
)
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import INEXACT, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, promote_types


def _hop_length(n_fft: Int, hop_length: Int | None, win_length: Int | None, window: Tensor | None) -> Int:
    hop, width = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    require(hop > 0, "hop_length must be positive, got {}", hop)
    require((width > 0) & (width <= n_fft), "win_length must be between 1 and n_fft={}, got {}", n_fft, width)
    if window is not None:
        require_shape(window, (width,), "window")
    return hop


@rule("stft", tags=Tag.CONTRACTS)
def stft(
    self: Tensor,
    n_fft: Int,
    hop_length: Int | None,
    win_length: Int | None,
    window: Tensor | None,
    *flags: bool | None,
) -> Tensor:
    _normalized, onesided, return_complex, align_to_window = flags
    if align_to_window:
        unmodelled("align_to_window")
    require_rank(self, (1, 2), "self")
    require_kind(self.dtype, INEXACT)
    hop = _hop_length(n_fft, hop_length, win_length, window)
    frames = aten.unfold.default(self if self.dim() == 2 else aten.unsqueeze.default(self, 0), 1, n_fft, hop)
    if window is not None or (win_length is not None and win_length < n_fft):
        frames = promoted(frames, fresh(self if window is None else window, (n_fft,)))
    if frames.dtype.is_complex:
        require(not onesided, "a complex signal has no one-sided spectrum")
        spectrum = aten._fft_c2c.default(frames, (2,), 0, True)
    else:
        require(return_complex is not None, "a real signal needs return_complex")
        spectrum = aten._fft_r2c.default(frames, (2,), 0, onesided is not False)
    spectrum = aten.transpose.int(spectrum, 1, 2)
    spectrum = spectrum if self.dim() == 2 else aten.squeeze.dim(spectrum, 0)
    return aten.view_as_real.default(spectrum) if return_complex is False else spectrum


@rule("stft.center", tags=Tag.CONTRACTS)
def centred_stft(self: Tensor, n_fft: Int, *rest: Any) -> Tensor:
    *window, center, pad_mode, normalized, onesided, return_complex, align_to_window = rest
    if center:
        require_rank(self, (1, 2), "self")
        require(align_to_window is None, "align_to_window must be None if center is set")
        rows = aten.view.default(self, (1, 1, *self.shape)[-3:])
        padded = aten.pad.default(rows, (n_fft // 2,) * 2, pad_mode)
        self = aten.view.default(padded, padded.shape[-self.dim() :])
    return aten.stft.default(self, n_fft, *window, normalized, onesided, return_complex, align_to_window)


@rule("istft", tags=Tag.CONTRACTS)
def istft(
    self: Tensor,
    n_fft: Int,
    hop_length: Int | None,
    win_length: Int | None,
    window: Tensor | None,
    *rest: Any,
) -> Tensor:
    center, _normalized, onesided, length, return_complex = rest
    require_dtype(self, (DType.complex64, DType.complex128), "self")
    require_rank(self, (2, 3), "self")
    require(self.numel() > 0, "self must not be empty, got shape {}", self.shape)
    *batch, bins, frames = self.shape
    hop = _hop_length(n_fft, hop_length, win_length, window)
    require(hop <= (win_length or n_fft), "hop_length must not exceed win_length, got {}", hop)
    is_half = bool(bins != n_fft) if onesided is None else onesided
    require_equal(bins, n_fft // 2 + 1 if is_half else n_fft, "self's frequencies and those of n_fft")
    require(not (is_half and return_complex), "a one-sided spectrum has no complex signal")
    if window is not None and window.dtype.is_complex:
        unmodelled("a complex window")
    dtype = self.dtype if window is None else promote_types(self.dtype, window.dtype)
    if length is None:
        require(not center or n_fft > 1, "a centred signal needs an n_fft above 1, got {}", n_fft)
        length = hop * (frames - 1) + (n_fft % 2 if center else n_fft)
    with trusted():
        require(length > 0, "the signal must have at least one point, got {}", length)
    if win_length is not None and win_length != n_fft:
        # The zeros on either side of a short window must fall outside the signal.
        before, start = (n_fft - win_length) // 2, n_fft // 2 if center else 0
        end, whole = start + length, hop * (frames - 1) + n_fft
        covered = (before <= start) & (sym_min(end, whole) <= whole - n_fft + before + win_length)
        require(covered, "windows of length {} leave an end of the signal uncovered", win_length)
    return fresh(self, (*batch, length), dtype if return_complex else dtype.to_real())
