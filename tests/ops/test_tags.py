"""Each rule says what kind of work it does, and costs and planning follow that."""

import pytest

import symshape as ss
from profiler.costs.flops import flops_of
from profiler.costs.workload import CostedCall, Label, UncostableError
from symshape.ops import Tag, supported_ops, work_of
from tests.program.support import GPU_FIRST, copies, parse, plan, refusal
from tests.report.support import report_of

FURTHER_FACTS = Tag.ATTENTION | Tag.PROMOTES | Tag.IGNORES_SELF | Tag.CONVERTS


def test_every_rule_has_one_kind_unless_its_parts_speak_for_it():
    kinds = {op: len(op.tags & ~FURTHER_FACTS) for op in supported_ops()}
    unclassified = [
        op.name for op, count in kinds.items() if count > 1 or not (count or op.rule.is_composite)
    ]
    assert not unclassified, "give each of these one kind with @rule(..., tags=Tag.KIND)"


def test_each_rule_that_contracts_has_a_formula_or_is_uncosted():
    bare = [op for op in supported_ops() if Tag.CONTRACTS in op.tags and not work_of(op.name).flops]
    assert ss.ops.aten.cdist.default in bare
    for op in bare:
        with pytest.raises(UncostableError, match="no formula"):
            flops_of(CostedCall(op.name, op.schema, Label(""), "here"))


def test_an_alias_and_an_undeclared_overload_work_as_the_original():
    assert Tag.ARITHMETIC in work_of("aten::multiply.Tensor").tags
    assert work_of("aten::convolution.out").flops is work_of("aten::convolution").flops
    assert work_of("nobody::knows") is None


@pytest.mark.parametrize(
    ("parameters", "call", "flops"),
    [
        ("x: f32[B, 8], w: f32[3, 8, 4], o: i32[3]", "_grouped_mm(x, w, o)", "64*B"),
        ("x: f32[B, S, 3], w: f32[3, 5]", "tensordot(x, w, [2], [0])", "30*B*S"),
        ("x: f32[B, 3], h: f32[B, 2], u: f32[6, 3], v: f32[6, 2]", "gru_cell(x, h, u, v)", "60*B"),
        ("x: f32[B, 3], w: f32[5, 3, 3]", "bilinear(x, x, w)", "120*B"),
    ],
)
def test_products_are_counted(parameters, call, flops):
    report = report_of(parameters, f"return aten.{call}")
    assert (str(report.flops), report.uncosted) == (flops, [])


@pytest.mark.parametrize("call", ["matrix_exp(x)", "cdist(x, x)", "linalg_multi_dot([x, x, x])"])
def test_an_operator_without_a_formula_is_not_taken_to_be_free(call):
    assert report_of("x: f32[S, S]", f"return aten.{call}").uncosted


@pytest.mark.parametrize(
    ("call", "moved"),
    [
        # The index, the source, and the source's worth of self both read and written.
        ("index_add_(x, 0, i, s)", 3 * 8 + 3 * (3 * 5 * 4)),
        ("scatter_add_(x, 0, j, s)", 3 * 5 * 8 + 3 * (3 * 5 * 4)),
        ("index_add(x, 0, i, s)", 3 * 8 + 3 * 5 * 4 + 2 * (100 * 5 * 4)),
        ("index_select(x, 0, i)", 3 * 8 + 2 * (3 * 5 * 4)),
        ("zeros_like(x)", 100 * 5 * 4),
        ("empty_like(x)", 0),
    ],
)
def test_bytes_follow_the_tags(call, moved):
    report = report_of("x: f32[100, 5], i: i64[3], j: i64[3, 5], s: f32[3, 5]", f"return aten.{call}")
    assert report.bytes_moved == moved


ON_TWO_DEVICES = 'def main(n: f32[()](device="cpu"), g: f32[()](device="cuda")):\n    return aten.{}'


@pytest.mark.parametrize("call", ["add(n, g)", "add_(g, n)"])
def test_a_0d_operand_of_arithmetic_may_stay_on_the_cpu(call):
    assert copies(plan(ON_TWO_DEVICES.format(call))) == []


@pytest.mark.parametrize("call", ["add_(n, g)", "add(g, g, out=n)", "masked_fill(n, g > 0, 1)"])
def test_one_that_is_written_or_that_places_the_result_may_not(call):
    assert refusal(ss.plan_program, parse(ON_TWO_DEVICES.format(call)), GPU_FIRST).code == "device-conflict"
