"""`symprof convert --to chakra`. Reading an export asserts what the simulator needs of it."""

import gzip
import json
from types import SimpleNamespace

import pytest

from profiler import read_trace, report
from profiler.trace import write_trace
from symshape.program import parse_program
from tests.report.chakra_files import COLLECTIVE, COMPUTE, KINDS, ancestors, check_totals, read_export
from tests.report.distributed import MESH, SUM, WORLD, nccl_step, on_four_ranks
from tests.trace.profiles import gpu_step
from tests.trace.support import TRACES


@pytest.fixture
def convert(symprof_cli, tmp_path):
    def run(text, *options):
        return symprof_cli("convert", "-", "--to", "chakra", "-o", tmp_path / "out", *options, input=text)

    return run


@pytest.fixture
def export(convert, tmp_path):
    def run(text, size, *options):
        result = convert(text, *options)
        assert result.exit_code == 0, result.stderr
        ranks, groups = read_export(tmp_path / "out", size)
        return SimpleNamespace(ranks=ranks, nodes=ranks[0], groups=groups, stderr=result.stderr)

    return run


def named(nodes, name):
    (node,) = (each for each in nodes if name in each.name)
    return node


def text_of(trace, tmp_path):
    write_trace(trace, tmp_path / "trace.json")
    return (tmp_path / "trace.json").read_text()


@pytest.mark.torch
def test_each_rank_has_its_own_groups_and_the_reports_totals(export):
    found = export(MESH, 4, "--set", "B=5")
    for nodes in found.ranks:
        check_totals(nodes, report(parse_program(MESH), {"B": 5}))
    assert found.groups == {"1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]}
    assert [node.pg_name for node in found.ranks[3] if node.type == COLLECTIVE] == ["2", "4", "0"]
    assert "warning" not in found.stderr


@pytest.mark.torch
def test_a_collective_overlaps_the_work_that_does_not_need_it(export):
    nodes = export(MESH, 4, "--set", "B=5").nodes
    gather, reduce = "_c10d_functional::all_gather_into_tensor", "c10d::allreduce_"
    assert not {"aten::t", "aten::view", "aten::empty.memory_format"} & {node.name for node in nodes}
    assert ancestors(nodes, named(nodes, "allreduce_")) == [gather, "aten::mul.Tensor"]
    assert ancestors(nodes, named(nodes, "copy_")) == [gather, "aten::mm", "aten::mm", "aten::relu"]
    # The update needs the all-reduce's result, and overwrites what the reduce-scatter reads.
    assert {reduce, "_c10d_functional::reduce_scatter_tensor"} <= set(ancestors(nodes, named(nodes, "sub_")))


@pytest.mark.torch
def test_the_durations_add_up_to_the_roofline(export):
    program = "B = symbol()\ndef main(x: f32[B]):\n" + "    aten.relu_(x)\n" * 100 + "    return x"
    for size in (100_000, 100_000_000):
        nodes = export(program, 1, "--set", f"B={size}", "--hardware", "a100").nodes
        assert sum(node.duration for node in nodes) == round(100 * 8 * size / 2039e3)


@pytest.mark.parametrize("name", ["mlp_train.B3.S17", "llama.B3.S17"])
@pytest.mark.torch
def test_a_real_trace_has_the_reports_totals(export, name):
    path = TRACES / "models" / f"{name}.json.gz"
    nodes = export(path.read_bytes(), 1).nodes
    check_totals(nodes, report(read_trace(path)))
    assert not any(node.is_cpu_op for node in nodes)


@pytest.mark.parametrize("name", ["fsdp", "tensor_parallel"])
@pytest.mark.torch
def test_a_sharded_trace_exports_as_the_program_that_is_lifted_from_it(export, symprof_cli, name):
    small, large = (TRACES / "lifting" / f"{name}.B{size}.json.gz" for size in (3, 5))
    nodes = export(small.read_bytes(), 4).nodes
    check_totals(nodes, report(read_trace(small)))
    assert any(node.type == COLLECTIVE for node in nodes)
    lifted = symprof_cli("lift", "--at", "B=3", small, "--at", "B=5", large).stdout
    assert export(lifted, 4, "--set", "B=3").nodes == nodes


@pytest.mark.parametrize(("options", "size"), [((), 4), (("--ranks", "6"), 6)])
@pytest.mark.torch
def test_data_parallelism_holds_for_any_number_of_ranks(export, tmp_path, options, size):
    trace = nccl_step({"0": []}, group="0")
    nodes = export(text_of(trace, tmp_path), size, *options).nodes
    check_totals(nodes, report(trace))
    assert [ancestors(nodes, node) for node in nodes] == [
        *([], ["aten::neg"], []),
        ["aten::neg", "c10d::allreduce_", "aten::relu"],
    ]


@pytest.mark.torch
def test_a_profilers_trace_keeps_its_order_and_its_times(export):
    found = export(gpu_step().text(), 1)
    assert [node.deps for node in found.nodes] == [set(), *({node.id} for node in found.nodes[:-1])]
    times = [cost.device_time_ns for cost in report(gpu_step().trace()).members.values()]
    assert sum(node.duration for node in found.nodes) == round(sum(times) / 1000) > 0
    assert "depends on the one before it" in found.stderr


@pytest.mark.torch
def test_without_data_flow_ddps_all_reduce_overlaps_the_rest_of_the_backward_pass(export):
    program = f"""
@attributes(lifetimes="unknown", world_size=2)
def main(x: f32[8]):
    with label("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad"):
        aten.neg_(x)
        c10d.allreduce_([x], {WORLD}, {SUM}, None)
    with label("autograd::engine::evaluate_function: ReluBackward0"):
        aten.relu_(x)
    aten.abs_(x)
    c10d.allreduce_([x], {WORLD}, {SUM}, None)
    return aten.exp(x)
"""
    assert [node.deps for node in export(program, 2).nodes] == [set(), {1}, {1}, {2, 3}, {2, 4}, {5}]


@pytest.mark.torch
def test_work_on_the_host_of_a_gpu_is_marked(export):
    program = 'def main(x: f32[8]):\n    return aten.relu(aten.neg(x).to("cuda"))'
    assert [node.is_cpu_op for node in export(program, 1).nodes] == [True, False, False]


@pytest.mark.torch
def test_kinds_on_which_the_simulator_aborts_have_stand_ins(export):
    program = on_four_ranks(
        f"c10d.reduce_([x], {WORLD}, {SUM}, 0, 0)",
        f"c10d.barrier(x, {WORLD}, [])",
        f"c10d.gather_([], [x], {WORLD}, 1)",
        f"c10d.scatter_([x], [], {WORLD}, 1)",
        f"c10d.broadcast_([x], {WORLD}, 0, 0)",
        'c10d.broadcast_([x], opaque_value("ProcessGroup alone"), 0, 0)',
        groups='{"alone": [0]}',
    )
    found = export(program, 4)
    assert [KINDS[node.comm_type] for node in found.nodes] == [
        *["all_reduce"] * 2,
        *["all_gather"] * 2,
        "broadcast",
    ]
    assert found.stderr.count("warning") == 6


@pytest.mark.parametrize(
    ("statements", "added"),
    [
        ([f"c10d.recv_([big], {WORLD}, 0, 7)", f"c10d.send([aten.neg(big)], {WORLD}, 2, 7)"], 2),
        ([f"c10d.recv_([aten.empty([32])], {WORLD}, 0, 7)", f"c10d.send([big], {WORLD}, 2, 7)"], 0),
        ([f"c10d.send([big], {WORLD}, 2, 7)"], 1),
    ],
    ids=["stage of a pipeline", "ring", "send alone"],
)
@pytest.mark.torch
def test_every_send_has_its_receive(export, statements, added):
    ranks = export(on_four_ranks(*statements, rank=1), 4).ranks
    assert sum("peer" in node.name for node in ranks[0]) == added
    sends = [next(node for node in nodes if node.name == "c10d::send") for nodes in ranks]
    assert [(node.comm_dst, node.comm_tag, node.comm_size) for node in sends] == [
        (n, 7, 128) for n in (1, 2, 3, 0)
    ]


@pytest.mark.torch
def test_a_call_of_unknown_cost_keeps_its_place_and_says_so(export):
    found = export(
        'def main(x: f32[8]):\n    y = opaque("my::op", x, estimate=f32[8])\n    return aten.neg(y)', 1
    )
    assert [(node.type, hasattr(node, "uncosted"), node.deps) for node in found.nodes] == [
        (COMPUTE, True, set()),
        (COMPUTE, False, {1}),
    ]
    assert "not fully costed" in found.stderr


ALL_REDUCE = 'y = _c10d_functional.all_reduce(x, "sum", "{}")'


@pytest.mark.parametrize(
    ("program", "options", "complaint"),
    [
        (MESH, (), "give B a value with --set"),
        (MESH, ("--set", "B=5", "--ranks", "8"), "holds only for 4 ranks"),
        (MESH, ("--set", "B=5", "--ranks", "0"), "--ranks"),
        (MESH, ("--set", "B=5", "-o", "-"), "several files"),
        (f"def main(x: f32[8]):\n    {ALL_REDUCE.format(0)}\n    return y", (), "give --ranks"),
        (on_four_ranks(ALL_REDUCE.format(1), groups='{"1": [0, 1, 2]}'), (), "do not divide the 4 ranks"),
        (
            on_four_ranks(ALL_REDUCE.format(1), groups='{"1": [1, 2]}', rank=1),
            (),
            "do not divide the 4 ranks",
        ),
        (on_four_ranks("y = aten.t(x)"), (), "nothing to simulate"),
        ("def main(x: bf16[16777216, 16777216]):\n    return aten.mm(x, x)", (), "64-bit"),
    ],
)
def test_a_refused_export_writes_nothing(convert, tmp_path, program, options, complaint):
    result = convert(program, *options)
    assert result.exit_code == 2 and complaint in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("obstacle", ["out.2.et", "out.groups.json"])
def test_a_file_that_cannot_be_written_leaves_the_others_as_they_were(convert, tmp_path, obstacle):
    (tmp_path / "out.0.et").write_text("old")
    (tmp_path / obstacle).mkdir()
    result = convert(MESH, "--set", "B=5")
    assert result.exit_code == 2 and obstacle in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"out.0.et", obstacle}
    assert (tmp_path / "out.0.et").read_text() == "old"


@pytest.mark.parametrize("command", ["report", "check", "summary", "ops"])
def test_chakras_own_formats_are_named(convert, symprof_cli, tmp_path, command):
    convert(MESH, "--set", "B=5")
    binary = (tmp_path / "out.0.et").read_bytes()
    text = '{\n  "version": "0.0.4"\n}' + json.dumps({"id": "1", "name": "mm", "type": "COMP_NODE"}, indent=2)
    files = dict.fromkeys([binary, gzip.compress(binary)], "Chakra's protobuf format (.et)")
    files |= dict.fromkeys(map(text.encode, ["utf-8", "utf-8-sig", "utf-16"]), "chakra_jsonizer")
    for content, name in files.items():
        result = symprof_cli(command, "-", input=content)
        assert result.exit_code == 2 and name in result.stderr
