"""FSDP2 holds some storages past their last use. Its labels show for how long."""

from collections.abc import Iterator

from profiler.costs.collectives import kind_of
from profiler.costs.traffic import written_by
from profiler.costs.workload import Buffer, CostedCall, Label

_RESHARDS = ("FSDP::post_forward", "FSDP::post_backward_reshard")
_REDUCES = "FSDP::post_backward_reduce"


def hold_as_fsdp_does(root: Label, calls: list[CostedCall]) -> None:
    """A module's parameters stay whole until it reshards, and its gradients' copy until the next reduces."""
    numbers = {call: number for number, call in enumerate(calls, 1)}
    unsharded: dict[str, list[Buffer]] = {}
    reducing: list[Buffer] = []
    returned = 0
    for item in _in_order(root):
        if isinstance(item, CostedCall):
            returned = numbers.get(item, returned)
            if item.label.regrows_storages and (written := written_by(item)):
                unsharded[item.label.name.partition(" ")[2]] = [view.buffer for view in written]
            elif item.label.name.startswith(_REDUCES) and kind_of(item.overload) == "reduce_scatter":
                reducing = [view.buffer for view in item.inputs[1:]]
            continue
        phase, _, module = item.name.partition(" ")
        ending = reducing if phase == _REDUCES else unsharded.get(module, []) if phase in _RESHARDS else []
        for buffer in ending:
            buffer.freed_after = returned


def _in_order(label: Label) -> Iterator[Label | CostedCall]:
    for child in label.children:
        yield child
        if isinstance(child, Label):
            yield from _in_order(child)
