"""The parts of `torch.nn.utils` that are one operator call."""

from symshape.nn.utils import rnn

__all__ = ["rnn"]
