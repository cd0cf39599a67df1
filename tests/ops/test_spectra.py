"""Fourier transforms."""

import pytest

import symshape as ss
from symshape.ops import aten


def test_a_real_signal_of_even_length_comes_back():
    env = ss.ShapeEnv()
    signal = ss.empty(env.symbol("B", min=1), 2 * env.symbol("S", min=1))
    spectrum = aten.fft_rfft(signal)
    assert (str(spectrum.shape), spectrum.dtype) == ("(B, S + 1)", ss.complex64)
    assert str(aten.fft_irfft(spectrum).shape) == "(B, 2*S)"
    assert env.checks == []


def test_the_transformed_dim_varies_fastest():
    spectrum = aten.fft_fft(ss.empty(3, 4, dtype=ss.complex64), 5, 0)
    assert (spectrum.shape, spectrum.stride()) == ((5, 4), (1, 5))


def test_a_spectrogram_is_stored_frame_by_frame():
    spectrum = aten.stft.default(ss.empty(2, 64), 16, 4, return_complex=True)
    assert (spectrum.shape, spectrum.stride()) == ((2, 9, 13), (117, 1, 9))
    assert aten.istft(spectrum, 16, 4, center=False).shape == (2, 64)


def test_a_transform_needs_a_point():
    with pytest.raises(ss.RejectedError, match="at least one point"):
        aten.fft_irfft(ss.empty(3, 1, dtype=ss.complex64))
