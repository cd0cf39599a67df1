"""The bytes of each kind of collective, by group."""

import random
import re
import warnings
from contextlib import suppress

import pytest

from profiler import read_trace, report
from profiler.costs.chakra import ChakraExport
from profiler.reading import parse_trace
from profiler.trace import write_trace
from symshape.base import InputError, SymshapeError
from symshape.program import parse_program
from tests.report.distributed import MESH, SUM, WORLD, nccl_step, on_four_ranks


def rows(subject, **sizes):
    subject = parse_program(subject) if isinstance(subject, str) else subject
    return [tuple(each.values()) for each in report(subject, sizes).to_dict()["collectives"]]


def test_a_program_names_its_groups():
    assert rows(MESH) == [
        ("all_gather", "tp", 2, 1, 32 * 64 * 4),
        ("all_reduce", "dp", 2, 1, 64 * 64 * 4),
        ("reduce_scatter", "0", 4, 1, 64 * 64 * 4),
    ]
    document = report(parse_program(MESH)).to_dict()
    assert (document["rank"], document["world_size"], document["uncosted"]) == (1, 4, [])


@pytest.mark.parametrize(
    ("statement", "kind", "nbytes"),
    [
        (f"c10d._allgather_base_(big, x, {WORLD})", "all_gather", 32),
        (f"c10d.allgather_([[x, x, x, x]], [x], {WORLD})", "all_gather", 32),
        (f"c10d._reduce_scatter_base_(x, big, {WORLD}, {SUM})", "reduce_scatter", 128),
        (f"c10d.reduce_scatter_([x], [[x, x, x, x]], {WORLD}, {SUM})", "reduce_scatter", 128),
        (f"c10d.allreduce_coalesced_([x, big], {WORLD}, {SUM})", "all_reduce", 160),
        (f"c10d.alltoall_base_(big, x, {WORLD}, [], [])", "all_to_all", 32),
        (f"c10d.broadcast_([big], {WORLD}, 0, 0)", "broadcast", 128),
        (f"c10d.reduce_([big], {WORLD}, {SUM}, 0, 0)", "reduce", 128),
        (f"c10d.gather_([], [x], {WORLD}, 1)", "gather", 32),
        (f"c10d.scatter_([x], [], {WORLD}, 1)", "scatter", 32),
        (f"c10d.send([x], {WORLD}, 1, 0)", "send", 32),
        (f"c10d.recv_([big], {WORLD}, 1, 0)", "recv", 128),
        ('y = _c10d_functional.all_to_all_single(x, [1, 1, 1, 1], [2, 2, 2, 2], "0")', "all_to_all", 32),
        ('y = _c10d_functional.all_gather_into_tensor_coalesced([x, big], 4, "0")', "all_gather", 160),
    ],
)
def test_a_collective_counts_the_ranks_input_and_moves_nothing(statement, kind, nbytes):
    program = parse_program(on_four_ranks(statement))
    assert rows(program) == [(kind, "0", 4, 1, nbytes)]
    assert report(program).bytes_moved == 0


def test_bytes_are_formulas():
    program = 'B = symbol()\ndef main(x: bf16[B, 8]):\n    return _c10d_functional.all_reduce(x, "sum", "tp")'
    assert rows(program) == [("all_reduce", "tp", None, 1, "16*B")]
    assert rows(program, B=3) == [("all_reduce", "tp", None, 1, 48)]


@pytest.mark.parametrize(
    ("groups", "recorded", "group", "size"),
    [
        ({"0": [], "1": [0, 2]}, "1", "1", 2),
        ({"0": [], "1": []}, "", "0", 4),
        ({"0": [], "1": [0, 2]}, "", None, None),
    ],
    ids=["recorded", "the only one", "not recorded"],
)
def test_three_nested_nodes_are_one_collective(groups, recorded, group, size):
    assert rows(nccl_step(groups, group=recorded)) == [("all_reduce", group, size, 1, 400)]


def test_a_model_that_is_built_on_meta_costs_only_its_shard():
    built = parse_program("""
@attributes(lifetimes="exact")
def main():
    whole = aten.normal_(aten.empty([1000, 1000], device="meta"))
    shard = aten.zeros_like(whole[:250], device="cpu")
    return shard
""")
    costs = report(built)
    assert (costs.peak_memory, costs.bytes_moved, costs.calls) == ({"cpu": 1_000_000}, 1_000_000, 1)
    assert "normal_" not in costs.to_html()


def test_the_text_has_the_rank_and_a_table(symprof_cli):
    lines = [line.split() for line in symprof_cli("report", "-", input=MESH).stdout.splitlines()]
    assert lines[0][-4:] == ["rank", "1", "of", "4"]
    assert ["all_reduce", "dp", "2", "1", "16,384"] in lines


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [
        ("rank=4, world_size=4", "no rank 4"),
        ('world_size=4, groups={"1": [0, 7]}', "no rank 7"),
        ('world_size=4, groups={"1": [0, 0]}', "each of them once"),
        ('world_size="four"', "world_size"),
        ("world_size=1000000000", "131072"),
    ],
)
def test_impossible_ranks_are_refused(attributes, complaint):
    with pytest.raises(InputError, match=complaint):
        report(parse_program(f"@attributes({attributes})\ndef main(x: f32[1]):\n    return x"))


@pytest.mark.torch
def test_a_real_trace_on_the_fake_group(tmp_path):
    import torch
    import torch.distributed as dist
    from torch.distributed import _functional_collectives as functional
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", store=FakeStore(), rank=1, world_size=4)
    observer = torch.profiler.ExecutionTraceObserver().register_callback(str(tmp_path / "trace.json"))
    try:
        pair, x = dist.new_group([1, 3]), torch.ones(8, 4)
        observer.start()
        with warnings.catch_warnings(action="ignore"):
            dist.all_reduce(x)
            functional.all_gather_tensor(x, 0, pair) @ x.T
            dist.reduce_scatter_tensor(torch.empty(2, 4), x)
        observer.stop()
    finally:
        observer.unregister_callback()
        dist.destroy_process_group()
    assert rows(read_trace(tmp_path / "trace.json")) == [
        ("all_reduce", None, None, 1, 128),
        ("all_gather", "1", 2, 1, 128),
        ("reduce_scatter", "0", 4, 1, 128),
    ]


def test_a_mangled_trace_is_reported_and_exported_or_refused(tmp_path):
    write_trace(nccl_step({"0": [], "1": [0, 2]}, group="1"), tmp_path / "trace.json")
    rng, tokens = random.Random(0), re.split(r"(-?\d+|\[\]|\w+)", (tmp_path / "trace.json").read_text())
    pieces = [
        "-1",
        "0",
        "3",
        "[]",
        "[[]]",
        "null",
        "1.5",
        '"x"',
        "99999999999999999999",
        "send",
        "recv_",
        "gather_",
    ]
    exported = 0
    for _ in range(400):
        mangled = tokens.copy()
        for _ in range(rng.randint(1, 6)):
            mangled[rng.randrange(1, len(tokens), 2)] = rng.choice(pieces)
        with suppress(SymshapeError):
            costs = report(parse_trace("".join(mangled).encode()))
            exported += bool(costs.to_dict()["collectives"] and dict(ChakraExport(costs).files("out")))
    assert exported > 100
