"""The FLOPs of matrix products, convolutions and attention, by the formulas that their rules declare."""

from typing import NamedTuple

from profiler.costs.workload import Call, UncostableError
from symshape.base import UnsupportedError
from symshape.dims import Int, known
from symshape.ops import Tag, work_of


class Flops(NamedTuple):
    products: Int = 0
    attention: Int = 0


def flops_of(call: Call) -> Flops:
    """By the call's own formula if it has one, or else by those of the calls inside it."""
    flops = _count(call)
    if call.inputs and work_of(call.overload) is None and known(sum(flops) == 0):
        raise UncostableError("it has no rule, so its FLOPs are unknown")
    return flops


def _count(call: Call) -> Flops:
    work = work_of(call.overload)
    if work is not None and work.flops is not None:
        try:
            count = work.flops(call)
        except (IndexError, TypeError):
            raise UncostableError("its operands do not fit its schema") from None
        except UnsupportedError as error:
            raise UncostableError(error.message) from None
        return Flops(attention=count) if Tag.ATTENTION in work.tags else Flops(products=count)
    parts = [_count(child) for child in call.children]
    flops = Flops(sum(part.products for part in parts), sum(part.attention for part in parts))
    if work is not None and Tag.CONTRACTS in work.tags and known(sum(flops) == 0):
        raise UncostableError(f"there is no formula for the FLOPs of {call.name}")
    return flops
