"""The parts of `torch.nn` that are functions. There are no modules or parameters."""

from symshape.nn import functional, utils

__all__ = ["functional", "utils"]
