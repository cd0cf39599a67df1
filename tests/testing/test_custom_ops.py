import os
import textwrap
import traceback

import pytest
from hypothesis import strategies as st

import symshape as ss
from symshape.testing import check_custom_op

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from tests.testing import custom_operators as planted  # noqa: E402
from tests.testing import fresh_operators  # noqa: E402

IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"
EXAMPLES = 300 if IS_LONG else 10
# One of each kind of fault. The long profile has them all.
SOME_FAULTS = [
    *("rope-keeps_the_layout", "rms_norm-assumes_two_dims", "rms_norm-statistics_in_the_inputs_dtype"),
    *("quantize-reads_the_hint", "int4_linear-misses_the_path_for_many_rows", "keep_rows-is_static"),
    *("keep_rows-never_keeps_all", "segment_pool-has_no_more_segments_than_rows", "lookup-refuses_int32"),
    *("top-takes_more_than_there_are", "split_heads-returns_one_tensor_three_times"),
]
FAULTS = planted.FAULTS | fresh_operators.FAULTS
SAMPLES = planted.SAMPLES | fresh_operators.SAMPLES
RIGHT = planted.RIGHT | fresh_operators.RIGHT


def check(op, fake=None, **options):
    op.register_fake(fake or RIGHT[op])
    return check_custom_op(op, *SAMPLES[op], **{"examples": EXAMPLES} | options)


def failure(*args, **options):
    with pytest.raises(AssertionError) as caught:
        check(*args, **options)
    return caught.value


@pytest.mark.parametrize("op", RIGHT if IS_LONG else [planted.lookup, planted.segment_pool], ids=str)
def test_a_right_fake_kernel_passes(op):
    assert check(op).valid > 80


@pytest.mark.parametrize("name", FAULTS if IS_LONG else SOME_FAULTS)
def test_a_fault_is_found_and_its_reproduction_fails_until_it_is_mended(name):
    op, fake, verdict = FAULTS[name]
    report, _, script = str(failure(op, fake)).partition("To reproduce:\n")
    assert verdict in report.splitlines()[0]
    script = "\n".join(line.strip() for line in script.splitlines())
    if IS_LONG or "explore=False" in script:
        with pytest.raises(AssertionError):
            exec(script, {})
        op.register_fake(RIGHT[op])
        exec(script, {})


def test_the_call_is_shrunk_to_the_threshold():
    op, fake, _ = FAULTS["int4_linear-misses_the_path_for_many_rows"]
    assert "x=float32[129, 2], packed=uint8[2, 1]" in str(failure(op, fake))


def define(name, schema, kernel, fake):
    torch.library.define(f"checked::{name}", schema)
    torch.library.impl(f"checked::{name}", "default", kernel)
    torch.library.register_fake(f"checked::{name}", fake)
    return getattr(torch.ops.checked, name)


def test_a_fixed_size_is_a_fault_unless_the_kernel_takes_only_a_few():
    def few(x):
        assert x.dim() == 1 and x.shape[0] in (32, 64, 96, 128)
        return x.new_zeros(x.shape)

    def pins(x):
        return x.new_empty([int(size) for size in x.shape])

    assert check_custom_op(define("few", "(Tensor x) -> Tensor", few, few), (torch.ones(64),), examples=5)
    op = define("pins", "(Tensor x) -> Tensor", lambda x: x.new_zeros(x.shape), pins)
    with pytest.raises(AssertionError, match=r"fixes x.size\(0\) at its example value"):
        check_custom_op(op, (torch.ones(4),), examples=5)
    check_custom_op(op, (torch.ones(4),), examples=5, ignore="specialization")


def test_an_integer_that_becomes_a_size_must_stay_symbolic_too():
    op = define("fill", "(SymInt n) -> Tensor", torch.zeros, lambda n: torch.empty(int(n)))
    with pytest.raises(AssertionError, match="fixes n at its example value"):
        check_custom_op(op, (4,), examples=5)


def test_refusals_may_be_compared_one_way_or_strictly():
    op, fake, _ = FAULTS["top-takes_more_than_there_are"]
    assert check(op, fake, ignore="accepts_more").invalid == 0
    unpacks = define(
        "unpacks",
        "(Tensor x) -> Tensor",
        lambda x: x.new_zeros(x.shape)[: x.shape[0]],
        lambda x: x.new_empty(x.shape),
    )
    check_custom_op(unpacks, (torch.ones(4),), examples=5)
    with pytest.raises(AssertionError, match=r"x=float32\[\]"):
        check_custom_op(unpacks, (torch.ones(4),), examples=5, strict=True)


def test_patterns_and_strategies_reach_what_cannot_be_learned():
    def kernel(x, y):
        assert x.shape == (y.shape[0] ** 2 + 2,) and y.dim() == 1
        return y.new_zeros(y.shape)

    def fake(x, y):
        assert x.shape == (y.shape[0] ** 2 + 2,) and y.dim() == 1
        return y.new_empty(21)

    op, sample = (
        define("square", "(Tensor x, Tensor y) -> Tensor", kernel, fake),
        (torch.ones(443), torch.ones(21)),
    )
    check_custom_op(op, sample, examples=5)
    calls = st.integers(1, 9).map(lambda n: (torch.ones(n * n + 2), torch.ones(n)))
    for options in (
        {"shapes": {"x": "N*N + 2", "y": "N"}},
        {"samples": calls},
        {"samples": [{"x": torch.ones(6), "y": torch.ones(2)}]},
    ):
        with pytest.raises(AssertionError, match="in sizes"):
            check_custom_op(op, sample, examples=5, **options)


def require(*conditions):
    for each in conditions:
        torch._check(each)


def packed(x, weight, scales, wrong=False):
    require(x.dim() == weight.dim() == scales.dim() == 2)
    require(x.shape[1] == 8 * weight.shape[0], weight.shape[1] == 8 * scales.shape[1])
    return x.new_empty(x.shape[1] if wrong else weight.shape[1])


def transposed(a, b, flip, wrong=False):
    require(a.dim() == b.dim() == 2)
    require(a.shape[1] == b.shape[int(flip)])
    return a.new_empty(b.shape[1 if wrong else 1 - flip])


def splits(x, sizes, wrong=False):
    require(x.dim() == 1, all(size >= 0 for size in sizes))
    require(x.shape[0] == sum(sizes))
    return x.new_empty(2 if wrong else len(sizes))


def decodes(x, wrong=False):
    require(x.dim() == 3)
    return x.new_empty(4 if not wrong and x.shape[2] > 600 and x.shape[0] + x.shape[1] == 2 else 1)


@pytest.mark.parametrize(
    ("kernel", "schema", "sample"),
    [
        (packed, "Tensor x, Tensor w, Tensor s", (torch.ones(3, 32), torch.ones(4, 32), torch.ones(1, 4))),
        (transposed, "Tensor a, Tensor b, bool flip", (torch.ones(5, 12), torch.ones(12, 7), False)),
        (splits, "Tensor x, SymInt[] sizes", (torch.ones(10), [3, 7])),
        (decodes, "Tensor x", (torch.ones(4, 5, 6),)),
    ],
    ids=["sizes equal by chance", "an option needs other sizes", "a list keeps its sum", "long and thin"],
)
def test_calls_that_no_single_change_reaches(kernel, schema, sample):
    op = define(kernel.__name__, f"({schema}) -> Tensor", kernel, lambda *args: kernel(*args, wrong=True))
    with pytest.raises(AssertionError, match="in sizes"):
        check_custom_op(op, sample, examples=1, ignore="accepts_more")


def test_a_broadcast_that_the_sample_lacks_is_reported_last_and_with_advice():
    def scale(x, w):
        return (x * w).contiguous()

    sample, schema = (torch.ones(4, 6), torch.ones(6)), "(Tensor x, Tensor w) -> Tensor"
    op = define("scale", schema, scale, lambda x, w: x.new_empty(x.shape))
    options = {"examples": 5, "dtypes": [], "ignore": "accepts_more"}
    with pytest.raises(AssertionError, match="a rank or a broadcast that the sample lacks"):
        check_custom_op(op, sample, **options)
    check_custom_op(op, sample, shapes={"x": "N, D", "w": "D"}, **options)
    op = define("scale_99", schema, scale, lambda x, w: x.new_empty(x.shape)[:99] if x.dim() == 2 else x * w)
    with pytest.raises(AssertionError, match=r"x=float32\[100, 1\], w=float32\[1\]"):
        check_custom_op(op, sample, **options)


def test_an_operator_without_results_need_not_foresee_a_failure_inside_it():
    def add_to(x, y):
        x.add_(y)

    op = define("add_to", "(Tensor(a!) x, Tensor y) -> ()", add_to, lambda x, y: None)
    check_custom_op(op, (torch.ones(4), torch.ones(4)), examples=5)
    with pytest.raises(AssertionError, match="accepts a call"):
        check_custom_op(op, (torch.ones(4), torch.ones(4)), examples=5, strict=True)


@pytest.mark.parametrize("dtype", ["uint32", "float8_e4m3fn", "float4_e2m1fn_x2"])
def test_dtypes_that_have_few_kernels(dtype):
    def fake(x):
        return x.new_empty(x.shape[:2], dtype=torch.float32)

    op = define(dtype, "(Tensor x) -> Tensor", lambda x: torch.zeros(x.shape), fake)
    sample = torch.ones(2, 16, dtype=torch.uint8).view(getattr(torch, dtype))
    with pytest.raises(AssertionError, match="in sizes") as caught:
        check_custom_op(op, (sample,), examples=1, dtypes=[])
    with pytest.raises(AssertionError, match=rf"x={dtype}\[1, 1, 1\]"):
        exec(textwrap.dedent(str(caught.value).partition("To reproduce:")[2]), {})


def test_the_users_frames_stay_and_ours_go():
    error = failure(*FAULTS["lookup-refuses_int32"][:2])
    files = [
        frame.filename
        for each in (error, error.__cause__)
        for frame in traceback.extract_tb(each.__traceback__)
    ]
    assert planted.__file__ in files
    assert not [name for name in files if name.startswith(os.path.dirname(ss.__file__))]


def test_the_sample_and_the_generator_are_left_alone():
    state, cache = torch.get_rng_state(), SAMPLES[planted.write_cache][0][0]
    check(planted.write_cache, explore=False)
    assert not cache.any() and torch.equal(state, torch.get_rng_state())


TABLE, IDS = planted.SAMPLES[planted.lookup][0]


@pytest.mark.parametrize(
    ("args", "options", "words"),
    [
        (TABLE, {}, "args must be a tuple"),
        ((TABLE,), {}, "ids is missing"),
        ((TABLE, IDS), {"kwargs": {"idz": 1}}, "did you mean ids"),
        ((TABLE.to_sparse(), IDS), {}, "must be strided"),
        ((TABLE, IDS + 100), {}, "the real kernel refuses the sample"),
        ((TABLE, IDS), {"shapes": {"table": "N, N"}}, "the sample does not fit"),
        ((TABLE, IDS), {"shapes": {"tabel": "N, D"}}, "did you mean table"),
        ((TABLE, IDS), {"ignore": "stride"}, "did you mean strides"),
        ((TABLE, IDS), {"dtypes": ["half"]}, "dtypes must list"),
        ((TABLE, IDS), {"min_valid": 10**6, "examples": 1}, "but min_valid is 1000000"),
    ],
)
def test_misuse_is_an_error_and_not_a_verdict(args, options, words):
    planted.lookup.register_fake(RIGHT[planted.lookup])
    with pytest.raises(ss.InputError, match=words):
        check_custom_op(torch.ops.planted.lookup, args, **options)
