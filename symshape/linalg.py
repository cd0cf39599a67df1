"""The functions of `torch.linalg`."""

from symshape.api import lazy_functions

__getattr__, __dir__ = lazy_functions("torch.linalg", globals())
