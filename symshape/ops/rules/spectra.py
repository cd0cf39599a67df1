"""The public Fourier transforms, written in terms of the three in `fourier`."""

from collections.abc import Callable
from typing import TypeAlias

from symshape.dims import Int, known
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_min_rank,
    wrap_dims,
)
from symshape.ops.mechanisms.promotion import to_floating
from symshape.ops.mechanisms.scalars import REAL, require_kind
from symshape.ops.namespace import aten
from symshape.ops.registry import composite
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, wrap_index

_NORMS = (None, "backward", "forward", "ortho")
Sizes: TypeAlias = dict[int, Int | None]
"""Each transformed dim, and the length of the signal along it if the call gives one."""


def _promoted(self: Tensor, to_complex: bool) -> Tensor:
    dtype = to_floating(self.dtype)
    require(dtype is not DType.bfloat16, "self must not be bfloat16", code="dtype")
    dtype = dtype.to_complex() if to_complex and not dtype.is_complex else dtype
    return self if self.dtype is dtype else aten.to.dtype(self, dtype)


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
        return aten._conj.default(spectrum)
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
