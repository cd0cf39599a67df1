"""Bring a trace to the form in which PyTorch 2.13 writes one."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import attrs
from msgspec.structs import replace

from profiler.trace.model import BLANK_HEADER, PROCESS_NAME, SCHEMA, THREAD_NAME, Node, Trace, node_attrs
from profiler.trace.repair import UPGRADED_KEY
from profiler.trace.values import Operands, TensorValue, map_tensors


def upgraded(trace: Trace) -> Trace:
    """Strides that were never recorded are written as unknown."""
    nodes, header = trace.nodes, trace.header
    with trace.locating_errors():
        if trace.schema != SCHEMA:
            header = BLANK_HEADER | header | {"schema": SCHEMA, UPGRADED_KEY: trace.schema}
            nodes = list(map(_in_current_layout, nodes))
        if not trace.has_data_flow:
            ids = itertools.count(max(trace.by_id, default=0) + 1)
            nodes = [_with_own_ids(node, ids) for node in nodes]
    return attrs.evolve(trace, nodes=nodes, header=header)


def _in_current_layout(node: Node) -> Node:
    inputs, outputs = (
        operands if operands.strides is not None else replace(operands, strides=Operands.of(values).strides)
        for operands, values in ((node.inputs, node.arguments()), (node.outputs, node.results()))
    )
    by_name = {attr.name: attr for attr in (*node_attrs({}), *node.attrs)}
    name = PROCESS_NAME if node.is_process else THREAD_NAME if node.is_thread else node.name
    return replace(node, name=name, inputs=inputs, outputs=outputs, attrs=list(by_name.values()))


def _with_own_ids(node: Node, ids: Iterator[int]) -> Node:
    """Other tools would take tensors with one id in two nodes for one tensor."""
    new_ids = defaultdict(ids.__next__, {0: 0})

    def renumber(tensor: TensorValue) -> TensorValue:
        return replace(tensor, id=new_ids[tensor.id], storage_id=new_ids[tensor.storage_id])

    inputs, outputs = (
        Operands.of(map_tensors(renumber, each)) for each in (node.arguments(), node.results())
    )
    return replace(node, inputs=inputs, outputs=outputs)
