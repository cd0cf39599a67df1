import os
import re

import pytest

import symshape as ss
from symshape.testing import check_call, check_op
from tests.testing.faults import FAULTS, relaid, transpose

aten = ss.ops.aten
IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"


def failure(*args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        check_op(*args, **kwargs)
    return str(caught.value)


@pytest.mark.parametrize("name", FAULTS)
def test_each_planted_fault_is_caught_under_each_seed(name):
    op, impl, aspect = FAULTS[name]
    for seed in range(20 if IS_LONG else 1):
        assert re.search(aspect, failure(op, impl, seed=seed).splitlines()[0].partition(" in ")[2])


def test_a_correct_rule_passes_with_default_settings():
    check_op("aten::transpose.int", transpose)


@pytest.mark.parametrize("name", ["add_.Tensor", "add.out", "cat", "conv2d", "max.dim", "nonzero", "zeros"])
def test_the_models_own_rules_pass(name):
    check_op(name, ss.ops.find_op(name), examples=None if IS_LONG else 100)


def test_the_call_is_shrunk():
    op, impl, _ = FAULTS["transpose_drops_the_offset"]
    assert "call:     aten.transpose.int(ss.Tensor([], [], 1), 0, 0)" in failure(op, impl)


@pytest.mark.parametrize("name", ["transpose_assumes_contiguous_input", "sum_keeps_int16"])
def test_the_reproduction_fails_until_the_fault_is_fixed(name):
    op, impl, _ = FAULTS[name]
    report, _, script = failure(op, impl).partition("To reproduce:\n")
    script = "\n".join(line.strip() for line in script.splitlines())
    with pytest.raises(AssertionError) as again:
        exec(script, {name: impl})
    assert str(again.value).startswith(report)
    exec(script, {name: ss.ops.find_op(op)})


def test_an_exception_counts_as_a_rejection_and_is_the_cause():
    with pytest.raises(AssertionError, match="actual:   raises ZeroDivisionError") as caught:
        check_op("aten::relu", lambda x: 1 // 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("name", "ignore"),
    [
        ("transpose_skips_two_dims_of_size_1", "unused_strides"),
        ("transpose_drops_the_offset", ["offset"]),
        ("transpose_copies_an_empty_tensor", ["aliasing"]),
        ("transpose_wraps_any_dim", ["rejection"]),
    ],
)
def test_an_ignored_aspect_is_not_compared(name, ignore):
    check_op(*FAULTS[name][:2], ignore=ignore, examples=300)


def test_used_strides_still_count_when_unused_ones_do_not():
    assert "strides" in failure(*FAULTS["transpose_assumes_contiguous_input"][:2], ignore="unused_strides")


def test_dtypes_and_where_narrow_the_calls():
    check_op(*FAULTS["sum_keeps_int16"][:2], dtypes=[ss.float32], examples=300)
    op, impl, _ = FAULTS["transpose_copies_an_empty_tensor"]
    check_op(op, impl, where=lambda call: call.args[0].numel() > 0, examples=300)


def test_defaults_that_impl_does_not_take_are_left_out():
    check_op("aten::add.Tensor", lambda a, b: aten.add(a, b), examples=100)
    check_op("aten::sum.dim_IntList", lambda x, dim: aten.sum.dim_IntList(x, dim), examples=100)


def test_symbolic_inputs_pass_a_rule_that_keeps_symbols():
    check_op("aten::transpose.int", transpose, symbolic=True, examples=60)
    check_op("aten::mm", aten.mm.default, symbolic=True, examples=60)


def test_symbolic_inputs_catch_a_hint_read_without_a_guard():
    def peeks(x):
        sizes = [size.hint if isinstance(size, ss.SymInt) else size for size in x.shape]
        return ss.Tensor(sizes, x.stride(), x.storage_offset(), dtype=x.dtype, storage=x.untyped_storage())

    check_op("aten::alias", peeks, examples=50)
    assert "compared at s1=" in failure("aten::alias", peeks, symbolic=True)


def test_an_operator_of_ones_own_needs_no_strategy():
    @ss.register_op("kit_test::shift(Tensor x, int dim) -> Tensor")
    def shift(x, dim):
        return aten.flip(x, [dim])

    check_op("kit_test::shift", shift, examples=50)
    assert "dtype" in failure("kit_test::shift", lambda x, dim: relaid(shift(x, dim), dtype=ss.float32))


@pytest.mark.parametrize(
    ("op", "impl", "options", "code"),
    [
        ("aten::transpos.int", transpose, {}, "unknown-operator"),
        ("aten::_cslt_compress", transpose, {}, "no-rule"),
        ("aten::transpose.int", None, {}, "bad-argument"),
        ("aten::transpose.int", lambda x: x, {}, "bad-signature"),
        ("aten::relu", transpose, {}, "bad-signature"),
        ("aten::transpose.int", transpose, {"ignore": "stride"}, "bad-argument"),
        ("aten::transpose.int", transpose, {"tensors": "cuda"}, "bad-argument"),
        ("aten::transpose.int", transpose, {"examples": 0}, "bad-argument"),
        ("aten::transpose.int", transpose, {"dtypes": []}, "bad-argument"),
        ("aten::transpose.int", transpose, {"where": lambda call: False, "examples": 5}, "nothing-checked"),
    ],
)
def test_misuse_is_an_error_and_not_a_verdict(op, impl, options, code):
    with pytest.raises(ss.SymshapeError) as caught:
        check_op(op, impl, **options)
    assert caught.value.code == code


def test_check_call_leaves_its_arguments_as_they_were():
    x = ss.Tensor([2, 3])
    check_call("aten::t_", aten.t_.default, [x])
    assert x.shape == (2, 3)


def test_ignoring_rejections_hides_neither_a_typo_nor_a_stub():
    def stub(x):
        raise NotImplementedError

    typo = failure("aten::relu", lambda x: x.rleu() if x.dim() > 1 else x.relu(), ignore="rejection")
    assert "AttributeError" in typo
    with pytest.raises(ss.InputError, match="answered no valid call; it raised NotImplementedError"):
        check_op("aten::relu", stub, ignore="rejection", examples=50)


def test_it_says_how_many_calls_it_compared():
    tally = check_op("aten::transpose.int", transpose, examples=100)
    assert tally.valid > 50 and tally.invalid > 0 and tally.valid + tally.invalid + tally.skipped == 100


def test_no_valid_call_is_no_pass_and_shapes_help():
    @ss.register_op("kit_test::rotate(Tensor q, Tensor cos) -> Tensor")
    def rotate(q, cos):
        if q.dim() != 3 or cos.dim() != 2 or q.shape[1:] != (cos.shape[0], 2 * cos.shape[1] + 10):
            raise ValueError("the shapes do not fit")
        return q.new_empty(q.shape)

    def keeps_layout(q, cos):
        return ss.empty_like(q, dtype=rotate(q, cos).dtype)

    with pytest.raises(ss.InputError, match=r"compared 0 valid calls.*say with `shapes`"):
        check_op("kit_test::rotate", keeps_layout, examples=100)
    assert "strides" in failure(
        "kit_test::rotate", keeps_layout, shapes={"q": "B, S, 2*D + 10", "cos": "S, D"}
    )


def test_a_fault_past_the_small_sizes_is_found():
    assert "ss.Tensor([65], [1])" in failure("aten::alias", lambda x: x[:64] if x.dim() else x)
