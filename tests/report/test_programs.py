import itertools
import random

import pytest

import profiler
from profiler.costs.maxima import maximum
from profiler.observer.tracing import trace_program
from symshape.base import InputError, LimitError
from symshape.dims import ShapeEnv, evaluate, form_of
from symshape.program import parse_program, read_program
from tests.report.support import EXAMPLES, program, report_of, training_step

IMAGE = "x: f32[B, 4, 8, 8]"


def peak(report, device="cpu"):
    return str(report.peak_memory[device])


@pytest.mark.parametrize(
    ("parameters", "call", "flops"),
    [
        ("x: f32[B, 3], w: f32[3, 5]", "mm(x, w)", "30*B"),
        ("x: f32[B, S, 3], w: f32[5, 3], b: f32[5]", "linear(x, w, b)", "30*B*S"),
        ("x: f32[B, 1, S, 3], w: f32[2, 3, 5]", "matmul(x, w)", "60*B*S"),
        ("x: f32[B, S, 3], w: f32[3, 5]", "einsum('bsk,kn->bsn', [x, w])", "30*B*S"),
        (f"{IMAGE}, w: f32[6, 2, 3, 3]", "conv2d(x, w, groups=2)", f"{2 * 6 * 36 * 18}*B"),
        (f"{IMAGE}, w: f32[4, 6, 3, 3]", "conv_transpose2d(x, w, stride=[2, 2])", f"{2 * 4 * 64 * 54}*B"),
        ("x: f32[B, 3]", "softmax(x, 1)", "0"),
    ],
)
def test_flops(parameters, call, flops):
    report = report_of(parameters, f"return aten.{call}")
    assert (str(report.flops), report.attention_flops, report.uncosted) == (flops, 0, [])


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_attention_is_counted_apart_whichever_kernel_runs(dropout):
    call = f"return aten.scaled_dot_product_attention(q, k, k, None, {dropout}, enable_gqa=True)"
    report = report_of("q: f32[B, 4, S, 8], k: f32[B, 2, S, 8]", call)
    assert (report.flops, str(report.attention_flops)) == (0, "128*B*S**2")
    assert ("S**2" in peak(report)) == (dropout > 0)  # Only the plain kernel holds the scores.


@pytest.mark.parametrize(
    ("call", "moved"),
    [
        ("aten.add(x, row)", "80*B + 40"),
        ("aten.mul(x, 2)", "80*B"),
        ("aten.mul(x, x)", "80*B"),
        ("aten.add(x, aten.expand(row, [B, 10]))", "80*B + 40"),
        ("aten.relu_(x)", "80*B"),
        ("aten.add(x, row, out=aten.empty([0]))", "80*B + 40"),
        ("aten.copy_(x, row)", "40*B + 40"),
        ("aten.zeros_like(x)", "40*B"),
        ("aten.embedding(x, ids)", "264"),
        ("aten.reshape(x, [-1])", "0"),
        ("aten.reshape(aten.t(aten.narrow(x, 1, 0, 4)), [-1])", "32*B"),
        ("aten.unsqueeze_(aten.empty_like(x), 0)", "0"),
    ],
)
def test_bytes_moved(call, moved):
    assert str(report_of("x: f32[B, 10], row: f32[10], ids: i64[3]", f"return {call}").bytes_moved) == moved


def test_views_share_their_storage_and_keep_it_alive():
    views = ["y = aten.relu(x)", "row = aten.select(aten.view(y, [B, 2, 5]), 1, 0)", "z = aten.exp(x)"]
    assert peak(report_of("x: f32[B, 10]", *views, "return z")) == "80*B"
    assert peak(report_of("x: f32[B, 10]", *views, "return z, row")) == "120*B"


def test_inputs_live_throughout_and_a_shared_storage_counts_once():
    report = report_of("a: f32[B](storage='s'), b: f32[B](storage='s'), unused: f32[7]", "return aten.neg(a)")
    assert (str(report.input_memory["cpu"]), peak(report)) == ("4*B + 28", "8*B + 28")


def test_what_is_saved_unobserved_takes_memory_but_is_no_work():
    lines = ["with unobserved('saved'):", "    saved = aten.exp(x)", "return aten.neg(x), saved"]
    report = report_of("x: f32[B]", *lines)
    assert (report.calls, str(report.bytes_moved), peak(report)) == (1, "8*B", "12*B")


def test_labels_include_what_is_inside_them_once():
    lines = ["with label('a'):", "    y = aten.mm(x, x)", "    with label('b'):", "        with label('a'):"]
    report = report_of("x: f32[2, 2]", *lines, "            z = aten.mm(y, y)", "return aten.mm(z, z)")
    assert {name: costs.flops for name, costs in report.labels.items()} == {"a": 32, "b": 16}
    assert report.operators["aten::mm"].flops == report.flops == 48


def test_a_call_without_a_rule_is_listed():
    report = report_of("x: f32[B]", "return opaque('lib::fused', x, estimate=f32[B, 2])")
    (missing,) = report.uncosted
    assert (missing.operator, missing.calls, missing.first) == ("lib::fused", 1, "<program>:4:12")
    assert (report.bytes_moved, str(report.unknown_bytes), peak(report)) == (0, "12*B", "12*B")


def test_the_peak_formula_is_short_and_equals_the_peak_at_each_size():
    step = training_step(12)
    report = profiler.report(step)
    assert peak(report).count(",") == 2
    for B, S in [(1, 1), (1, 5), (2, 40), (3, 128), (7, 129), (64, 3000)]:
        concrete = profiler.report(step, {"B": B, "S": S})
        for figure in (lambda each: each.peak_memory["cpu"], lambda each: each.bytes_moved):
            assert evaluate(form_of(figure(report)), {"B": B, "S": S}) == figure(concrete)


@pytest.mark.parametrize("seed", range(10))
def test_pruning_never_changes_a_maximum(seed):
    chance, env = random.Random(seed), ShapeEnv()
    B, S = env.symbol("B", min=0), env.symbol("S", min=1, max=40)
    terms = [100, B, S, B * S, S // 3]
    values = [sum(chance.randint(-2, 9) * term for term in terms) for _ in range(25)]
    pruned = form_of(maximum(values))
    for point in ({"B": b, "S": s} for b, s in itertools.product([0, 1, 2, 9, 50, 10**6], [1, 2, 7, 23, 40])):
        assert evaluate(pruned, point) == max(evaluate(form_of(value), point) for value in values)


def test_only_the_outer_layers_can_hold_the_maximum():
    B, S = (env := ShapeEnv()).symbol("B", min=1), env.symbol("S", min=1)
    levels = [n * (B % 7) + (99 - n) * (S % 5) + extra for n in range(100) for extra in (B, S)]
    pruned = maximum(levels)
    assert str(pruned).count(",") == 3
    for point in ({"B": b, "S": s} for b in range(1, 15) for s in range(1, 15)):
        assert evaluate(form_of(pruned), point) == max(evaluate(form_of(each), point) for each in levels)


def test_a_symbolic_trace_costs_what_its_program_does():
    step = training_step(2)
    direct, traced = profiler.report(step), profiler.report(trace_program(step)[0])
    assert (str(traced.flops), str(traced.bytes_moved)) == (str(direct.flops), str(direct.bytes_moved))
    sizes = {"B": 3, "S": 200}
    traced = profiler.report(trace_program(step)[0], sizes)
    assert traced.peak_memory == profiler.report(step, sizes).peak_memory


def test_ragged_and_data_dependent_sizes_stay_in_the_formula_until_set():
    ragged = read_program(EXAMPLES / "ragged.sym")
    assert peak(profiler.report(ragged)) == "384*J + 128"
    assert peak(profiler.report(ragged, {"J": 10})) == "3968"
    found = program("x: f32[B]", "return aten.nonzero(x)")
    assert peak(profiler.report(found)) == "4*B + 8*u0"
    assert peak(profiler.report(found, {"u0": 2})) == "4*B + 16"
    with pytest.raises(InputError, match="no call made such a symbol"):
        profiler.report(found, {"u1": 2})


def test_the_embedding_example_shows_its_transfer_planned_or_not(symshape_cli):
    path = EXAMPLES / "embedding.sym"
    planned = parse_program(symshape_cli("plan", path, "--target", "cpu", "--target", "cuda").stdout)
    for report in map(profiler.report, (read_program(path), planned)):
        assert {route: str(size) for route, size in report.transfers.items()} == {
            ("cpu", "cuda:0"): "512*B*S"
        }
        assert (peak(report), peak(report, "cuda:0")) == ("520*B*S + 5120000000", "4096*B*S + 264192")


@pytest.mark.parametrize(
    ("declared", "check", "budget", "value", "limit"),
    [
        ("min=1, hint=8", "B > 0", 8000, 100, "memory"),
        ("min=1, hint=8", "B > 0", 7999, 99, "memory"),
        ("min=1", "B > 0", 80 * 10**9, 10**9, "memory"),
        ("min=1, max=64", "B > 0", 8000, 64, "range"),
        ("min=1, hint=8", "B <= 32", 8000, 32, "guard"),
        ("min=1, hint=8", "B % 8 == 0", 8000, 96, "guard"),
        ("min=1", "B % 8 == 0", 8000, 96, "guard"),
        ("min=2", "B > 0", 159, None, "memory"),
    ],
)
def test_the_largest_size_that_fits(declared, check, budget, value, limit):
    lines = f"check({check})", "return aten.relu(x)"
    fit = report_of("x: f32[B, 10]", *lines, symbols=f"B = symbol({declared})\n").largest(budget)
    assert (fit.symbol, fit.value, fit.limited_by) == ("B", value, limit)
    assert bool(fit.guards) == (limit == "guard")


def test_fitting_needs_values_for_the_other_symbols_that_matter():
    lines = "x: f32[B, S]", "return aten.relu(x)"
    with pytest.raises(InputError, match="--set S=16"):
        report_of(*lines).largest(800)
    assert report_of(*lines, bindings={"B": 4}).largest(800).value == 25
    assert report_of("x: f32[B]", "return x").largest(800, "B").value == 200
    assert report_of("x: f32[3]", "return x").largest(800, "S").limited_by == "nothing"


def test_labels_nested_past_the_limit_are_refused():
    callers = [f"def f{n}(x):\n    with label('in'):\n        return f{n + 1}(x)\n" for n in range(257)]
    text = "".join(["def main(x: f32[2]):\n    return f0(x)\n", *callers, "def f257(x):\n    return x\n"])
    with pytest.raises(LimitError):
        profiler.report(parse_program(text))
