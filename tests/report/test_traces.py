import json
import random

import pytest

import profiler
from profiler.observer.tracing import trace_program
from profiler.reading import parse_trace
from profiler.trace import Node, TensorValue, Trace
from profiler.trace.model import process_node, thread_node
from symshape.base import SymshapeError
from tests.report.support import EXAMPLES
from tests.trace.support import MLP, ODD, TRACES, as_json, odd, trace_of

# From FlopCounterMode, which counts nothing for attention on the CPU.
REFERENCE_FLOPS = {
    "mlp.B3.S17": 1_410_048,
    "mlp_train.B3.S17": 3_871_104,
    "resnet.B3.S0": 25_989_120,
    "gpt2.B3.S17": 8_878_080,
    "bert.B3.S17": 8_916_480,
    "llama.B3.S17": 9_400_320,
}


def report_on(path):
    return profiler.report(profiler.read_trace(path))


def tensor(address, size, device="cpu"):
    return TensorValue(100 + address, address, 0, size, 4, device, "float32", (size,), (1,))


@pytest.mark.parametrize(("name", "flops"), REFERENCE_FLOPS.items())
def test_flops_without_attention_equal_the_reference(name, flops):
    report = report_on(TRACES / "models" / f"{name}.json.gz")
    assert (report.flops, report.uncosted) == (flops, [])
    has_attention = name.startswith(("gpt2", "bert", "llama"))
    assert report.attention_flops == has_attention * 2 * 4 * 3 * 17 * 17 * 80
    assert sum(costs.flops for costs in report.operators.values()) == flops


def test_a_lifted_program_costs_what_its_traces_do():
    paths = {(3, 17): MLP, (5, 23): TRACES / "models" / "mlp.B5.S23.json.gz"}
    traces = [({"B": B, "S": S}, profiler.read_trace(path)) for (B, S), path in paths.items()]
    program = profiler.lift(traces).program
    for sizes, trace in traces:
        real, lifted = profiler.report(trace).to_dict(), profiler.report(program, sizes).to_dict()
        assert lifted["operators"] == real["operators"]


def test_an_address_that_returns_is_another_buffer():
    x, first, big, again = tensor(1, 1), tensor(2, 10), tensor(3, 100), tensor(2, 10)
    calls = [("aten::relu", [x], [result]) for result in (first, big, again)]
    assert profiler.report(trace_of(*calls)).peak_memory == {"cpu": 404}
    calls[-1] = ("aten::relu", [first], [tensor(4, 10)])
    assert profiler.report(trace_of(*calls)).peak_memory == {"cpu": 444}


def test_a_copy_between_devices_is_a_transfer():
    host, device = tensor(1, 10), tensor(2, 10, "cuda:0")
    report = profiler.report(trace_of(("aten::to", [host], [device]), ("aten::to", [device], [device])))
    assert report.transfers == {("cpu", "cuda:0"): 40}
    assert report.peak_memory == {"cpu": 40, "cuda:0": 40}


def test_fake_tensors_do_not_all_share_one_storage():
    x, y = (TensorValue(id, 9, 0, 10, 4, "cpu", "float32", (10,), (1,)) for id in (1, 2))
    report = profiler.report(trace_of(("aten::relu", [x], [y])))
    assert (report.bytes_moved, report.peak_memory) == (80, {"cpu": 80})


def test_what_a_trace_does_not_record_is_listed():
    reasons = {name: [each.reason for each in report_on(odd(name)).uncosted] for name in ODD}
    assert set(reasons["symbolic-sizes"]) == {"a shape is unknown"}
    assert reasons["sparse-coo"] == ["a tensor is sparse, or has no strided storage"]
    assert reasons["list-over-cap"] == ["PyTorch cut a list off after 4,097 elements"]
    assert reasons["lists"] == reasons["killed"] == []


def _mutate(document, chance):
    junk = [0, -1, 1, 2**70, "B", "B//0", "<Unknown>", "cuda:1", [], [2, 3], ["B", "S"], [0] * 70, None, True]
    node = chance.choice(document["nodes"])
    if chance.random() < 0.4:
        names = ["aten::mm", "aten::convolution_backward", "aten::copy_", "aten::lstm", "aten::embedding"]
        names += ["aten::scaled_dot_product_attention", "aten::embedding_bag", "lib::x", "aten::index_add_"]
        node["name"] = chance.choice(names)
        node["attrs"] = []
        return
    holder = node[chance.choice(["inputs", "outputs"])][chance.choice(["values", "shapes", "strides"])]
    while holder:
        index = chance.randrange(len(holder))
        if not isinstance(holder[index], list) or chance.random() < 0.3:
            holder[index] = json.loads(json.dumps(chance.choice(junk)))
            return
        holder = holder[index]


def test_an_edited_trace_gives_a_page_or_one_of_our_errors():
    chance, original, pages = random.Random(0), json.dumps(as_json(MLP)), 0
    for _ in range(200):
        document = json.loads(original)
        for _ in range(chance.randint(1, 4)):
            _mutate(document, chance)
        try:
            pages += "</html>" in profiler.report(parse_trace(json.dumps(document).encode())).to_html()
        except SymshapeError as error:
            assert error.where
    assert pages > 50


def test_a_lifted_training_step_has_the_peak_of_its_traces():
    paths = {(B, S): EXAMPLES / f"encoder.B{B}.S{S}.json.gz" for B, S in [(3, 17), (5, 23)]}
    traces = [({"B": B, "S": S}, profiler.read_trace(path)) for (B, S), path in paths.items()]
    lifted, (sizes, trace) = profiler.lift(traces), traces[1]
    real, predicted = profiler.report(trace), profiler.report(lifted.program, sizes)
    assert predicted.peak_memory == real.peak_memory == profiler.report(lifted.resize(sizes)).peak_memory
    for label in ("forward", "backward"):
        peak = real.labels[label].peak_memory["cpu"]
        assert predicted.labels[label].peak_memory["cpu"] == pytest.approx(peak, rel=0.005)


@pytest.mark.parametrize("name", ["aten::relu", "label"])
def test_the_deepest_trace_that_can_be_read_is_costed(name):
    nodes = [Node.of(id, name, id - 1, [tensor(1, 1)], [tensor(2, 1)]) for id in range(3, 256)]
    nodes.append(Node.of(256, "aten::relu", 255, [tensor(1, 1)], [tensor(2, 1)]))
    report = profiler.report(Trace([*nodes, thread_node(2, 1), process_node()]))
    assert (report.bytes_moved, "</html>" in report.to_html()) == (8, True)


def test_a_predicted_training_trace_has_the_inputs_and_the_peak_of_its_program():
    sizes = [{"B": 3, "S": 17}, {"B": 5, "S": 23}]
    lifted = profiler.lift(
        (at, profiler.read_trace(EXAMPLES / "encoder.B{B}.S{S}.json.gz".format(**at))) for at in sizes
    )
    large = {"B": 64, "S": 512}
    expected = profiler.report(lifted.program, large)
    for trace in lifted.resize(large), trace_program(lifted.program, large)[0]:
        found = profiler.report(trace)
        assert (found.input_memory, found.peak_memory) == (expected.input_memory, expected.peak_memory)
