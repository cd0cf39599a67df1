"""A trace's workload: its tree of labels and calls, with each tensor traced to its allocation."""

import bisect
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Literal

import attrs

from profiler.costs.allocations import Allocations
from profiler.costs.fsdp import hold_as_fsdp_does
from profiler.costs.measurements import measurements_of, notes_on
from profiler.costs.workload import Buffer, CostedCall, Geometry, Label, View, Workload
from profiler.costs.world import communication_facts, world_of_trace
from profiler.replay.values import number_operands, recorded_schema
from profiler.trace import LIST_CAP, Dim, Node, TensorValue, Trace, Value, tensors_in
from profiler.trace.model import ERROR_ATTR, MODULE_ATTR
from profiler.trace.plain import plain
from profiler.trace.values import UNKNOWN
from symshape.base import InputError, Position, did_you_mean, shorten
from symshape.dims import Int, ShapeEnv, instantiate, parse_expr, symbols_of
from symshape.ops import Schema
from symshape.tensor import INT64_MAX, MAX_RANK, SymbolicStatus

_MAX_ITEMSIZE = 16
_BufferFinder = Callable[[TensorValue, Geometry], Buffer | None]


def workload_of_trace(trace: Trace, bindings: Mapping[str, int]) -> Workload:
    trace, changes = plain(trace)
    return workload_of_plain_trace(trace, bindings, changes)


def workload_of_plain_trace(
    trace: Trace, bindings: Mapping[str, int], notes: tuple[str, ...] = ()
) -> Workload:
    """Its calls are `trace.top_level_calls()`."""
    root, sizes = Label(""), _Sizes(bindings)
    owners: dict[int, CostedCall | Label] = {}
    found = sorted(_top_level_calls(trace, None, root, owners), key=lambda pair: pair[0].id)
    saves = any(node.attr("seq_id", -1) >= 0 for node, _ in found)
    has_backward = any(call.label.is_in_backward_pass for _, call in found)
    reader = _Reader(trace, sizes, Allocations(sees_every_holder=has_backward or not saves))
    with trace.locating_errors():
        for node, call in found:
            reader.fill(node, call, is_top_level=True)
    sizes.require_bindings_used(Position(trace.source))
    inputs, makers = reader.allocations.inputs, _forward_calls(found)
    for buffer, user in reader.allocations.saved:
        (makers[user].saved if user in makers else inputs).append(buffer)
    calls, measured = [call for _, call in found], measurements_of(trace, owners, root)
    hold_as_fsdp_does(root, calls)
    notes += tuple(notes_on(trace, measured))
    workload = Workload(
        trace.source, sizes.env, bindings, root, calls, inputs, notes, world=world_of_trace(trace)
    )
    flows = trace.has_data_flow
    return attrs.evolve(workload, has_bounded_lifetimes=flows, has_data_flow=flows, measured=measured)


def _forward_calls(found: list[tuple[Node, CostedCall]]) -> dict[CostedCall, CostedCall]:
    """For each call of a backward function, the call that it differentiates, if the trace has that.

    Where calls have no sequence numbers, the last one before the backward pass stands in.
    """
    is_numbered = any(node.attr("seq_id", -1) >= 0 for node, _ in found)
    numbers: list[int] = []
    forward: list[CostedCall] = []
    makers = {}
    for node, call in found:
        number = node.attr("seq_id", -1)
        if not call.label.is_in_backward_pass:
            if not is_numbered or number >= (numbers[-1] if numbers else 0):
                numbers.append(number)
                forward.append(call)
        elif earlier := bisect.bisect_right(numbers, call.label.seq_id):
            makers[call] = forward[earlier - 1]
    return makers


def _new_call(node: Node, label: Label, place: str) -> CostedCall:
    schema = recorded_schema(node.op_schema)
    return CostedCall(
        node.overload, schema, label, place, gap=_gap(node, schema), module=node.attr(MODULE_ATTR, "")
    )


def _gap(node: Node, schema: Schema | None) -> str:
    if node.attr(ERROR_ATTR, ""):
        return "it did not return"
    if schema and len(node.inputs.values) < len(schema.arguments):
        return "its operands are not recorded"
    if any(type(value) is list and len(value) == LIST_CAP for value in node.inputs.values):
        return f"PyTorch cut a list off after {LIST_CAP:,} elements"
    return ""


def _top_level_calls(
    trace: Trace, under: Node | None, label: Label, owners: dict[int, CostedCall | Label]
) -> Iterator[tuple[Node, CostedCall]]:
    """Builds the labels on its way, and notes them and the calls in `owners`. No call has operands yet."""
    for node in trace.children(under):
        if node.is_process or node.is_thread:
            yield from _top_level_calls(trace, node, label, owners)
        elif node.is_call:
            call = owners[node.id] = _new_call(node, label, f"node {node.id}")
            label.children.append(call)
            yield node, call
        else:
            inner = owners[node.id] = Label(node.name, label, seq_id=node.attr("seq_id", -1))
            label.children.append(inner)
            yield from _top_level_calls(trace, node, inner, owners)


class _Sizes:
    """A trace records no range, so each symbol is taken to be at least 1."""

    def __init__(self, bindings: Mapping[str, int]) -> None:
        self.env = ShapeEnv()
        self._bindings = bindings
        self._symbols: dict[str, Int] = {}
        self._by_text: dict[str, Int] = {}

    def all_of(self, dims: tuple[Dim, ...] | None) -> tuple[Int, ...] | None:
        """None if one is unknown, or if no tensor could have them."""
        if dims is None or UNKNOWN in dims or len(dims) > MAX_RANK:
            return None
        sizes = tuple(dim if isinstance(dim, int) else self._parse(dim) for dim in dims)
        return sizes if all(0 <= size <= INT64_MAX for size in sizes if isinstance(size, int)) else None

    def _parse(self, text: str) -> Int:
        if text not in self._by_text:
            expr = parse_expr(text)
            for name in sorted(symbols_of(expr) - self._symbols.keys()):
                is_bound = name in self._bindings
                self._symbols[name] = self._bindings[name] if is_bound else self.env.symbol(name, min=1)
            self._by_text[text] = instantiate(expr, self._symbols)
        return self._by_text[text]

    def require_bindings_used(self, where: Position) -> None:
        for name, value in self._bindings.items():
            if name not in self._symbols:
                advice = "; `symprof lift` makes a program with symbols from traces at two sizes"
                if self._symbols:
                    advice = did_you_mean(name, self._symbols)
                    advice += f"; it has {shorten(', '.join(self._symbols), 200)}"
                raise InputError("unknown-symbol", f"the trace has no symbol {shorten(name)}{advice}", where)
            if value < 0:
                raise InputError("bad-binding", f"{name} cannot be {value}: it is a size", where)


class _Reader:
    def __init__(self, trace: Trace, sizes: _Sizes, allocations: Allocations) -> None:
        self.allocations = allocations
        self._trace = trace
        self._sizes = sizes
        self._operands: dict[Hashable, list[list[Any]]] = {}
        self._geometries: dict[Hashable, Geometry] = {}

    def fill(self, node: Node, call: CostedCall, *, is_top_level: bool = False) -> None:
        if not self._trace.has_data_flow:
            self._fill_alone(node, call)
            return
        allocations = self.allocations
        began, arguments = allocations.begin_call(is_top_level), node.arguments()
        declared = call.declared if is_top_level else ()
        outs = list(tensors_in(value for each, value in zip(declared, arguments) if each.is_out))

        def argument(record: TensorValue, geometry: Geometry) -> Buffer | None:
            return allocations.of_argument(record, geometry, call, is_top_level, record in outs)

        def result(record: TensorValue, geometry: Geometry) -> Buffer | None:
            return allocations.of_result(record, geometry, call, began)

        call.arguments = self._convert(arguments, _statuses(node, "input"), argument)
        self._fill_children(node, call)
        call.results = self._convert(node.results(), _statuses(node, "output"), result)

    def _fill_alone(self, node: Node, call: CostedCall) -> None:
        """Where ids hold only within a node. The reader gives like calls the very same operands."""
        buffers: dict[int, Buffer] = {}

        def buffer(record: TensorValue, geometry: Geometry) -> Buffer:
            return buffers.setdefault(record.storage_id or -record.id, Buffer(geometry, geometry.extent))

        key = id(node.inputs), id(node.outputs), node.op_schema
        if key not in self._operands:
            arguments = node.arguments()
            if call.schema and len(list(tensors_in(arguments))) > 1:
                numbers = number_operands(call.schema, arguments)
                arguments = [None if index in numbers else each for index, each in enumerate(arguments)]
            self._operands[key] = self._convert([arguments, node.results()], iter(()), buffer)
        call.arguments, call.results = self._operands[key]
        self._fill_children(node, call)

    def _fill_children(self, node: Node, call: CostedCall) -> None:
        for child in self._trace.children(node):
            if child.is_call:
                call.children.append(_new_call(child, call.label, call.place))
                self.fill(child, call.children[-1])
            else:
                call.communication += tuple(communication_facts(child))
                self._fill_children(child, call)

    def _convert(self, value: Value, statuses: Iterator[SymbolicStatus], find_buffer: _BufferFinder) -> Any:
        if isinstance(value, list | tuple):
            return [self._convert(item, statuses, find_buffer) for item in value]
        if not isinstance(value, TensorValue):
            return value
        if not value.is_defined:
            return None
        apparent = SymbolicStatus.DEFINITELY_NOT if value.is_concrete else SymbolicStatus.MAYBE
        geometry = self._geometry(value, next(statuses, apparent))
        buffer = find_buffer(value, geometry)
        return None if buffer is None else View(geometry, buffer)

    def _geometry(self, record: TensorValue, status: SymbolicStatus) -> Geometry:
        key = record.dtype, record.device, record.shape, record.strides, record.offset, status
        if key not in self._geometries:
            self._geometries[key] = self._read_geometry(record, status)
        return self._geometries[key]

    def _read_geometry(self, record: TensorValue, status: SymbolicStatus) -> Geometry:
        # PyTorch gives a symbolic tensor no storage and the shape of a scalar.
        is_recorded = (record.has_storage or record.shape) and 0 <= record.itemsize <= _MAX_ITEMSIZE
        sizes = self._sizes.all_of(record.shape) if is_recorded else None
        strides = self._sizes.all_of(record.strides)
        (offset,) = self._sizes.all_of((record.offset,)) or (0,)
        return Geometry(
            str(record.dtype),
            record.itemsize,
            record.device,
            sizes,
            strides if sizes is not None and len(strides or ()) == len(sizes) else None,
            offset,
            status,
            is_sparse=sizes is not None and not record.has_storage,
        )


def _statuses(node: Node, side: Literal["input", "output"]) -> Iterator[SymbolicStatus]:
    """None unless recorded, which saves decoding each node of a real trace twice."""
    return iter(node.statuses(side) if node.attr(f"{side}_status") else ())
