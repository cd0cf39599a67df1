"""What training libraries do around a model: load its weights, feed it, and watch its loss."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import profiler
import symshape as ss
from tests.recording.test_record import guards, notes, recorded, shape_at

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_pretrained_weights_are_loaded_and_missing_ones_initialised(device, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=100, hidden_size=32, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
    )
    saved = transformers.BertModel(config)
    saved.save_pretrained(tmp_path)
    first = saved.pooler.dense.weight[0, 0].item()
    weights = sum(each.nbytes for each in saved.parameters()) + 2 * 33 * 4

    def step(B, S):
        model = transformers.BertForSequenceClassification.from_pretrained(tmp_path).to(device)
        assert model.bert.pooler.dense.weight[0, 0].item() == first
        assert model.bert.embeddings.position_ids[0, :3].tolist() == [0, 1, 2]
        return model(torch.zeros(B, S, dtype=torch.long, device=device)).logits

    (peak,) = [
        size
        for name, size in profiler.report(recorded(step, device=device), {"B": 2, "S": 2}).peak_memory.items()
        if name.startswith(device)
    ]
    assert weights < peak < 1.3 * weights  # so no weight counts twice


def test_a_literal_on_the_meta_device_stays_there():
    def step(B):
        with torch.device("meta"):
            assert torch.tensor([]).is_meta
        return torch.ones(B)

    assert recorded(step, {"B": 3}).entry().parameters == ()


def test_the_tasks_of_a_thread_pool_are_recorded():
    def step(B, S):
        with ThreadPoolExecutor(2) as pool:
            assert isinstance(pool.submit(int, "x").exception(), ValueError)
            return torch.cat([*pool.map(torch.ones, [B, S])])

    assert shape_at(recorded(step), B=5, S=6) == (11,)


def test_a_loss_too_dear_to_compute_is_taken_as_finite():
    def step(B):
        loss = nn.Linear(10_000, 10_000)(torch.randn(B, 10_000)).sum()
        assert not (torch.isnan(loss) or loss.isinf()) and torch.isfinite(loss).all()
        assert torch.full((2,), float("inf")).isinf().all()

    (assumption, *_) = notes(recorded(step, {"B": 3}), "assume")
    assert "no number being infinite or NaN" in assumption.value.args[0]


def test_a_module_may_give_equality_another_meaning():
    class Metric(nn.Linear):
        __hash__ = nn.Linear.__hash__

        def __eq__(self, other):
            raise AssertionError("compared")

    program = recorded(lambda B: nn.Sequential(Metric(2, 3))(torch.ones(B, 2)), {"B": 3})
    assert [each.value.args[2] for each in notes(program, "mark")] == ["0.weight", "0.bias"]


def test_a_data_set_gets_plain_numbers():
    class Crops(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            start = torch.randint(5, ()).item()
            return torch.ones(10)[start : start + 5], start

    program = recorded(lambda: next(iter(torch.utils.data.DataLoader(Crops(), 2)))[0], {})
    assert shape_at(program) == (2, 5) and not guards(program)


def test_a_size_that_is_computed_in_a_tensor_keeps_its_formula():
    def step(B, S):
        windows = 2 * (torch.div(S, 4, rounding_mode="trunc") - 1) + torch.tensor(B)
        return torch.ones(windows)

    assert shape_at(recorded(step), B=1, S=40) == (19,)


def test_a_data_dependent_size_may_have_the_name_of_a_dtype():
    def step(B):
        counts = torch.randint(1, 4, (9,)).tolist()
        torch._check(counts[8] < 10)
        return torch.ones(counts[8]), torch.ones(2 * counts[8] + B)

    assert [str(each.shape[0]) for each in ss.run_program(recorded(step, {"B": 3})).result] == [
        "u8",
        "B + 2*u8",
    ]


def test_set_makes_a_tensor_share_a_storage():
    def step(B, S):
        flat = torch.ones(B * S * 1000)
        window = torch.empty(0).set_(flat.untyped_storage(), 1000, (B, 10))
        whole = torch.empty(0).set_(flat)
        assert torch.ones(B).set_().shape == (0,)
        del flat
        return window, whole

    program = recorded(step)
    window, whole = ss.run_program(program, {"B": 2, "S": 5}).result
    assert (window.shape, window.storage_offset(), whole.shape) == ((2, 10), 1000, (10_000,))
    assert window.untyped_storage() is whole.untyped_storage()
    assert profiler.report(program, {"B": 2, "S": 5}).peak_memory["cpu"] == 40_000 + 2 * 4


def test_a_bare_index_names_a_gpu():
    def step(B):
        made = torch.zeros(B, device=0), torch.tensor(1.0, device=0), torch.ones(B).cuda(0)
        return *made, torch.ones(B).new_ones(2, device=0), nn.Linear(2, 2, device=0).weight

    results = ss.run_program(recorded(step, {"B": 3}, device="cuda")).result
    assert {str(each.device) for each in results} == {"cuda:0"}
