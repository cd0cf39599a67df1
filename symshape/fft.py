"""The functions of `torch.fft`."""

from symshape.api import lazy_functions

__getattr__, __dir__ = lazy_functions("torch.fft", globals())
