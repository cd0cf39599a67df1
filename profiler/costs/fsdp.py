"""FSDP2 frees its large buffers at fixed points, which its labels show."""

from collections.abc import Iterable, Iterator

from profiler.costs.collectives import kind_of
from profiler.costs.traffic import written_by
from profiler.costs.workload import Buffer, CostedCall, Label

_REDUCES = "FSDP::post_backward_reduce"


def hold_as_fsdp_does(root: Label, calls: list[CostedCall]) -> None:
    numbers = {call: number for number, call in enumerate(calls, 1)}
    buffers = _FsdpBuffers()
    for item in _in_order(root):
        if isinstance(item, Label):
            buffers.enter(*item.name.partition(" ")[::2])
        else:
            buffers.returned = numbers.get(item, buffers.returned)
            buffers.follow(item)


class _FsdpBuffers:
    def __init__(self) -> None:
        self.returned = 0
        """How many calls have run."""
        self._parameters: dict[str, list[Buffer]] = {}
        """By module, its unsharded ones."""
        self._gathered: list[Buffer] = []
        """The result of the forward pass's latest all-gather, which stays until the next is copied out."""
        self._reduced: list[Buffer] = []
        """The inputs of the reduce-scatters that may still be running."""

    def enter(self, phase: str, module: str) -> None:
        match phase:
            case "FSDP::post_forward":  # Whether it reshards here is an option.
                self._hold(self._parameters.get(module, ()))
            case "FSDP::post_backward_reshard":
                self._hold(self._parameters.get(module, ()), then_free=True)
            case "FSDP::post_backward_rs_wait":
                self._hold(self._reduced[:1], then_free=True)
                del self._reduced[:1]
            case "FSDP::post_backward_reduce":
                self._hold(self._reduced[-1:])
            case "FSDP::pre_backward":
                self._free(self._gathered)
                self._gathered = []
            case "FSDP::root_pre_forward":
                self._free(self._gathered + self._reduced)
                self._gathered, self._reduced = [], []

    def follow(self, call: CostedCall) -> None:
        phase, _, module = call.label.name.partition(" ")
        if call.label.regrows_storages and (written := written_by(call)):
            for buffer in self._parameters.get(module, ()):  # It is gathered again, so it did reshard.
                buffer.prove_freed(buffer.freed_after or self.returned)
            self._parameters[module] = [view.buffer for view in written]
            self._hold(self._gathered, then_free=True)
            self._gathered = [call.inputs[0].buffer]
            if call.label.is_in_backward_pass:
                self._free([self._gathered.pop()])
        elif phase == _REDUCES and call.name == "fsdp::chunk_cat":
            self._free(view.buffer for view in call.inputs[:-1])
        elif phase == _REDUCES and kind_of(call.overload) == "reduce_scatter":
            self._reduced += [view.buffer for view in call.inputs[1:2]]

    def _hold(self, buffers: Iterable[Buffer], *, then_free: bool = False) -> None:
        for buffer in buffers:
            buffer.freed_after = self.returned
            if then_free:
                buffer.prove_freed(self.returned)

    def _free(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.prove_freed(self.returned)


def _in_order(label: Label) -> Iterator[Label | CostedCall]:
    for child in label.children:
        yield child
        if isinstance(child, Label):
            yield from _in_order(child)
