"""The functions of `torch.special`."""

from symshape.api import lazy_functions

__getattr__, __dir__ = lazy_functions("torch.special", globals())
