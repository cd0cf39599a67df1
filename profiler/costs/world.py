"""The ranks of a distributed run and their process groups, as far as a program or a trace records them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

import attrs
import msgspec

from profiler.trace import Node, Trace, tensors_in
from symshape.base import InputError, Position

MAX_RANKS = 1 << 17
DEFAULT_GROUP = "0"
GROUPS_LABEL = "## process_group:init ##"
_BACKEND_LABEL = re.compile(r"(\wccl|gloo|mpi|ucc):\w+")
_Rank = Annotated[int, msgspec.Meta(ge=0, lt=MAX_RANKS)]
_Size = Annotated[int, msgspec.Meta(ge=1, le=MAX_RANKS)]


@attrs.frozen
class World:
    """None stands for what is not recorded."""

    rank: int | None = None
    size: int | None = None
    groups: Mapping[str, tuple[int, ...]] = attrs.Factory(dict)
    """The ranks in each of this rank's groups, by the group's name."""

    @property
    def caption(self) -> str:
        rank = "one rank" if self.rank is None else f"rank {self.rank}"
        return f", on {rank} of {self.size:,}" if self.size else ""

    def members(self, group: str) -> tuple[int, ...] | None:
        is_everyone = group == DEFAULT_GROUP and group not in self.groups
        return _first_ranks(self.size) if is_everyone and self.size else self.groups.get(group)

    def only_group(self, size: int | None) -> str:
        """The group that a collective of so many ranks must have used, or nothing if several could be."""
        fitting = [name for name, ranks in self.groups.items() if size in (None, len(ranks))]
        return fitting[0] if len({self.groups[name] for name in fitting}) == 1 else ""


class _Declared(msgspec.Struct):
    world_size: _Size
    rank: _Rank | None = None
    groups: dict[str, tuple[_Rank, ...]] = {}


class _RecordedGroup(msgspec.Struct):
    pg_name: str
    ranks: tuple[_Rank, ...] = ()
    """Empty for all."""
    group_size: _Size | None = None


def declared_world(attributes: Mapping[str, Any], where: Position) -> World:
    """From a function's `@attributes(rank=..., world_size=..., groups=...)`."""
    if "world_size" not in attributes:
        return World()
    try:
        declared = msgspec.convert(dict(attributes), _Declared)
    except msgspec.ValidationError as error:
        raise InputError("bad-world", f"the attributes do not describe ranks: {error}", where) from None
    named = [declared.rank or 0, *(rank for ranks in declared.groups.values() for rank in ranks)]
    if max(named) >= declared.world_size:
        message = f"there is no rank {max(named)} at world_size={declared.world_size}"
        raise InputError("bad-world", message, where)
    if any(not ranks or len(set(ranks)) < len(ranks) for ranks in declared.groups.values()):
        raise InputError("bad-world", "a group must list one or more ranks, each of them once", where)
    return _with_default_group(declared.rank, declared.world_size, declared.groups)


def world_of_trace(trace: Trace) -> World:
    facts = trace.profiler_facts
    if "world_size" in facts:
        with suppress(InputError):
            return declared_world(facts, Position(trace.source))
    label = next((node for node in trace.nodes if node.name == GROUPS_LABEL), None)
    return recorded_world(label.inputs.values if label else [])


def recorded_world(inputs: list[Any]) -> World:
    """From the inputs of the label in which PyTorch lists the groups. It does not say which rank this is."""
    try:
        listed = msgspec.json.decode(inputs[0], type=list[_RecordedGroup])
    except (IndexError, TypeError, ValueError, msgspec.MsgspecError):
        return World()
    groups = {each.pg_name: each.ranks or _first_ranks(each.group_size or 0) for each in listed}
    groups = {name: ranks for name, ranks in groups.items() if ranks}
    return _with_default_group(None, max((max(ranks) + 1 for ranks in groups.values()), default=None), groups)


@lru_cache(maxsize=8)
def _first_ranks(count: int) -> tuple[int, ...]:
    return tuple(range(count))


def _with_default_group(rank: int | None, size: int | None, groups: Mapping[str, tuple[int, ...]]) -> World:
    return World(rank, size, {DEFAULT_GROUP: _first_ranks(size), **groups} if size and groups else groups)


def communication_facts(node: Node) -> Iterator[tuple[str, Any]]:
    """What a label inside a collective tells of it: its `group`, `group_size` and `nbytes`."""
    if node.name == "record_param_comms":
        yield "group", node.attr("pg_name", "")
        yield "group_size", node.attr("pg_size", 0)
    elif _BACKEND_LABEL.fullmatch(node.name):
        sizes = [(each.numel, each.itemsize) for each in tensors_in(node.arguments())]
        yield "nbytes", sum(numel * itemsize for numel, itemsize in sizes if isinstance(numel, int))
