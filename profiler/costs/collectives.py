"""What a rank sends to others: the kind, the group and the bytes of each collective."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import attrs

from profiler.costs.maxima import total
from profiler.costs.workload import CostedCall, UncostableError, views_in
from profiler.costs.world import MAX_RANKS, World
from symshape.dims import Int

_C10D = ("c10d", "_c10d_functional", "c10d_functional", "_c10d_functional_autograd", "_dtensor")
_KINDS = (
    *("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast"),
    *("reduce", "gather", "scatter", "barrier", "send", "recv"),
)
_KIND = re.compile("|".join(f"(?P<{kind}>{kind.replace('_', '_?')})" for kind in _KINDS))
_TAKE_THEIR_OUTPUT_FIRST = ("all_gather", "reduce_scatter", "all_to_all", "gather")
_WAITS = ("_c10d_functional::wait_tensor", "c10d_functional::wait_tensor")
_WRAPS = "_c10d_functional::_wrap_tensor_autograd"


@attrs.frozen
class Collective:
    call: CostedCall
    kind: str
    group: str
    """Its name, or nothing if that is not recorded."""
    group_size: int | None
    nbytes: Int | None
    """Of this rank's input, or of its output if it only receives. None if that is not recorded."""


@attrs.frozen
class CollectiveTotal:
    """The collectives of one kind in one group."""

    kind: str
    group: str
    group_size: int | None
    calls: int
    nbytes: Int
    lacks_bytes: bool
    """Whether the size of one of them is not recorded."""

    def to_dict(self, encode: Callable[[Int], object] = lambda figure: figure) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "group": self.group or None,
            "group_size": self.group_size,
            "calls": self.calls,
            "bytes": None if self.lacks_bytes else encode(self.nbytes),
        }


@lru_cache(maxsize=4096)
def kind_of(overload: str) -> str:
    """Nothing, unless the operator communicates."""
    namespace, _, name = overload.partition("::")
    found = _KIND.search(name) if namespace in (*_C10D, "symm_mem") else None
    return (found and found.lastgroup) or ""


def only_communicates(call: CostedCall) -> bool:
    """Whether it has no cost but its collective. Symmetric memory's operators may also multiply."""
    is_collective = bool(kind_of(call.overload)) and "matmul" not in call.overload
    return is_collective or call.overload in (*_WAITS, _WRAPS)


def collectives_in(call: CostedCall, world: World) -> Iterator[Collective]:
    """One collective is several nested calls, of which the outermost counts."""
    if kind := kind_of(call.overload):
        yield _describe(call, kind, world)
    else:
        for child in call.children:
            yield from collectives_in(child, world)


def add_up(collectives: Iterable[Collective]) -> list[CollectiveTotal]:
    """In the order in which each first ran."""
    sizes = defaultdict(list)
    for each in collectives:
        sizes[each.kind, each.group, each.group_size].append(each.nbytes)
    totals = []
    for key, found in sizes.items():
        recorded = [each for each in found if each is not None]
        totals.append(CollectiveTotal(*key, len(found), total(recorded), len(recorded) < len(found)))
    return totals


def _describe(call: CostedCall, kind: str, world: World) -> Collective:
    recorded = _recorded(call)
    has_output_first = call.overload.startswith("c10d::") and kind in _TAKE_THEIR_OUTPUT_FIRST
    nbytes = _bytes_of(call, int(has_output_first))
    if nbytes is None:
        nbytes = 0 if kind == "barrier" else recorded.get("nbytes")
    size = recorded.get("group_size") or _evident_group_size(call, kind)
    size = size if isinstance(size, int) and 0 < size <= MAX_RANKS else None
    group = _named_group(call) or recorded.get("group") or world.only_group(size)
    return Collective(call, kind, group, len(world.members(group) or ()) or size, nbytes)


def _recorded(call: CostedCall) -> dict[str, Any]:
    inner = {name: value for child in call.children for name, value in _recorded(child).items()}
    return inner | {name: value for name, value in call.communication if value}


def _named_group(call: CostedCall) -> str:
    group = call.argument("group_name", "process_group")
    if isinstance(group, str):
        return group
    kind, _, name = str(getattr(group, "kind", "")).partition(" ")
    return name if kind == "ProcessGroup" else ""


def _evident_group_size(call: CostedCall, kind: str) -> object:
    """As the arguments show it."""
    size = call.argument("group_size")
    if kind == "all_to_all":
        pieces = call.argument("input_split_sizes", "input_tensors")
        size = len(pieces) if isinstance(pieces, list) else None
    elif size is None and kind in ("all_gather", "reduce_scatter") and call.overload.startswith("c10d::"):
        sides = [each for each in (_bytes_of(call, 0), _bytes_of(call, 1)) if isinstance(each, int) and each]
        size = max(sides) // min(sides) if len(sides) == 2 and max(sides) % min(sides) == 0 else None
    return size


def _bytes_of(call: CostedCall, position: int) -> Int | None:
    tensors = [view.geometry for view in views_in(call.arguments[position : position + 1])]
    try:
        return total(each.numel * each.itemsize for each in tensors) if tensors else None
    except UncostableError:
        return None
