import gzip
import random
from pathlib import Path

import pytest

import symshape as ss
from symshape.testing import OpSweep, check_ops
from symshape.testing.known_failures import read_known_failures
from tests.testing import faults

KNOWN = Path(__file__).parents[1] / "data/formats/known-failures-1.txt"
TABLE = {
    "aten::relu": ss.ops.aten.relu,
    "aten::sum.dim_IntList": faults.sum_keeps_int16,
    "aten::transpose.int": lambda x, a, b: faults.relaid(faults.transpose_wraps_any_dim(x, a, b), offset=0),
    "aten::_cslt_compress": print,
}
SWEEP = OpSweep(TABLE, known_failures=KNOWN)


@pytest.mark.parametrize("op", SWEEP.operators)
def test_one_case_for_each_operator(op):
    SWEEP.check(op)
    assert SWEEP.result(op).tally.valid > 100


def test_the_summary_and_the_file(tmp_path):
    assert str(SWEEP).startswith("4 operators: 1 agree, 2 differ, 0 are unchecked and 1 have no rule")
    SWEEP.write_known_failures(tmp_path / "known.txt")
    assert (tmp_path / "known.txt").read_text() == KNOWN.read_text()


def test_every_kind_of_difference_is_reported():
    with pytest.raises(
        AssertionError, match=r"transpose.int differs in accepts_more, offset(.|\n)*To reproduce"
    ):
        check_ops(TABLE, examples=100)


def test_a_known_failure_that_is_gone_fails():
    with pytest.raises(AssertionError, match=r"transpose.int no longer shows accepts_more, offset"):
        check_ops({"aten::transpose.int": faults.transpose}, known_failures=KNOWN, examples=50)


def test_rejection_one_way():
    check_ops({"aten::view": faults.view_accepts_what_only_reshape_can}, ignore="accepts_more", examples=50)
    with pytest.raises(AssertionError, match="differs in rejection"):
        check_ops({"aten::relu": lambda x: x[0] and x.relu()}, ignore="accepts_more", examples=50)


def test_unused_strides_are_a_kind_of_their_own():
    sweep = OpSweep({"aten::transpose.int": faults.transpose_skips_two_dims_of_size_1}, examples=1000)
    assert [*sweep.result("aten::transpose.int").differences] == ["unused_strides"]


def test_an_operator_that_was_not_checked_does_not_pass():
    for options in ({"table": {"aten::mm": lambda x: x}}, {"table": TABLE, "where": lambda call: False}):
        with pytest.raises(AssertionError, match="unchecked"):
            check_ops(**options, examples=5)
    for table in ({}, {"aten::rleu": print}, {"aten::relu": 3}, ["aten::relu"]):
        with pytest.raises(ss.SymshapeError):
            check_ops(table)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_file_as_people_save_it(tmp_path, encoding, pack):
    text = KNOWN.read_text().replace("\n", " # why\r\n\r\n").replace(" dtype", "\tdtype").rstrip()
    (tmp_path / "known").write_bytes(pack(text.encode(encoding)))
    assert read_known_failures(tmp_path / "known") == read_known_failures(KNOWN)


def test_a_damaged_file_is_read_or_refused_with_the_place(tmp_path):
    rng, path, refusals = random.Random(0), tmp_path / "known", 0
    for _ in range(200):
        data = bytearray(KNOWN.read_bytes())
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(4)] = rng.randbytes(rng.randrange(4))
        path.write_bytes(data)
        try:
            read_known_failures(path)
        except ss.InputError as error:
            refusals += 1
            assert error.where.source == str(path)
    assert refusals


@pytest.mark.torch
def test_pytorchs_tables_and_operators_are_taken_as_they_are():
    import torch
    from torch._decomp import decomposition_table

    aten = torch.ops.aten
    table = {op: decomposition_table[op] for op in (aten.t.default, aten.elu_backward.default)}
    sweep = OpSweep(table, tensors="meta", examples=60)
    assert "strides" in sweep.result("aten::elu_backward").differences
    assert check_ops([aten.mm.default, aten.t.default], tensors="real", examples=30).operators == [
        "aten::mm",
        "aten::t",
    ]
