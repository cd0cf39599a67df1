"""Which values may share a storage, and what a write to one means for copies of the others."""

from collections import Counter

from symshape.base import InputError
from symshape.program.planning.sites import Graph, Group, Site, Use


class WriteLog:
    """Counts writes as the statements are read in order. A copy is good while its source's count stands."""

    def __init__(self, graph: Graph) -> None:
        _join_aliased_parameters(graph)
        self._counts: Counter[Group] = Counter()
        self._borrowed: dict[Site, tuple[Use, int]] = {}
        """For a view of an inserted copy: the use that was copied, and the count when the view was made."""

    def version(self, site: Site) -> int:
        return sum(self._counts[owner.memory.find()] for owner in site.owners) if self._counts else 0

    def require_no_write_through(self, copied: Use) -> None:
        if (writer := copied.written_by) is not None:
            effect = (
                f"{writer.title} at {writer.where} would write to a copy and leave {copied.value} as it was"
            )
            raise InputError("write-through-copy", _explain(copied, effect), copied.where)

    def require_current(self, use: Use) -> None:
        borrowed = self._borrowed.get(use.value.home)
        if borrowed is not None and borrowed[1] != self.version(use.value.home):
            raise _stale(borrowed[0], str(use.value), use)

    def record(self, site: Site, copied: list[Use]) -> None:
        """Note a statement's writes, and whether its result is a view of one of the copies that it took."""
        versions = [self.version(use.value.home) for use in copied]
        self._counts.update(owner.memory.find() for owner in site.written)
        for use, version in zip(copied, versions):
            if use.site is not site and version != self.version(use.value.home):
                raise _stale(use, use.site.title, use)
        copies = set(copied)
        for use in (*site.aliased, *site.inputs):
            if use.is_aliased and (use in copies or use.value.home in self._borrowed):
                origin = use if use in copies else self._borrowed[use.value.home][0]
                self._borrowed[site] = origin, self.version(site)
                return


def _explain(copied: Use, effect: str) -> str:
    value, site = copied.value, copied.site
    places = f"{value} is on {value.home.domain.placement} and {site.title} is on {site.domain.placement}"
    return f"{places}, so {effect}; put them on one device, or write the device_copy yourself"


def _stale(copied: Use, view: str, reader: Use) -> InputError:
    effect = f"{view} would be a view of a copy, and miss a later write to {copied.value}"
    return InputError("stale-copy", _explain(copied, effect), reader.where)


def _join_aliased_parameters(graph: Graph) -> None:
    """Parameters share memory if any call passes them aliases of each other, or of a constant."""
    constants = {site.memory.find() for site in graph.constants.values()}
    for function in reversed(graph.functions.values()):
        for arguments in function.calls:
            first_taker: dict[Group, Group] = {}
            for use in arguments:
                for memory in (owner.memory.find() for owner in use.value.home.owners):
                    taker = first_taker.setdefault(memory, memory if memory in constants else use.site.memory)
                    is_constant = use.site.memory.find() in constants
                    taker.merge(use.site.memory)
                    if is_constant:
                        constants.add(taker.find())


def trace_writes(graph: Graph) -> None:
    """Mark each use whose tensor is written to, there or later through an alias."""
    sites = (site for function in graph.functions.values() for site in function.sites)
    pending = [(use, site) for site in sites for use in site.inputs if use.writes]
    seen: set[Site] = set()
    while pending:
        use, writer = pending.pop()
        use.written_by = use.written_by or writer
        if use.value.home not in seen:
            seen.add(use.value.home)
            pending += [(each, writer) for each in use.value.home.inputs if each.is_aliased]
