"""The FLOPs of matrix products, convolutions and attention, by the formulas that their rules declare."""

from typing import Any, NamedTuple

from profiler.costs.workload import CostedCall, UncostableError, View
from symshape.base import SymshapeError, UnsupportedError
from symshape.dims import Int, known
from symshape.ops import Cost, Tag, Tensor, has_registered_cost, map_values, registered_cost, work_of
from symshape.tensor import DType

_WITHOUT_PRODUCTS = Tag.METADATA_ONLY | Tag.FACTORY | Tag.COPY | Tag.POINTWISE


class Flops(NamedTuple):
    products: Int = 0
    attention: Int = 0


class UnknownWorkError(UncostableError):
    """Nothing says what the operator does."""


def flops_of(call: CostedCall) -> Flops:
    """By the call's own formula if it has one, or else by those of the calls inside it."""
    flops = _count(call)
    is_declared = work_of(call.overload) is not None or stated_cost(call).flops is not None
    if call.inputs and not is_declared and known(sum(flops) == 0):
        raise UnknownWorkError("it has no rule, so its FLOPs are unknown")
    return flops


def may_have_flops(call: CostedCall) -> bool:
    """Whatever its operands are."""
    work = work_of(call.overload)
    is_free = work is not None and work.flops is None and bool(work.tags & _WITHOUT_PRODUCTS)
    return not is_free or has_registered_cost(call.overload)


def stated_cost(call: CostedCall) -> Cost:
    """What the user has registered for its operator, or else what its program says."""
    if not has_registered_cost(call.overload) or call.gap:
        return call.stated_cost or Cost()
    return registered_cost(call.overload, map_values(_as_tensor, call.arguments))


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, View):
        return value
    seen = value.geometry
    try:
        return Tensor(seen.shape, seen.strides, dtype=DType[seen.dtype], device=seen.device)
    except (KeyError, SymshapeError):
        raise UncostableError(f"symshape cannot model a tensor of {seen} on {seen.device}") from None


def _count(call: CostedCall) -> Flops:
    work, stated = work_of(call.overload), stated_cost(call).flops
    if stated is not None:
        return Flops(attention=stated) if call.has(Tag.ATTENTION) else Flops(products=stated)
    if work is not None and work.flops is not None:
        try:
            count = work.flops(call)
        except (IndexError, TypeError, ValueError, ZeroDivisionError):
            raise UncostableError("its operands do not fit its schema") from None
        except UnsupportedError as error:
            raise UncostableError(error.message) from None
        return Flops(attention=count) if call.has(Tag.ATTENTION) else Flops(products=count)
    parts = [_count(child) for child in call.children]
    flops = Flops(sum(part.products for part in parts), sum(part.attention for part in parts))
    if call.has(Tag.CONTRACTS) and known(sum(flops) == 0):
        raise UncostableError(f"there is no formula for the FLOPs of {call.name}")
    return flops
