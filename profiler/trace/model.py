"""A trace: a header, and nodes that form a tree through their parents' ids."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

import attrs
import msgspec

from profiler.trace.values import Operands, TensorValue, Value, tensors_in
from symshape.base import InputError, Position, shorten
from symshape.tensor import SymbolicStatus

SCHEMA = "1.1.1-chakra.0.0.4"
BLANK_HEADER = {"schema": SCHEMA, "pid": 0, "time": "", "start_ts": 0, "finish_ts": 0}
PROCESS_ID = 1
PROCESS_NAME = "[pytorch|profiler|execution_trace|process]"
THREAD_NAME = "[pytorch|profiler|execution_trace|thread]"

ERROR_ATTR = "error"  # What the mock observer puts on a call that did not return.
ESTIMATE_ATTR = "estimate"  # On a node that no rule derived; says which part of it is estimated.
DEVICE_TIME_ATTR = "device_time_ns"  # Of the kernels that the node launched itself.
ALLOCATED_ATTR = "allocated:"  # And a device: the most bytes in use at one of the node's own memory events.
MODULE_ATTR = "module"  # The dotted name of the module that made the call.
DATA_FLOW_KEY = "data_flow"  # False in the header if no id of a tensor holds beyond one call.
PROFILER_KEY = "torch_profiler"  # In the header of a trace that was read from torch.profiler's.
ANY_SCHEMA = "(...) -> ..."  # After the name of an operator whose schema is unknown.
RECORD_SHAPES = "record them with torch.profiler.profile(record_shapes=True)"

OPERATOR_NAME = re.compile(r"\w+::\w+")
READS_AN_ELEMENT = ("aten::item", "aten::_local_scalar_dense")

OPERATOR_SCOPE = 0
BACKWARD_SCOPE = 1
LABEL_SCOPE = 7

_STATUSES = {status.value: status for status in SymbolicStatus}
_STANDARD_ATTRS: dict[str, int | str] = {
    "rf_id": 0,
    "fw_parent": 0,
    "seq_id": -1,
    "scope": OPERATOR_SCOPE,
    "tid": 1,
    "fw_tid": 0,
    "op_schema": "",
    "kernel_backend": "",
    "kernel_file": "",
    "tensor_range": "",
}


class Attr(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    name: str
    type: str
    value: Any
    extra: dict[str, Any] | None = msgspec.field(default=None, name="<unknown fields>")

    @classmethod
    def of(cls, name: str, value: int | str) -> "Attr":
        integer_type = "int64" if name == "seq_id" else "uint64"
        return cls(name, "string" if isinstance(value, str) else integer_type, value)


def node_attrs(attributes: Mapping[str, int | str]) -> list[Attr]:
    """The ten attrs of PyTorch 2.13, of which `rf_id` is the first, and any further ones after them."""
    return [Attr.of(name, value) for name, value in {**_STANDARD_ATTRS, **attributes}.items()]


class Node(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """One call, label, thread or process."""

    id: int
    name: str
    parent: int = msgspec.field(name="ctrl_deps")
    inputs: Operands
    outputs: Operands
    attrs: list[Attr]
    extra: dict[str, Any] | None = msgspec.field(default=None, name="<unknown fields>")

    @classmethod
    def of(
        cls,
        id: int,
        name: str,
        parent: int,
        arguments: Sequence[Value] = (),
        results: Sequence[Value] = (),
        attributes: Mapping[str, int | str] | None = None,
    ) -> "Node":
        return cls(
            id, name, parent, Operands.of(arguments), Operands.of(results), node_attrs(attributes or {})
        )

    def __str__(self) -> str:
        return f"node {self.id} ({shorten(self.name)})"

    def attr(self, name: str, default: Any = None) -> Any:
        """An attr's value. If a default is given, it also stands in for a value of another type."""
        for attr in self.attrs:
            if attr.name == name:
                return attr.value if default is None or type(attr.value) is type(default) else default
        return default

    @property
    def scope(self) -> int:
        return int(self.attr("scope", OPERATOR_SCOPE))

    @property
    def tid(self) -> int:
        return int(self.attr("tid", 0))

    @property
    def op_schema(self) -> str:
        """Empty for whatever is not an operator."""
        return str(self.attr("op_schema", ""))

    @property
    def overload(self) -> str:
        """Such as `aten::add.Tensor`; the bare name for a default overload and for a label."""
        return self.op_schema.partition("(")[0] or self.name

    @property
    def is_aten(self) -> bool:
        return self.name.startswith("aten::")

    @property
    def is_call(self) -> bool:
        """Whether it calls an operator, of any library, or launches a compiled kernel."""
        return self.is_aten or bool(self.op_schema or self.attr("kernel_backend", ""))

    @property
    def is_gloo_work(self) -> bool:
        """A worker thread writes it, whenever it gets to run, under the caller's `tid`."""
        return self.name.startswith("gloo:")

    @property
    def is_process(self) -> bool:
        return self.name.startswith("[pytorch|profiler|") and self.name.endswith("|process]")

    @property
    def is_thread(self) -> bool:
        return self.name.startswith("[pytorch|profiler|") and self.name.endswith("|thread]")

    def arguments(self) -> list[Value]:
        """The inputs, decoded afresh, in the schema's order with keyword arguments included."""
        return self._decode(self.inputs, "inputs")

    def results(self) -> list[Value]:
        return self._decode(self.outputs, "outputs")

    def statuses(self, side: Literal["input", "output"]) -> list[SymbolicStatus]:
        """The symbolic status of each of `tensors_in` the arguments or the results.

        Only the three-state observer records them. Elsewhere a tensor is taken as it appears.
        """
        tensors = list(tensors_in(self.arguments() if side == "input" else self.results()))
        recorded = self.attr(f"{side}_status", "").split(",")
        if len(recorded) == len(tensors) and all(word in _STATUSES for word in recorded):
            return [_STATUSES[word] for word in recorded]
        return [_STATUSES["definitely_not" if tensor.is_concrete else "maybe"] for tensor in tensors]

    def _decode(self, operands: Operands, side: str) -> list[Value]:
        try:
            return operands.decode()
        except InputError as error:
            error.operator = f"{side} of {self}"
            raise


def tensors_of(node: Node) -> list[TensorValue]:
    """Those that it takes, and then those that it returns."""
    return list(tensors_in(node.arguments() + node.results()))


def process_node() -> Node:
    return Node.of(PROCESS_ID, PROCESS_NAME, PROCESS_ID, attributes={"scope": LABEL_SCOPE, "tid": 0})


def thread_node(id: int, tid: int, parent: int = PROCESS_ID) -> Node:
    return Node.of(id, THREAD_NAME, parent, attributes={"scope": LABEL_SCOPE, "tid": tid})


def timestamp() -> int:
    return time.monotonic_ns() // 1_000_000


def new_header() -> dict[str, Any]:
    now = timestamp()
    clock = time.strftime("%Y-%m-%d %H:%M:%S")
    return {"schema": SCHEMA, "pid": os.getpid(), "time": clock, "start_ts": now, "finish_ts": now}


@attrs.frozen
class Problem:
    """Something wrong with a trace: what, where, and what probably led to it."""

    code: str
    message: str
    cause: str
    node: int | None = None
    line: int | None = None


@attrs.frozen(repr=False)
class Trace:
    """An execution trace. Do not change its nodes: the tree is worked out once."""

    nodes: list[Node]
    """In file order, in which PyTorch puts children before their parents."""
    header: dict[str, Any] = attrs.Factory(new_header)
    """Every top-level key but `nodes`."""
    source: str = "<trace>"
    problems: tuple[Problem, ...] = ()
    """The damage that reading found, and repaired as far as it could."""
    nodes_read: int = attrs.Factory(lambda self: len(self.nodes), takes_self=True)
    """How many nodes the file held, before repairs added or dropped any."""

    def __repr__(self) -> str:
        return f"<Trace {self.source}: {len(self.nodes)} nodes>"

    @property
    def schema(self) -> str:
        return str(self.header["schema"])

    @property
    def has_data_flow(self) -> bool:
        """Whether a tensor keeps its id from one call to the next."""
        return self.header.get(DATA_FLOW_KEY) is not False

    @property
    def profiler_facts(self) -> dict[str, Any]:
        """Empty unless it is torch.profiler's. Then its results are derived, not recorded."""
        facts = self.header.get(PROFILER_KEY)
        return facts if isinstance(facts, dict) else {}

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Name this file in the errors of values that cannot be decoded."""
        try:
            yield
        except InputError as error:
            error.where = error.where or Position(self.source)
            raise

    @cached_property
    def by_id(self) -> dict[int, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def _children(self) -> dict[int | None, list[Node]]:
        children: dict[int | None, list[Node]] = {}
        by_id = self.by_id
        for node in sorted(self.nodes, key=attrgetter("id")):
            has_parent = node.parent != node.id and node.parent in by_id
            children.setdefault(node.parent if has_parent else None, []).append(node)
        return children

    def parent(self, node: Node) -> Node | None:
        return None if node.parent == node.id else self.by_id.get(node.parent)

    def children(self, node: Node | None) -> Sequence[Node]:
        """In call order. The children of None are the roots: in a sound trace, the process alone."""
        return self._children.get(None if node is None else node.id, ())

    def walk(self, under: Node | None = None, *, into_calls: bool = True) -> Iterator[tuple[int, Node]]:
        """The depth and the node of each descendant, parents first, one thread after another."""
        pending = [(0, node) for node in reversed(self.children(under))]
        while pending:
            depth, node = pending.pop()
            yield depth, node
            if into_calls or not node.is_call:
                pending += [(depth + 1, child) for child in reversed(self._children.get(node.id, ()))]

    def top_level_calls(self) -> list[Node]:
        """The calls that are inside no other call, in call order across all threads."""
        calls = [node for _, node in self.walk(into_calls=False) if node.is_call]
        return sorted(calls, key=attrgetter("id"))
