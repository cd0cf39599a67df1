import pytest

import profiler

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture
def report_on(tmp_path):
    from tests.lift.recording import record

    return lambda step: profiler.report(profiler.read_trace(record(step, tmp_path / "trace.json")))


def counted(step):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.ConvTranspose2d(4, 5, 3, 2)), (2, 3, 9, 9)),
        (lambda: nn.Sequential(nn.Conv1d(3, 4, 3, padding="same"), nn.Linear(9, 5)), (3, 9)),
        (lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), (2, 5, 8)),
        (lambda: nn.GRU(4, 6, 2, bidirectional=True), (5, 2, 4)),
    ],
)
def test_a_training_step_has_the_flops_of_flop_counter_mode(report_on, build, shape):
    model, inputs = build(), torch.randn(shape)

    def step():
        output = model(inputs)
        (output[0] if isinstance(output, tuple) else output).sum().backward()

    report = report_on(step)
    assert report.flops + report.attention_flops == counted(step) > 0
    assert report.uncosted == []


def test_each_gradient_of_a_grouped_convolution_costs_what_the_forward_call_does(report_on):
    model, inputs = nn.Conv2d(4, 4, 3, groups=4), torch.randn(2, 4, 8, 8, requires_grad=True)
    assert report_on(lambda: model(inputs).sum().backward()).flops == 3 * counted(lambda: model(inputs))


def test_fused_attention_backward_is_five_products_to_the_forward_two(report_on):
    query = torch.randn(2, 3, 5, 8, requires_grad=True)
    report = report_on(
        lambda: nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()
    )
    assert (report.flops, report.attention_flops) == (0, 7 * 2 * 2 * 3 * 5 * 5 * 8)


def test_a_run_on_fake_tensors_costs_about_what_the_real_one_does(report_on):
    from torch._subclasses.fake_tensor import FakeTensorMode

    def figures():
        model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))
        inputs = torch.randn(8, 64, 64)
        report = report_on(lambda: (model(inputs).sum().backward(), model.zero_grad()))
        return {"flops": report.flops, "bytes": report.bytes_moved, **report.peak_memory}

    with FakeTensorMode():
        fake = figures()
    assert fake == pytest.approx(figures(), rel=0.1)


@pytest.mark.parametrize(("batch", "is_training"), [(512, False), (512, True), (2, True)])
def test_the_peak_is_close_to_a_real_run(report_on, batch, is_training):
    from tests.report.real_memory import make_step, measured_peak

    model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 64))
    step, resident = make_step(model, torch.randn(batch, 64), is_training)
    assert report_on(step).peak_memory["cpu"] == pytest.approx(measured_peak(step, resident()), rel=0.05)
