"""What training libraries do around a model: load its weights, feed it, and watch its loss."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import profiler
import symshape as ss
from tests.recording.test_record import guards, line_of, notes, recorded, shape_at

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


def test_a_loss_too_expensive_to_compute_is_taken_as_finite():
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


def test_sizes_that_pytorchs_own_code_needs_as_numbers_are_fixed_with_a_guard():
    def step(B, S):
        signal = torch.randn(64 * S, requires_grad=True)
        torch.stft(signal, 64, window=torch.ones(64), return_complex=True).abs().sum().backward()
        return torch.ones(B, signal.grad.shape[0])

    program = recorded(step)
    assert guards(program) == ["S == 17"] and shape_at(program, B=8, S=17) == (8, 64 * 17)
    with pytest.raises(ss.SymshapeError, match=f":{line_of(step, 'stft')}: .*S == 17"):
        shape_at(program, B=8, S=18)


def test_gradients_for_each_sample():
    def step():
        layer = nn.Linear(4, 2)
        loss = torch.func.grad(lambda weights, x: torch.func.functional_call(layer, weights, x).sum())
        return torch.vmap(loss, (None, 0))(dict(layer.named_parameters()), torch.ones(5, 4))["weight"]

    assert shape_at(recorded(step, {})) == (5, 2, 4)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_ctc_loss_has_a_backward_pass(reduction):
    def step(B, S):
        scores, lengths = torch.randn(2 * S, B, 10, requires_grad=True), torch.full((B,), 5)
        targets = torch.ones(B, 5, dtype=torch.long)
        loss = nn.functional.ctc_loss(scores, targets, 2 * lengths, lengths, 0, reduction, True)
        loss.sum().backward()
        return loss, scores.grad

    results = ss.run_program(recorded(step), {"B": 4, "S": 9}).result
    assert [each.shape for each in results] == [each.shape for each in step(4, 9)]


def test_ctc_loss_takes_its_lengths_as_lists():
    def step(S):
        scores = torch.randn(S + 5, 2, 10, requires_grad=True)
        nn.functional.ctc_loss(scores, torch.ones(2, 3, dtype=torch.long), [6, 5], [3, 2]).backward()
        return scores.grad

    assert shape_at(recorded(step, {"S": 3}), S=9) == (14, 2, 10)


def test_higher_order_operators_have_a_backward_pass():
    from torch.nn.attention.flex_attention import flex_attention

    def step(B, S):
        x = torch.randn(B, 4, S, 16, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        query = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        attended = flex_attention(
            query, x[:, :2], x[:, :2], lambda score, b, h, i, j: score + (i - j), enable_gqa=True
        )
        attended.sum().backward()
        return x.grad

    program = recorded(step, device="cuda")
    assert shape_at(program, B=5, S=29) == (5, 4, 29, 16)
    assert profiler.report(program, {"B": 2, "S": 4096}).peak_memory["cuda:0"] < 2 * 4096**2
    assert any("flex_attention" in each.value.args[0] for each in notes(program, "assume"))


def test_an_encoder_with_a_padding_mask_keeps_its_padding():
    @torch.no_grad()
    def step(B, S):
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
        return encoder(torch.randn(B, S, 8), src_key_padding_mask=torch.zeros(B, S, dtype=torch.bool))

    program = recorded(step)
    assert shape_at(program, B=5, S=29) == (5, 29, 8)
    assert any("padding" in each.value.args[0] for each in notes(program, "assume"))


def test_einops_is_told_that_a_size_cannot_key_its_cache():
    library = {"__name__": "einops.einops"}
    exec("def key(shape): return hash(shape)", library)

    def step(B):
        with pytest.raises(TypeError):
            library["key"](torch.ones(B).shape)

    assert not guards(recorded(step, {"B": 3}))


def test_random_offsets_into_an_array_make_no_symbols_and_few_assumptions():
    def step():
        return torch.tensor([[*range(1000)][start : start + 4] for start in torch.randint(900, (20,))])

    program = recorded(step, {})
    assert shape_at(program) == (20, 4) and not guards(program) and len(notes(program, "assume")) == 5


def test_an_array_too_expensive_to_compute_can_be_stated():
    def step():
        scores = nn.Linear(10_000, 10_000)(torch.ones(3, 10_000)).detach()
        assert scores.sum().numpy() == 1
        return torch.ones(scores.argmax(1).numpy().sum())

    place = f"test_libraries.py:{line_of(step, 'argmax')}"
    with pytest.raises(ss.SymshapeError, match=f"--assume .*{place}=VALUE"):
        recorded(step, {})
    assert shape_at(recorded(step, {}, assume={place: 2})) == (6,)


def test_the_helpers_of_a_gpu_script_run():
    def step(B):
        generator = torch.Generator(device="cuda").manual_seed(1)
        generator.set_state(generator.get_state().cuda().cpu())
        assert isinstance(generator, torch.Generator) and torch.cuda.memory_stats()["active.all.peak"] == 0
        with torch.cuda.nvtx.range("sampling"):
            assert torch.ones(2).pin_memory().cuda().all()
            return torch.randn(B, generator=generator, device="cuda")

    assert shape_at(recorded(step, {"B": 3}, device="cuda"), B=4) == (4,)
    assert type(torch.Generator()) is torch.Generator


def test_code_that_fails_on_a_symbol_gets_that_one_as_a_number():
    def step(B, S):
        json.dumps({"batch": B})
        return torch.ones(B, S)

    assert guards(recorded(step)) == ["B == 3"]


def test_numpy_takes_a_size_for_an_integer():
    numpy = pytest.importorskip("numpy")

    def step(B, S):
        assert numpy.array([S, 2]).dtype.kind == "i"
        return torch.ones(B)

    assert guards(recorded(step)) == ["S == 17"]


def test_a_number_from_data_may_be_part_of_a_key():
    def step(B):
        experts = nn.ModuleDict({"expert_1": nn.Linear(2, 5)})
        (chosen,) = torch.ones(B, 2).mul(torch.tensor([0, 1])).sum(0).nonzero()
        return experts[f"expert_{chosen[0]}"](torch.ones(B, 2))

    assert shape_at(recorded(step, {"B": 3}), B=4) == (4, 5)


def test_a_size_that_is_a_multiple_of_one_from_data_is_defined():
    def step(B, S):
        x = torch.randn(B, S, requires_grad=True)
        rows = x.masked_select(x[:, :1] > 0).view(-1, S)
        rows.sum().backward()
        return torch.ones(rows.size(0), 2)

    assert str(shape_at(recorded(step), B=8, S=5)) == "(u0, 2)"


def test_a_size_that_only_the_parts_of_a_call_find_is_defined():
    def step():
        x = torch.ones(4, requires_grad=True)
        torch.combinations(x).sum().backward()
        return x.grad

    assert shape_at(recorded(step, {})) == (4,)


@pytest.mark.parametrize("kind", ["Embedding", "EmbeddingBag"])
def test_a_sparse_gradient_is_refused_with_the_way_out(kind):
    def step():
        getattr(nn, kind)(9, 4, sparse=True)(torch.zeros(2, 3, dtype=torch.long)).sum().backward()

    with pytest.raises(ss.SymshapeError, match=f":{line_of(step, 'backward')}: a sparse .*sparse=False"):
        recorded(step, {})
