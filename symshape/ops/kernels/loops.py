"""Kernels of the training and sampling loops, outside the model itself."""

import math
from collections.abc import Sequence
from typing import Any

from symshape.dims import Int
from symshape.ops.kernels.common import call, into, kernel, placeholder
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor


@kernel("_fused_adam_ _fused_adamw_")
def fused_adam(result: None, *args: Any) -> None:
    steps: Sequence[Tensor] = args[5]
    if args[-1] is not None:
        unmodelled("a step that is skipped if a gradient overflowed")
    for step in steps:
        call(aten.item.default, step, gives=1.0)


@kernel("multinomial")
def multinomial(result: Tensor, self: Tensor, count: Int, replacement: bool, generator: Any) -> Any:
    """One sample is the largest of the probabilities, each divided by an exponential variable."""
    if count != 1 or self.dim() != 2 or self.numel() == 0:
        unmodelled("any but one sample for each row")
    out = aten.resize_.default(placeholder(result), result.shape)
    low, high = aten.aminmax.default(self)
    is_valid = aten.bitwise_and.Tensor(*reversed([aten.ge.Scalar(low, 0), aten.lt.Scalar(high, math.inf)]))
    aten._assert_async.msg(is_valid, "a probability is negative or not finite")
    has_no_mass = aten.any.default(aten.eq.Scalar(aten.sum.dim_IntList(self, (1,)), 0))
    aten._assert_async.msg(aten.bitwise_not.default(has_no_mass), "the probabilities add up to 0")
    noise = aten.exponential_.default(aten.empty_like.default(self))
    return into(aten.argmax.out, out, out, into(aten.div.out, noise, noise, self, noise), -1, True)
