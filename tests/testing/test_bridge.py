import os
import subprocess
import sys

import pytest
from hypothesis import given, settings

import symshape as ss
from symshape import pytorch
from symshape import testing as sst
from symshape.testing import check_op, check_subclass, from_torch, subclass_problems, to_torch

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
aten = torch.ops.aten
few = settings(max_examples=settings.default.max_examples // 3)


def metadata(x):
    return str((tuple(x.shape), x.stride(), x.storage_offset(), str(x.dtype).removeprefix("torch.")))


@pytest.mark.parametrize("kind", ["real", "meta", "fake"])
@few
@given(sst.tensors())
def test_a_concrete_tensor_goes_there_and_back(kind, x):
    there = to_torch(x, kind)
    back = from_torch(there)
    assert metadata(there) == metadata(back) == metadata(x)
    assert back.device.type == ("meta" if kind == "meta" else "cpu")
    assert back.does_not_have_symbolic_sizes_strides()
    assert back.untyped_storage().nbytes() == x.untyped_storage().nbytes()


@few
@given(sst.symbolic_tensors() | sst.symbolic_tensors(hinted=False))
def test_symbols_go_there_and_back_without_a_guard(x):
    there = to_torch(x)
    assert there._has_symbolic_sizes_strides
    back, env = from_torch(there), x.shape[0].env
    pairs = zip(back.shape + back.stride(), x.shape + x.stride())
    assert all(env.prove(a == b) for a, b in pairs)
    assert not env.guards and not env.checks and not there.fake_mode.shape_env.guards


@few
@given(sst.subclass_tensors())
def test_policy_and_bit_go_there_and_back(x):
    back = from_torch(to_torch(x))
    assert back.impl.policy.effective is x.impl.policy.effective
    assert back.has_symbolic_sizes_strides() == x.has_symbolic_sizes_strides()
    assert back.symbolic_status() is x.symbolic_status()
    assert str(back.shape) == str(x.shape)


def test_a_stale_bit_goes_there_and_back():
    x = ss.Tensor([ss.ShapeEnv().symbol("B", hint=2), 3])
    x.impl.sym_set_sizes_and_strides([4, 3], [3, 1])
    assert to_torch(x)._has_symbolic_sizes_strides
    assert from_torch(to_torch(x)).symbolic_status() is ss.SymbolicStatus.MAYBE


def test_pytorchs_symbols_keep_their_bounds_hints_and_arithmetic():
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    fake = FakeTensorMode(shape_env=ShapeEnv()).from_tensor(torch.empty(6, 5), static_shapes=False)
    x, halved = from_torch(fake), from_torch(fake[::2].t())
    rows = x.shape[0]
    assert (str(rows), rows.hint, rows.env.bounds(rows)) == (str(fake.shape[0]), 6, (2, None))
    assert rows.env.prove(halved.shape[1] == (rows + 1) // 2)


def test_aliases_stay_aliases():
    base = torch.empty(4, 3)
    a, b, c = from_torch([base, base[1:], base.clone()])
    assert a.untyped_storage() is b.untyped_storage() is not c.untyped_storage()
    first, second, third = (each.untyped_storage().data_ptr() for each in to_torch([a, b, c]))
    assert first == second != third


def test_jagged_and_sparse_tensors():
    jagged = from_torch(torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)], layout=torch.jagged))
    assert jagged.shape[1].is_nested
    assert jagged.symbolic_status() is ss.SymbolicStatus.DEFINITELY
    assert from_torch(torch.eye(3).to_sparse()).symbolic_status() is ss.SymbolicStatus.MAYBE
    ragged = ss.Tensor([2, ss.ShapeEnv().nested_int()])
    assert to_torch(ragged).shape[1].node.is_nested_int()


def test_a_real_tensor_cannot_be_symbolic():
    with pytest.raises(ss.InputError, match="use kind='fake'"):
        to_torch(ss.Tensor([ss.ShapeEnv().unbacked()]), "real")


@pytest.mark.parametrize("kind", ["real", "meta", "fake"])
def test_check_op_hands_over_torch_tensors(kind):
    check_op("aten::unsqueeze", aten.unsqueeze.default, tensors=kind, examples=100)
    with pytest.raises(AssertionError, match="aliasing"):
        check_op("aten::unsqueeze", lambda x, dim: x.unsqueeze(dim).clone(), tensors=kind)


def test_check_op_hands_over_symbolic_fake_tensors():
    seen = []

    def alias(x):
        seen.extend(isinstance(size, torch.SymInt) for size in x.shape)
        return x.as_strided(x.shape, x.stride(), x.storage_offset())

    check_op("aten::alias", alias, tensors="fake", symbolic=True, examples=15)
    assert seen and all(seen)


def wrapper(policy, answers, stored=lambda x: (x.shape, x.stride(), x.storage_offset())):
    """A real subclass that gives `answers(inner)` to some questions, and passes everything else on."""

    class Mine(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __new__(cls, inner):
            self = cls._make_wrapper_subclass(cls, *stored(inner), dispatch_sizes_strides_policy=policy)
            self.inner = inner
            return self

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            inner = args[0].inner
            return answers[func](inner) if func in answers else func(inner, *args[1:], **(kwargs or {}))

    return Mine


READS = {aten.sym_size.default: lambda x: x.shape, aten.sym_stride.default: lambda x: x.stride()}


@pytest.mark.parametrize(("policy", "answers"), [(None, {}), ("strides", {}), ("sizes", READS)])
def test_a_faithful_real_subclass_passes(policy, answers):
    check_subclass(wrapper(policy, answers), examples=40)


@pytest.mark.parametrize(
    ("kind", "subclass"),
    [
        ("contradiction", wrapper("sizes", {aten.sym_numel.default: lambda x: x.numel() + 1})),
        ("contradiction", wrapper("strides", {aten.is_contiguous.default: lambda x: True})),
        ("unreached", wrapper("strides", READS)),
        ("hidden-symbol", wrapper("sizes", READS, stored=lambda x: ((0,), (1,), 0))),
        ("guard", wrapper("sizes", {aten.sym_size.default: lambda x: [int(size) for size in x.shape]})),
    ],
)
def test_each_kind_of_problem_is_found_in_a_real_subclass(kind, subclass):
    with pytest.raises(AssertionError, match=f"\n  {kind}: "):
        check_subclass(subclass)


def test_an_accessor_redefined_in_python_is_never_reached_by_cpp():
    class Pretends(torch.Tensor):
        shape = property(lambda self: (1, 2))

    (problem,) = subclass_problems(torch.empty(3).as_subclass(Pretends))
    assert str(problem) == "unreached: Pretends.shape gives [1, 2] in Python, but C++ sees [3]"


def test_a_real_constructor_that_pins_every_size():
    pins = wrapper(None, {}, stored=lambda x: ([int(size) for size in x.shape],))
    with pytest.raises(AssertionError, match="guard: making it pins every size"):
        check_subclass(pins)


def test_a_ragged_size_is_not_multiplied_into_the_element_count():
    jagged = torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)], layout=torch.jagged)
    assert subclass_problems(jagged) == []


ON_SYMBOLS = {
    "tensors": "fake",
    "symbolic": True,
    "examples": 60,
    "ignore": ["accepts_more", "unused_strides"],
}


@pytest.mark.parametrize(
    ("aspect", "alias"),
    [
        ("specialization", lambda x: x.as_strided([int(size) for size in x.shape], x.stride())),
        ("sizes", lambda x: x[:8] if x.dim() and x.shape[0] > 8 else x),
        ("sizes", lambda x: x.as_strided([size.node.hint for size in x.shape], x.stride())),
    ],
)
def test_a_fake_kernel_that_is_right_only_at_small_hints(aspect, alias):
    with pytest.raises(AssertionError, match=f"aten::alias in {aspect}"):
        check_op("aten::alias", alias, **ON_SYMBOLS)


def test_a_data_dependent_fake_kernel_passes_unless_it_is_static():
    check_op("aten::nonzero", aten.nonzero.default, **ON_SYMBOLS | {"examples": 15})
    with pytest.raises(AssertionError, match="in sizes"):
        check_op("aten::nonzero", lambda x: x.new_empty(x.dim(), x.numel()).long().t(), tensors="fake")


def test_nothing_is_expected_of_a_dtype_that_eager_cannot_run():
    x = ss.Tensor([2], dtype=ss.int32)
    with pytest.raises(ss.InputError, match="cannot answer"):
        sst.check_call("aten::huber_loss", lambda *args: torch.empty(9), [x, x, 0, 1.0], tensors="meta")


def test_a_crash_of_the_eager_kernel_is_survived(monkeypatch):
    monkeypatch.setattr("symshape.testing.torch_calls.torch_op", lambda op: lambda x: os.kill(os.getpid(), 9))
    with pytest.raises(AssertionError, match="in sizes"):
        sst.check_call("aten::relu", lambda x: x[:1], [ss.Tensor([2], dtype=ss.int32)], tensors="meta")


def test_the_bridge_needs_no_hypothesis():
    script = """
import sys
sys.modules["hypothesis"] = None
import torch, symshape as ss
from symshape.testing import capture, from_torch, to_torch
print(from_torch(to_torch(ss.run_program(capture(torch.nn.ReLU(), (torch.ones(2, 3),))).result)).shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(2, 3)\n", done.stderr
    assert (sst.capture, from_torch, to_torch) == (pytorch.capture, pytorch.from_torch, pytorch.to_torch)
