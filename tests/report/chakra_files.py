"""Read an export with Chakra's own reader, and assert all that ASTRA-sim needs and that reader does not."""

import json
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

import pytest

COMPUTE, SEND, RECEIVE, COLLECTIVE = 4, 5, 6, 7
KINDS = {0: "all_reduce", 2: "all_gather", 5: "broadcast", 6: "all_to_all", 7: "reduce_scatter"}
_FIELDS = {
    "is_cpu_op": "bool_val",
    "num_ops": "int64_val",
    "tensor_size": "uint64_val",
    "comm_type": "int64_val",
    "comm_size": "int64_val",
    "pg_name": "string_val",
    "uncosted": "string_val",
    **dict.fromkeys(("comm_src", "comm_dst", "comm_tag"), "int32_val"),
}


def read_rank(path):
    schema = pytest.importorskip("chakra.schema.protobuf.et_def_pb2")
    reader = pytest.importorskip("chakra.src.third_party.utils.protolib")
    assert not path.read_bytes().startswith(b"\x1f\x8b")
    nodes = []
    with reader.openFileRd(str(path)) as file:
        header = schema.GlobalMetadata()
        assert reader.decodeMessage(file, header) and header.version
        while reader.decodeMessage(file, node := schema.Node()):
            assert all(each.WhichOneof("value") == _FIELDS[each.name] for each in node.attr)
            values = {each.name: getattr(each, _FIELDS[each.name]) for each in node.attr}
            fields = {"id": node.id, "name": node.name, "type": node.type, "duration": node.duration_micros}
            nodes.append(SimpleNamespace(**fields, **values, deps={*node.data_deps, *node.ctrl_deps}))
        assert not file.read()
    return nodes


def read_export(prefix, size):
    """The nodes of each rank, and the groups."""
    assert len(list(prefix.parent.glob(f"{prefix.name}.*.et"))) == size
    ranks = [read_rank(Path(f"{prefix}.{rank}.et")) for rank in range(size)]
    groups = json.loads(Path(f"{prefix}.groups.json").read_text())
    assert all(name.isdecimal() and int(name) > 0 for name in groups)
    for nodes in ranks:
        _check_nodes(nodes)
    _check_that_every_rank_finishes(ranks, {"0": list(range(size)), **groups})
    return ranks, groups


def _check_nodes(nodes):
    ids = {node.id for node in nodes}
    assert len(ids) == len(nodes) > 0
    for node in nodes:
        assert node.deps <= ids
        if node.type == COMPUTE:
            assert node.num_ops >= 1 and node.tensor_size >= 1 and isinstance(node.is_cpu_op, bool)
        else:
            assert node.type in (SEND, RECEIVE, COLLECTIVE)
            assert node.is_cpu_op is False and node.comm_size >= 1
        if node.type == COLLECTIVE:
            assert node.comm_type in KINDS
            assert node.duration >= 1 or KINDS[node.comm_type] != "broadcast"


def _check_that_every_rank_finishes(ranks, groups):
    """In one graph of all ranks, a collective waits for every member, and a receive for its send."""
    graph, messages = {}, Counter()
    for rank, nodes in enumerate(ranks):
        seen = Counter()
        for node in nodes:
            deps = graph[rank, node.id] = {(rank, each) for each in node.deps}
            if node.type == COLLECTIVE:
                assert rank in groups[node.pg_name]
                seen[node.pg_name] += 1
                meeting = node.pg_name, seen[node.pg_name], node.comm_type, node.comm_size
                graph.setdefault(meeting, set()).update(deps)
                deps.add(meeting)
                messages[meeting] += 1
            elif node.type != COMPUTE:
                assert rank == (node.comm_src if node.type == SEND else node.comm_dst)
                assert node.comm_src != node.comm_dst
                channel = "message", node.comm_src, node.comm_dst, node.comm_tag, node.comm_size
                messages[channel] += 1 if node.type == SEND else -1
    for key, count in messages.items():
        assert count == (0 if key[0] == "message" else len(groups[key[0]]))
    TopologicalSorter(graph).prepare()
    _check_that_receives_are_answered(ranks)


def _check_that_receives_are_answered(ranks):
    done, in_flight = [set() for _ in ranks], Counter()
    while sum(_advance(nodes, finished, in_flight) for nodes, finished in zip(ranks, done)):
        pass
    assert all(len(finished) == len(nodes) for nodes, finished in zip(ranks, done))


def _advance(nodes, finished, in_flight):
    before = len(finished)
    for node in nodes:
        if node.id in finished or not node.deps <= finished:
            continue
        if node.type in (SEND, RECEIVE):
            channel = node.comm_src, node.comm_dst, node.comm_tag, node.comm_size
            if node.type == RECEIVE and not in_flight[channel]:
                continue
            in_flight[channel] += 1 if node.type == SEND else -1
        finished.add(node.id)
    return len(finished) - before


def check_totals(nodes, report):
    """Only the least value of 1 sets a node apart from its call."""
    costs = [cost for cost in report.members.values() if cost.bytes_moved or sum(cost.flops) or cost.reason]
    computing = [node for node in nodes if node.type == COMPUTE]
    raised = sum(not sum(cost.flops) for cost in costs), sum(not cost.bytes_moved for cost in costs)
    assert sum(node.num_ops for node in computing) - raised[0] == report.flops + report.attention_flops
    assert sum(node.tensor_size for node in computing) - raised[1] == report.bytes_moved
    sent, reported = Counter(), Counter()
    for node in nodes:
        if node.type == COLLECTIVE:
            sent[KINDS[node.comm_type]] += node.comm_size
    for each in report.collectives:
        reported[each.kind] += each.nbytes
    assert sent == reported


def ancestors(nodes, node):
    by_id, found, pending = {each.id: each for each in nodes}, set(), set(node.deps)
    while pending:
        found.add(id := pending.pop())
        pending |= by_id[id].deps - found
    return [by_id[id].name for id in sorted(found)]
