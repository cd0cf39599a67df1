import subprocess
import sys

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import symshape as ss
from symshape import testing as sst
from symshape.generation.arguments import draw_call
from symshape.generation.calls import built_in_operators
from symshape.generation.choices import Chooser

few = settings(max_examples=settings.default.max_examples // 3)


def smallest(strategy, condition):
    phases = (Phase.generate, Phase.shrink)
    return find(strategy, condition, settings=settings(max_examples=2000, phases=phases))


def test_shapes_include_the_edges_and_shrink():
    assert smallest(sst.shapes(), lambda shape: True) == ()
    assert smallest(sst.shapes(), lambda shape: 0 in shape) == (0,)
    assert smallest(sst.shapes(), lambda shape: len(shape) == 2) == (1, 1)


@few
@given(st.data(), st.integers(0, 7), st.integers(0, 3), st.integers(0, 12), st.integers(0, 40))
def test_shapes_keep_to_their_bounds(data, rank, more_dims, size, more):
    bounds = {"min_rank": rank, "max_rank": rank + more_dims, "min_size": size, "max_size": size + more}
    shape = data.draw(sst.shapes(**bounds))
    assert rank <= len(shape) <= rank + more_dims
    assert all(size <= each <= size + more for each in shape)


def test_bad_bounds_are_named():
    with pytest.raises(ss.InputError, match="min_rank=3 and max_rank=2"):
        sst.shapes(min_rank=3, max_rank=2)
    with pytest.raises(ss.InputError, match="kinds must list"):
        sst.tensors(kinds=["transposed"])


@given(sst.broadcastable_shapes(3))
def test_broadcastable_shapes_give_their_result_shape(shapes):
    results = ss.ops.aten.broadcast_tensors([ss.Tensor(shape) for shape in shapes.input_shapes])
    assert results[0].shape == shapes.result_shape


@pytest.mark.parametrize(
    ("kind", "shows"),
    [
        ("permuted", lambda x: x.impl.is_non_overlapping_and_dense() and not x.is_contiguous()),
        ("channels_last", lambda x: x.is_contiguous(ss.channels_last)),
        ("sliced", lambda x: x.untyped_storage().nbytes() > 4 * x.numel()),
        ("expanded", lambda x: 0 in x.stride()),
        ("overlapping", lambda x: 0 not in x.stride() and x.untyped_storage().nbytes() < 4 * x.numel()),
        ("offset", lambda x: x.storage_offset() > 0),
    ],
)
def test_each_kind_of_layout_is_drawn(kind, shows):
    assert shows(smallest(sst.tensors((2, 3, 4, 5), dtype=ss.float32, kinds=[kind]), shows))


@few
@given(sst.tensors(kinds=[]))
def test_without_kinds_a_tensor_is_contiguous(x):
    assert (x.stride(), x.storage_offset()) == (ss.Tensor(x.shape).stride(), 0)


def test_layouts_shrink_to_contiguous():
    assert smallest(sst.layouts((2, 3)), lambda layout: True) == ((2, 3), (3, 1), 0)


@few
@given(sst.symbolic_ints())
def test_a_symbolic_int_is_what_its_text_says(value):
    if isinstance(value, ss.SymInt):
        hints = {name: symbol.hint for name, symbol in value.env.symbols.items()}
        assert eval(str(value), hints) == value.hint
        assert not value.env.guards


@few
@given(st.data(), sst.tensors(sst.shapes(min_rank=1)))
def test_a_symbolic_tensor_is_its_base_at_the_hints(data, base):
    x = data.draw(sst.symbolic_tensors(st.just(base)))
    assert x.symbolic_status() is ss.SymbolicStatus.DEFINITELY
    assert [getattr(each, "hint", each) for each in x.shape + x.stride()] == [*base.shape, *base.stride()]
    assert not x.shape[0].env.guards


@given(sst.subclass_tensors())
def test_subclass_tensors_are_consistent_but_may_hide_symbols(x):
    assert {problem.kind for problem in sst.subclass_problems(x)} <= {"hidden-symbol"}


@pytest.mark.parametrize("status", ss.SymbolicStatus)
def test_subclass_tensors_reach_each_status(status):
    x = smallest(sst.subclass_tensors(), lambda x: x.symbolic_status() is status)
    assert x.symbolic_status() is status


@few
@given(sst.operator_calls(valid=True))
def test_a_valid_call_can_be_run_twice(call):
    assert repr(call.run()) == repr(call.run())


def test_nearly_valid_calls_are_drawn():
    call = smallest(sst.operator_calls("aten::mm", valid=False), lambda call: True)
    with pytest.raises(ss.RejectedError):
        call.run()


def test_every_operator_gets_a_good_share_of_valid_calls():
    """If this fails for a new rule, give it a recipe in symshape/generation/arguments/."""
    wanted, tries = max(settings.default.max_examples // 40, 3), 8
    starved = []
    for op in built_in_operators():
        choose, valid = Chooser.seeded(op.name), 0
        for _ in range(wanted * tries):
            valid += draw_call(choose, op).is_valid()
            if valid == wanted:
                break
        else:
            starved.append(op.name)
    assert not starved


@few
@given(sst.programs(), st.integers(1, 9))
def test_programs_print_parse_and_run_at_any_size(program, size):
    assert ss.parse_program(ss.format_program(program)) == program
    result = ss.run_program(program, {symbol.name: size for symbol in program.symbols}).result
    assert result.does_not_have_symbolic_sizes_strides()


def test_a_list_of_flags_of_the_wrong_length_is_a_rejection():
    x = ss.Tensor([2, 3])
    with pytest.raises(ss.RejectedError, match=r"output_mask must be bool\[3\]"):
        ss.ops.aten.native_layer_norm_backward(x, x, [3], x, x, None, None, [True])


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_importing_the_kit_loads_no_torch():
    assert run_python("import sys, symshape.testing; print('torch' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [("hypothesis", "sst.tensors", "testing"), ("torch", "sst.to_torch(1)", "torch")],
)
def test_a_missing_extra_gets_one_clear_message(missing, use, extra):
    done = run_python(f"import sys; sys.modules['{missing}'] = None; import symshape.testing as sst; {use}")
    assert f"pip install 'symshape[{extra}]'" in done.stderr.splitlines()[-1]
    assert done.stderr.count("Traceback") == 1
