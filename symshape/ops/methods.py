"""The spellings that call operators: `x.view(B, -1)`, `x @ w`, `x[:, None]`."""

from symshape.ops.subclassing import Overridable


class TensorMethods(Overridable):
    __slots__ = ()
