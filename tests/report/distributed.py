"""Programs and traces of one rank among several."""

import json

from profiler.trace import Node, OpaqueValue, TensorValue, Trace
from profiler.trace.model import LABEL_SCOPE, process_node, thread_node
from symshape import ops

# Tensor parallel among neighbours, and data parallel across them.
MESH = """
B = symbol(min=1)

@attributes(rank=1, world_size=4, groups={"tp": [0, 1], "dp": [1, 3]})
def main(x: f32[B, 64], w: f32[32, 64], v: f32[64, 64], grad: f32[64, 64]):
    whole = _c10d_functional.wait_tensor(_c10d_functional.all_gather_into_tensor(w, 2, "tp"))
    y = aten.mm(x, aten.t(whole))
    scaled = aten.mul(grad, 0.5)
    flat = aten.view(scaled, [-1])
    c10d.allreduce_([flat], opaque_value("ProcessGroup dp"), opaque_value("ReduceOp"), None)
    z = aten.relu(aten.mm(y, v))
    out = aten.empty([B, 64])
    aten.copy_(out, z)
    shard = _c10d_functional.wait_tensor(_c10d_functional.reduce_scatter_tensor(v, "sum", 4, "0"))
    aten.sub_(v, scaled)
    return out, shard
"""
WORLD, SUM = 'opaque_value("ProcessGroup 0")', 'opaque_value("ReduceOp")'


def on_four_ranks(*statements, rank=0, groups="{}"):
    return "\n    ".join(
        [
            f"@attributes(rank={rank}, world_size=4, groups={groups})\ndef main(x: f32[8], big: f32[32]):",
            *statements,
            "return x\n",
        ]
    )


def nccl_step(groups, *, group=""):
    """A gradient, its all-reduce as three nested nodes, more work, the wait, and the update."""
    x, gradient, other = (
        TensorValue(n, 10 + n, 0, 100, 4, "cuda:0", "float32", (100,), (1,)) for n in (1, 2, 3)
    )
    listed = [
        {"pg_name": name, "ranks": ranks, "group_size": len(ranks) or 4} for name, ranks in groups.items()
    ]
    label, objects = {"scope": LABEL_SCOPE}, [OpaqueValue("Object")] * 2

    def call(id, op, arguments, result):
        return Node.of(id, op.name.partition(".")[0], 2, arguments, [result], {"op_schema": str(op.schema)})

    return Trace(
        [
            *(process_node(), thread_node(2, 1)),
            Node.of(3, "## process_group:init ##", 2, [json.dumps(listed)], attributes=label),
            call(4, ops.aten.neg.default, [x], gradient),
            call(5, ops.c10d.allreduce_.default, [[gradient], *objects, None, True, -1], [gradient]),
            Node.of(6, "record_param_comms", 5, [[gradient]], attributes={"pg_name": group}),
            Node.of(7, "nccl:all_reduce", 6, [gradient], attributes=label),
            call(8, ops.aten.relu.default, [x], other),
            Node.of(9, "record_param_comms", 2, attributes={"collective_name": "wait", "pg_size": 1}),
            call(10, ops.aten.add_.Tensor, [other, gradient, 1], other),
        ]
    )
