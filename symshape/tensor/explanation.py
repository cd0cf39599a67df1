"""Say what the three-state check answers and why, and show each accessor at work."""

from collections.abc import Callable
from typing import Any

import attrs

from symshape.base import SymshapeError
from symshape.dims import ShapeEnv, product
from symshape.tensor.formats import Shape, channels_last
from symshape.tensor.impl import TensorImpl
from symshape.tensor.policy import CUSTOM_SIZES, CUSTOM_STRIDES, SizesStridesPolicy, SymbolicStatus
from symshape.tensor.queries import Query

# Each accessor with its arguments, and the policy from which it goes to a virtual.
_ACCESSORS: dict[str, tuple[tuple[Any, ...], SizesStridesPolicy]] = {
    "sizes": ((), CUSTOM_SIZES),
    "sym_sizes": ((), CUSTOM_SIZES),
    "strides": ((), CUSTOM_STRIDES),
    "sym_strides": ((), CUSTOM_STRIDES),
    "dim": ((), CUSTOM_SIZES),
    "numel": ((), CUSTOM_SIZES),
    "sym_numel": ((), CUSTOM_SIZES),
    "storage_offset": ((), CUSTOM_SIZES),
    "sym_storage_offset": ((), CUSTOM_SIZES),
    "is_contiguous": ((), CUSTOM_STRIDES),
    "sym_is_contiguous": ((), CUSTOM_STRIDES),
    "is_strides_like": ((channels_last,), CUSTOM_STRIDES),
    "is_non_overlapping_and_dense": ((), CUSTOM_STRIDES),
}

ADVICE = {
    SymbolicStatus.DEFINITELY: "Read it through the sym_* accessors: the int ones raise or add a guard.",
    SymbolicStatus.MAYBE: "Rely on nothing: any accessor, sym_* included, may raise or add a guard.",
    SymbolicStatus.DEFINITELY_NOT: "Every int accessor succeeds, calls no override and adds no guard.",
}


@attrs.frozen
class AccessorOutcome:
    accessor: str
    route: str
    value: str | None
    error: str | None
    """The code of the error that it raised, if it did."""
    guards: tuple[str, ...]


@attrs.define
class StandInSubclass:
    """A Python subclass that notes what it is asked, and overrides the sizes if it is given any."""

    rank: int
    sizes: Shape | None = None
    asked: list[Query] = attrs.Factory(list)

    def answer_query(self, query: Query, *args: Any) -> Any:
        self.asked.append(query)
        if query == "dim":
            return self.rank if self.sizes is None else len(self.sizes)
        if query in ("numel", "sym_numel") and self.sizes is not None:
            return product(self.sizes)
        return self.sizes if query in ("size", "sym_size") else None


def reason_for_status(impl: TensorImpl) -> str:
    meta, policy = impl.meta, impl.policy
    stored = {"sizes": meta.sizes, "strides": meta.strides, "offset": (meta.offset,)}
    if symbolic := [name for name, values in stored.items() if not all(isinstance(v, int) for v in values)]:
        return f"A symbol is stored in its {' and '.join(symbolic)}."
    if policy.symbolic_bit:
        return "It stores plain integers, but the bit outlived its symbols, so the int accessors still raise."
    requests = {"C++": policy.custom, "Python": policy.python}
    if askers := [f"{side} asks for custom {level.spelling}" for side, level in requests.items() if level]:
        return f"The bit is clear, but {' and '.join(askers)}: an override may report symbols."
    return "The bit is clear, and neither C++ nor Python asks for a custom policy."


def try_accessors(build: Callable[[], tuple[TensorImpl, ShapeEnv]]) -> list[AccessorOutcome]:
    """Call each accessor on a tensor of its own, so that one's guard does not help the next."""
    return [_try_accessor(name, *build()) for name in _ACCESSORS]


def _try_accessor(name: str, impl: TensorImpl, env: ShapeEnv) -> AccessorOutcome:
    args, level = _ACCESSORS[name]
    value = error = None
    guards_before = len(env.guards)
    try:
        result = getattr(impl, name)(*args)
        value = str(list(result) if isinstance(result, tuple) else result)
    except SymshapeError as failure:
        error = failure.code
    asked = impl.python_subclass.asked if isinstance(impl.python_subclass, StandInSubclass) else []
    route = (
        f"virtual, then Python's {asked[-1]}"
        if asked
        else "virtual"
        if impl.matches_policy(level)
        else "stored"
    )
    call = f"{name}({', '.join(map(str, args))})"
    return AccessorOutcome(call, route, value, error, tuple(map(str, env.guards[guards_before:])))
