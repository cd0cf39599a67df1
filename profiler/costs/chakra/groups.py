"""The groups of all ranks, from those of the one rank that was recorded."""

from collections.abc import Sequence

from profiler.costs.collectives import Collective
from profiler.costs.world import DEFAULT_GROUP, World
from symshape.base import InputError, Position, shorten

Ranks = tuple[int, ...]
_SAME_AT_ANY_SIZE = ("all_reduce", "broadcast", "reduce", "barrier")


class Groups:
    """Every rank runs the recorded one's calls, each in its own copy of the group that a call names."""

    def __init__(
        self, world: World, collectives: Sequence[Collective], ranks: int | None, where: Position
    ) -> None:
        self._world, self._where = world, where
        sizes = {each.group: each.group_size for each in collectives if each.group_size}
        self._recorded_size = world.size or sizes.get(DEFAULT_GROUP)
        self.assumptions: dict[str, None] = {}
        self.size = ranks or self._recorded_size or max(sizes.values(), default=1)
        if collectives and not (ranks or self._recorded_size):
            problem = "the run does not say how many ranks it had"
            if not sizes:
                raise InputError("unknown-ranks", f"{problem}; give --ranks", where)
            self.assumptions[f"{problem}, so its largest group is taken to hold all; see --ranks"] = None
        if self.size > 1 and not collectives:
            self.assumptions["the run has no collectives, so its ranks do not communicate"] = None
        self.names: dict[Ranks, str] = {}
        """Of every group but that of all ranks. The simulator takes numbers alone."""
        self._copies: dict[tuple[str, int | None], list[Ranks]] = {}
        self._everyone = tuple(range(self.size))
        for each in collectives:
            self._require_recorded_size(each)
            if (each.group, each.group_size) not in self._copies:
                self._copies[each.group, each.group_size] = self._copies_of(each)

    def of(self, collective: Collective, rank: int) -> Ranks:
        return self._copies[collective.group, collective.group_size][rank]

    def name(self, group: Ranks) -> str:
        return DEFAULT_GROUP if len(group) == self.size else self.names[group]

    def position(self, collective: Collective) -> int:
        """The recorded rank's place in the group."""
        rank = self._world.rank or 0
        members = self._world.members(collective.group) or self.of(collective, rank % self.size)
        return members.index(rank) if rank in members else 0

    def _require_recorded_size(self, collective: Collective) -> None:
        recorded = self._recorded_size
        if recorded in (None, self.size):
            return
        if collective.kind not in _SAME_AT_ANY_SIZE or collective.group_size not in (None, recorded):
            problem = f"the {collective.kind} at {collective.call.place} holds only for {recorded:,} ranks"
            message = f"{problem}; record the run again at a world size of {self.size:,}"
            raise InputError("wrong-ranks", message, self._where)
        text = f"each of the {self.size:,} ranks does the work of one of {recorded:,}, as in data parallelism"
        self.assumptions[text] = None

    def _copies_of(self, collective: Collective) -> list[Ranks]:
        """By rank."""
        size, members = collective.group_size, self._world.members(collective.group)
        name = f"group {shorten(collective.group)}" if collective.group else "a group that is not recorded"
        if size is None and collective.group != DEFAULT_GROUP:
            self.assumptions[f"{name} is taken to hold all ranks"] = None
        if size in (None, self.size, self._recorded_size):
            return [self._everyone] * self.size
        if members is None:
            self.assumptions[f"{name} is taken to hold {size:,} neighbouring ranks"] = None
        copies = _shifted_copies(members or tuple(range(size or 0)), self.size)
        if copies is None:
            problem = f"copies of {name} do not divide the {self.size:,} ranks among them"
            raise InputError(
                "uneven-groups", f"{problem}, so the other ranks must run other code", self._where
            )
        for group in dict.fromkeys(copies):
            self.names.setdefault(group, str(len(self.names) + 1))
        return copies


def _shifted_copies(members: Ranks, size: int) -> list[Ranks] | None:
    """The groups along one dim of a device mesh are such copies. None if they cannot cover the ranks."""
    by_rank: dict[int, Ranks] = {}
    lowest = min(members)
    for first in range(size):
        if first not in by_rank:
            group = tuple(rank - lowest + first for rank in members)
            if any(rank >= size or rank in by_rank for rank in group):
                return None
            by_rank |= dict.fromkeys(group, group)
    return [by_rank[rank] for rank in range(size)] if by_rank.get(lowest) == members else None
