"""Turn aligned traces into the body of a program, one label or call at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs

from profiler.lifting.alignment import Row
from profiler.lifting.calls import CallWriter
from profiler.lifting.collectives import FittedAttrs, fit_attrs, group_attributes, world_attributes
from profiler.lifting.data_flow import DataFlow, Records, Variable
from profiler.lifting.data_sizes import DataSizes
from profiler.lifting.errors import UnsettledError
from profiler.lifting.inner_calls import InnerCalls
from profiler.lifting.numbers import Numbers
from profiler.lifting.operands import Operands, Use
from profiler.lifting.resizing import LabelSource
from profiler.lifting.sizes import Sizes
from profiler.lifting.spelling import is_made_only_if_needed
from profiler.lifting.storages import Storages
from profiler.lifting.unseen import UnseenTensors
from profiler.lifting.without_ids import SharedInputs
from profiler.trace import LABEL_SCOPE, Node, Trace, Value
from symshape.base import LimitError, UnsupportedError
from symshape.program import Function, Label, Names, Operand, Statement, Var

MAX_LABEL_DEPTH = 90
_LABEL_DEFAULTS = {
    "scope": LABEL_SCOPE,
    "seq_id": -1,
    "fw_tid": 0,
    "op_schema": "",
    "kernel_backend": "",
    "kernel_file": "",
}


@attrs.frozen
class Estimate:
    """A call, by its node in the first trace, of which some result was fitted and not derived."""

    node: int
    operator: str
    reason: str


@attrs.define
class _Block:
    """A label. Its body may hold blocks, and inner calls that a later backward pass may yet need."""

    nodes: tuple[Node, ...]
    attributes: dict[str, int | str]
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...] = ()
    body: list[Any] = attrs.Factory(list)
    fitted_attrs: FittedAttrs = attrs.Factory(list)


class Lifter:
    """It is the `Scope` of the top-level calls."""

    def __init__(self, traces: Sequence[Trace], sizes: Sizes) -> None:
        self.numbers = Numbers(sizes)
        self.estimates: list[Estimate] = []
        self.calls: dict[int, tuple[Node, ...]] = {}
        """The nodes of each top-level call, by the `id` of its statement."""
        self.labels: dict[int, LabelSource] = {}
        """By the `id` of the program's label."""
        self._traces = traces
        self._names = Names(reserved=sizes.names)
        self._data_flow = DataFlow[InnerCalls](len(traces))
        self._shared = None if all(trace.has_data_flow for trace in traces) else SharedInputs()
        self._storages = Storages([] if self._shared else traces)
        self._unseen = UnseenTensors(self.numbers, self._names, self._storages)
        self.data = DataSizes(sizes, self.numbers, self._names)
        self._operands = Operands(sizes, self.numbers, self.data, self._names)
        self._writer = CallWriter(self._operands, self.numbers, self.data, self._names)
        self._latest: list[Variable] = []
        self._blocks = [_Block((), {}, ())]

    def add(self, row: Row) -> None:
        self._close_labels(row.depth)
        self.body.extend(self._storages.frees_before(row.nodes[0]))
        if row.is_call:
            self._add_call(row.nodes)
        else:
            self._open_label(row.nodes)

    def finish(self) -> Function:
        """A trace does not say what the model returned, so the function returns the last new tensors."""
        self._close_labels(0)
        results = tuple(Var(variable.name) for variable in self._latest)
        result = results[0] if len(results) == 1 else results or None
        for variable in self._latest:
            self._storages.keep(variable)
        attributes = {"lifetimes": "unknown" if self._shared else "bounded", **world_attributes(self._traces)}
        body = self._statements(self._blocks[0].body)
        return Function("main", self._unseen.parameters, body, result, attributes=attributes)

    def _statements(self, body: list[Any]) -> Iterator[Statement]:
        for item in body:
            if isinstance(item, _Block):
                values: Any = {"inputs": item.inputs, "outputs": item.outputs}
                label = Label(item.nodes[0].name, self._statements(item.body), item.attributes, **values)
                self.labels[id(label)] = LabelSource(item.nodes[0], item.fitted_attrs)
                yield label
            elif isinstance(item, InnerCalls):
                if item.body:
                    yield Label(f"inside {item.calls[0].name}", item.body, is_observed=False)
            elif not self._storages.is_withdrawn(item):
                yield item

    @property
    def body(self) -> list[Any]:
        return self._blocks[-1].body

    def _open_label(self, nodes: tuple[Node, ...]) -> None:
        if len(self._blocks) > MAX_LABEL_DEPTH:
            raise LimitError(f"labels are nested deeper than the limit of {MAX_LABEL_DEPTH}")
        outer = self._blocks[-1]
        defaults: dict[str, Any] = _LABEL_DEFAULTS | {"tid": outer.nodes[0].tid if outer.nodes else 1}
        found = {key: nodes[0].attr(key, default) for key, default in defaults.items()}
        found["tid"] = max(found["tid"], 1)
        attributes = {key: value for key, value in found.items() if value != defaults[key]}
        inputs = self._label_values(nodes, Node.arguments)
        fitted = fit_attrs(nodes, self.numbers)
        self._blocks.append(_Block(nodes, attributes | group_attributes(nodes), inputs, fitted_attrs=fitted))
        outer.body.append(self._blocks[-1])

    def _close_labels(self, depth: int) -> None:
        while len(self._blocks) > depth + 1:
            self._blocks[-1].outputs = self._label_values(self._blocks[-1].nodes, Node.results)
            self._blocks.pop()

    def _label_values(self, nodes: tuple[Node, ...], side: Callable[[Node], list[Value]]) -> Any:
        """They change no call, so a label whose values cannot be settled shows none."""
        column, use = tuple(map(side, nodes)), Use(f"a value of {nodes[0]}")
        self._storages.focus(nodes)
        with suppress(UnsettledError, UnsupportedError):
            self._operands.require_alike(column, use.place)
            return self._operands.of(column, use, self)
        return ()

    def _add_call(self, nodes: tuple[Node, ...]) -> None:
        inner = InnerCalls(self._traces, nodes)

        def look_inside(arguments: list[Variable], records: Records, rules_only: bool) -> Variable | None:
            inner.arguments = arguments
            return self._made_inside(inner, records, rules_only)

        if self._shared:
            self._shared.begin_call()
        self._storages.focus(nodes)
        position = len(self.body)
        if_needed = is_made_only_if_needed(self._traces[0], nodes[0])
        written = self._writer.write(nodes, self, if_needed=if_needed, look_inside=look_inside)
        # It may read an argument that was made without a node, just now.
        self.body.insert(self.body.index(written.statement, position), inner)
        inner.arguments = written.arguments
        self._data_flow.note_inner_calls(self._traces, nodes, inner)
        for variable in written.results:
            self._data_flow.note(variable)
            self._storages.note(variable, variable.records)
        self.calls[id(written.statement)] = nodes
        self._note_estimate(nodes[0], written.opaque_reason)
        if written.statement.target and written.results:
            self._latest = written.results

    def _note_estimate(self, node: Node, reason: str | None) -> None:
        if reason:
            self.estimates.append(Estimate(node.id, node.overload, reason))

    def knows(self, records: Records) -> bool:
        return not self._shared and self._data_flow.find(records) is not None

    def variable_for(self, records: Records, name: str, place: str) -> Variable:
        if self._shared:
            return self._shared.take(records, lambda: self._unseen.new_input(records, name, place))
        if self._storages.is_allocated_unseen(records):
            self._data_flow.note_allocation(records)
        origin = self._data_flow.find(records)
        variable = origin if isinstance(origin, Variable) else self._first_use(origin, records, name, place)
        self._storages.note(variable, records)
        self._storages.keep(variable)
        return variable

    def _first_use(self, origin: InnerCalls | None, records: Records, name: str, place: str) -> Variable:
        variable = self._made_inside(origin, records) if origin else None
        if variable is None:
            variable = self._unseen.variable_for(records, name, place, self.body)
            if origin:
                self._note_estimate(origin.calls[0], "a tensor that it saves could not be derived")
        self._data_flow.note(
            variable if variable.records == records else attrs.evolve(variable, records=records)
        )
        return variable

    def _made_inside(self, inner: InnerCalls, records: Records, rules_only: bool = False) -> Variable | None:
        with inner.all_or_nothing():
            for nodes in inner.calls_for(records, rules_only):
                written = self._writer.write(nodes, _Inside(inner, self._unseen.new_input))
                inner.made += written.results
                self._note_estimate(nodes[0], written.opaque_reason)
        return inner.find(records)


@attrs.frozen
class _Inside:
    """The scope of the calls inside one call."""

    inner: InnerCalls
    new_input: Callable[[Records, str, str], Variable]

    @property
    def body(self) -> list[Any]:
        return self.inner.body

    def knows(self, records: Records) -> bool:
        return self.inner.find(records) is not None

    def variable_for(self, records: Records, name: str, place: str) -> Variable:
        return self.inner.find(records) or self.new_input(records, name, place)
