"""Operators with no rule, and the costs that a user states for them."""

import pytest

import profiler
import symshape as ss
from profiler.observer.tracing import trace_program
from tests.report.support import program, report_of

LOOKUP = "opaque('my::lookup(Tensor table, int rows) -> Tensor', table, 768, estimate=f32[B, 8]{})"
TABLE = "table: f32[1000000, 8]"


@pytest.fixture
def register():
    yield lambda **formulas: ss.register_cost("my::lookup", **formulas)
    ss.register_cost("my::lookup")


def figures(report):
    return str(report.flops), str(report.bytes_moved), str(report.unknown_bytes)


@pytest.mark.parametrize(
    ("stated", "expected", "unknown"),
    [
        ("", ("0", "0", "32*B + 32000000"), "FLOPs and bytes"),
        (", estimated_flops=5 * B", ("5*B", "0", "32*B + 32000000"), "bytes"),
        (", estimated_bytes=7 * B", ("0", "7*B", "0"), "FLOPs"),
        (", estimated_flops=0, estimated_bytes=7 * B", ("0", "7*B", "0"), None),
    ],
)
def test_what_is_not_stated_is_unknown_and_stands_apart(stated, expected, unknown):
    report = report_of(TABLE, "return " + LOOKUP.format(stated))
    assert figures(report) == expected
    reasons = [f"it has no rule, so its {unknown} are unknown"] if unknown else []
    assert [each.reason for each in report.uncosted] == reasons


def test_the_tables_say_unknown_and_not_zero(symprof_cli):
    text = f"def main({TABLE}):\n    B = 2\n    with label('both'):\n        aten.neg(table)\n        "
    text += LOOKUP.format("").replace("B", "2")
    rows = [line.split() for line in symprof_cli("report", "-", input=text).stdout.splitlines()]
    assert ["my::lookup", "1", "unknown", "0", "unknown", "32,000,064"] in rows
    assert ["both", "2", "unknown", "0", "64,000,000", "+", "unknown", "64,000,000"] in rows


def test_a_registered_cost_serves_programs_and_traces(register):
    register(flops=lambda table, rows: rows * table.shape[1], bytes=lambda table, rows: 4 * rows)
    run = program(TABLE, "return " + LOOKUP.format(", estimated_flops=1"))
    for subject in run, trace_program(run, {"B": 2})[0]:
        report = profiler.report(subject)
        assert (figures(report), report.uncosted) == (("6144", "3072", "0"), [])


def test_a_registered_cost_replaces_the_built_in_one_at_any_depth():
    ss.register_cost(ss.ops.aten.bmm.default, flops=lambda left, right: left.shape[0])
    try:
        report = report_of("x: f32[B, 3, 3]", "return aten.einsum('bij,bjk->bik', [x, x])")
        direct = report_of("x: f32[B, 3, 3]", "return aten.bmm(x, x)")
    finally:
        ss.register_cost("aten::bmm.default")
    assert (str(direct.flops), direct.uncosted, str(report.flops)) == ("B", [], "B")


@pytest.mark.parametrize("answer", [1.5, -1, None])
def test_a_cost_must_be_a_count(register, answer):
    register(flops=lambda *_: answer)
    with pytest.raises(ss.InputError, match="the flops stated for my::lookup must be an integer"):
        report_of(TABLE, "return " + LOOKUP.format(""))


@pytest.mark.parametrize("flops", ["-5", "mean"])
def test_so_must_a_cost_in_a_program(flops):
    with pytest.raises(ss.InputError, match=r":5:.*the flops stated for my::lookup must be an integer"):
        report_of(TABLE, "mean = aten.item(aten.mean(table))", LOOKUP.format(f", estimated_flops={flops}"))


def test_bad_registrations_are_refused():
    with pytest.raises(ss.InputError, match="an operator such as"):
        ss.register_cost("lookup", flops=len)
    with pytest.raises(ss.InputError, match="must be a function"):
        ss.register_cost("my::lookup", flops=100)
