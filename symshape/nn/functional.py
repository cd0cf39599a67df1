"""The functions of `torch.nn.functional`."""

from symshape.api import lazy_functions

__getattr__, __dir__ = lazy_functions("torch.nn.functional", globals())
