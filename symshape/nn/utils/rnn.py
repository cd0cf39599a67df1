"""The functions of `torch.nn.utils.rnn`."""

from symshape.api import lazy_functions

__getattr__, __dir__ = lazy_functions("torch.nn.utils.rnn", globals())
