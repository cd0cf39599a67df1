import threading

import pytest

import symshape as ss
from symshape.ops import Observer, aten, limited_to, observing


class Log(Observer):
    def __init__(self):
        self.events = []

    def enter_call(self, op, args):
        self.events.append(op.name)

    def exit_call(self, token, result, error):
        self.events.append("failed" if error else "done")


def test_a_composite_shows_its_parts_every_time():
    x, weight, bias = ss.Tensor([4, 8]), ss.Tensor([2, 8]), ss.Tensor([2])
    aten.linear(x, weight, bias)
    with observing(log := Log()):
        aten.linear(x, weight, bias)
        first = list(log.events)
        aten.linear(x, weight, bias)
    assert first[:2] == ["aten::linear", "aten::t"] and "aten::addmm" in first
    assert log.events == first * 2


def test_an_observer_hears_of_a_failure():
    with observing(log := Log()), pytest.raises(ss.RejectedError):
        aten.mm(ss.Tensor([2, 3]), ss.Tensor([4, 5]))
    assert log.events == ["aten::mm", "failed"]


def test_a_limit_holds_for_remembered_calls_and_for_one_thread():
    x, results = ss.Tensor([2, 2]), []
    aten.mm(x, x)
    with limited_to(lambda name: False):
        thread = threading.Thread(target=lambda: results.append(aten.mm(x, x)))
        thread.start()
        thread.join()
        with pytest.raises(ss.RejectedError, match="selective build"):
            aten.mm(x, x)
    assert results[0].shape == (2, 2)


def test_a_rejection_names_the_operator_the_requirement_and_both_values():
    env = ss.ShapeEnv()
    x, weight = ss.Tensor([2, env.symbol("K", hint=3)]), ss.Tensor([5, env.symbol("N", hint=4)])
    with pytest.raises(
        ss.RejectedError, match=r"aten::linear: in aten::mm: .*must be equal, got K and N at K=3, N=4"
    ) as caught:
        aten.linear(x, weight)
    assert (caught.value.operator, caught.value.code) == ("aten::linear", "size-mismatch")


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "mat2 is missing"),
        (("w",), {}, "mat2 must be Tensor, got 'w'"),
        ((), {"mat": 1}, "did you mean mat2"),
        ((1, 2), {}, "takes 2 positional"),
    ],
)
def test_arguments_are_checked_against_the_schema(args, kwargs, message):
    with pytest.raises(ss.RejectedError, match=message):
        aten.mm.default(ss.Tensor([2, 2]), *args, **kwargs)


def test_an_unknown_operator_gets_a_suggestion():
    assert not hasattr(aten, "transpos")
    with pytest.raises(ss.UnsupportedError, match="did you mean aten::transpose"):
        _ = aten.transpos


def test_environments_do_not_mix_in_a_call():
    a, b = (ss.Tensor([ss.ShapeEnv().symbol("n"), 2]) for _ in range(2))
    with pytest.raises(ss.InputError, match="two ShapeEnvs"):
        aten.add(a, b)


@ss.register_op("test::stepped(Tensor x, int step) -> Tensor")
def stepped(x, step):
    (n,) = x.shape
    return ss.Tensor([1 if n == 1 else (n + step - 1) // step])


@ss.register_op("test::capped(Tensor x, int cap) -> Tensor")
def capped(x, cap):
    return ss.Tensor([cap if x.shape[0] > cap else x.shape[0] + 1])


@pytest.mark.parametrize("hint", [None, 9])
def test_a_branch_that_does_not_change_the_answer_leaves_no_guard(hint):
    env = ss.ShapeEnv()
    result = ss.ops.test.stepped(ss.Tensor([env.symbol("n", hint=hint)]), 4)
    assert str(result.shape[0]) == "(n + 3)//4"
    assert env.guards == env.checks == []


def test_a_branch_that_matters_is_guarded_or_refused():
    env = ss.ShapeEnv()
    assert ss.ops.test.capped(ss.Tensor([env.symbol("n", hint=9)]), 5).shape == (5,)
    assert [(str(guard), guard.operator) for guard in env.guards] == [("n >= 6", "test::capped")]
    u = env.symbol("u")
    with pytest.raises(ss.UndecidableError, match="test::capped: cannot tell whether u >= 6"):
        ss.ops.test.capped(ss.Tensor([u]), 5)
    assert env.checks == [] and env.prove(u > 5) is None


def test_an_unbacked_size_that_may_be_one_gets_a_recorded_check():
    env = ss.ShapeEnv()
    u, v, w = (env.symbol(name) for name in "uvw")
    assert aten.squeeze(ss.Tensor([u, 3])).dim() == 2
    aten.add(ss.Tensor([v]), ss.Tensor([w]))
    assert [str(check) for check in env.checks] == ["u != 1", "v == w"]


def test_an_in_place_call_that_writes_two_arguments_returns_the_first():
    scale, tracker = ss.empty(1), ss.empty(1, dtype=ss.int32)
    assert ss.ops.aten._amp_update_scale_(scale, tracker, ss.empty(1), 2.0, 0.5, 100) is scale


def test_a_sum_into_out_takes_its_dtype():
    out = ss.empty(0, dtype=ss.float64)
    assert ss.ops.aten.sum.IntList_out(ss.empty(2, 3), [0], out=out) is out and out.shape == (3,)
    with pytest.raises(ss.RejectedError, match="cannot be written"):
        ss.ops.aten.sum.IntList_out(ss.empty(2, 3), [0], dtype=ss.float32, out=out)


@pytest.mark.parametrize("policy", ["default", "sizes"])
def test_only_a_0_d_cpu_tensor_may_meet_another_device(policy):
    """A tensor with a custom policy takes the path that the call cache never sees."""
    on_gpu = ss.Tensor([2, 2], device="cuda")
    on_gpu.impl.set_custom_sizes_strides(policy)
    assert aten.add(on_gpu, ss.Tensor([])).device == on_gpu.device
    for other in (ss.Tensor([2, 2]), ss.Tensor([], device="cuda:1")):
        with pytest.raises(ss.RejectedError, match="all tensors must be on one device"):
            aten.mm(on_gpu, other)


def test_an_observer_can_tell_a_subclasss_scope_from_a_label():
    class Labels(Log):
        def enter_label(self, name, is_subclass):
            self.events.append((name, is_subclass))

    class Passing(ss.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            return func.redispatch(*args, **kwargs)

    with observing(log := Labels()), ss.record_function("mine"):
        aten.relu(Passing([2]))
    assert log.events == [("mine", False), "aten::relu", ("PythonSubclass", True), "done"]
