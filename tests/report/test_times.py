"""Measured times, roofline times and the hardware file."""

import json
import random
import re
from pathlib import Path

import pytest

from profiler import read_trace, report
from profiler.costs.hardware import GPUS, find_hardware
from symshape import InputError, parse_program
from tests.trace.profiles import ERAS, PROFILES, Profile, gpu_step, tensor

HARDWARE = Path(__file__).parents[1] / "data/formats/hardware-1.json"
LINEAR_FLOPS = 2 * 512 * 1024 * 4096
MATMUL = """
B = symbol(min=1)
def main(x: bf16[B, 4096], w: bf16[4096, 4096]):
    return aten.relu(aten.mm(x, w))
"""


@pytest.mark.parametrize("era", ERAS)
def test_each_kernel_counts_for_the_call_and_the_labels_that_launched_it(era):
    costs = report(gpu_step(era).trace())
    document = costs.to_dict()
    times = {name: each["device_time_us"] for name, each in document["operators"].items()}
    assert times == {
        "aten::linear": 50,
        "aten::relu": 8,
        "aten::to.device": 90,
        "aten::mul.Tensor": 0,
        "aten::view": 0,
    }
    assert {name: each["device_time_us"] for name, each in document["labels"].items()} == {
        "forward": 65,
        "nccl:all_reduce": 5,
    }
    assert (document["device_time_us"], document["device_time_outside_calls_us"]) == (163, 15)
    first = document["shapes"]["aten::linear(bfloat16[512, 1024], bfloat16[4096, 1024])"]
    assert first["achieved_flops_per_s"] == pytest.approx(LINEAR_FLOPS / 20e-6)
    assert costs.operators["aten::relu"].achieved_bytes_per_s == pytest.approx(2 * 512 * 4096 * 2 / 8e-6)
    assert costs.operators["aten::relu"].achieved_flops_per_s is None
    assert costs.transfers == {("cpu", "cuda:1"): 512 * 1024 * 2}


@pytest.mark.parametrize(("era", "mebibytes"), [("2.4", 24), ("1.9", 8)])
def test_the_peak_is_measured_and_never_predicted(era, mebibytes):
    costs = report(gpu_step(era).trace())
    assert costs.measured_peak_memory == {"cuda:1": mebibytes << 20}
    assert costs.peak_memory == costs.input_memory == costs.at_peak() == {}
    assert any("before the recording" in note for note in costs.notes) == (era == "1.9")
    with pytest.raises(InputError, match="no peak"):
        costs.largest(1 << 30)


def test_a_trace_without_kernels_has_no_device_time():
    for name in ("train.B3.S17.json.gz", "train.B3.S17.et.json.gz"):
        assert "device_time_us" not in json.dumps(report(read_trace(PROFILES / name)).to_dict())


def test_a_trace_without_shapes_says_how_to_record_them_and_gives_its_times(symprof_cli):
    profile = Profile()
    profile.call("aten::mm", kernel=12)
    profile.call("aten::t")
    assert [each.lacks_flops for each in report(profile.trace()).members.values()] == [True, False]
    result = symprof_cli("report", "-", input=profile.text())
    assert result.exit_code == 0 and "record_shapes=True" in result.stdout
    assert "Device time: 12.0 µs" in result.stdout
    assert "FLOPs without attention ? unknown" in " ".join(result.stdout.split())
    assert "record_shapes=True" in symprof_cli("summary", "-", input=profile.text()).stderr


@pytest.mark.parametrize(
    ("B", "product_us"),
    [(1, (2 * 4096 + 4096**2) * 2 / 1e6), (8192, 2 * 8192 * 4096**2 / 1e8)],
    ids=["bound by memory", "bound by FLOPs"],
)
def test_the_roofline_is_the_longer_of_flops_and_bytes_for_each_call(B, product_us):
    costs = report(parse_program(MATMUL), {"B": B}, hardware=HARDWARE)
    assert costs.operators["aten::mm"].roofline_time_us == pytest.approx(product_us)
    assert costs.to_dict()["roofline_time_us"] == pytest.approx(product_us + 2 * B * 4096 * 2 / 1e6)
    assert "lower bound" in costs.to_dict()["method"]


def test_a_roofline_time_needs_sizes(symprof_cli):
    assert report(parse_program(MATMUL), hardware="h100").to_dict()["roofline_time_us"] is None
    assert "use --set" in symprof_cli("report", "-", "--hardware", "h100", input=MATMUL).stdout
    hinted = symprof_cli("report", "-", "--hardware", "h100", input=MATMUL.replace("min=1", "hint=4"))
    assert "on NVIDIA H100 SXM at B=4: 10.1 µs, a lower bound" in hinted.stdout


def test_with_a_fit_the_roofline_is_at_the_size_that_fits(symprof_cli):
    B = (10**9 - 2 * 4096**2) // (3 * 2 * 4096)
    fitted = symprof_cli("report", "-", "--hardware", HARDWARE, "--fit", "1GB", input=MATMUL).stdout
    assert f"at B={B}: {(2 * B * 4096**2 / 1e8 + 4 * B * 4096 / 1e6) / 1000:.1f} ms, a lower bound" in fitted


def test_the_roofline_leaves_out_the_host_and_half_of_causal_attention():
    profile, heads = gpu_step(), tensor(8, 16, 4096, 128)
    for is_causal in (False, True):
        profile.call(
            "aten::scaled_dot_product_attention",
            heads,
            heads,
            heads,
            None,
            0.0,
            is_causal,
            None,
            False,
            kernel=9,
        )
    times = [cost.roofline_time_us for cost in report(profile.trace(), hardware=HARDWARE).members.values()]
    whole = 4 * 8 * 16 * 4096**2 * 128 / 1e8
    assert times[0] == 0 and times[-2:] == pytest.approx([whole, whole / 2])


def test_hardware_by_name_and_from_a_file():
    assert find_hardware("NVIDIA H100") is find_hardware("h100") is GPUS["h100"]
    stored = find_hardware(HARDWARE)
    rates = [stored.flops_per_s(dtype) / 1e12 for dtype in ("float32", "float8_e4m3fn", "int8")]
    assert (stored.name, stored.bytes_per_s, rates) == ("Example GPU", 1e12, [50, 200, 200])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "did you mean"),
        ("", "expected JSON such as"),
        ('{"tflops": 5}', "bandwidth_gb_per_s"),
        ('{"tflops": 0, "bandwidth_gb_per_s": 5}', "tflops"),
        ('{"tflops": {"flaot32": 1}, "bandwidth_gb_per_s": 5}', "float32"),
        ('{"tflops": 1, "bandwidth_gb_per_s": 5, "memory": 3}', "memory"),
    ],
)
def test_bad_hardware_is_refused_with_its_cause(text, cause, symprof_cli, tmp_path):
    (tmp_path / "gpu.json").write_text(text or "", encoding="utf-8-sig")
    name = "h1000" if text is None else tmp_path / "gpu.json"
    result = symprof_cli("report", "-", "--hardware", name, input=MATMUL)
    assert result.exit_code == 2 and cause in result.stderr


def test_fuzzed_hardware_gives_a_finite_time_or_a_clear_error(tmp_path):
    chance, program, file = random.Random(0), parse_program(MATMUL), tmp_path / "gpu.json"
    tokens = re.findall(rb'"[^"]*"|[\d.]+|\S', HARDWARE.read_bytes())
    odd = [*tokens, b"0", b"-1", b"1e-300", b"1e999", b"9" * 400, b"null", b"true", b"{}", b"[" * 5000, b""]
    odd += [b'""', b'"\\ud800"', b"\xff", b"\0"]
    accepted = 0
    for _ in range(500):
        mutated = list(tokens)
        mutated[chance.randrange(len(tokens))] = chance.choice(odd)
        file.write_bytes(b" ".join(mutated))
        try:
            costs = report(program, {"B": 8}, hardware=file)
        except InputError as error:
            assert "gpu.json" in str(error)
        else:
            accepted += 1
            assert json.loads(json.dumps(costs.to_dict(), allow_nan=False))["roofline_time_us"] > 0
    assert 0 < accepted < 500
