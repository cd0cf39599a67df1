"""What is costed: calls on tensors that lie in buffers. Programs and traces are both brought to this form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs

from profiler.costs.world import World
from symshape.dims import Int, ShapeEnv, known, product, sym_max
from symshape.ops import Argument, Cost, Schema, Tag, work_of
from symshape.program import Symbol
from symshape.tensor import Snapshot

_AUTOGRAD_STEP = "autograd::engine::evaluate_function: "
_COMPILED = ("Torch-Compiled Region", "CompiledFunction", "## Call CompiledFxGraph")


class UncostableError(Exception):
    """Says why a call's cost is unknown."""


@attrs.frozen(eq=False)
class Geometry(Snapshot):
    """Many tensors share one, so that what follows from it is worked out once."""

    @property
    def shape(self) -> tuple[Int, ...]:
        if self.is_sparse:
            raise UncostableError("a tensor is sparse, or has no strided storage")
        if self.sizes is None:
            raise UncostableError("a shape is unknown")
        return self.sizes

    @cached_property
    def numel(self) -> Int:
        return product(self.shape)

    @cached_property
    def distinct_bytes(self) -> Int:
        """An expanded dim repeats its elements, so it counts once."""
        if self.strides is None or known(self.numel == 0):
            return self.numel * self.itemsize
        sizes = (size for size, stride in zip(self.shape, self.strides) if not known(stride == 0))
        return product(sizes) * self.itemsize

    @cached_property
    def extent(self) -> Int:
        """The bytes of the smallest storage that holds it, or 0 if that is unknown."""
        if self.is_sparse or self.sizes is None or known(self.numel == 0):
            return 0
        offset = 0 if self.offset is None else self.offset
        if self.strides is None:
            return (offset + self.numel) * self.itemsize
        last = sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides))
        return (offset + last + 1) * self.itemsize

    def __str__(self) -> str:
        return f"{self.dtype}[{'?' if self.sizes is None else ', '.join(map(str, self.sizes))}]"


@attrs.define(eq=False)
class Buffer:
    """One allocation. It is live from its first use to its last, unless it is held for longer."""

    geometry: Geometry
    """Of the tensor that it was made for."""
    nbytes: Int
    is_held_from_start: bool = False
    is_held_to_end: bool = False
    freed_after: int | None = None
    """If its time of death is known, how many of the workload's calls have run by then."""
    freed_by: int | None = None
    """The same for the latest time that it can have died, if a trace proves that it did."""
    name: str = ""
    role: str = ""
    """What a program marks it as, such as `parameter`."""

    @property
    def device(self) -> str:
        return self.geometry.device

    def grow_to(self, nbytes: Int) -> None:
        if nbytes is not self.nbytes:
            self.nbytes = sym_max(self.nbytes, nbytes)

    def prove_freed(self, calls: int) -> None:
        """It is gone once that many calls have run."""
        self.freed_by = calls if self.freed_by is None else min(self.freed_by, calls)


@attrs.frozen
class View:
    geometry: Geometry
    buffer: Buffer


@attrs.define(eq=False)
class Label:
    name: str
    parent: Label | None = None
    children: list[Label | CostedCall] = attrs.Factory(list)
    seq_id: int = -1
    """Autograd's number, which ties a backward function to its forward call."""

    @property
    def stores_a_gradient(self) -> bool:
        return self.name == "torch::autograd::AccumulateGrad"

    @property
    def is_backward_function(self) -> bool:
        """Autograd's engine puts a second label around each."""
        return self.parent is not None and self.parent.name == _AUTOGRAD_STEP + self.name

    @property
    def regrows_storages(self) -> bool:
        """FSDP2 gives the unsharded parameters their memory back here, which no node shows."""
        return self.name.startswith("FSDP::all_gather_copy_out")

    @cached_property
    def is_compiled(self) -> bool:
        return any(label.name.startswith(_COMPILED) for label in self.outwards())

    @cached_property
    def is_in_backward_pass(self) -> bool:
        return any(label.name.startswith(_AUTOGRAD_STEP) for label in self.outwards())

    @cached_property
    def optimizer_step(self) -> Label | None:
        """The label that an optimizer puts around its step, if this is within one."""
        return next((label for label in self.outwards() if label.name.startswith("Optimizer.step#")), None)

    def outwards(self) -> Iterator[Label]:
        """Itself and the labels around it. The root, which stands for the whole run, is left out."""
        label = self
        while label.parent is not None:
            yield label
            label = label.parent


@attrs.define(eq=False)
class CostedCall:
    overload: str
    schema: Schema | None
    label: Label
    place: str
    """Where the user finds a top-level call."""
    arguments: list[Any] = attrs.Factory(list)
    """In the schema's order, with a `View` for each tensor."""
    results: list[Any] = attrs.Factory(list)
    children: list[CostedCall] = attrs.Factory(list)
    saved: list[Buffer] = attrs.Factory(list)
    """What it made for the backward pass, though no call inside it shows that."""
    is_work: bool = True
    """False in a program's `unobserved` block, whose calls take memory and nothing else."""
    is_spelled_out: bool = False
    """Whether an `unobserved` block has just repeated calls from inside it, which must not count twice."""
    part_of: CostedCall | None = None
    """For an unobserved call that a recorded program puts after another, on the same line, that other."""
    gap: str = ""
    """What a trace failed to record of it, if anything."""
    module: str = ""
    stated_cost: Cost | None = None
    """What a program says that it costs."""
    communication: tuple[tuple[str, Any], ...] = ()
    """What the labels inside a trace's collective say of it."""

    @cached_property
    def name(self) -> str:
        """Without the overload, and without `aten::`."""
        return self.overload.partition(".")[0].removeprefix("aten::")

    @property
    def stores_a_gradient(self) -> bool:
        """Whether its result is a parameter's gradient, or under FSDP2 this rank's shards of several."""
        is_shard = self.label.name.startswith("FSDP::post_backward_reduce") and "reduce_scatter" in self.name
        return is_shard or self.label.stores_a_gradient

    @cached_property
    def inputs(self) -> list[View]:
        return list(views_in(self.arguments))

    @cached_property
    def outputs(self) -> list[View]:
        return list(views_in(self.results))

    @property
    def declared(self) -> tuple[Argument, ...]:
        return self.schema.arguments if self.schema else ()

    def argument(self, *names: str) -> Any:
        """The first that has one of the names, or None."""
        return next((value for each, value in zip(self.declared, self.arguments) if each.name in names), None)

    def has(self, tag: Tag) -> bool:
        work = work_of(self.overload)
        return work is not None and tag in work.tags

    def inner_calls(self) -> Iterator[CostedCall]:
        """At any depth, parents first."""
        for child in self.children:
            yield child
            yield from child.inner_calls()

    def tensor(self, index: int) -> Geometry:
        """Of the argument at that position."""
        return _only_geometry(self.arguments[index : index + 1])

    def tensors(self, positions: slice) -> list[Geometry]:
        return [view.geometry for view in views_in(self.arguments[positions])]

    @property
    def result(self) -> Geometry:
        return _only_geometry(self.outputs[:1])


def _only_geometry(values: list[Any]) -> Geometry:
    if not values or not isinstance(values[0], View):
        raise UncostableError("its operands are not recorded")
    return values[0].geometry


def views_in(values: Iterable[Any]) -> Iterator[View]:
    for value in values:
        if isinstance(value, View):
            yield value
        elif isinstance(value, list):
            yield from views_in(value)


@attrs.frozen
class Assumption:
    """Something that a program relies on and cannot check."""

    text: str
    source: str


@attrs.frozen
class Measurements:
    """By top-level call, or by label for what happened under it but in no call."""

    device_time_ns: Mapping[CostedCall | Label, int] = attrs.Factory(dict)
    allocated: Mapping[CostedCall | Label, Mapping[str, int]] = attrs.Factory(dict)
    """By device, the most bytes that were in use."""


@attrs.frozen
class Workload:
    source: str
    env: ShapeEnv
    bindings: Mapping[str, int]
    root: Label
    calls: list[CostedCall]
    """The top-level ones, in the order in which they ran."""
    inputs: list[Buffer]
    """What was there before the first call, whether or not any call uses it."""
    warnings: tuple[str, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    has_exact_lifetimes: bool = False
    has_bounded_lifetimes: bool = False
    """As in a trace: a buffer dies some time between its last use and its `freed_by`."""
    has_data_flow: bool = True
    """False if it is unknown which tensor is which. Then there is no peak to predict."""
    measured: Measurements = attrs.Factory(Measurements)
    declared: Mapping[str, Symbol] = attrs.Factory(dict)
    """The symbols that a program declares."""
    world: World = attrs.Factory(World)

    @property
    def hints(self) -> dict[str, int]:
        """Of the symbols that have one and no value."""
        found = {name: symbol.hint for name, symbol in self.env.symbols.items() if name not in self.bindings}
        return {name: hint for name, hint in found.items() if hint is not None}
