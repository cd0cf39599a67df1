"""The public Fourier transforms, written in terms of the three in `fourier`."""

from collections.abc import Callable
from typing import Any, TypeAlias

from symshape.dims import Int, known, sym_min
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_equal,
    require_min_rank,
    require_rank,
    require_shape,
    unmodelled,
    wrap_dims,
)
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.promotion import to_floating
from symshape.ops.mechanisms.scalars import INEXACT, REAL, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, promote_types, wrap_index

_NORMS = (None, "backward", "forward", "ortho")
Sizes: TypeAlias = dict[int, Int | None]
"""Each transformed dim, and the length of the signal along it if the call gives one."""


def _promoted(self: Tensor, to_complex: bool) -> Tensor:
    dtype = to_floating(self.dtype)
    require(dtype is not DType.bfloat16, "self must not be bfloat16", code="dtype")
    return aten.to.dtype(self, dtype.to_complex() if to_complex and not dtype.is_complex else dtype)


def _resized(self: Tensor, sizes: Sizes) -> Tensor:
    """Cut off, or padded with zeros."""
    pad: list[Int] = [0] * (2 * self.dim())
    for dim, size in sizes.items():
        points = self.shape[dim] if size is None else size
        require(points > 0, "dim {} must have at least one point, got {}", dim, points)
        if points < self.shape[dim]:
            self = aten.slice.Tensor(self, dim, 0, points)
        elif points > self.shape[dim]:
            pad[-2 * dim - 1] = points - self.shape[dim]
    return self if all(known(amount == 0) for amount in pad) else aten.constant_pad_nd.default(self, pad)


def _complex(self: Tensor, sizes: Sizes, forward: bool) -> Tensor:
    return aten._fft_c2c.default(_resized(_promoted(self, True), sizes), [*sizes], 0, forward)


def _from_real(self: Tensor, sizes: Sizes, forward: bool, onesided: bool = True) -> Tensor:
    require_kind(self.dtype, REAL)
    require(bool(sizes), "dim must not be empty", code="dim-range")
    signal, (*others, last) = _resized(_promoted(self, False), sizes), sizes
    if forward:
        return aten._fft_r2c.default(signal, [*sizes], 0, onesided)
    spectrum = aten._fft_r2c.default(signal, (last,), 0, onesided)
    if not others:
        return aten.conj.default(spectrum)
    return aten._fft_c2c.default(aten.conj_physical.default(spectrum), others, 0, False)


def _to_real(self: Tensor, sizes: Sizes, forward: bool) -> Tensor:
    require(bool(sizes), "dim must not be empty", code="dim-range")
    *others, last = sizes
    given = sizes[last]
    length = 2 * (self.shape[last] - 1) if given is None else given
    require(length > 0, "the signal must have at least one point, got {}", length)
    spectrum = _resized(_promoted(self, True), sizes | {last: length // 2 + 1})
    if not forward:
        return aten._fft_c2r.default(spectrum, [*sizes], 0, length)
    if others:
        spectrum = aten._fft_c2c.default(spectrum, others, 0, True)
    return aten._fft_c2r.default(aten.clone.default(aten.conj.default(spectrum)), (last,), 0, length)


def _register(name: str, transform: Callable[[Tensor, Sizes, bool], Tensor], forward: bool) -> None:
    @composite(f"fft_{name}")
    def along_one_dim(self: Tensor, n: Int | None, dim: int, norm: str | None) -> Tensor:
        require(norm in _NORMS, "norm must be one of {}, got {!r}", _NORMS, norm)
        sizes = {wrap_index(dim, self.dim()): n}
        if transform is _complex and not self.dtype.is_complex:
            return _from_real(self, sizes, forward, onesided=False)
        return transform(self, sizes, forward)

    @composite(f"fft_{name}2", f"fft_{name}n")
    def along_dims(self: Tensor, s: Shape | None, dim: Shape | None, norm: str | None) -> Tensor:
        require(norm in _NORMS, "norm must be one of {}, got {!r}", _NORMS, norm)
        named = range(-(self.dim() if s is None else len(s)), 0) if dim is None else dim
        require_min_rank(self, len(named), "self")
        lengths = (-1,) * len(named) if s is None else s
        require_equal(len(lengths), len(named), "the lengths of s and dim")
        dims = wrap_dims(named, self.dim())
        return transform(self, {each: None if n == -1 else n for each, n in zip(dims, lengths)}, forward)


_register("fft", _complex, forward=True)
_register("ifft", _complex, forward=False)
_register("rfft", _from_real, forward=True)
_register("ihfft", _from_real, forward=False)
_register("hfft", _to_real, forward=True)
_register("irfft", _to_real, forward=False)


@composite("fft_fftshift")
def fftshift(self: Tensor, dim: tuple[int, ...] | None, rounding: int = 0) -> Tensor:
    dims = range(self.dim()) if dim is None else dim
    return aten.roll.default(self, [(self.size(each) + rounding) // 2 for each in dims], [*dims])


@composite("fft_ifftshift")
def ifftshift(self: Tensor, dim: tuple[int, ...] | None) -> Tensor:
    return fftshift(self, dim, rounding=1)


def _hop_length(n_fft: Int, hop_length: Int | None, win_length: Int | None, window: Tensor | None) -> Int:
    hop, width = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    require(hop > 0, "hop_length must be positive, got {}", hop)
    require((width > 0) & (width <= n_fft), "win_length must be between 1 and n_fft={}, got {}", n_fft, width)
    if window is not None:
        require_shape(window, (width,), "window")
    return hop


@rule("stft")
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


@rule("istft")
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
    dtype = promote_types(self.dtype, window.dtype) if window is not None else self.dtype
    require(
        return_complex or window is None or not window.dtype.is_complex,
        "a complex window needs return_complex",
    )
    if length is None:
        require(not center or n_fft > 1, "a centred signal needs an n_fft above 1, got {}", n_fft)
        length = hop * (frames - 1) + (n_fft % 2 if center else n_fft)
    require(length > 0, "the signal must have at least one point, got {}", length)
    if win_length is not None and win_length != n_fft:
        # The zeros on either side of a short window must fall outside the signal.
        before, start = (n_fft - win_length) // 2, n_fft // 2 if center else 0
        end, whole = start + length, hop * (frames - 1) + n_fft
        covered = (before <= start) & (sym_min(end, whole) <= whole - n_fft + before + win_length)
        require(covered, "windows of length {} leave an end of the signal uncovered", win_length)
    return fresh(self, (*batch, length), dtype if return_complex else dtype.to_real())
