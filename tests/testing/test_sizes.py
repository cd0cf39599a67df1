import itertools
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symshape as ss
from symshape.dims import parse_condition
from symshape.pytorch.ranges.search import Search
from symshape.testing import check_sizes

try:
    import torch
    from torch.nn import functional as F
except ImportError:
    pass
needs_torch = pytest.mark.torch
IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"
WIDE = {"B": (1, 64), "S": (1, 2048)}
CONDITIONS = [
    "B == 1",
    "S % 2 == 0",
    "S <= 30",
    "B * S < 90",
    "B != S",
    "S % 7 != 3",
    "S // B > 2",
    "B > 4",
    "S > 9",
]


@given(st.lists(st.lists(st.sampled_from(CONDITIONS), min_size=1, max_size=2), max_size=6))
def test_the_search_finds_the_first_point_that_no_region_covers(regions):
    points = ({"B": b, "S": s} for b in range(1, 25) for s in range(1, 61))
    covers = compile(" or ".join(["False", *(f"({' and '.join(each)})" for each in regions)]), "", "eval")
    search = Search({"B": (1, 24), "S": (1, 60)}, [[*map(parse_condition, each)] for each in regions])
    assert search.smallest_uncovered() == next((p for p in points if not eval(covers, {}, p)), None)


def failure(*args, **options):
    with pytest.raises(AssertionError) as caught:
        check_sizes(*args, **options)
    return caught.value


def squeezes(B, S):
    return torch.ones(B, S, 4).mean(1, keepdim=True).squeeze().softmax(1)


def skips(B, S):
    x = torch.ones(B, 3, 1 + S)
    return F.interpolate(F.avg_pool1d(x, 2), scale_factor=2) + x


def branches(B, S):
    x = torch.ones(B, S, 8)
    return x @ torch.ones(7, 2) if S > 700 else x


def looks_up(B, S):
    return F.embedding(torch.arange(S).expand(B, S) + 2, torch.ones(514, 4))


def asserts(B, S):
    assert B * S <= 100_000, "too many tokens"
    return torch.ones(B, S)


@needs_torch
@pytest.mark.parametrize(
    ("function", "sizes", "line"),
    [
        (squeezes, (1, 1), 1),
        (skips, (1, 2), 2),
        (branches, (1, 701), 2),
        (looks_up, (1, 513), 1),
        (asserts, (49, 2041), 1),
    ],
)
def test_it_gives_the_smallest_failing_sizes_and_the_users_line(function, sizes, line):
    error = failure(function, WIDE)
    assert error.sizes == dict(zip("BS", sizes))
    assert f"test_sizes.py:{function.__code__.co_firstlineno + line}:" in str(error)
    with pytest.raises((RuntimeError, IndexError, AssertionError)):
        function(**error.sizes)


@needs_torch
@pytest.mark.parametrize(
    ("function", "limit"),
    [
        (lambda S: torch.ones(128)[torch.arange(S) // 4], 512),
        (lambda S: torch.ones(64)[torch.arange(S).clamp(max=64)], 64),
        (lambda S: F.cross_entropy(torch.ones(S, 10), torch.arange(S)), 10),
        (lambda S: F.nll_loss(torch.ones(S, 10), torch.arange(S), ignore_index=10), 11),
        (lambda S: F.one_hot(torch.arange(S), 64), 64),
        (lambda S: torch.ones(64)[torch.zeros(S, dtype=torch.long).ne(1).cumsum(0)], 63),
    ],
)
def test_indices_and_targets_that_follow_from_the_sizes(function, limit):
    assert failure(function, {"S": (1, 2048)}).sizes == {"S": limit + 1}
    function(limit)
    with pytest.raises((RuntimeError, IndexError)):
        function(limit + 1)


@needs_torch
def test_the_regions_cover_the_ranges_and_name_their_lines():
    def pads(B, S):
        x = torch.ones(B, S)
        return (F.pad(x, (0, 1)) if S % 2 else x).view(B, S - S // 2, 2)

    regions = check_sizes(pads, {"B": (0, 10**6), "S": (1, 10**9)})
    for sizes in ({"B": 0, "S": 7}, {"B": 1, "S": 1}, {"B": 10**6, "S": 10**9}):
        assert any(region.holds(sizes) for region in regions)
    assert not all(region.holds({"B": 5, "S": 7}) for region in regions)
    assert f"test_sizes.py:{pads.__code__.co_firstlineno + 2}" in str([each.conditions for each in regions])


@needs_torch
def test_out_of_budget_it_says_what_is_left_and_does_not_pass():
    error = failure(lambda S: [torch.ones(1) for _ in range(S)], {"S": (1, 99)}, max_recordings=3)
    assert error.sizes is None and len(error.regions) == 3
    assert "the smallest sizes left are S=4" in str(error) and "S == 3 comes from" in str(error)


@needs_torch
def test_code_that_fails_only_on_symbols_is_covered_with_numbers():
    def picky(B, S):
        if S == 1 and type(S) is not int:
            raise TypeError
        return torch.ones(B, S)

    assert [*map(str, check_sizes(picky, {"B": (2, 64), "S": (1, 99)}))] == ["S == 1", "S != 1"]


@needs_torch
@pytest.mark.parametrize("length", [int, lambda S: 1 + torch.arange(S).max()], ids=["fixed", "value"])
def test_the_far_end_is_tried_where_the_guards_do_not_lead_there(length):
    def model(B, S):
        return torch.ones(B, 2) @ torch.ones(3 if length(S) > 700 else 2)

    assert failure(model, WIDE, max_recordings=5).sizes == {"B": 1, "S": 701}


@needs_torch
def test_what_rests_on_values_is_listed():
    regions = check_sizes(lambda S: torch.ones(9)[torch.rand(S).long()], {"S": (2, 50)})
    assert "that the indices are in range" in str(regions)


LAYERS = {
    "squeeze": lambda x, k: x.squeeze(),
    "transpose": lambda x, k: x.transpose(0, 1),
    "halve": lambda x, k: x[..., ::2],
    "crop": lambda x, k: x[..., k:],
    "select": lambda x, k: x[k].unsqueeze(0),
    "fold": lambda x, k: x.view(-1, k),
    "pool": lambda x, k: F.max_pool1d(x, k),
    "skip": lambda x, k: x + x[..., ::k].repeat_interleave(k, -1),
    "square": lambda x, k: x @ x if x.shape[-1] > 2 * k else x,
    "chunk": lambda x, k: torch.stack(x.chunk(k, -1)).sum(0),
    "table": lambda x, k: x + torch.ones(3 * k)[torch.arange(x.shape[-1])],
    "relative": lambda x, k: torch.ones(2 * k)[torch.arange(x.shape[0])[:, None] - torch.arange(x.shape[-1])],
    "top": lambda x, k: x.topk(k).values,
    "max": lambda x, k: x.amax(-1, keepdim=True),
}


@needs_torch
@settings(max_examples=400 if IS_LONG else 25)
@given(
    st.lists(st.tuples(st.sampled_from(sorted(LAYERS)), st.integers(1, 4)), min_size=1, max_size=3),
    st.integers(0, 3),
    st.integers(1, 8),
)
def test_it_agrees_with_brute_force(layers, least_batch, least_length):
    def model(B, S):
        x = torch.ones(B, S)
        for name, k in layers:
            x = LAYERS[name](x, k)
        return x

    def fails(sizes):
        try:
            model(**sizes)
        except (RuntimeError, IndexError):
            return True
        return False

    ranges = {"B": (least_batch, least_batch + 2), "S": (least_length, least_length + 5)}
    points = [
        dict(zip("BS", each)) for each in itertools.product(*(range(a, b + 1) for a, b in ranges.values()))
    ]
    if first := next(filter(fails, points), None):
        assert failure(model, ranges).sizes == first
    else:
        regions = check_sizes(model, ranges)
        assert all(any(region.holds(point) for region in regions) for point in points)


@needs_torch
@pytest.mark.parametrize(
    ("name", "limit"),
    [("GPT2LMHeadModel", 256), ("OPTForCausalLM", 256), ("RobertaModel", 255), ("LlamaForCausalLM", None)],
)
def test_real_models(name, limit):
    pytest.importorskip("transformers")
    from tests.recording.architectures import small_model

    model = small_model(name)().eval()

    def forward(B, S):
        return model(torch.randint(3, 100, (B, S)))

    if limit is None:
        assert len(check_sizes(forward, {"B": (1, 64), "S": (1, 8192)})) <= 8
        return
    assert failure(forward, WIDE).sizes == {"B": 1, "S": limit + 1}
    forward(1, limit)
    with pytest.raises((IndexError, RuntimeError)):
        forward(1, limit + 1)


@needs_torch
@pytest.mark.parametrize("ranges", [{}, {"B": 3, "S": 3}, {"B": (2, 1), "S": (1, 2)}, {"B": (1, 2)}, [1, 2]])
def test_misuse_is_an_error_and_not_a_verdict(ranges):
    with pytest.raises(ss.InputError):
        check_sizes(branches, ranges)


@needs_torch
def test_the_command(symshape_cli, tmp_path):
    path = tmp_path / "sized_model.py"
    path.write_text(
        "import torch\ndef step(S):\n    print(1)\n    return torch.ones(S) + torch.ones(min(S, 700))\n"
    )
    passed = symshape_cli("sizes", f"{path}:step", "--range", "S = 1..700")
    assert (passed.exit_code, passed.stdout.split(",")[0]) == (0, "It runs at every size")
    failed = symshape_cli("sizes", f"{path}:step", "--range", "S=1:999", "--json")
    report = json.loads(failed.stdout)
    assert (failed.exit_code, report["failing_sizes"], report["where"]) == (1, {"S": 701}, "sized_model.py:4")
    for target, sizes in (
        (f"{path}:stpe", "S=1..2"),
        (path, "S=1..2"),
        (f"{path}:step", "B=1..2"),
        (f"{path}:step", "S="),
    ):
        assert symshape_cli("sizes", target, "--range", sizes).exit_code == 2
    path.write_text("import no_such_module\n")
    assert symshape_cli("sizes", f"{path}:step", "--range", "S=1..2").exit_code == 2
