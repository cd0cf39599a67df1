"""Runs of a rule: on the calls of its vectors, and on more of the same styles."""

from typing import Any

import attrs

from symshape.base import RejectedError, SymshapeError
from symshape.conformance.chapters.cases import Dice
from symshape.conformance.operators.vectors import fixed_calls
from symshape.dims import ShapeEnv
from symshape.generation.calls import Call, copied, cost
from symshape.generation.choices import Chooser
from symshape.generation.styles import Style, styles_for
from symshape.ops import OpOverload, Tensor, leaves, tensors_in
from symshape.ops.results import map_values
from symshape.tensor import DType

_PLAIN = Style(sizes=(2, 3, 4, 5, 6, 7), ranks=(2, 3, 2, 4))
_PLAIN_CALLS = 40
_LARGEST_TYPICAL = 200


@attrs.frozen(eq=False)
class Observation:
    call: Call
    given: dict[str, Any]
    """The arguments by name, with their defaults, as they were before the call."""
    used: dict[str, Any]
    """The copies of them that the rule got, and may have changed."""
    result: Any = None
    error: RejectedError | None = None

    @property
    def is_typical(self) -> bool:
        """Whether it is fit to be shown: small, not empty, and all of one dtype but for the indices."""
        tensors = [*self.call.tensors, *tensors_in(self.result)]
        sizes = [size for each in tensors for size in each.shape if isinstance(size, int)]
        numbers = [each for each in leaves(self.given.values()) if type(each) is int]
        strides = [int(stride) for each in self.call.tensors for stride in each.stride()]
        is_small = all(abs(number) <= _LARGEST_TYPICAL for number in (*sizes, *numbers))
        return is_small and 0 not in sizes and max(strides, default=0) < _LARGEST_TYPICAL**3


def observe(call: Call) -> Observation | None:
    """`None` if the model has no answer."""
    names = [each.name for each in call.op.schema.arguments]
    args, kwargs = copied((call.args, call.kwargs))
    try:
        given = dict(zip(names, call.op.binder.bind(call.args, call.kwargs)))
        used = dict(zip(names, call.op.binder.bind(args, kwargs)))
    except RejectedError:
        return None
    try:
        with ShapeEnv():
            return Observation(call, given, used, call.op(*args, **kwargs))
    except RejectedError as error:
        return Observation(call, given, used, error=error)
    except SymshapeError:
        return None


def plainer(observation: Observation) -> Observation:
    """The same call on contiguous tensors, if that ends in the same way."""

    def pack(item: Any) -> Any:
        return Tensor(item.shape, dtype=item.dtype) if isinstance(item, Tensor) else item

    call = observation.call
    plain = observation.is_typical and observe(Call(call.op, *map_values(pack, (call.args, call.kwargs))))
    return plain if plain and str(plain.error) == str(observation.error) else observation


def clarity(observation: Observation) -> tuple[int, ...]:
    """Lowest for the call that shows most: a size of 1, a low rank or a short list hides part of a rule."""
    tensors = observation.call.tensors or tensors_in(observation.result)
    sizes = [size for each in tensors for size in each.shape if isinstance(size, int)]
    negatives = sum(type(value) is int and value < 0 for value in leaves(observation.call.args))
    lists = [value for value in observation.call.args if isinstance(value, list)]
    lone = [len(tensors_in(value)) == 1 or not value for value in lists]
    return (
        not observation.is_typical,
        any(each.dtype not in (DType.float32, DType.int64, DType.bool) for each in tensors),
        sizes.count(1)
        + negatives
        + sum(lone)
        + sum(not each.dim() or 0 in each.stride() for each in tensors),
        max(2 - max((each.dim() for each in tensors), default=2), 0),
        len(sizes),
        -len(set(sizes)),
        cost(observation.call),
    )


def observe_rule(op: OpOverload) -> list[Observation]:
    choose = Chooser(Dice(f"{op.name} plain").below)
    styles = [*[_PLAIN] * _PLAIN_CALLS, *styles_for(op)]
    calls = [*filter(None, (style.draw(choose, op) for style in styles)), *fixed_calls(op)]
    return list(filter(None, map(observe, calls)))
