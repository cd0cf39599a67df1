"""The three promises of the check, over policies, overrides and sequences of mutators."""

import contextlib

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import symshape as ss
from symshape import SymbolicStatus

POLICIES = st.sampled_from(ss.SizesStridesPolicy)
VALUES = st.sampled_from([0, 1, 2, 5, 2, 3, "hinted", "unbacked", "nested"])
SHAPES = st.lists(VALUES, min_size=2, max_size=2)
INT_SHAPES = st.lists(st.integers(0, 4), min_size=2, max_size=2)
ANSWERS = st.none() | SHAPES | st.just("raise")
MUTATORS = st.one_of(
    st.tuples(st.just("sym_set_sizes_and_strides"), SHAPES | INT_SHAPES, INT_SHAPES, st.none() | VALUES),
    st.tuples(st.just("set_sizes_and_strides"), INT_SHAPES, INT_SHAPES),
    st.tuples(st.sampled_from(["set_sizes_contiguous", "generic_set_sizes_contiguous"]), SHAPES),
    st.tuples(st.sampled_from(["set_size", "set_stride"]), st.integers(0, 1), st.integers(-1, 4)),
    st.tuples(st.just("set_storage_offset"), st.integers(0, 4)),
    st.tuples(st.sampled_from(["set_custom_sizes_strides", "set_python_custom_sizes_strides"]), POLICIES),
    st.tuples(st.just("shallow_copy_from"), SHAPES | INT_SHAPES),
)
RECIPES = st.tuples(SHAPES | INT_SHAPES, POLICIES, ANSWERS, ANSWERS, st.lists(MUTATORS, max_size=4))
INT_ACCESSORS = ("sizes", "strides", "numel", "storage_offset", "dim", "is_contiguous")


def build(recipe):
    stored, policy, sizes, strides, mutators = recipe
    env, calls = ss.ShapeEnv(), []
    symbols = {"hinted": env.symbol("s", hint=4), "unbacked": env.symbol("u"), "nested": env.nested_int()}

    def resolve(value):
        return [resolve(item) for item in value] if isinstance(value, list) else symbols.get(value, value)

    def answer(value):
        calls.append(value)
        if value == "raise":
            raise ValueError("the override failed")
        return resolve(value)

    class Subclass(ss.Tensor, policy=policy):
        def override_sizes(self):
            return answer(sizes)

        def override_strides(self):
            return answer(strides)

    tensor = Subclass(resolve(stored))
    for name, *args in mutators:
        args = [ss.TensorImpl(resolve(args[0]))] if name == "shallow_copy_from" else resolve(args)
        with contextlib.suppress(ss.SymshapeError):
            getattr(tensor.impl, name)(*args)
    calls.clear()
    return tensor, env, calls


def stores_a_symbol(tensor):
    meta = tensor.impl.meta
    return any(isinstance(value, ss.SymInt) for value in (*meta.sizes, *meta.strides, meta.offset))


def definitely_means_a_stored_symbol(check, recipe):
    tensor, _, _ = build(recipe)
    assert (check(tensor) is SymbolicStatus.DEFINITELY) == stores_a_symbol(tensor)


def definitely_not_means_safe_int_accessors(check, recipe):
    tensor, env, calls = build(recipe)
    guards = len(env.guards)
    if check(tensor) is SymbolicStatus.DEFINITELY_NOT:
        for name in INT_ACCESSORS:
            with contextlib.suppress(ValueError, ss.SymshapeError):
                getattr(tensor.impl, name)()
                continue
            raise AssertionError(f"{name}() raised")
        assert calls == [] and len(env.guards) == guards


def maybe_covers_every_other_case(check, recipe):
    tensor, _, _ = build(recipe)
    customized = tensor.impl.policy.effective is not ss.SizesStridesPolicy.DEFAULT
    assert (check(tensor) is SymbolicStatus.MAYBE) == (customized and not stores_a_symbol(tensor))


PROMISES = [
    definitely_means_a_stored_symbol,
    definitely_not_means_safe_int_accessors,
    maybe_covers_every_other_case,
]


def raw_bit(tensor):
    return SymbolicStatus.DEFINITELY if tensor.has_symbolic_sizes_strides() else SymbolicStatus.DEFINITELY_NOT


@pytest.mark.parametrize("promise", PROMISES)
@given(recipe=RECIPES)
def test_the_check_keeps_its_promise(promise, recipe):
    promise(ss.Tensor.symbolic_status, recipe)


@pytest.mark.parametrize("promise", PROMISES)
def test_the_raw_bit_breaks_it(promise):
    @settings(max_examples=2000, phases=[Phase.generate], report_multiple_bugs=False)
    @given(RECIPES)
    def with_raw_bit(recipe):
        promise(raw_bit, recipe)

    with pytest.raises(AssertionError):
        with_raw_bit()


@given(RECIPES)
def test_no_check_calls_an_override_or_adds_a_guard(recipe):
    tensor, _, calls = build(recipe)
    with ss.forbid_guards():
        is_safe = tensor.symbolic_status() is SymbolicStatus.DEFINITELY_NOT
        assert tensor.does_not_have_symbolic_sizes_strides() is is_safe
        assert tensor.may_have_symbolic_sizes_strides() is not is_safe
        assert tensor.has_symbolic_sizes_strides() or not stores_a_symbol(tensor)
    assert calls == []


def test_a_later_guard_changes_no_status():
    B = ss.ShapeEnv().symbol("B", hint=8)
    tensor = ss.Tensor([B, 3])
    assert int(B) == 8
    assert tensor.symbolic_status() is SymbolicStatus.DEFINITELY


def test_storage_size_is_outside_the_promise():
    row = ss.empty(ss.ShapeEnv().symbol("B", min=1), 3)[0]
    assert row.symbolic_status() is SymbolicStatus.DEFINITELY_NOT
    assert str(row.untyped_storage().nbytes()) == "12*B"


def test_a_status_is_not_a_truth_value():
    with pytest.raises(TypeError):
        bool(SymbolicStatus.MAYBE)
