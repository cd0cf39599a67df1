"""Known lifetimes, and what is in memory at the peak."""

import json
from collections import Counter

import pytest

import profiler
import symshape as ss
from profiler.costs.categories import purposes
from profiler.costs.modules import layer_patterns
from symshape.dims import evaluate, form_of
from tests.report.support import EXAMPLES, RECORDED, exact_report, report_of

WEIGHT = 256 * 64 * 4


@pytest.mark.parametrize(
    ("lines", "peak"),
    [
        (["a = aten.neg(x)", "b = aten.neg(a)", "c = aten.neg(b)"], "16*B"),
        (["a = aten.neg(x)", "b = aten.neg(a)", "del a", "c = aten.neg(b)"], "12*B"),
        (["a = aten.neg(x)", "del x", "b = aten.neg(a)", "del a", "c = aten.neg(b)"], "8*B"),
        (["a = aten.neg(x)", "v = aten.view(a, [B, 1])", "del v", "b = aten.neg(x)"], "8*B"),
        (["a = aten.neg(x)", "resize_storage(a, 0)", "b = aten.neg(x)"], "8*B"),
        (["a = aten.neg(x)", "resize_storage(a, 40 * B)"], "48*B"),  # The old block is copied to the new.
        (["resize_storage(x, 0)", "a = aten.empty([B, 3])", "del a", "resize_storage(x, 4 * B)"], "12*B"),
        (["a = aten.empty([0])", "b = aten.cat([x, x])", "del b", "aten.neg(x, out=a)"], "12*B"),
        (["a = aten.empty([B])", "aten.resize_(a, [3 * B])", "b = aten.neg(x)"], "20*B"),
    ],
)
def test_a_storage_lives_until_its_del_or_to_the_end(lines, peak):
    assert str(exact_report("x: f32[B]", *lines).peak_memory["cpu"]) == peak


def test_without_exact_lifetimes_a_del_only_keeps_a_storage_for_longer():
    lines = "a = aten.neg(x)", "b = aten.neg(x)", "c = aten.neg(x)"
    assert str(report_of("x: f32[B]", *lines).peak_memory["cpu"]) == "8*B"
    assert str(report_of("x: f32[B]", *lines, "del a").peak_memory["cpu"]) == "12*B"


def test_cuda_rounds_each_block_and_the_report_says_what_it_leaves_out():
    lines = "x = aten.empty([B], device='cuda')", "y = aten.empty([0], device='cuda')", "z = aten.neg(x)"
    report = exact_report("host: f32[1]", *lines)
    peaks = [evaluate(form_of(report.peak_memory["cuda:0"]), {"B": B}) for B in (1, 128, 129)]
    assert (peaks, report.peak_memory["cpu"]) == ([1024, 1024, 2048], 4)
    assert all(word in report.to_dict()["method"] for word in ("512", "context", "cuDNN"))
    assert "CUDA" not in exact_report("host: f32[1]", "return host").to_dict()["method"]


@pytest.mark.parametrize("label", ["inside aten::linear", "any text"])
def test_a_block_that_repeats_the_inside_of_the_next_call_counts_in_its_place(label):
    block = f"with unobserved({label!r}):", "    saved = aten.reshape(t, [B * S, 8])"
    lines = "t = aten.transpose(x, 0, 1)", *block, "return aten.linear(t, w), saved"
    assert report_of("x: f32[S, B, 8], w: f32[8, 8]", *lines, bindings={"B": 2, "S": 3}).peak_memory == {
        "cpu": 256 + 3 * 192
    }


def test_what_a_call_saves_counts_as_made_by_it():
    call = "    y = aten.neg(x)", "    with unobserved('saved'):", "        mask = aten.empty([B, 9])"
    report = exact_report("x: f32[B]", "with source('a.py:1', module='m'):", *call)
    largest = report.at_peak()["cpu"].tensors[0]
    assert (largest.name, largest.operator, largest.module) == ("mask", "aten::neg", "m")
    assert str(report.modules["m"].peak_memory["cpu"]) == "44*B"


def test_the_peak_is_split_by_category_and_by_module():
    small, large = (profiler.report(RECORDED, {"B": B, "S": 4}).at_peak()["cpu"] for B in (1, 100))
    assert (small.operator, small.source, large.operator) == ("aten::neg", "train.py:22", "aten::linear")
    weights = {"parameters": 2 * WEIGHT, "optimizer_state": WEIGHT}
    assert +Counter(small.categories) == {**weights, "gradients": WEIGHT, "other": WEIGHT, "inputs": 1024}
    assert +Counter(large.categories) == {**weights, "activations": 400 * 4 * 576, "inputs": 102400}
    own = dict.fromkeys(["parameters", "gradients", "optimizer_state"], WEIGHT)
    assert +Counter(small.modules["layers.0.fc"]) == own
    assert small.modules["layers"]["parameters"] == 2 * WEIGHT
    first = large.tensors[0]
    assert (first.name, first.shape, first.module) == ("hidden", (100, 4, 256), "layers.0.fc")
    assert (first.operator, first.source) == ("aten::linear", "model.py:10")


@pytest.mark.parametrize("sizes", [{"B": 1, "S": 1}, {"B": 3, "S": 17}, {"B": 64, "S": 2048}])
def test_what_is_listed_adds_up_to_the_peak_formula(sizes):
    report = profiler.report(RECORDED)
    found = report.at_peak(sizes)["cpu"]
    sums = found.bytes, sum(found.categories.values()), sum(each.bytes for each in found.tensors)
    expected = profiler.report(RECORDED, sizes).peak_memory["cpu"]
    assert {evaluate(form_of(each), sizes) for each in (*sums, report.peak_memory["cpu"])} == {expected}


def test_a_trace_and_its_lifted_program_know_their_parameters_by_the_optimizer():
    sizes = [{"B": 3, "S": 17}, {"B": 5, "S": 23}]
    traces = [(at, profiler.read_trace(EXAMPLES / "encoder.B{B}.S{S}.json.gz".format(**at))) for at in sizes]
    for report in profiler.report(traces[0][1]), profiler.report(profiler.lift(traces).program, sizes[0]):
        split = report.at_peak()["cpu"].categories
        assert split["parameters"] == split["gradients"] > 10**6
        assert split["optimizer_state"] == pytest.approx(2 * split["parameters"], rel=1e-3)


def test_modules_include_those_inside_them_and_layers_merge():
    report = profiler.report(RECORDED)
    assert {name: costs.calls for name, costs in report.modules.items() if name.count(".") < 2} == {
        "layers": 8,
        "layers.0": 7,
        "layers.1": 1,
    }
    assert str(report.merged_modules["layers.*.fc"].flops) == str(report.flops) == "98304*B*S"
    patterns = layer_patterns(["features.0", "blocks.3.experts.7.w", "blocks.3.net.0"])
    assert {patterns["features.0"], patterns["blocks.3.net.0"]} == {"features.0", "blocks.*.net.0"}
    assert patterns["blocks.3.experts.7.w"] == "blocks.*.experts.*.w"


def test_the_command_shows_the_peak_at_the_size_that_fits_and_what_it_rests_on(symprof_cli):
    text = symprof_cli("report", RECORDED.source, "--set", "S=4", "--fit", "1GB").stdout
    assert "The peak on cpu at B=97637 is in aten::linear (layers.1.fc, model.py:10)." in text
    assert "the loss was finite on random data    from train.py:20" in text
    found = json.loads(
        symprof_cli("report", RECORDED.source, "--set", "S=4", "--fit", "1GB", "--json").stdout
    )
    assert found["at_peak"]["cpu"]["sizes"] == {"B": found["fit"]["value"]}
    assert found["at_hints"]["at_peak"]["cpu"]["operator"] == "aten::neg"
    found = json.loads(symprof_cli("report", RECORDED.source, "--json").stdout)
    assert (found["guards"], found["guard_sources"]) == (["S <= 4096"], ["model.py:10"])
    assert found["assumptions"] == [{"text": "the loss was finite on random data", "source": "train.py:20"}]
    assert found["at_hints"]["at_peak"]["cpu"]["bytes"] == found["at_hints"]["peak_memory"]["cpu"]
    assert found["modules"]["layers.1.fc"]["flops"] == "32768*B*S"


def test_the_command_invents_no_size(symprof_cli):
    text = symprof_cli("report", "-", input="def main(x: f32[9]):\n    return aten.nonzero(x)\n").stdout
    assert "supposing u0=1," in text
    assert "--set gives them values:\n  u0    from aten::nonzero at <stdin>:2" in text
    assert "8*u0 + 36" in text.partition("held by module")[2]


def test_python_code_is_costed_with_the_lifetimes_that_python_gives():
    B = ss.ShapeEnv().symbol("B", min=1, max=99, hint=8)
    weight = ss.empty(10, 10)

    def run(keep):
        h, kept = ss.ones(B, 10), []
        with ss.record_function("layers"):
            for _ in range(3):
                h = h @ weight
                kept += [h] * keep
        return h

    for keep, peak in (0, "80*B + 400"), (1, "120*B + 400"):
        report = profiler.report(lambda: run(keep))  # noqa: B023
        assert (str(report.peak_memory["cpu"]), str(report.labels["layers"].flops)) == (peak, "600*B")
    assert report.at_peak()["cpu"].source.startswith("test_memory.py:")
    assert profiler.report(lambda: run(0), {"B": 2}).peak_memory == {"cpu": 560}
    for bindings, problem in ({"B": 100}, "max=99"), ({"C": 1}, "no tensor has the symbol C"):
        with pytest.raises(ss.InputError, match=problem):
            profiler.report(lambda: run(0), bindings)


def test_what_is_made_before_the_model_runs_is_no_activation():
    setup = "draft = aten.empty([B, 99])", "del draft", "batch = aten.randn([B])"
    report = exact_report("", *setup, "with source('a.py:1', module='m'):", "    y = aten.neg(batch)")
    found = {
        each.buffer.name: purpose.category
        for each, purpose in purposes(report.workload, report.timeline).items()
    }
    assert found == {"draft": "other", "batch": "inputs", "y": "activations"}
