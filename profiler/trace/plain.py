"""Rewrite a trace as one of plain tensors, for whatever follows memory from call to call.

Fake tensors, meta tensors and wrappers such as DTensor have no address, so they all share one storage id.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import attrs
from msgspec.structs import replace

from profiler.trace.model import BACKWARD_SCOPE, Attr, Node, Trace, tensors_of
from profiler.trace.values import Operands, TensorValue, Value, map_tensors, tensors_in
from symshape.base import plural

_SUBCLASS_SCOPE = "PythonSubclass"
_SCOPES = (_SUBCLASS_SCOPE, "PythonDispatchMode")
_ALWAYS_ALLOCATE = frozenset(
    f"aten::{name}" for name in ("add", "mul", "mm", "addmm", "bmm", "convolution", "relu", "clone", "cat")
)
_UNDECLARED_VIEWS = ("aten::_unsafe_view", "_c10d_functional::_wrap_tensor_autograd")
_GLOBAL_SHAPES = (
    "calls on tensor subclasses count at the shapes that these report, which for a DTensor are the global"
    " ones; for one rank's figures, use an execution trace or `symprof record`"
)
_NODES_SAMPLED = 50
_FIRST_NEW_ID = 1 << 48
_NOTHING = Operands.of([])


class PlainTrace(NamedTuple):
    trace: Trace
    notes: tuple[str, ...] = ()
    """What was changed that a user should know."""


def plain(trace: Trace) -> PlainTrace:
    """Each storage gets an id of its own. A call on wrappers gives way to the calls that they make.

    What fake tensors compute on the meta device is left out, since a real run would not do it.
    """
    if not trace.has_data_flow:
        has_subclasses = any(node.name == _SUBCLASS_SCOPE for node in trace.nodes)
        return PlainTrace(trace, (_GLOBAL_SHAPES,) if has_subclasses else ())
    with trace.locating_errors():
        null_ids = _null_storage_ids(trace)
        if not null_ids:
            return PlainTrace(trace)
        rewriter = _Rewriter(trace, null_ids)
        for root in trace.children(None):
            rewriter.visit(root, root.parent)
    calls = plural(rewriter.unwrapped, "call")
    note = f"in place of {calls} on DTensors or other wrappers, the calls on their local tensors count"
    return PlainTrace(attrs.evolve(trace, nodes=rewriter.nodes), (note,) if rewriter.unwrapped else ())


def _null_storage_ids(trace: Trace) -> set[int]:
    """One shows where a new result has an operand's storage id, or where a subclass never uses its own."""
    found: set[int] = set()
    allocating = (node for node in trace.nodes if node.name in _ALWAYS_ALLOCATE and "!" not in node.op_schema)
    for node in itertools.islice(allocating, _NODES_SAMPLED):
        found |= _storage_ids(node.arguments()) & _storage_ids(node.results())
    for node in itertools.islice((node for node in trace.nodes if node.is_aten), _NODES_SAMPLED):
        given = tensors_of(node)
        if "(a" not in node.op_schema and len({each.id for each in given}) > len(_storage_ids([*given])):
            found |= {each.storage_id for each in given if each.device == "meta"}
    for node in itertools.islice(
        (each for each in trace.nodes if each.name == _SUBCLASS_SCOPE), _NODES_SAMPLED
    ):
        own, used = _storage_ids(node.arguments()), [each.arguments() for each in trace.children(node)]
        if len(own) == 1 and _storage_ids([*used]):
            found |= own - _storage_ids([*used])
    return found


def _storage_ids(values: list[Value]) -> set[int]:
    return {each.storage_id for each in tensors_in(values) if each.has_storage}


def _look(tensor: TensorValue) -> Hashable:
    return tensor.dtype, tensor.shape, tensor.strides, tensor.offset


class _Addresses:
    """New storage ids. A tensor keeps its own for as long as its id and its metadata go together."""

    def __init__(self, null_ids: set[int]) -> None:
        self.saved: Mapping[Hashable, int] = {}
        """The storages of the forward call whose backward function is running, by their tensors' look."""
        self._null_ids = null_ids
        self._new_ids = itertools.count(_FIRST_NEW_ID)
        self._latest: dict[int, TensorValue] = {}

    def lacking(self, values: list[Value]) -> list[TensorValue]:
        return [each for each in tensors_in(values) if each.storage_id in self._null_ids and each.numel != 0]

    def knows(self, tensor: TensorValue) -> bool:
        return tensor.id in self._latest and _look(self._latest[tensor.id]) == _look(tensor)

    def argument(self, tensor: TensorValue) -> TensorValue:
        known = self._latest[tensor.id].storage_id if self.knows(tensor) else self.saved.get(_look(tensor))
        return self._place(tensor, known)

    def result(self, tensor: TensorValue, seen_in_call: set[int], base: int | None) -> TensorValue:
        last = self._latest.get(tensor.id) if tensor.id in seen_in_call else None
        return self._place(tensor, last.storage_id if last else base)

    def forget(self, tensor_ids: set[int]) -> None:
        for each in tensor_ids:
            self._latest.pop(each, None)

    def _place(self, tensor: TensorValue, storage_id: int | None) -> TensorValue:
        if not self.lacking([tensor]):
            return tensor
        self._latest[tensor.id] = replace(tensor, storage_id=storage_id or next(self._new_ids))
        return self._latest[tensor.id]


class _Rewriter:
    def __init__(self, trace: Trace, null_ids: set[int]) -> None:
        self.nodes: list[Node] = []
        self.unwrapped = 0
        self._trace = trace
        self._addresses = _Addresses(null_ids)
        self._storages_by_seq_id: defaultdict[int, dict[Hashable, int]] = defaultdict(dict)
        results = (each for node in trace.nodes for each in self._addresses.lacking(node.results()))
        self._has_fakes = any(each.device != "meta" for each in results)

    def visit(self, node: Node, parent: int) -> None:
        lacking = self._without_address(node)
        if lacking and node.is_call and self._reaches_a_wrapper(node):
            self.unwrapped += 1
            for call in self._local_calls(node):
                numbered = [Attr.of("seq_id", node.attr("seq_id", -1)), *call.attrs]
                self.visit(replace(call, attrs=numbered), parent)
        elif self._has_fakes and (_is_on_meta(node) or (lacking and node.name in _SCOPES)):
            self._skip(node)
        elif node.is_call or all(map(self._addresses.knows, lacking)):
            self._keep(node, parent)
        else:
            self._keep(replace(node, inputs=_NOTHING), parent)

    def _keep(self, node: Node, parent: int) -> None:
        addresses, seq_id, kept = self._addresses, node.attr("seq_id", -1), len(self.nodes)
        if node.scope == BACKWARD_SCOPE:
            addresses.saved = self._storages_by_seq_id[seq_id]
        arguments = map_tensors(addresses.argument, node.arguments())
        for child in self._trace.children(node):
            self.visit(child, node.id)
        if node.scope == BACKWARD_SCOPE:
            addresses.saved = {}
        results = self._results(node, arguments, self.nodes[kept:] if node.is_call else [])
        if node.is_call and seq_id >= 0:
            storages = {_look(each): each.storage_id for each in tensors_in(arguments + results)}
            self._storages_by_seq_id[seq_id] |= storages
        if addresses.lacking(node.arguments() + node.results()):
            node = replace(node, inputs=Operands.of(arguments), outputs=Operands.of(results))
        self.nodes.append(replace(node, parent=parent))

    def _results(self, node: Node, arguments: list[Value], inside: list[Node]) -> list[Value]:
        given = list(tensors_in(arguments))
        may_alias = "(a" in node.op_schema.partition("->")[2] or node.name in _UNDECLARED_VIEWS
        base = given[0].storage_id if given and may_alias else None
        seen = _ids(arguments).union(*(_ids(each.results()) for each in inside))
        return map_tensors(lambda each: self._addresses.result(each, seen, base), node.results())

    def _skip(self, root: Node) -> None:
        """Its new tensors have taken the addresses of old ones."""
        for node in (root, *(node for _, node in self._trace.walk(root))):
            self._addresses.forget(_ids(node.results()) - _ids(node.arguments()))

    def _reaches_a_wrapper(self, call: Node) -> bool:
        return any(self._is_scope_of_wrapper(node) for _, node in self._trace.walk(call))

    def _is_scope_of_wrapper(self, node: Node) -> bool:
        """A fake tensor's own scope repeats the call, or makes it on the meta device.

        Under a mode, a wrapper answers within the mode's scope, by the same operator on other tensors.
        """
        if node.name not in _SCOPES or not self._without_address(node):
            return False
        inside, call = self._trace.children(node), self._trace.parent(node)
        others = [each for each in inside if each.inputs != node.inputs and not _is_on_meta(each)]
        if node.name == _SUBCLASS_SCOPE:
            return bool(others) or not inside
        name = call.name.rpartition("::")[2] if call else ""  # Autograd's own `detach` has no namespace.
        repeats = (each for each in others if each.name.rpartition("::")[2] == name)
        return any(tensor.device != "meta" for each in repeats for tensor in self._without_address(each))

    def _without_address(self, node: Node) -> list[TensorValue]:
        return self._addresses.lacking(node.arguments())

    def _local_calls(self, node: Node) -> Iterator[Node]:
        """DTensor first makes a new call on fake tensors of the global shapes, which are left out."""
        is_answering = self._is_scope_of_wrapper(node)
        probes: set[int] = set()
        for child in self._trace.children(node):
            lacking = {each.id for each in self._without_address(child)}
            made = {each.id for each in self._addresses.lacking(child.results())}
            if made and (lacking <= probes if lacking else child.name == "aten::empty_strided"):
                probes |= made
            elif child.is_call and (is_answering or not lacking):
                probes -= made
                yield child
            else:
                yield from self._local_calls(child)


def _ids(values: list[Value]) -> set[int]:
    return {each.id for each in tensors_in(values)}


def _is_on_meta(node: Node) -> bool:
    return node.is_call and {each.device for each in tensors_of(node)} == {"meta"}
